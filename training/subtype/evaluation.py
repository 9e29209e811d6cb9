"""Runs a model, and all that it is compared with, on the patients that it was not trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from petpacs.config.clinical.columns import PATIENT_ID
from petpacs.config.clinical.table import read_table
from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress, silent
from petpacs.dicom_sr.subtype.steps import Step
from petpacs.training.subtype.ablations import OTHER_ATTENTION, SHUFFLED, TITLES
from petpacs.training.subtype.cohort import Patient
from petpacs.training.subtype.diagnosis import SIDES_OF
from petpacs.training.subtype.examples import Examples, on_either_side
from petpacs.training.subtype.run_folder import Run, RunFolder
from petpacs.training.subtype.split import TESTS, Part, Split
from petpacs.training.subtype.statistics import Floats, Scores
from petpacs.worker.subtype.folder import SubtypeModel, read_model
from petpacs.worker.subtype.network import UNSEEN_MAKER

FULL = "Full model"
ORACLE = "Best possible, from the hidden variables"

Answers = dict[Step, dict[Patient, float]]
"""The probability of each step's positive side."""


@dataclass(frozen=True)
class TestSet:
    """One step on one test cohort, which has patients of both its sides."""

    step: Step
    part: Part
    patients: Sequence[Patient]

    def scores(self, answers: Answers) -> Scores:
        positive, _ = SIDES_OF[self.step]
        return Scores(
            np.array([patient.diagnosis in positive for patient in self.patients]),
            np.array([answers[self.step][patient] for patient in self.patients]),
        )


@dataclass(frozen=True)
class Evaluation:
    model: SubtypeModel
    run: Run | None
    groups: Mapping[Part, Sequence[Patient]]
    tests: Sequence[TestSet]
    answers: dict[str, Answers]
    """By the model's title."""
    shuffled: Sequence[Answers]
    """Those of the models that were trained on shuffled labels."""
    explained: Mapping[str, SubtypeModel]
    """The models whose Grad-CAM is judged, by title."""

    @property
    def simulated(self) -> bool:
        return any(patient.scan.simulated for group in self.groups.values() for patient in group)

    def full(self, test: TestSet) -> Scores:
        return test.scores(self.answers[FULL])


def evaluate(
    folder: RunFolder,
    patients: Sequence[Patient],
    place: torch.device,
    truth: Path | None = None,
    progress: Progress = silent,
) -> Evaluation:
    model, run = _model(folder, place), folder.read()
    if model.card.simulated and not all(patient.scan.simulated for patient in patients):
        raise RefusedError(
            "The model was trained on simulated patients, and this cohort has real ones.",
            "Train a model on real patients alone.",
        )
    groups = (run.split if run else Split()).apply(patients)
    tests = [
        TestSet(step, part, on_either_side(groups[part], step))
        for step in Step
        for part in TESTS
        if all(any(each.diagnosis in side for each in groups[part]) for side in SIDES_OF[step])
    ]
    if not tests:
        raise RefusedError(
            "No test set of this cohort has patients on both sides of a step.",
            "Give the cohort that the model was trained with, or new patients of each subtype.",
        )
    tested = [patient for part in TESTS for patient in groups[part]]
    oracle = {ORACLE: _read_truth(truth, tested)} if truth else {}
    answers = {}
    for title, each in _rivals(model, folder, groups[Part.TRAINING], tested, place):
        answers[title] = each
        progress("Scoring the test patients", len(answers), len(folder.ablations()) + 4)
    shuffled = [answers.pop(title) for title in list(answers) if title.startswith(SHUFFLED)]
    explained = {FULL: model} | {
        TITLES[each.path.name]: _model(each, place)
        for each in reversed(folder.ablations())
        if each.path.name in OTHER_ATTENTION
    }
    return Evaluation(model, run, groups, tests, answers | oracle, shuffled, explained)


def examples_for(model: SubtypeModel, patients: Sequence[Patient], step: Step) -> Examples:
    return Examples.of(patients, step, model.card.architecture, model.card.normalisation)


def _model(folder: RunFolder, place: torch.device) -> SubtypeModel:
    model = read_model(folder.path)
    for network in model.networks.values():
        network.to(place)
    return model


def _rivals(
    model: SubtypeModel,
    folder: RunFolder,
    trained: Sequence[Patient],
    tested: Sequence[Patient],
    place: torch.device,
) -> Iterator[tuple[str, Answers]]:
    yield FULL, _answers(model, tested)
    ablations = {each.path.name: each for each in folder.ablations()}
    for name in [
        *(name for name in TITLES if name in ablations),
        *sorted(ablations.keys() - TITLES),
    ]:
        title = name if name.startswith(SHUFFLED) else TITLES.get(name, f"Backbone {name}")
        yield title, _answers(_model(ablations[name], place), tested)
    if baseline := _clinical_baseline(model, trained, tested):
        yield "Clinical values only, logistic regression", baseline
    yield "Full model, maker withheld", _answers(model, tested, with_makers=False)
    yield "Full model, clinical values withheld", _answers(model, tested, with_values=False)


def _answers(
    model: SubtypeModel,
    patients: Sequence[Patient],
    *,
    with_makers: bool = True,
    with_values: bool = True,
) -> Answers:
    def probabilities(step: Step) -> Floats:
        given = examples_for(model, patients, step)
        makers = given.makers if with_makers else np.full_like(given.makers, UNSEEN_MAKER)
        shown = replace(given, makers=makers, clinical=given.clinical * with_values)
        return model.card.steps[step].calibration.probability(shown.logits(model.networks[step]))

    return {step: dict(zip(patients, probabilities(step), strict=True)) for step in Step}


def _clinical_baseline(
    model: SubtypeModel, trained: Sequence[Patient], tested: Sequence[Patient]
) -> Answers | None:
    """What the images have to beat. None unless the cohort holds the training patients."""
    answers = {}
    for step in Step:
        known, new = (
            examples_for(model, each, step) for each in (on_either_side(trained, step), tested)
        )
        if not known.has_both_sides:
            return None
        regression = LogisticRegression(max_iter=1000)
        regression.fit(known.clinical.reshape(len(known.labels), -1), known.labels)
        probabilities = regression.predict_proba(new.clinical.reshape(len(tested), -1))[:, 1]
        answers[step] = dict(zip(tested, probabilities, strict=True))
    return answers


def _read_truth(path: Path, patients: Sequence[Patient]) -> Answers:
    table = read_table(path, {step: [] for step in Step}, required=list(Step))
    rows = {row.text(PATIENT_ID): row for row in table.rows}
    try:
        return {
            step: {patient: expit(float(rows[patient.id].text(step))) for patient in patients}
            for step in Step
        }
    except (KeyError, ValueError) as error:
        raise RefusedError(
            f"{path} does not have a score for every test patient.",
            "Give the truth.csv that was simulated with this cohort.",
        ) from error
