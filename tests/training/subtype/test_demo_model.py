from dataclasses import replace

import numpy as np
import pytest
import torch

from petpacs.cli.cohort import load_patients
from petpacs.dicom_sr.subtype.steps import Band, Step
from petpacs.training.subtype.attention import attention_maps, lesion_weights
from petpacs.worker.subtype.classifier import Classifier
from petpacs.worker.subtype.folder import read_model
from petpacs.worker.subtype.library import DEMO_FOLDER
from tests.training.subtype.conftest import petpacs, read_csv


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    options = ("--seed=20000", "--count=40", "--format=nifti", "--voxel-mm=10")
    petpacs("simulate", folder, "--lymphoma-cohort", *options)
    return folder


def test_its_attention_weighs_lesions_above_chance(unseen):
    model = read_model(DEMO_FOLDER)
    size_px = model.card.architecture.image_size_px
    patients = load_patients(unseen / "cohort.csv", size_px, unseen / "mips")
    for step in Step:
        weights = lesion_weights(model, patients, step)
        for positive in (True, False):
            own = [each.own for each in weights if each.positive == positive]
            assert np.mean(own) > 1.3
        assert sum(each.own - each.borrowed for each in weights) > 0


def test_the_gallery_shows_the_maps_of_the_capture(unseen):
    model, step = read_model(DEMO_FOLDER), Step.HODGKIN_OR_NOT
    size_px = model.card.architecture.image_size_px
    patient = load_patients(unseen / "cohort.csv", size_px, unseen / "mips")[0]
    # At 0.5, the side of one of these would differ from the capture's.
    for edge, positive in ((0, True), (1, False)):
        band = {"indeterminate": Band(low=edge, high=edge)}
        steps = model.card.steps | {step: model.card.steps[step].model_copy(update=band)}
        banded = replace(model, card=model.card.model_copy(update={"steps": steps}))
        classifier = Classifier(banded, torch.device("cpu"))
        captured = next(
            classifier.classify(patient.scan.mips, patient.manufacturer, patient.values)
        )

        ((side, maps),) = attention_maps(banded, [patient], step)

        assert side is positive
        np.testing.assert_allclose(maps, captured.attention, atol=1e-4)


def test_a_bare_model_is_evaluated_on_new_patients_and_left_untouched(unseen, tmp_path):
    before = set(DEMO_FOLDER.iterdir())
    petpacs("evaluate", "subtype", DEMO_FOLDER, unseen / "cohort.csv", "--out", tmp_path)
    assert set(DEMO_FOLDER.iterdir()) == before
    assert "does not say whom it was trained on" in (tmp_path / "report.html").read_text("utf-8")
    for row in read_csv(tmp_path / "metrics.csv"):
        assert row["Cohort"] == "external test"
        assert float(row["AUC low"]) > 0.5
