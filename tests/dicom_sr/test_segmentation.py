import highdicom as hd
import numpy as np
import pytest
from pydicom import Dataset
from pydicom.uid import EnhancedPETImageStorage

from petpacs.dicom_sr import palette
from tests.dicom_sr.results import frames_for, results, saved
from tests.support.findings import make_findings, make_region_frames
from tests.support.validators import dciodvfy_errors


def places(mask, position, orientation, spacing):
    """Where a frame's pixels lie in the patient, by the standard's equation."""
    rows, columns = np.nonzero(mask)
    along_row, along_column = np.reshape(orientation, (2, 3))
    offsets = np.outer(columns * spacing[1], along_row) + np.outer(rows * spacing[0], along_column)
    return {tuple(point) for point in np.round(offsets + position, 2)}


def places_in_pet(mask, slices):
    return set().union(
        *(
            places(frame, s.ImagePositionPatient, s.ImageOrientationPatient, s.PixelSpacing)
            for frame, s in zip(mask, slices, strict=True)
        )
    )


def frames_of(seg):
    """Each frame's segment number, pixels, position and source image, read by pydicom alone."""
    pixels = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for frame, groups in zip(pixels, seg.PerFrameFunctionalGroupsSequence, strict=True):
        shared = seg.SharedFunctionalGroupsSequence[0]
        holder = groups if "SegmentIdentificationSequence" in groups else shared
        yield (
            holder.SegmentIdentificationSequence[0].ReferencedSegmentNumber,
            frame,
            groups.PlanePositionSequence[0].ImagePositionPatient,
            groups.DerivationImageSequence[0].SourceImageSequence[0],
        )


def places_in_segment(seg, segment_number):
    shared = seg.SharedFunctionalGroupsSequence[0]
    orientation = shared.PlaneOrientationSequence[0].ImageOrientationPatient
    spacing = shared.PixelMeasuresSequence[0].PixelSpacing
    return set().union(
        *(
            places(frame, position, orientation, spacing)
            for number, frame, position, _ in frames_of(seg)
            if number == segment_number
        )
    )


def labels(seg):
    return {segment.SegmentNumber: segment.SegmentLabel for segment in seg.SegmentSequence}


def as_stored(pet):
    return pet


def shuffled(pet):
    return [pet[index] for index in np.random.default_rng(1).permutation(len(pet))]


def feet_first(pet):
    for header in pet:
        header.ImageOrientationPatient = [-1, 0, 0, 0, 1, 0]
    return pet[::-1]


def tilted(pet):
    for index, header in enumerate(pet):
        header.ImageOrientationPatient = [1, 0, 0, 0, 0.8, 0.6]
        header.ImagePositionPatient = [-100, -3 * index, 4 * index]
    return pet


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def multiframe(slices, geometry_is_shared):
    first = slices[0]
    geometry = {
        "PlaneOrientationSequence": [item(ImageOrientationPatient=first.ImageOrientationPatient)],
        "PixelMeasuresSequence": [item(PixelSpacing=first.PixelSpacing)],
    }
    shared, per_frame = (geometry, {}) if geometry_is_shared else ({}, geometry)
    image = item(**{e.keyword: e.value for e in first if e.keyword})
    del image.ImagePositionPatient, image.ImageOrientationPatient, image.PixelSpacing
    image.SOPClassUID = EnhancedPETImageStorage
    image.NumberOfFrames = len(slices)
    image.SharedFunctionalGroupsSequence = [item(**shared)]
    image.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=s.ImagePositionPatient)], **per_frame)
        for s in slices
    ]
    return image


@pytest.mark.parametrize("arrange", [as_stored, shuffled, feet_first, tilted])
def test_each_lesion_lies_on_its_voxels_and_refers_to_its_slices(pet, arrange):
    slices, findings = arrange(pet), make_findings(3, 1)
    frames = frames_for(findings, slices)
    seg = results(findings, slices, frames)["seg"]

    assert seg.SegmentationType == "BINARY"
    assert seg.FrameOfReferenceUID == pet[0].FrameOfReferenceUID
    for number in 1, 2, 3, 4:
        assert places_in_segment(seg, number) == places_in_pet(frames == number, slices)
    positions = {header.SOPInstanceUID: header.ImagePositionPatient for header in slices}
    for _, _, position, source in frames_of(seg):
        assert position == pytest.approx(positions[source.ReferencedSOPInstanceUID])


@pytest.mark.parametrize("geometry_is_shared", [True, False])
@pytest.mark.parametrize("lesion_count", [0, 3])
def test_a_multiframe_source_is_referred_to_by_frame(
    pet, tmp_path, geometry_is_shared, lesion_count
):
    slices, findings = shuffled(pet), make_findings(lesion_count)
    frames = frames_for(findings, slices)
    seg = results(findings, [multiframe(slices, geometry_is_shared)], frames)["seg"]

    for number in range(1, lesion_count + 1):
        assert places_in_segment(seg, number) == places_in_pet(frames == number, slices)
    for _, _, position, source in frames_of(seg):
        expected = slices[source.ReferencedFrameNumber - 1].ImagePositionPatient
        assert position == pytest.approx(expected)
    assert dciodvfy_errors(saved({"seg": seg}, tmp_path)["seg"]) == []


@pytest.mark.parametrize("lesion_count", [1, 3])
def test_frames_that_end_inside_a_byte_take_a_byte_per_pixel(pet, tmp_path, lesion_count):
    for header in pet:
        header.Rows = header.Columns = 45
    findings = make_findings(lesion_count)
    frames = frames_for(findings, pet)
    seg = results(findings, pet, frames)["seg"]

    assert (seg.SegmentationType, seg.BitsAllocated) == ("FRACTIONAL", 8)
    assert set(np.unique(seg.pixel_array)) == {0, seg.MaximumFractionalValue}
    assert places_in_segment(seg, 1) == places_in_pet(frames == 1, pet)
    assert dciodvfy_errors(saved({"seg": seg}, tmp_path)["seg"]) == []


def test_uncertain_uptake_is_told_apart_and_physiological_uptake_is_left_out(pet):
    seg = results(make_findings(2, 1), pet)["seg"]

    assert labels(seg) == {1: "Lesion 1", 2: "Lesion 2", 3: "Uncertain uptake 3"}
    assert np.count_nonzero(seg.pixel_array) == 3 * 24
    colours = [
        hd.color.CIELabColor.from_dicom_value(segment.RecommendedDisplayCIELabValue).to_rgb()
        for segment in seg.SegmentSequence
    ]
    assert colours == [palette.LESION, palette.LESION, palette.UNCERTAIN]


def test_widespread_disease_is_merged_by_kind_and_loses_no_voxel(pet):
    findings = make_findings(270, 30)
    frames = frames_for(findings, pet)
    seg = results(findings, pet, frames)["seg"]

    assert list(labels(seg).items())[49:] == [
        (50, "Lesion 50"),
        (51, "Lesions 51 to 270"),
        (52, "Uncertain uptake 271 to 300"),
    ]
    assert places_in_segment(seg, 50) == places_in_pet(frames == 50, pet)
    assert places_in_segment(seg, 51) == places_in_pet(np.isin(frames, range(51, 271)), pet)
    assert places_in_segment(seg, 52) == places_in_pet(np.isin(frames, range(271, 301)), pet)


def test_no_lesion_gives_one_empty_frame(pet):
    seg = results(make_findings(0), pet)["seg"]

    assert labels(seg) == {1: "Lesions: none segmented"}
    assert seg.NumberOfFrames == 1
    assert not seg.pixel_array.any()


def test_untidy_geometry_is_accepted_and_the_voxel_size_comes_from_the_positions(pet):
    for header in pet:
        del header.SliceThickness, header.FrameOfReferenceUID
        header.SpacingBetweenSlices = -1
    pet[5].ImageOrientationPatient = [1, 1e-7, 0, -1e-7, 1, 0]
    seg = results(make_findings(), pet)["seg"]

    measures = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    assert (measures.SliceThickness, measures.SpacingBetweenSlices) == (8, 8)


def test_frames_that_do_not_fit_the_sources_are_rejected(pet):
    findings = make_findings()
    with pytest.raises(ValueError, match="frames"):
        results(findings, pet, make_region_frames(findings, (11, 48, 40)))


def test_several_multiframe_sources_that_overlap_are_each_referred_to(pet, tmp_path):
    findings, parts = make_findings(6), [pet[:7], pet[6:]]
    frames = frames_for(findings, pet)
    sources = [multiframe(part, geometry_is_shared=True) for part in parts]
    objects = results(findings, sources, np.concatenate([frames[:7], frames[6:]]))

    seg, part_of = objects["seg"], {part[0].SOPInstanceUID: part for part in parts}
    for number in range(1, 7):
        assert places_in_segment(seg, number) == places_in_pet(frames == number, pet)
    for _, _, position, source in frames_of(seg):
        referred = part_of[source.ReferencedSOPInstanceUID][source.ReferencedFrameNumber - 1]
        assert position == pytest.approx(referred.ImagePositionPatient)
    assert seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness == 8
    paths = saved(objects, tmp_path)
    assert dciodvfy_errors(paths["seg"]) + dciodvfy_errors(paths["bookmarks"]) == []


def test_long_lesions_share_a_segment_sooner(pet, monkeypatch):
    monkeypatch.setattr("petpacs.dicom_sr.segments.MAX_SINGLE_FRAMES", 30)
    frames = np.zeros((12, 48, 40), np.uint8)
    frames[:, 0, :20] = range(1, 21)

    seg = results(make_findings(20), pet, frames)["seg"]

    assert labels(seg) == {1: "Lesion 1", 2: "Lesion 2", 3: "Lesions 3 to 20"}
    assert (seg.NumberOfFrames, np.count_nonzero(seg.pixel_array)) == (36, 12 * 20)
