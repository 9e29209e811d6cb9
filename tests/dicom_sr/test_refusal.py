import numpy as np
import pytest
from pydicom import Dataset

from petpacs.config.output import EarlierResult
from petpacs.dicom_sr.findings import Refusal
from petpacs.dicom_sr.refusal import build_refusal
from tests.dicom_sr.results import received, saved
from tests.support.validators import dcentvfy_errors, dciodvfy_errors

NO_WEIGHT = Refusal(reason="Patient's Weight is absent.", remedy="Enter it and send again.")


def test_a_refusal_lies_in_the_pets_study_and_gives_reason_and_remedy(pet, tmp_path):
    capture = received(build_refusal("job", NO_WEIGHT, pet[0]))

    assert (capture.PatientID, capture.StudyInstanceUID) == (
        pet[0].PatientID,
        pet[0].StudyInstanceUID,
    )
    assert (capture.Manufacturer, capture.SeriesDescription) == ("petpacs", "petpacs NOT PROCESSED")
    assert "Patient's Weight is absent. Enter it and send again." in capture.ImageComments
    paths = saved({"refusal": capture, "source": pet[0]}, tmp_path)
    assert dciodvfy_errors(paths["refusal"]) + dcentvfy_errors(*paths.values()) == []


def test_an_empty_header_still_gives_a_valid_capture(tmp_path):
    capture = build_refusal("job", NO_WEIGHT, Dataset())

    assert dciodvfy_errors(saved({"refusal": capture}, tmp_path)["refusal"]) == []


@pytest.mark.parametrize("field", ["reason", "remedy"])
def test_the_picture_shows_the_text(field):
    other = NO_WEIGHT.model_copy(update={field: "Something else."})
    first, second = (build_refusal("job", r, Dataset()).pixel_array for r in (NO_WEIGHT, other))

    assert not np.array_equal(first, second)


def test_the_picture_names_a_result_that_it_replaces():
    earlier = EarlierResult(job_id="a", made_at="2024-01-15T11:05:00Z")
    first, second = (
        build_refusal("job", NO_WEIGHT, Dataset(), supersedes=s) for s in ([], [earlier])
    )

    assert np.count_nonzero(second.pixel_array) > np.count_nonzero(first.pixel_array)


def test_endless_text_stays_inside_the_margins(tmp_path):
    refusal = Refusal(reason="W" * 50_000, remedy="전신\\ 검사\n" * 5000)
    capture = received(build_refusal("job", refusal, Dataset()))

    rows, columns = np.nonzero(capture.pixel_array.any(axis=-1))
    assert min(rows.min(), columns.min()) > 100
    assert rows.max() < capture.Rows - 100 < 4000
    assert columns.max() < capture.Columns - 100
    assert dciodvfy_errors(saved({"refusal": capture}, tmp_path)["refusal"]) == []


def test_uids_follow_the_job(pet):
    first, again, other = (build_refusal(job_id, NO_WEIGHT, pet[0]) for job_id in "aab")

    assert first.SOPInstanceUID == again.SOPInstanceUID != other.SOPInstanceUID
    assert first.SeriesInstanceUID == again.SeriesInstanceUID != other.SeriesInstanceUID
