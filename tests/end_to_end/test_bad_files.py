"""A damaged or lying file gives a refusal, a warning or the true SUVs: never a silent error."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from petpacs.config.errors import RefusedError
from petpacs.config.selection import SelectionSettings
from petpacs.dicom_sr.objects import build_objects
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import RefusedStudy, select
from petpacs.training.simulator.dicom import Maker
from petpacs.worker.images.ct import read_ct
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.volume import Grid
from tests.support.encodings.multi_frame import enhanced
from tests.support.encodings.syntaxes import SYNTAXES, save
from tests.support.findings import make_findings
from tests.worker.images.scans import changed, ct_images, pet_images, saved, small_scan

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GRID = Grid.axial((4, 32, 32), (5, 4, 3), origin_mm=(-80, -60, -200))
TRUTH = small_scan(grid=GRID).suv
SENTENCES = re.compile(r"[A-Z\d].{15,600}\.")
OTHER_FILES = [b"", b"\n", b"%PDF-1.7\n" * 50, b"PK\3\4" * 99, bytes(4096), bytes(128) + b"DICM"]
NUMBERS = (
    "ActualFrameDuration ImageOrientationPatient ImagePositionPatient "
    "InstanceNumber NumberOfFrames PatientSize PatientWeight PixelSpacing RadionuclideHalfLife "
    "RadionuclideTotalDose SeriesNumber"
)
MAY_BE_ZERO = "FrameReferenceTime RescaleIntercept RescaleSlope"
TEXTS = (
    "AcquisitionDate AcquisitionTime CorrectedImage DecayCorrection FrameOfReferenceUID ImageType "
    "Manufacturer Modality RadiopharmaceuticalStartDateTime RadiopharmaceuticalStartTime "
    "SOPClassUID SeriesDate SeriesTime SeriesType SpecificCharacterSet Units"
)
SHORTS = "BitsAllocated BitsStored Columns HighBit NumberOfSlices Rows SamplesPerPixel"
MALFORMED = [None, b"", b"n/a ", b"NaN ", b"inf ", b"1,5 ", b"1\\2\\3\\4 ", b"\xff\x00", b"\x1b[2J"]
TINY, HUGE = [b"0 ", b"-1", b"1e-30 "], [b"1e30", b"-1e30 ", b"1e999 ", b"9" * 400]
LIES = [
    *((key, value) for key in NUMBERS.split() for value in MALFORMED + TINY + HUGE),
    *((key, value) for key in MAY_BE_ZERO.split() for value in MALFORMED + HUGE),
    *((key, value) for key in TEXTS.split() for value in MALFORMED),
    *((key, n.to_bytes(2, "little")) for key in SHORTS.split() for n in (0, 3, 8, 32, 65_535)),
    *((key, value) for key in SHORTS.split() for value in (None, b"", b"\1\0\1\0")),
    *(("Units", value) for value in (b"GML ", b"CM2ML ", b"CNTS")),
    *(("RadionuclideHalfLife", value) for value in (b"109.77", b"4062.6", b"6586200 ")),
]


def outcome(folder):
    """The PET and its warnings, or None after a well-formed refusal."""
    try:
        entries = select(read_folder(folder), SelectionSettings())
        for entry in entries:
            if isinstance(entry, RefusedStudy):
                raise entry.error
        if not entries:
            return None
        pet = read_pet([Path(key) for key in entries[0].pet.image_keys])
    except RefusedError as error:
        assert_is_clear(error)
        return None
    return pet, [each for each in (*entries[0].warnings, *pet.warnings) if "No CT" not in each]


def assert_is_clear(error):
    assert SENTENCES.fullmatch(error.cause)
    assert SENTENCES.fullmatch(error.remedy)
    assert str(error).isprintable()


def assert_has_only_true_values(suv):
    first = round(GRID.to_index(suv.grid.origin_mm)[0])
    expected = TRUTH.voxels[first : first + len(suv.voxels)]
    assert suv.grid.matches(Grid(expected.shape, GRID.to_patient((first, 0, 0)), GRID.steps_mm))
    np.testing.assert_allclose(suv.voxels, expected, atol=1e-3)


def written(contents, folder):
    for path in folder.iterdir():
        path.unlink()
    for number, content in enumerate(contents):
        (folder / f"{number}.dcm").write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """The files in each transfer syntax, as slices and as one multi-frame image."""
    slices = changed(pet_images(Maker.UNITED_IMAGING, grid=GRID), NumberOfSlices=None)
    found = []
    for syntax in SYNTAXES:
        for images in (slices, enhanced(slices)):
            paths = save(images, scratch := tmp_path_factory.mktemp("whole"), syntax)
            pet, warnings = outcome(scratch)
            assert (pet.suv.grid.shape, warnings) == (GRID.shape, [])
            assert_has_only_true_values(pet.suv)
            found.append(paths)
    return found


@pytest.fixture(scope="module")
def by_maker(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("makers")
    return {maker: saved(pet_images(maker, grid=GRID), scratch) for maker in Maker}


@pytest.fixture(scope="module")
def ct_paths(tmp_path_factory):
    return saved(ct_images()[-3:], tmp_path_factory.mktemp("ct"))


@settings(max_examples=200)
@given(random=st.randoms(use_true_random=True), is_replaced=st.booleans())
def test_a_truncated_or_replaced_file_never_passes_silently(series, folder, random, is_replaced):
    contents = [path.read_bytes() for path in random.choice(series)]
    index = random.randrange(len(contents))
    # The last byte may be padding.
    truncated = contents[index][: random.randrange(len(contents[index]) - 2)]
    others = [*OTHER_FILES, random.randbytes(500)]
    contents[index] = random.choice(others) if is_replaced else truncated
    if result := outcome(written(contents, folder)):
        pet, warnings = result
        assert_has_only_true_values(pet.suv)
        assert warnings


@settings(max_examples=200)
@given(random=st.randoms(use_true_random=True))
def test_corrupt_bytes_never_crash(series, folder, random):
    """DICOM has no checksum, so a changed digit or pixel cannot be known for what it is."""
    contents = [bytearray(path.read_bytes()) for path in random.choice(series)]
    for _ in range(random.randint(1, 3)):
        place, byte = random.randrange(min(map(len, contents))), random.randrange(256)
        for content in random.choice([contents, contents[:1]]):
            content[place] = byte
    if result := outcome(written(contents, folder)):
        assert np.isfinite(result[0].suv.voxels).all()


@settings(max_examples=200)
@given(
    lie=st.sampled_from(LIES),
    maker=st.sampled_from(Maker),
    liars=st.sampled_from([[0], [1], [3], [0, 1, 2, 3]]),
)
def test_a_false_attribute_never_gives_a_wrong_number_silently(by_maker, folder, lie, maker, liars):
    keyword, value = lie
    paths = sorted(written(map(Path.read_bytes, by_maker[maker]), folder).iterdir())
    for index in liars:
        image = dcmread(paths[index])
        is_injection = keyword.startswith("Radio")
        holder = image.RadiopharmaceuticalInformationSequence[0] if is_injection else image
        holder.pop(keyword, None)
        if value is not None:
            tag, vr = Tag(keyword), dictionary_VR(keyword)
            holder[tag] = RawDataElement(tag, vr, len(value), value, 0, False, True)
        image.save_as(paths[index])
    if result := outcome(folder):
        pet, warnings = result
        if not warnings:
            assert pet.suv.grid.shape == GRID.shape
            assert_has_only_true_values(pet.suv)
        if 3 in liars:  # The results take their patient and study from one slice.
            regions = np.zeros(pet.suv.grid.shape, np.int32)
            objects = build_objects("1", make_findings(0), pet.sources, regions, {})
            for each in objects.values():
                each.save_as(BytesIO(), enforce_file_format=True)


@settings(max_examples=60)
@given(random=st.randoms(use_true_random=True), is_truncated=st.booleans())
def test_a_damaged_ct_is_read_or_clearly_refused(ct_paths, folder, random, is_truncated):
    contents = [bytearray(path.read_bytes()) for path in ct_paths]
    content = random.choice(contents)
    if is_truncated:
        del content[random.randrange(len(content)) :]
    else:
        content[random.randrange(1200)] = random.randrange(256)
    try:
        hu = read_ct(sorted(written(contents, folder).iterdir()), GRID)
    except RefusedError as error:
        assert_is_clear(error)
    else:
        assert not is_truncated
        assert np.isfinite(hu.voxels).all()
