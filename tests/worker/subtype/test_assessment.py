import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pydicom import Dataset, dcmread
from scipy.special import expit

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.clinical.values import ClinicalContext, Variable
from petpacs.config.job import ChosenSeries, Examination, Job
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.subtype.steps import Step
from petpacs.training.simulator.dicom import write_dicom
from petpacs.training.simulator.makers import Maker
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.volume import Volume
from petpacs.worker.models import Models
from petpacs.worker.pipeline import process
from petpacs.worker.subtype.assessment import assess
from petpacs.worker.subtype.folder import WEIGHTS_FILE, Calibration, StepCard
from petpacs.worker.subtype.library import Classifiers, install
from petpacs.worker.subtype.mips import subtype_mips
from tests.support.subtype import BAND, CLINICAL, tiny_network, tiny_subtype_model


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    scan = simulate(4, Tracer.FDG, spacing_mm=(10, 10, 10), lesion_count=5, with_ct=False)
    return write_dicom(scan, tmp_path_factory.mktemp("pet"), Maker.GE)


@pytest.fixture(scope="module")
def pet(files):
    return read_pet(files)


def job_for(model=None, tracer=Tracer.FDG, clinical=CLINICAL, files=()):
    series = ChosenSeries(series_uid="2.25.1", description="", image_keys=tuple(map(str, files)))
    return Job(
        id="job",
        examination=Examination(study_uid="2.25.2", tracer=tracer, tracer_source="", pet=series),
        settings=AnalysisSettings(subtype_model=model and str(model)),
        clinical=clinical,
    )


def assessed(pet, model=None, **changes):
    return assess(job_for(model, **changes), pet, Classifiers(torch.device("cpu")))


def with_series(pet, **changes):
    return replace(pet, series=pet.series.model_copy(update=changes))


def cut_to(pet, length_mm):
    voxels = pet.suv.voxels[: length_mm // 10]
    return replace(pet, suv=Volume(voxels, replace(pet.suv.grid, shape=voxels.shape)))


@pytest.mark.parametrize(
    ("probabilities", "answers"),
    [
        ((0.9, 0.9), ["hodgkin"]),
        ((0.5, 0.9), [None]),
        ((0.1, 0.9), ["non_hodgkin", "dlbcl"]),
        ((0.1, 0.4), ["non_hodgkin", None]),
        ((0.1, 0.2), ["non_hodgkin", "follicular"]),
    ],
)
def test_the_second_step_runs_only_after_non_hodgkin(pet, tmp_path, probabilities, answers):
    assessment = assessed(pet, tiny_subtype_model(tmp_path, probabilities))

    assert [result.answer for result in assessment.subtype.steps] == answers
    assert [maps.shape for maps in assessment.attention] == [(2, 64, 64)] * len(answers)


def test_the_probability_is_the_networks_logit_calibrated(pet, tmp_path):
    card = StepCard(
        calibration=Calibration(slope=2, intercept=1), indeterminate=BAND, validation=()
    )
    clinical = torch.zeros(1, 15, 2)
    clinical[0, 0], clinical[0, 10] = torch.tensor([[1 / 15, 1], [2.1, 1]])
    mips = torch.tensor(subtype_mips(pet.suv, 64))[None]
    logit = tiny_network()(mips, torch.tensor([1]), clinical).item()

    subtype = assessed(pet, tiny_subtype_model(tmp_path, steps=dict.fromkeys(Step, card))).subtype

    assert subtype.steps[0].probability == pytest.approx(expit(2 * logit + 1), abs=1e-6)


def test_attention_is_for_the_answer_given(pet, tmp_path):
    hodgkin, other, leaning_hodgkin = (
        assessed(pet, tiny_subtype_model(tmp_path / str(p), (p, p))).attention[0]
        for p in (0.9, 0.1, 0.55)
    )

    np.testing.assert_array_equal(leaning_hodgkin, hodgkin)
    assert np.corrcoef(hodgkin.ravel(), other.ravel())[0, 1] < 0


def test_only_values_that_the_model_knows_count_as_used_or_missing(pet, tmp_path):
    subtype = assessed(pet, tiny_subtype_model(tmp_path)).subtype
    images_only = assessed(pet, tiny_subtype_model(tmp_path, architecture={"clinical": False}))

    assert list(subtype.clinical.values) == [Variable.AGE, Variable.LDH]
    assert subtype.missing == (Variable.STAGE,)
    assert (subtype.maker, subtype.maker_in_training) == ("GE", True)
    assert subtype.cautions == ("Missing clinical values: 1 of 3. The score is less sure.",)
    assert (images_only.subtype.clinical.values, images_only.subtype.missing) == ({}, ())


def test_an_unseen_maker_with_no_values_is_assessed_and_reported(pet, tmp_path):
    clinical = CLINICAL.model_copy(update={"values": {}})
    canon = with_series(pet, manufacturer="TOSHIBA")

    subtype = assessed(canon, tiny_subtype_model(tmp_path), clinical=clinical).subtype

    assert not subtype.maker_in_training
    maker, values = subtype.cautions
    assert "(Canon) was not in the training data" in maker
    assert "3 of 3" in values


@pytest.mark.parametrize(
    ("sources", "unproven"),
    [
        ({}, "is for lymphoma and precedes treatment"),
        ({"lymphoma_source": "an order"}, "precedes treatment"),
        ({"pretreatment_source": "an order"}, "is for lymphoma"),
    ],
)
def test_a_scan_that_is_not_established_says_how_to_ask(pet, sources, unproven):
    clinical = ClinicalContext(**sources, problems=("The clinical file is missing.",))

    subtype = assessed(pet, clinical=clinical).subtype

    assert subtype.reason == f"Nothing establishes that this scan {unproven}."
    assert all(way in subtype.remedy for way in ("AE title", "clinical record", "--pretreatment"))
    assert subtype.problems == clinical.problems


def test_psma_is_not_assessed(pet):
    assert "this scan is PSMA" in assessed(pet, tracer=Tracer.PSMA).subtype.reason


def test_a_short_scan_is_not_assessed_unless_the_patient_is_short_too(pet, tmp_path):
    model, short = tiny_subtype_model(tmp_path), cut_to(pet, 450)

    for height_cm in (175, None):
        reason = assessed(with_series(short, height_cm=height_cm), model).subtype.reason
        assert reason == "It needs a whole-body scan, and this one covers 45 cm."
    assert assessed(with_series(short, height_cm=95), model).subtype.status == "assessed"


def test_a_simulated_model_runs_only_if_every_image_is_simulated(pet, tmp_path):
    model = tiny_subtype_model(tmp_path / "new", simulated=True)
    mixed = replace(pet, sources=(*pet.sources[1:], Dataset()))
    install(model)

    for choice in (None, "site", model):
        assert assessed(pet, choice).subtype.simulated
        assert "trained on simulated patients" in assessed(mixed, choice).subtype.reason


def test_a_model_that_is_not_there_is_named(pet):
    assert "'lymphomap' is neither installed nor" in assessed(pet, "lymphomap").subtype.reason


@pytest.fixture(scope="module")
def models():
    return Models("cpu")


def processed(files, models, model, out):
    process(job_for(model, files=files), Path, models, out)
    return Findings.model_validate_json((out / "result.json").read_bytes())


@pytest.fixture(scope="module")
def whole(files, models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return processed(files, models, tiny_subtype_model(folder / "model"), folder), folder


def test_an_assessed_job_has_the_capture_and_names_the_model(whole):
    findings, folder = whole

    assert json.loads((folder / "result.json").read_text())["subtype"]["reason"] is None
    assert [model.role for model in findings.models] == ["segmentation", "lymphoma subtype"]
    assert "site 1 (lymphoma subtype)" in dcmread(folder / "subtype.dcm").ImageComments


@pytest.mark.parametrize(
    "place",
    [
        None,
        "petpacs.worker.subtype.classifier.grad_cam",
        "petpacs.worker.pictures.subtype.score_bar",
        "petpacs.dicom_sr.subtype.content._coded",
    ],
    ids=["damaged-weights", "network", "page", "report"],
)
def test_a_failing_classifier_keeps_the_burden(files, models, whole, tmp_path, monkeypatch, place):
    model = tiny_subtype_model(tmp_path / "model")
    if place:
        monkeypatch.setattr(place, lambda *_: 1 / 0)
    else:
        (model / WEIGHTS_FILE).write_bytes((model / WEIGHTS_FILE).read_bytes()[:-1] + b"\x01")

    findings = processed(files, models, model, tmp_path)

    assert ("crashed with ZeroDivisionError" if place else "is damaged") in findings.subtype.reason
    assert findings.total.volume_ml > 0
    assert (findings.total, findings.lesions) == (whole[0].total, whole[0].lesions)
    assert [model.role for model in findings.models] == ["segmentation"]
    assert {path.stem for path in tmp_path.glob("s*.dcm")} == {"seg", "sr", "summary"}


def test_a_worker_starts_without_its_subtype_model(models, caplog):
    models.warm_up(AnalysisSettings(subtype_model="absent"))

    assert "The subtype model does not load" in caplog.text
