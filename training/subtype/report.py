"""An evaluation as one HTML page that needs no other file, with its numbers as CSV."""

from functools import partial
from pathlib import Path

from petpacs.config.progress import Progress, silent
from petpacs.dicom_sr.subtype.steps import Step
from petpacs.training.report.page import picture, write_page
from petpacs.training.report.table import Table
from petpacs.training.subtype import figures, results
from petpacs.training.subtype.calibration import WRONG_SHARE
from petpacs.training.subtype.cohort_table import cohort_table
from petpacs.training.subtype.diagnosis import Diagnosis, step_name
from petpacs.training.subtype.evaluation import Evaluation
from petpacs.training.subtype.statistics import RESAMPLES

_TABLES = {
    "metrics": results.metrics,
    "between_cohorts": results.between_cohorts,
    "ablations": results.ablations,
    "shuffled_labels": results.shuffled_labels,
    "roc_points": results.roc_points,
    "confusion": results.confusion,
    "both_steps": results.both_steps,
    "calibration": results.calibration,
    "abstention": results.abstention,
    "per_maker": results.per_maker,
    "attention": results.attention_on_lesions,
    "grid_search": results.grid_search,
    "predictions": results.predictions,
}


def write_report(evaluation: Evaluation, folder: Path, progress: Progress = silent) -> Path:
    everyone = [patient for group in evaluation.groups.values() for patient in group]
    tables = {
        "cohort_by_split": cohort_table({str(p): group for p, group in evaluation.groups.items()}),
        "cohort_by_subtype": cohort_table(
            {each: [p for p in everyone if p.diagnosis is each] for each in Diagnosis}
        ),
    }
    for done, (name, rows) in enumerate(_TABLES.items()):
        progress("Computing statistics", done, len(_TABLES))
        tables[name] = Table(list(rows(evaluation)))

    shown = partial(picture, simulated=evaluation.simulated)
    steps = [step for step in Step if any(test.step is step for test in evaluation.tests)]
    return write_page(
        Path(__file__).with_name("report.html"),
        folder,
        tables,
        simulated=evaluation.simulated,
        evaluation=evaluation,
        card=evaluation.model.card,
        roc=shown(figures.roc_curves(evaluation)),
        confusion=shown(figures.confusion_matrices(evaluation)),
        calibration=shown(figures.calibration_curves(evaluation)),
        galleries={step_name(step): shown(figures.gallery(evaluation, step)) for step in steps},
        resamples=RESAMPLES,
        wrong_share=WRONG_SHARE,
    )
