"""What holds for every object: its study, its UIDs and what it says about its maker."""

import logging

import numpy as np
import pytest
from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from petpacs.config.output import ObjectKind, OutputSettings
from tests.dicom_sr.results import PAGES, encoded, received, results, saved
from tests.support.findings import MODEL, make_findings
from tests.support.validators import dciodvfy_errors, dsrdump_errors


def uids(objects):
    return {e.value for dataset in objects.values() for e in dataset.iterall() if e.VR == "UI"}


def errors_in(objects, folder):
    paths = saved(objects, folder)
    return [e for path in paths.values() for e in dciodvfy_errors(path)] + dsrdump_errors(
        paths["sr"]
    )


def with_bytes(header, **values):
    """The header as read from a file with exactly these bytes in it."""
    for keyword, value in values.items():
        padded = value + b" " * (len(value) % 2)
        vr = dictionary_VR(keyword)
        header[keyword] = RawDataElement(Tag(keyword), vr, len(padded), padded, 0, False, True)
    return header


def test_each_kind_is_a_series_of_its_own_in_the_pets_study(pet):
    issuer = Dataset()
    issuer.LocalNamespaceEntityID = "RIS"
    pet[0].IssuerOfPatientID, pet[0].IssuerOfAccessionNumberSequence = "MAIN", [issuer]
    objects = results(make_findings(), pet)

    numbers = {stem: (d.SeriesNumber, d.InstanceNumber) for stem, d in objects.items()}
    assert numbers == {
        "summary": (9001, 1),
        "excluded": (9002, 1),
        "subtype": (9003, 1),
        "lesions-01": (9004, 1),
        "lesions-02": (9004, 2),
        "mip": (9005, 1),
        "seg": (9010, 1),
        "sr": (9020, 1),
        "bookmarks": (9021, 1),
    }
    assert len({dataset.SeriesInstanceUID for dataset in objects.values()}) == 8
    assert len({dataset.SOPInstanceUID for dataset in objects.values()}) == 9
    assert all(d.SOPClassUID == ObjectKind.of_file(s).sop_class_uid for s, d in objects.items())
    for dataset in objects.values():
        for keyword in (
            *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
            *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "StudyDescription"),
            *("AccessionNumber", "IssuerOfAccessionNumberSequence"),
        ):
            assert dataset[keyword] == pet[0][keyword]
        assert dataset.Manufacturer == "petpacs"
        assert dataset.SeriesDate <= dataset.InstanceCreationDate
        assert dataset.SeriesTime == objects["sr"].SeriesTime
        assert dataset.file_meta.TransferSyntaxUID.name == "Explicit VR Little Endian"


def test_captures_hold_their_pages(pet):
    objects = results(make_findings(), pet)

    np.testing.assert_array_equal(objects["summary"].pixel_array, PAGES["summary"][0])
    np.testing.assert_array_equal(objects["lesions-02"].pixel_array, PAGES["lesions"][1])
    np.testing.assert_array_equal(objects["mip"].pixel_array, PAGES["mip"])


def test_a_series_has_the_number_and_description_of_the_settings(pet):
    output = OutputSettings(series={"seg": {"number": 300, "description": "병변 (AI)"}})

    seg = results(make_findings(), pet, output=output)["seg"]

    assert (seg.SeriesNumber, seg.SeriesDescription) == (300, "병변 (AI)")


def test_each_object_names_its_models_and_says_that_it_is_unreviewed(pet):
    helper = MODEL.model_copy(update={"name": "organs", "trained_on": "CT", "fingerprint": "ab"})
    for dataset in results(make_findings(models=(MODEL, helper)), pet).values():
        starter, organs, _ = dataset.ContributingEquipmentSequence
        assert (starter.ManufacturerModelName, organs.ManufacturerModelName) == (
            "starter",
            "organs",
        )
        assert starter.DeviceUID != organs.DeviceUID
        assert "400 simulated patients" in starter.ContributionDescription
        assert b"AI result, not reviewed" in encoded(dataset)
        assert b"research use only" in encoded(dataset)


def test_uids_are_the_same_for_a_job_and_differ_between_jobs(pet):
    findings = make_findings()
    first, again, other = (results(findings, pet, job_id=job_id) for job_id in ("a", "a", "b"))

    assert uids(first) == uids(again)
    device_uid = first["seg"].ContributingEquipmentSequence[0].DeviceUID
    in_common = uids(first) & uids(other) - uids(dict(enumerate(pet)))
    assert {uid for uid in in_common if uid.is_private} == {device_uid}


def test_the_sources_are_not_changed(pet):
    pet[0].PatientSex = "U"
    before = [header.to_json() for header in pet]
    results(make_findings(), pet)

    assert [header.to_json() for header in pet] == before


@pytest.mark.parametrize(
    ("character_set", "name", "written_as"),
    [
        (["", "ISO 2022 IR 149"], "SIMULATED^FDG=模擬^患者=모의^환자", "ISO_IR 192"),
        (["", "ISO 2022 IR 87"], "SIMULATED^FDG=模擬^患者=もぎ^かんじゃ", "ISO_IR 192"),
        ("GB18030", "SIMULATED^FDG=模拟^患者", "ISO_IR 192"),
        ("ISO_IR 100", "SIMULÉ^PRÜFUNG", "ISO_IR 100"),
    ],
)
def test_names_survive_their_character_set(pet, tmp_path, character_set, name, written_as):
    issuer = Dataset()
    issuer.LocalNamespaceEntityID = name[-2:]
    pet[0].SpecificCharacterSet = character_set
    pet[0].PatientName = pet[0].ReferringPhysicianName = name
    pet[0].StudyDescription, pet[0].IssuerOfAccessionNumberSequence = name[-2:], [issuer]
    objects = results(make_findings(), [received(pet[0]), *pet[1:]])

    for dataset in objects.values():
        assert dataset.SpecificCharacterSet == written_as
        assert dataset.PatientName == dataset.ReferringPhysicianName == name
        assert dataset.StudyDescription == name[-2:]
        assert dataset.IssuerOfAccessionNumberSequence[0].LocalNamespaceEntityID == name[-2:]
    assert errors_in(objects, tmp_path) == []


def test_long_and_non_latin_text_fits_its_attributes(pet, tmp_path):
    text = "전신 검사\\\x00\n" * 2000
    pet[0].SpecificCharacterSet, pet[0].StudyDescription = ["", "ISO 2022 IR 149"], "전" * 30
    model = MODEL.model_copy(update={"name": text, "version": text, "trained_on": text})
    findings = make_findings(models=(model,), warnings=(text,), threshold_rule=text)
    objects = results(findings, [received(pet[0]), *pet[1:]])

    assert objects["sr"].StudyDescription == "전" * 20 + "..."
    assert objects["seg"].SegmentSequence[0].SegmentAlgorithmName.startswith("전신 검사/ 전신")
    assert errors_in(objects, tmp_path) == []


def test_non_latin_findings_survive_a_latin_header(pet):
    sr = results(make_findings(warnings=("The series “전신” was skipped.",)), pet)["sr"]

    assert "The series “전신” was skipped." in [element.value for element in sr.iterall()]


def test_absent_attributes_are_written_empty(pet, tmp_path):
    keywords = [
        *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
        *("StudyID", "AccessionNumber", "ReferringPhysicianName"),
    ]
    for header in pet:
        for keyword in [*keywords, "Manufacturer", "SpecificCharacterSet", "StudyDescription"]:
            delattr(header, keyword)
    objects = results(make_findings(), pet)

    assert all(dataset[keyword].is_empty for dataset in objects.values() for keyword in keywords)
    assert errors_in(objects, tmp_path) == []


def test_malformed_attributes_are_not_passed_on(pet, tmp_path, monkeypatch):
    monkeypatch.setattr(config.settings, "reading_validation_mode", config.IGNORE)
    with_bytes(
        pet[0],
        PatientSex=b"U",
        PatientBirthDate=b"19700231",
        StudyDate=b"2024-01-15",
        StudyTime=b"10:25:00",
        StudyID=b"LONGER THAN SIXTEEN",
        PatientAge=b"54",
        PatientWeight=b"70,5",
        OtherPatientIDsSequence=b"\xfe\xff\x00\xe0\x20",
    )
    objects = results(make_findings(), pet)

    for dataset in objects.values():
        assert not any([dataset.PatientSex, dataset.PatientBirthDate, dataset.StudyDate])
        assert "PatientWeight" not in dataset
        assert dataset.PatientID == pet[0].PatientID
    assert errors_in(objects, tmp_path) == []


@pytest.mark.filterwarnings("error")
def test_an_unusual_name_is_kept_and_never_logged(pet, caplog):
    pet[0].PatientName = "ONEWORD"
    with caplog.at_level(logging.WARNING):
        objects = results(make_findings(0), pet)

    assert {str(dataset.PatientName) for dataset in objects.values()} == {"ONEWORD"}
    assert caplog.text == ""
