from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.job import Job
from petpacs.config.output import OutputSettings
from petpacs.config.selection import SelectionSettings
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import select
from petpacs.training.simulator.dicom import write_dicom
from petpacs.worker.models import Models
from petpacs.worker.pipeline import process
from petpacs.worker.segmentation.result import Segmentation
from tests.support.findings import MODEL
from tests.worker.images.scans import small_scan


@pytest.fixture(autouse=True)
def _plain_threshold(monkeypatch):
    def segment(suv, *_):
        labels = suv.holding((suv.voxels >= 4).astype(np.uint8))
        return Segmentation(labels, labels, (), 4.0, "fixed SUV", None, (MODEL,), ())

    monkeypatch.setattr("petpacs.worker.analysis.segment", segment)


def job_with(folder, lesion_suv=9, **changes):
    scan = small_scan()
    suv = np.ones_like(scan.suv.voxels)
    suv[tuple(np.array(suv.shape) // 2)] = lesion_suv
    write_dicom(replace(scan, suv=scan.suv.holding(suv)), folder)
    (examination,) = select(read_folder(folder), SelectionSettings(), None)
    return Job(id="job", examination=examination, settings=AnalysisSettings(), **changes)


def test_a_job_writes_its_objects_as_configured_and_a_png_of_each_page(tmp_path):
    output = OutputSettings(series={"lesions": {"number": 77}})
    out = tmp_path / "out"

    findings = process(job_with(tmp_path / "in", output=output), Path, Models("cpu"), out)

    pages = ["excluded", "lesions-01", "summary"]
    assert {path.stem for path in out.glob("*.dcm")} == {*pages, "mip", "seg", "sr", "bookmarks"}
    assert sorted(path.stem for path in out.glob("*.png")) == pages
    capture = dcmread(out / "lesions-01.dcm")
    assert np.array_equal(Image.open(out / "lesions-01.png"), capture.pixel_array)
    assert capture.SeriesNumber == 77
    assert not any("damaged" in warning for warning in findings.warnings)


def test_a_broken_ct_costs_only_the_fusion(tmp_path):
    job, out = job_with(tmp_path / "in"), tmp_path / "out"
    for path in map(Path, job.examination.ct.image_keys):
        path.write_bytes(path.read_bytes()[:-20])

    findings = process(job, Path, Models("cpu"), out)

    assert findings.total.lesion_count == 1
    assert findings.warnings[-1] == "The CT is damaged, so lesions are shown on the PET alone."
    assert b"The CT is damaged" in (out / "sr.dcm").read_bytes()
    assert (out / "lesions-01.dcm").exists()


def test_a_crash_in_the_views_costs_only_them(tmp_path, monkeypatch):
    monkeypatch.setattr("petpacs.worker.pictures.views.draw_rotation", lambda *_: 1 / 0)

    findings = process(job_with(tmp_path / "in"), Path, Models("cpu"), tmp_path / "out")

    assert findings.warnings[-1] == "The lesion views and the rotating MIP could not be drawn."
    stems = {path.stem for path in tmp_path.glob("out/*.dcm")}
    assert stems == {"summary", "excluded", "seg", "sr", "bookmarks"}


@pytest.mark.parametrize(("lesion_suv", "lesion_pages"), [(2, 6), (9, 0)])
def test_a_ct_that_no_page_shows_is_not_fetched(tmp_path, lesion_suv, lesion_pages):
    job = job_with(tmp_path / "in", lesion_suv, output=OutputSettings(lesion_pages=lesion_pages))
    fetched = set()

    def locate(key):
        fetched.add(key)
        return Path(key)

    process(job, locate, Models("cpu"), tmp_path / "out")

    assert fetched == set(job.examination.pet.image_keys)
    assert not list((tmp_path / "out").glob("lesions*"))
