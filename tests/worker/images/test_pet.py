import copy

import numpy as np
import pytest
import SimpleITK
from highdicom.legacy import LegacyConvertedEnhancedPETImage
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid

from petpacs.config.errors import RefusedError
from petpacs.training.simulator.dicom import Maker
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.volume import Grid, Volume
from tests.support.encodings.geometry import item
from tests.support.encodings.multi_frame import concatenated, converted_by_pixelmed, enhanced
from tests.worker.images.grids import grids
from tests.worker.images.scans import (
    PET_GRID,
    changed,
    moved,
    pet_images,
    restacked,
    saved,
    small_scan,
)


def assert_is_the_truth(pet):
    assert pet.suv.grid.matches(PET_GRID)
    np.testing.assert_allclose(pet.suv.voxels, small_scan().suv.voxels, atol=2e-4)


def test_real_geometry_agrees_with_simpleitk(real_data):
    folder = real_data("sts-001-raw") / "image"
    pet = read_pet(sorted(folder.iterdir()))
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert pet.suv.grid.shape == image.GetSize()[::-1]
    for index in ((0, 0, 0), (266, 100, 27)):
        expected = image.TransformIndexToPhysicalPoint(index[::-1])
        assert pet.suv.grid.to_patient(index) == pytest.approx(expected, abs=0.01)


@settings(max_examples=25)
@given(grid=grids(), random=st.randoms(use_true_random=True))
def test_any_position_and_order_keeps_each_voxel_in_its_place(grid, random, tmp_path_factory):
    truth = Volume(np.arange(np.prod(grid.shape)).reshape(grid.shape) - 115, grid)
    truth.voxels[:, 0, 0] = 90 + np.arange(grid.shape[0])
    images = changed(restacked(pet_images()[0], truth), Units="GML")
    for number, image in enumerate(random.sample(images, len(images)), start=1):
        image.InstanceNumber = number
    random.shuffle(images)
    pet = read_pet(saved(images, tmp_path_factory.mktemp("pet")))
    assert pet.suv.oriented().grid.matches(truth.oriented().grid)
    assert np.array_equal(pet.suv.oriented().voxels, truth.oriented().voxels)
    stored = {image.InstanceNumber: image.pixel_array for image in images}
    assert np.array_equal(pet.suv.voxels, [stored[number] for number in pet.slice_numbers])
    frames = [stored[source.InstanceNumber] for source in pet.sources]
    assert np.array_equal(pet.as_stored(truth.oriented("RAS")), frames)


@pytest.mark.parametrize("maker", Maker)
def test_legacy_converted_multi_frame(maker, tmp_path):
    image = LegacyConvertedEnhancedPETImage(pet_images(maker), "1.2.3", 9, "1.2.3.4", 1)
    pet = read_pet(saved([image], tmp_path))
    assert_is_the_truth(pet)
    frames = image.pixel_array
    assert [frame.argmax() for frame in pet.as_stored(pet.suv)] == [f.argmax() for f in frames]
    assert [frames[n - 1].argmax() for n in pet.slice_numbers] == [
        s.argmax() for s in pet.suv.voxels
    ]


@pytest.mark.parametrize("decay_corrected", ["YES", "NO"])
@pytest.mark.parametrize("mapped", [True, False])
def test_enhanced_pet(decay_corrected, mapped, tmp_path):
    slices = pet_images(Maker.UNITED_IMAGING)
    image = changed(copy.deepcopy(slices[:1]), SOPClassUID=uid.EnhancedPETImageStorage)[0]
    classic = "Units DecayCorrection RescaleSlope PixelSpacing ImagePositionPatient AcquisitionTime"
    changed([image], **dict.fromkeys(classic.split()), RadionuclideTotalDose=245)
    image.NumberOfFrames, image.PixelData = len(slices), b"".join(s.PixelData for s in slices)
    image.DecayCorrected = decay_corrected
    start, other = "20240115103000", "20240115110000"
    image.DecayCorrectionDateTime = start if decay_corrected == "YES" else other
    content = item(FrameReferenceDateTime=other if decay_corrected == "YES" else start)
    measures = item(PixelSpacing=slices[0].PixelSpacing)
    image.SharedFunctionalGroupsSequence = [item(PixelMeasuresSequence=[measures])]
    image.PerFrameFunctionalGroupsSequence = []
    for each in slices:
        place, slope = item(ImagePositionPatient=each.ImagePositionPatient), each.RescaleSlope
        groups = item(PlanePositionSequence=[place], FrameContentSequence=[content])
        if mapped:
            mapping = item(RealWorldValueSlope=float(slope), RealWorldValueIntercept=0)
            mapping.MeasurementUnitsCodeSequence = [item(CodeValue="Bq/ml")]
            groups.RealWorldValueMappingSequence = [mapping]
        else:
            groups.PixelValueTransformationSequence = [item(RescaleSlope=slope, RescaleType="BQML")]
        image.PerFrameFunctionalGroupsSequence.append(groups)
    assert_is_the_truth(read_pet(saved([image], tmp_path)))


def test_an_exact_duplicate_is_dropped(tmp_path):
    images = pet_images()
    pet = read_pet(saved(images + changed(copy.deepcopy(images[2:4]), InstanceNumber=99), tmp_path))
    assert_is_the_truth(pet)
    assert len(pet.sources) == 8
    assert not any("PixelData" in source for source in pet.sources)


def test_a_tilted_gantry_keeps_each_voxel_in_its_place(tmp_path):
    grid = Grid(
        (5, 6, 7), np.array([1.0, 2, 3]), np.array([[0, 0, 3], [0, 3.76, -1.37], [5, 0, 0]])
    )
    stored = Volume(np.arange(210).reshape(grid.shape) % 97, grid)
    suv = read_pet(saved(changed(restacked(pet_images()[0], stored), Units="GML"), tmp_path)).suv
    assert suv.grid.matches(grid)
    assert np.array_equal(suv.voxels, stored.voxels)
    assert suv.grid.voxel_ml == pytest.approx(3 * 3.76 * 5 / 1000)


def test_wobbling_steps_are_tolerated(tmp_path):
    images = pet_images()
    moved(images[1:-1:2], (0, 0, 0.1))
    assert_is_the_truth(read_pet(saved(images, tmp_path)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda images: images.pop(3), r"missing between z = -50.0 mm and z = 50.0 mm, .* 0.0\)"),
        (lambda images: moved(images[3:4], (0, 0, 12)), "unevenly spaced"),
        (lambda images: moved(images[3:4], (30, 0, 0)), "unevenly spaced"),
        (lambda images: images.append(pet_images(seed=2)[3]), "2 different images at one"),
        (lambda images: images.__delitem__(slice(1, None)), "one slice position"),
        (lambda images: changed(images[3:4], PixelSpacing=[4, 4]), "slices differ in"),
        (lambda images: changed(images, PixelSpacing=[0, 4]), "Pixel Spacing"),
        (lambda images: changed(images, ImageOrientationPatient=[1, 0, 0] * 2), "Orientation"),
        (lambda images: changed(images[:1], ImagePositionPatient=None), "Position .* is absent"),
        (lambda images: changed(images, Rows=16), "do not match"),
        (lambda images: changed(images, Columns=64), "do not match"),
        (lambda images: changed(images, Rows=60_000), "60000 Rows.* over the limit"),
        (lambda images: changed(images, NumberOfFrames=10**9), "Frames .* over the limit"),
        (lambda images: changed(images, NumberOfFrames=2), "Frames .* describes 1 of them"),
        (lambda images: changed(images[:1], PixelData=None), "Pixel Data .* are absent"),
        (lambda images: changed(images[:1], RescaleSlope=None), "Rescale Slope .* is absent"),
        (lambda images: changed(images[:1], RescaleSlope="1e300"), "not finite"),
        (lambda images: changed(images, RescaleSlope=0), "SUVs run from 0 to 0"),
        (lambda images: changed(images, Units="GML"), "Over 2% of the PET is above SUV 100"),
        (lambda images: changed(images, RescaleSlope=3e-4), r"SUVs run from .* to 0\.00"),
        (lambda images: changed(images, BitsStored=12), 'High Bit .* is "15"'),
        (lambda images: changed(images, BitsAllocated=1), 'Bits Allocated .* is "1"'),
        (lambda images: changed(images, SamplesPerPixel=3), 'Samples per Pixel .* is "3"'),
    ],
)
def test_flawed_series_are_refused(spoil, message, tmp_path):
    images = pet_images()
    spoil(images)
    with pytest.raises(RefusedError, match=message):
        read_pet(saved(images, tmp_path))


def test_a_blank_slice_is_flagged_unless_it_is_at_an_end(tmp_path):
    images = pet_images()
    changed([images[0], images[4]], RescaleSlope=0)
    (warning,) = read_pet(saved(images, tmp_path)).warnings
    assert "blank in 1 of its inner slices" in warning


def test_a_real_scan_converted_by_pixelmed_keeps_its_suvs(real_data, tmp_path):
    paths = sorted((real_data("sts-001-raw") / "image").iterdir())[:60]
    converted = converted_by_pixelmed([dcmread(path) for path in paths])
    expected, pet = read_pet(paths), read_pet(saved(converted, tmp_path))
    assert pet.suv.grid.matches(expected.suv.grid)
    assert np.array_equal(pet.suv.voxels, expected.suv.voxels)
    assert pet.series.uptake_time_min == expected.series.uptake_time_min


def test_frames_are_numbered_through_a_concatenation(tmp_path):
    pet = read_pet(saved(concatenated(pet_images(Maker.UNITED_IMAGING))[::-1], tmp_path))
    assert_is_the_truth(pet)
    assert pet.slice_numbers == tuple(range(1, 9))


def test_a_frame_says_which_injection_is_its_own(tmp_path):
    (image,) = enhanced(pet_images(Maker.UNITED_IMAGING))
    injections = image.RadiopharmaceuticalInformationSequence
    injections.insert(0, copy.deepcopy(injections[0]))
    injections[0].RadionuclideTotalDose = 100
    with pytest.raises(RefusedError, match=r"\(0054,0016\) lists several injections"):
        read_pet(saved([image], tmp_path))
    for number, injection in enumerate(injections, start=1):
        injection.RadiopharmaceuticalAgentNumber = number
    usage = item(RadiopharmaceuticalAgentNumber=2)
    image.SharedFunctionalGroupsSequence[0].RadiopharmaceuticalUsageSequence = [usage]
    assert_is_the_truth(read_pet(saved([image], tmp_path)))


def test_an_ambiguous_or_foreign_value_mapping_is_refused(tmp_path):
    (image,) = enhanced(pet_images(Maker.UNITED_IMAGING))
    mappings = image.PerFrameFunctionalGroupsSequence[0].RealWorldValueMappingSequence
    mappings.append(changed([copy.deepcopy(mappings[0])], RealWorldValueSlope=2.0)[0])
    with pytest.raises(RefusedError, match="several scales for one unit"):
        read_pet(saved([image], tmp_path))
    changed(mappings, MeasurementUnitsCodeSequence=[item(CodeValue="{counts}")])
    with pytest.raises(RefusedError, match=r'Units Code Sequence .* is "\{counts\}"'):
        read_pet(saved([image], tmp_path))
