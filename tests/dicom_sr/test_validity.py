"""The objects, judged by outside validators."""

import pytest
from pydicom import dcmread

from petpacs.config.output import EarlierResult
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.objects import build_objects
from tests.dicom_sr.results import PAGES, frames_for, results, saved
from tests.support.findings import make_findings
from tests.support.subtype import make_assessed
from tests.support.validators import (
    dcentvfy_errors,
    dciodvfy_errors,
    dsrdump_errors,
    pixelmed_errors,
)

EARLIER = EarlierResult(job_id="earlier", made_at="2024-01-15T11:05:00Z")
FINDINGS = {
    "no-lesion-fdg": make_findings(0),
    "nothing-at-all-psma": make_findings(0, 0, Tracer.PSMA, liver=None, warnings=()),
    "only-uncertain-fdg": make_findings(0, 1),
    "one-lesion-fdg": make_findings(1),
    "one-lesion-psma": make_findings(1, 0, Tracer.PSMA, supersedes=(EARLIER,)),
    "non-hodgkin": make_findings(1, subtype=make_assessed(0.1, 0.5, simulated=True)),
    "200-lesions-psma": make_findings(170, 30, Tracer.PSMA),
}


def errors_of(findings, sources, folder):
    objects = build_objects("job", findings, sources, frames_for(findings, sources), PAGES)
    paths = saved({**objects, "source": sources[0]}, folder)
    return [
        *(error for stem in objects for error in dciodvfy_errors(paths[stem])),
        *dcentvfy_errors(*paths.values()),
        *(
            error
            for stem in paths.keys() & {"sr", "bookmarks"}
            for error in dsrdump_errors(paths[stem])
        ),
    ]


@pytest.mark.parametrize("case", FINDINGS)
def test_results_of_a_simulated_scan_are_valid(pet, tmp_path, case):
    assert errors_of(FINDINGS[case], pet, tmp_path) == []


@pytest.mark.parametrize(
    ("archive", "folder", "findings"),
    [
        ("ccth-cervix", "PET_images", make_findings(1)),
        ("ccth-cervix", "PET_images", make_findings(200)),
        ("sts-001-raw", "image", make_findings(0)),
        ("sts-001-raw", "image", make_findings(1, 0, Tracer.PSMA)),
    ],
)
def test_results_of_a_real_scan_are_valid(real_data, tmp_path, archive, folder, findings):
    files = sorted((real_data(archive) / folder).iterdir())
    headers = [dcmread(file, stop_before_pixels=True) for file in files]
    sources = [header for header in headers if header.Modality == "PT"]

    assert errors_of(findings, sources, tmp_path) == []


@pytest.mark.parametrize("stem", ["sr", "bookmarks"])
def test_a_report_follows_its_templates(pet, tmp_path, monkeypatch, stem):
    # PixelMed takes over a minute on 50 groups, and this gives every kind of group in five.
    monkeypatch.setattr("petpacs.dicom_sr.segments.MAX_SINGLE_LESIONS", 1)
    findings = make_findings(3, 2, subtype=make_assessed(0.1, 0.8), supersedes=(EARLIER,))

    assert pixelmed_errors(saved(results(findings, pet), tmp_path)[stem]) == []


def test_the_validators_notice_faults(pet, tmp_path):
    objects = results(make_findings(), pet)
    del objects["seg"].SegmentSequence, objects["sr"].ContentSequence[0].ValueType
    objects["summary"].PatientName = "SIMULATED^OTHER"
    paths = saved(objects, tmp_path)

    assert dciodvfy_errors(paths["seg"])
    assert dsrdump_errors(paths["sr"])
    assert dcentvfy_errors(paths["summary"], paths["excluded"])
