"""The report's tables of results."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_curve

from petpacs.dicom_sr.subtype.steps import Estimate, Step, Subtype
from petpacs.training.report.table import Row
from petpacs.training.subtype.attention import lesion_weights
from petpacs.training.subtype.cohort import Patient
from petpacs.training.subtype.cohort_table import maker_title
from petpacs.training.subtype.diagnosis import SIDE_NAMES, Diagnosis, step_name
from petpacs.training.subtype.evaluation import FULL, Evaluation, TestSet
from petpacs.training.subtype.examples import on_either_side
from petpacs.training.subtype.fitting import best_epoch
from petpacs.training.subtype.split import TESTS
from petpacs.training.subtype.statistics import Floats, Scores, delong, paired_bootstrap, proportion

_CALIBRATION_BINS = 6


def metrics(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        yield {**_named(test), **_merit(evaluation.full(test))}


def per_maker(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        for maker in sorted(set(map(maker_title, test.patients))):
            own = [patient for patient in test.patients if maker_title(patient) == maker]
            merit = _merit(evaluation.full(replace(test, patients=own)))
            seen = maker in evaluation.model.card.architecture.makers
            yield {**_named(test), "Maker": maker + " (unseen)" * (not seen), **merit}


def between_cohorts(evaluation: Evaluation) -> Iterator[Row]:
    for step in Step:
        if len(both := [evaluation.full(t) for t in evaluation.tests if t.step is step]) == 2:
            difference = delong(*both, paired=False)
            yield {
                "Step": step_name(step),
                "Internal AUC": both[0].auc(),
                "External AUC": both[1].auc(),
                "Difference": difference.estimate,
                "DeLong p": difference.p,
            }


def ablations(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        full = evaluation.full(test)
        for title, answers in evaluation.answers.items():
            scores = test.scores(answers)
            row: Row = {**_named(test), "Model": title, "AUC": scores.auc()}
            if title != FULL:
                difference = paired_bootstrap(scores, full)
                row = {
                    **row,
                    "AUC less the full model's": difference.estimate,
                    "Bootstrap p": difference.p,
                    "DeLong p": delong(scores, full, paired=True).p,
                }
            yield {**row, "MCC": scores.matthews()}


def shuffled_labels(evaluation: Evaluation) -> Iterator[Row]:
    if not evaluation.shuffled:
        return
    aucs = np.array(
        [
            [test.scores(each).auc().value for each in evaluation.shuffled]
            for test in evaluation.tests
        ]
    )
    names = [*map(_named, evaluation.tests), {"Step": "Mean", "Cohort": "all above"}]
    for name, values in zip(names, [*aucs, aucs.mean(axis=0)], strict=True):
        yield {
            **name,
            "Shuffles": len(values),
            "Mean AUC": _mean(values) if np.ptp(values) else float(values[0]),
            "Lowest": float(values.min()),
            "Highest": float(values.max()),
        }


def roc_points(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        for title, answers in evaluation.answers.items():
            scores = test.scores(answers)
            for false, true, _ in zip(*roc_curve(scores.labels, scores.probabilities), strict=True):
                yield {
                    **_named(test),
                    "Model": title,
                    "Specificity": 1 - false,
                    "Sensitivity": true,
                }


def confusion(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        sides = SIDE_NAMES[test.step]
        for (truth, call), count in np.ndenumerate(evaluation.full(test).confusion):
            yield {
                **_named(test),
                "Biopsy": sides[truth],
                "Call": sides[call],
                "Patients": int(count),
            }


def abstention(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        scores, band = evaluation.full(test), evaluation.model.card.steps[test.step].indeterminate
        answered = np.array([band.answer(test.step, p) is not None for p in scores.probabilities])
        right = (scores.calls == scores.labels)[answered]
        yield {
            **_named(test),
            "Brier score": float(brier_score_loss(scores.labels, scores.probabilities)),
            "Brier score of the prevalence": float(scores.labels.var()),
            "Band": f"{band.low:.2f} to {band.high:.2f}",
            "Indeterminate": proportion(~answered),
            "Right when answered": proportion(right) if len(right) else None,
        }


def calibration_bins(scores: Scores) -> Iterator[tuple[float, Estimate]]:
    """For equal groups in order of probability, its mean and the share that is positive."""
    order = np.argsort(scores.probabilities)
    for group in np.array_split(order, min(_CALIBRATION_BINS, len(order))):
        yield float(scores.probabilities[group].mean()), proportion(scores.labels[group])


def calibration(evaluation: Evaluation) -> Iterator[Row]:
    for test in evaluation.tests:
        for predicted, observed in calibration_bins(evaluation.full(test)):
            yield {**_named(test), "Predicted": predicted, "Observed": observed}


def both_steps(evaluation: Evaluation) -> Iterator[Row]:
    columns = ("HL", "DLBCL", "FL", "NHL, then indeterminate", "Indeterminate")

    def outcome(patient: Patient) -> str:
        first, second = (
            evaluation.model.card.steps[step].indeterminate.answer(
                step, evaluation.answers[FULL][step][patient]
            )
            for step in Step
        )
        if first is not Subtype.NON_HODGKIN:
            return columns[0] if first else columns[4]
        return {Subtype.DLBCL: columns[1], Subtype.FOLLICULAR: columns[2], None: columns[3]}[second]

    for part in TESTS:
        for diagnosis in Diagnosis:
            own = [patient for patient in evaluation.groups[part] if patient.diagnosis is diagnosis]
            if counts := Counter(map(outcome, own)):
                yield {"Cohort": part, "Biopsy": diagnosis, **{c: counts[c] for c in columns}}


def attention_on_lesions(evaluation: Evaluation) -> Iterator[Row]:
    tested = [patient for part in TESTS for patient in evaluation.groups[part]]
    for step, (title, model) in product(Step, evaluation.explained.items()):
        weights = lesion_weights(model, on_either_side(tested, step), step)
        for side, positive in zip(SIDE_NAMES[step], (True, False), strict=True):
            ratios = [(w.own, w.borrowed, w.healthy) for w in weights if w.positive == positive]
            if len(ratios) > 1 and any(own != borrowed for own, borrowed, _ in ratios):
                own, borrowed, healthy = np.transpose(ratios)
                yield {
                    "Step": step_name(step),
                    "Model": title,
                    "Map for": side,
                    "Patients": len(ratios),
                    "On lesions": _mean(own),
                    "Another patient's map": _mean(borrowed),
                    "Wilcoxon p": float(stats.wilcoxon(own, borrowed).pvalue),
                    "On other uptake": _mean(healthy),
                }


def grid_search(evaluation: Evaluation) -> Iterator[Row]:
    if run := evaluation.run:
        for trial in run.trials:
            yield {
                "Step": step_name(trial.step),
                "Learning rate": f"{trial.point.learning_rate:g}",
                "Weight decay": f"{trial.point.weight_decay:g}",
                "Epochs run": len(trial.epochs),
                "Best epoch": best_epoch(trial.epochs) + 1,
                "Validation AUC": trial.auc,
                "Chosen": "yes" if trial is run.chosen(trial.step) else "",
            }


def predictions(evaluation: Evaluation) -> Iterator[Row]:
    for part in TESTS:
        for patient in evaluation.groups[part]:
            yield {
                "Patient ID": patient.id,
                "Row": patient.row_number,
                "Cohort": part,
                "Site": patient.site,
                "Maker": maker_title(patient),
                "Biopsy": patient.diagnosis,
                **{step_name(step): evaluation.answers[FULL][step][patient] for step in Step},
            }


def _named(test: TestSet) -> Row:
    return {"Step": step_name(test.step), "Cohort": test.part}


def _merit(scores: Scores) -> Row:
    positives = int(scores.labels.sum())
    counts = {"Patients": len(scores.labels), "Positive": positives}
    if positives in (0, len(scores.labels)):
        return counts
    return {
        **counts,
        "AUC": scores.auc(),
        "MCC": scores.matthews(),
        "Sensitivity": scores.sensitivity(),
        "Specificity": scores.specificity(),
    }


def _mean(values: Floats) -> Estimate:
    low, high = stats.ttest_1samp(values, 1).confidence_interval() if np.ptp(values) else values[:2]
    return Estimate(value=values.mean(), low=low, high=high)
