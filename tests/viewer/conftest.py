from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from petpacs.config.output import DEFAULT_OUTPUT, OutputSettings
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import LiverReference, Refusal
from petpacs.dicom_sr.objects import build_objects
from petpacs.dicom_sr.refusal import build_refusal
from petpacs.training.simulator.dicom import to_dicom
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.pictures.pages import draw_pages
from petpacs.worker.pictures.views import draw_views
from tests.dicom_sr.results import saved
from tests.support.servers import running_orthanc
from tests.viewer.ohif import opened_in_ohif
from tests.viewer.planted import FOCI
from tests.worker.measurements.phantoms import burden_of, ellipsoid
from tests.worker.pictures.test_pages import findings_of

_LIVER = LiverReference(suv_mean=2.1, suv_sd=0.25, centre_lps_mm=(-72, 0, 0), diameter_mm=30)


class Study(NamedTuple):
    """Several results in one study, so that the viewer starts only once."""

    images: list
    results: dict
    empty: dict
    odd_matrix: dict


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    scan = simulate(7, Tracer.FDG, spacing_mm=(8, 8, 8), lesion_count=0, with_ct=False)
    images, odd_images = (to_dicom(_with_foci(scan, side)) for side in (48, 45))
    for image in odd_images:
        image.StudyInstanceUID, image.PatientID = images[0].StudyInstanceUID, images[0].PatientID
        image.SeriesNumber = 4
    pet, odd_pet = (
        read_pet(list(saved(dict(enumerate(each)), tmp_path_factory.mktemp("pet")).values()))
        for each in (images, odd_images)
    )
    results = _results(pet, FOCI, "results", DEFAULT_OUTPUT, drawn=True)
    refusal = Refusal(reason="Patient's Weight is absent.", remedy="Enter it and send again.")
    results["not-processed"] = build_refusal("refused", refusal, images[0])
    return Study(
        [*images, *odd_images],
        results,
        empty=_results(pet, (), "empty", _numbered_from(100)),
        odd_matrix={"seg": _results(odd_pet, FOCI, "odd", _numbered_from(200))["seg"]},
    )


@pytest.fixture(scope="module")
def _ohif(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer") / "orthanc"
    with running_orthanc(folder, dicomweb=True) as orthanc:
        orthanc.upload(study.images)
        for objects in (study.results, study.empty, study.odd_matrix):
            orthanc.upload(objects.values())
        with opened_in_ohif(orthanc, study.images[0].StudyInstanceUID) as viewer:
            yield viewer


@pytest.fixture
def viewer(_ohif):
    yield _ohif
    problems, _ohif.problems = _ohif.problems, []
    assert problems == []


def _with_foci(scan, side):
    """The middle of the patient, with a voxel at the origin."""
    shape = np.array([16, side, side])
    starts = (scan.suv.grid.shape - shape) // 2
    middle = tuple(map(slice, starts, starts + shape))
    grid = Grid.axial((16, side, side), (8, 8, 8), origin_mm=-8 * (shape[::-1] // 2))
    suv = np.minimum(scan.suv.voxels[middle], 3)
    for focus in FOCI:
        suv[ellipsoid(grid, focus.centre_mm, focus.radii_mm)] = focus.suv_max - 2
        suv[ellipsoid(grid, focus.hottest_mm, 1)] = focus.suv_max
    return replace(scan, suv=Volume(suv, grid), tissues=Volume(scan.tissues.voxels[middle], grid))


def _results(pet, foci, job_id, output, drawn=False):
    labels = np.zeros(pet.suv.grid.shape, np.uint8)
    for focus in foci:
        labels[ellipsoid(pet.suv.grid, focus.centre_mm, focus.radii_mm)] = focus.label
    burden = burden_of(pet.suv, labels, liver=_LIVER)
    findings = findings_of(burden, liver=_LIVER, warnings=("The series “전신” was skipped.",))
    shown = (findings, pet.suv, burden.regions)
    pictures = draw_pages(*shown) | draw_views(*shown, lesion_pages=2) if drawn else {}
    regions = pet.as_stored(burden.regions)
    return build_objects(job_id, findings, pet.sources, regions, pictures, output)


def _numbered_from(first):
    series = {kind: {"number": n} for n, kind in enumerate(DEFAULT_OUTPUT.series, start=first)}
    return OutputSettings(series=series)
