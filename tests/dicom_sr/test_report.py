from datetime import datetime

import highdicom as hd
import numpy as np
import pytest

from petpacs.config.output import EarlierResult
from petpacs.config.tracer import Tracer
from tests.dicom_sr.results import results
from tests.support.findings import make_findings

VOLUME, SUV_MAX, SUV_PEAK, SUV_MEAN, SUV_SD = (
    "118565006",
    "56851009",
    "126031",
    "373098007",
    "386136009",
)
GLYCOLYSIS, LESION_COUNT, TO_LIVER = "126033", "246206008", "126039"


def groups_of(sr):
    report = hd.sr.Comprehensive3DSR.from_dataset(sr).content
    return {g.tracking_identifier: g for g in report.get_volumetric_roi_measurement_groups()}


def values(group):
    """By the code of the derivation where there is one, else by that of the quantity."""
    return {(m.derivation or m.name).value: m.value for m in group.get_measurements()}


def texts(sr, meaning):
    return [
        item.TextValue
        for element in sr.iterall()
        if element.keyword == "ContentSequence"
        for item in element.value
        if item.ConceptNameCodeSequence[0].CodeMeaning == meaning
    ]


def test_totals_leave_out_uncertain_uptake_and_state_it_apart(pet):
    sr = results(make_findings(2, 1), pet)["sr"]

    assert values(groups_of(sr)["Total tumour burden"]) == pytest.approx(
        {
            LESION_COUNT: 2,
            VOLUME: 180,
            SUV_MAX: 18,
            SUV_PEAK: 13.5,
            SUV_MEAN: 1140 / 180,
            GLYCOLYSIS: 1140,
            TO_LIVER: 13.5 / 2.1,
            "DMAX": 4,
            "DMAXBULK": 4,
            "SDMAX": 0.004 / 1.85,
            "UNCERTAINCOUNT": 1,
            "UNCERTAINVOLUME": 40,
            "EXCLUDEDVOLUME": 30,
            "THRESHOLD": 4,
        },
        rel=1e-5,
    )
    (summary,) = texts(sr, "Summary")
    assert "volume 180.0 mL" in summary
    assert "Up to 220.0 mL" in summary
    assert "SUV 4.00 (fixed SUV)" in summary


def test_each_lesion_has_its_values_and_points_to_its_segment(pet):
    objects = results(make_findings(2, 1), pet)
    groups, seg = groups_of(objects["sr"]), objects["seg"]

    lesion = groups["Lesion 2"]
    assert values(lesion) == {VOLUME: 60, SUV_MAX: 18, SUV_PEAK: 13.5, SUV_MEAN: 9, GLYCOLYSIS: 540}
    units = [measurement.unit.value for measurement in lesion.get_measurements()]
    assert units == ["ml", *["g/ml{SUVbw}"] * 3, "g"]
    assert (
        "Lesion 2: volume 60.0 mL, SUVmax 18.00, SUVpeak 13.50, SUVmean 9.00, "
        "Total lesion glycolysis 540.0 g, hottest in slice 12."
    ) in texts(objects["sr"], "Comment")
    assert groups["Uncertain uptake 3"].finding_type != lesion.finding_type
    for segment in seg.SegmentSequence:
        group = groups[segment.SegmentLabel]
        assert group.tracking_uid == segment.TrackingUID
        assert group.referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
        assert group.referenced_segment.referenced_segment_numbers == [segment.SegmentNumber]


def test_a_merged_segment_sums_its_lesions(pet, monkeypatch):
    monkeypatch.setattr("petpacs.dicom_sr.segments.MAX_SINGLE_LESIONS", 1)
    groups = groups_of(results(make_findings(4, 1), pet)["sr"])

    assert list(groups)[2:] == ["Lesion 1", "Lesions 2 to 4", "Uncertain uptake 5"]
    assert values(groups["Lesions 2 to 4"]) == pytest.approx(
        {VOLUME: 130, SUV_MAX: 18, SUV_PEAK: 13.5, SUV_MEAN: 890 / 130, GLYCOLYSIS: 890}, rel=1e-5
    )
    assert groups["Uncertain uptake 5"].referenced_segment.referenced_segment_numbers == [3]


def test_the_liver_reference_is_a_sphere_in_the_patient(pet):
    liver = groups_of(results(make_findings(), pet)["sr"])["Liver reference"]

    assert values(liver) == {SUV_MEAN: 2.1, SUV_SD: 0.25}
    assert liver.roi.frame_of_reference_uid == pet[0].FrameOfReferenceUID
    assert (liver.roi.graphic_data - (-70, 10, 300)).tolist() == [
        [-15, 0, 0], [15, 0, 0], [0, -15, 0], [0, 15, 0], [0, 0, -15], [0, 0, 15]
    ]  # fmt: skip


def test_the_totals_are_bounded_by_a_sphere_around_the_scan(pet):
    ends = groups_of(results(make_findings(), pet)["sr"])["Total tumour burden"].roi.graphic_data

    size_mm = np.array([39 * 5, 47 * 4, 11 * 8])
    lowest_mm = np.min([header.ImagePositionPatient for header in pet], axis=0)
    assert ends.mean(axis=0) == pytest.approx(lowest_mm + size_mm / 2, abs=0.01)
    assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(np.linalg.norm(size_mm), abs=0.01)


def test_psma_is_never_called_glycolysis(pet):
    sr = results(make_findings(1, tracer=Tracer.PSMA), pet)["sr"]

    assert values(groups_of(sr)["Lesion 1"])["TLPSMA"] == 600
    assert "glycolysis" not in sr.to_json().lower()
    assert sr.CodingSchemeIdentificationSequence[0].CodingSchemeDesignator == "99PETPACS"


def test_no_lesion_reads_none_segmented_and_invents_no_suv(pet):
    sr = results(make_findings(0, liver=None), pet)["sr"]

    ((name, totals),) = groups_of(sr).items()
    assert name == "Total tumour burden"
    assert values(totals)[VOLUME] == 0
    assert not {SUV_MAX, SUV_PEAK, SUV_MEAN} & values(totals).keys()
    assert "none segmented" in texts(sr, "Summary")[0]
    assert "normal" not in sr.to_json().lower()


def test_the_report_states_what_a_reader_must_know(pet):
    sr = results(make_findings(warnings=("First.", "Second.")), pet)["sr"]

    assert texts(sr, "Warning") == ["First.", "Second."]
    assert texts(sr, "Lymphoma subtype") == ["Not assessed. No subtype model is installed."]
    assert texts(sr, "Uptake excluded as physiological") == ["bladder: 40.0 mL, SUVmax 10.00"]
    assert (sr.CompletionFlag, sr.VerificationFlag) == ("COMPLETE", "UNVERIFIED")


def test_the_report_has_the_form_that_viewers_show(pet):
    sr = results(make_findings(), pet)["sr"]

    assert sr.ConceptNameCodeSequence[0].CodeValue == "126003"
    assert {e.value for e in sr.iterall() if e.keyword == "ContinuityOfContent"} == {"SEPARATE"}
    assert len(texts(sr, "Comment")) == len(groups_of(sr))


def test_a_result_names_those_that_it_replaces(pet):
    made_at = datetime(2024, 1, 15, 11, 5).astimezone()
    notice = EarlierResult(job_id="first", made_at=made_at, refused=True)
    earlier = results(make_findings(), pet, job_id="second")["sr"]
    findings = make_findings(supersedes=(notice, EarlierResult(job_id="second", made_at=made_at)))

    sr = results(findings, pet, job_id="third")["sr"]

    (study,) = sr.PredecessorDocumentsSequence
    (series,) = study.ReferencedSeriesSequence
    (report,) = series.ReferencedSOPSequence
    assert study.StudyInstanceUID == earlier.StudyInstanceUID
    assert series.SeriesInstanceUID == earlier.SeriesInstanceUID
    assert report.ReferencedSOPInstanceUID == earlier.SOPInstanceUID
    of_notice, of_result = texts(sr, "Earlier result")
    assert "replaces the NOT PROCESSED notice of 2024-01-15 11:05" in of_notice
    assert "replaces the result of 2024-01-15 11:05" in of_result
    assert "PredecessorDocumentsSequence" not in earlier
