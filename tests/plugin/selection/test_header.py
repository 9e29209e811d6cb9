from io import BytesIO

import pytest
from pydicom import uid

from petpacs.config.errors import RefusedError
from petpacs.config.selection import files
from petpacs.plugin.selection.header import ImageHeader, read_header
from tests.support.encodings.names import NAMES, give_name
from tests.worker.images.scans import changed, pet_images, saved


def test_a_header_survives_json(tmp_path):
    image = pet_images()[0]
    header = read_header(saved([image], tmp_path)[0], key="k")
    assert (header.sop_instance_uid, header.modality) == (image.SOPInstanceUID, "PT")
    assert header.slices.positions_mm == ((-80, -60, 150),)
    assert ImageHeader.model_validate_json(header.model_dump_json()) == header


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_text_is_decoded(name, tmp_path):
    image = give_name(pet_images()[0], name)
    image.add_new("SeriesDescription", "LO", name.encoded)
    (path,) = saved([image], tmp_path)
    assert path.read_bytes().count(name.encoded) == 2
    assert read_header(path, "k").series_description == name.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"<html>" * 99, "is not DICOM"), (bytes(128) + b"DICM", "cut short")],
)
def test_other_content_is_refused(content, cause):
    with pytest.raises(RefusedError, match=cause):
        read_header(BytesIO(content), "k")


def test_an_image_of_no_study_is_refused(tmp_path):
    (path,) = saved(changed(pet_images()[:1], StudyInstanceUID=None), tmp_path)
    with pytest.raises(RefusedError, match="Study Instance UID"):
        read_header(path, "k")


def test_a_deflated_file_is_measured_before_it_is_inflated(tmp_path, monkeypatch):
    (image,) = changed(pet_images()[:1], PixelData=bytes(2_000_000))
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    image.save_as(path := tmp_path / "deflated", enforce_file_format=True)
    assert read_header(path, "k").modality == "PT"
    monkeypatch.setattr(files, "MAX_INFLATED_BYTES", 1_000_000)
    with pytest.raises(RefusedError, match="inflates to over 1,000,000 bytes"):
        read_header(path, "k")
