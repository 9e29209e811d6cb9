"""An evaluation as one HTML page, with its numbers as CSV."""

from functools import partial
from pathlib import Path

from petpacs.config.progress import Progress, silent
from petpacs.training.report.page import picture, write_page
from petpacs.training.report.table import Table
from petpacs.training.segmenter.evaluation import figures, tables
from petpacs.training.segmenter.evaluation.evaluate import Evaluation


def write_report(evaluation: Evaluation, folder: Path, progress: Progress = silent) -> Path:
    drawn = partial(picture, simulated=evaluation.simulated)
    groups = evaluation.groups()
    galleries = {}
    for done, (group, results) in enumerate(groups.items()):
        progress("Drawing", done, len(groups))
        shown = figures.chosen_for_gallery(results)
        galleries[group] = [(result.case, drawn(figures.case_mips(result))) for result in shown]
    makers = (tables.summary, tables.differences, tables.agreement, tables.cases)
    return write_page(
        Path(__file__).with_name("report.html"),
        folder,
        {rows.__name__: Table(list(rows(evaluation))) for rows in makers},
        simulated=evaluation.simulated,
        evaluation=evaluation,
        names=" and ".join(dict.fromkeys(m.manifest.name for m in evaluation.models.values())),
        overviews={group: drawn(figures.overview(results)) for group, results in groups.items()},
        galleries=galleries,
        resamples=tables.RESAMPLES,
    )
