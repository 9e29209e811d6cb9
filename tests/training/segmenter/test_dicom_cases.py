import copy
import shutil

import highdicom as hd
import numpy as np
import pytest
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import RTStructureSetStorage, generate_uid

from petpacs.config.errors import RefusedError
from petpacs.training.segmenter.cases import rtstruct
from petpacs.worker.images.nifti import read_nifti
from petpacs.worker.images.volume import Grid
from tests.support.peers import small_study
from tests.training.segmenter.cases import read_cases


def save(folder, *datasets):
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        dataset.save_as(folder / f"{dataset.SOPInstanceUID}.dcm", enforce_file_format=True)


def upward(images):
    return sorted(images, key=lambda image: image.ImagePositionPatient[2])


def labels_on(images):
    """Segment 1 is a box and segment 2 a bar, with empty slices between them."""
    labels = np.zeros((len(images), images[0].Rows, images[0].Columns), np.uint8)
    labels[2:4, 10:16, 6:18], labels[7, 20:22, 10:20] = 1, 2
    return labels


def seg_of(images, labels, names, kind="BINARY", manufacturer="Planning station"):
    return hd.seg.Segmentation(
        images,
        labels,
        kind,
        [
            hd.seg.SegmentDescription(n, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
            for n, name in enumerate(names, start=1)
        ],
        series_instance_uid=generate_uid(),
        series_number=9,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=manufacturer,
        manufacturer_model_name="1",
        software_versions="1",
        device_serial_number="1",
    )


def structure_set(**contours_by_name):
    dataset = Dataset()
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    for number, (name, polygons) in enumerate(contours_by_name.items(), start=1):
        roi, drawn = Dataset(), Dataset()
        roi.ROINumber, roi.ROIName, drawn.ReferencedROINumber = number, name, number
        drawn.ContourSequence = [Dataset() for _ in polygons]
        for contour, points in zip(drawn.ContourSequence, polygons, strict=True):
            contour.ContourGeometricType = "CLOSED_PLANAR" if len(points) > 1 else "POINT"
            contour.ContourData = [f"{value:.3f}" for value in np.ravel(points)]
        dataset.StructureSetROISequence.append(roi)
        dataset.ROIContourSequence.append(drawn)
    return dataset


def square(low_mm, high_mm, z_mm):
    corners = [(low_mm, low_mm), (high_mm, low_mm), (high_mm, high_mm), (low_mm, high_mm)]
    return [(x, y, z_mm) for x, y in corners]


@pytest.fixture
def study(tmp_path):
    pet, ct = map(upward, small_study())
    save(tmp_path / "a", *pet, *ct)
    return pet, ct


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_on_the_pet(tmp_path, study, kind):
    pet, _ = study
    labels = labels_on(pet)
    save(tmp_path / "a" / "masks", seg_of(pet, labels, ["Lesion 1", "Bladder"], kind))

    (case,) = read_cases(tmp_path, structures=["LESION*"])

    assert np.array_equal(case.read().tumour.oriented().voxels, labels == 1)
    assert case.simulated


def test_a_seg_on_the_ct(tmp_path, study):
    _, ct = study
    labels = labels_on(ct)
    save(tmp_path / "a", seg_of(ct, labels, ["Lesion 1", "Tumor_2"]))
    steps_mm = (ct[0].SliceThickness, *ct[0].PixelSpacing)
    ct_grid = Grid.axial(labels.shape, steps_mm, ct[0].ImagePositionPatient)

    (case,) = read_cases(tmp_path)

    tumour = case.read().tumour
    centre_mm = tumour.grid.to_patient(np.argwhere(tumour.voxels)).mean(axis=0)
    assert centre_mm == pytest.approx(ct_grid.to_patient(np.argwhere(labels)).mean(axis=0), abs=8)
    assert case.tumour_ml == pytest.approx(np.count_nonzero(labels) * ct_grid.voxel_ml, rel=0.25)


def test_no_mask_is_guessed(tmp_path):
    def patient(name, *masks, number):
        pet = upward(small_study(number)[0])
        segs = [seg_of(pet, labels_on(pet), **options) for options in masks]
        for seg in segs if name == "elsewhere" else ():
            seg.FrameOfReferenceUID = generate_uid()
        save(tmp_path / name, *pet, *segs)

    lesions = {"names": ["Lesion 1", "Lesion 2"]}
    patient("elsewhere", lesions, number=1)
    patient("organs", {"names": ["Lesion 1", "Liver"]}, number=2)
    patient("ours", lesions | {"manufacturer": "petpacs"}, number=3)
    patient("twice", lesions, lesions, number=4)

    with pytest.raises(RefusedError) as refusal:
        read_cases(tmp_path, with_ct=False)

    _, elsewhere, organs, ours, twice = refusal.value.cause.splitlines()
    assert "not in the PET's frame of reference" in elsewhere
    assert '"Lesion 1", "Liver". Name them with --structure' in organs
    assert "no SEG or RTSTRUCT" in ours
    assert "tumour masks in" in twice


def test_a_patient_in_two_folders_is_one_and_may_be_stated_free_of_tumour(tmp_path):
    for number, name in enumerate(("before", "after")):
        pet = small_study(number, PatientID="ONE", PatientWeight=70 + number)[0]
        save(tmp_path / name, *pet)
        (tmp_path / name / "no-lesions.txt").touch()

    one, other = read_cases(tmp_path, with_ct=False)

    assert one.patient == other.patient
    assert (one.tumour_ml, other.tumour_ml) == (0, 0)


def test_an_rtstruct_beside_the_images(tmp_path, study):
    pet, _ = study
    dataset = structure_set(TTB=[square(-32, 32, pet[4].ImagePositionPatient[2])])
    dataset.StructureSetROISequence[0].ReferencedFrameOfReferenceUID = pet[0].FrameOfReferenceUID
    dataset.Modality, dataset.SOPClassUID = "RTSTRUCT", RTStructureSetStorage
    dataset.StudyInstanceUID, dataset.PatientID = pet[0].StudyInstanceUID, pet[0].PatientID
    dataset.SeriesInstanceUID, dataset.SOPInstanceUID = generate_uid(), generate_uid()
    dataset.file_meta = copy.deepcopy(pet[0].file_meta)
    save(tmp_path / "a", dataset)

    (case,) = read_cases(tmp_path)

    assert case.tumour_ml == pytest.approx(64 * 64 * 16 / 1000)


@pytest.mark.parametrize("contour_step_mm", [1, 2, 4, 5])
def test_contours_fill_the_slices_that_they_span(contour_step_mm):
    grid = Grid.axial((40, 30, 30), (2, 2, 2))
    heights_mm = 20.4 + contour_step_mm * (np.arange(20 // contour_step_mm) + 0.5)
    tube = [square(*sides, z) for z in heights_mm for sides in [(9, 41), (19, 31)]]
    dataset = structure_set(tube=tube, core=[square(19, 31, heights_mm[0])], marker=[[(0, 0, 0)]])
    expected = np.zeros(grid.shape, bool)
    expected[11:21, 5:21, 5:21], expected[:, 10:16, 10:16] = True, False

    assert np.array_equal(rtstruct.mask(dataset, [1], grid), expected)
    assert (rtstruct.mask(dataset, [1, 2], grid) >= expected).all()
    assert rtstruct.mask(dataset, [3], grid) is None


def test_a_lone_contour_fills_one_slice():
    grid = Grid.axial((9, 9, 9), (2, 2, 2))

    assert rtstruct.mask(structure_set(speck=[square(3, 7, 8)]), [1], grid).sum() == 4


def test_real_contours_give_the_collections_own_masks(tmp_path, real_data):
    root, names = real_data("ibsi-sts"), ("STS_001", "STS_005", "STS_009")
    for name in names:
        shutil.copytree(root / "dicom" / name / "PET", tmp_path / name / "FDG")

    cases = read_cases(tmp_path, with_ct=False, structures=["GTV*"])

    for name, case in zip(names, cases, strict=True):
        ours = case.read().tumour.oriented().voxels
        theirs = read_nifti(root / "nifti" / name / "PET_mask.nii.gz").oriented().voxels > 0
        assert np.array_equal(ours, theirs)
