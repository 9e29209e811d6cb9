"""One job from its images to its files, for the worker and for `petpacs analyze`."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.job import Job
from petpacs.config.output import ObjectKind
from petpacs.config.progress import Progress, silent
from petpacs.config.protocol import FINDINGS_FILE
from petpacs.dicom_sr.capture import Picture
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.objects import Pictures, build_objects
from petpacs.worker.analysis import Analysis, Locate, analyse
from petpacs.worker.images.ct import CtSeries
from petpacs.worker.models import Models
from petpacs.worker.pictures.pages import draw_pages
from petpacs.worker.pictures.views import draw_views
from petpacs.worker.subtype.assessment import failed

logger = logging.getLogger(__name__)


class _Outputs(NamedTuple):
    findings: Findings
    pictures: Pictures
    objects: dict[str, Dataset]


def process(
    job: Job, locate: Locate, models: Models, out_dir: Path, progress: Progress = silent
) -> Findings:
    """Writes the DICOM objects, a PNG of each page and, last of all, `result.json`."""
    analysis = analyse(job, locate, models, progress)
    analysis, views = _with_views(job, analysis, locate, progress)
    try:
        outputs = _outputs(job, analysis, views, progress)
    except Exception as error:  # Not even showing the subtype may cost the tumour burden.
        if analysis.findings.subtype.status != "assessed":
            raise
        outputs = _outputs(job, analysis.reassessed(failed(job, error)), views, progress)
    _save(outputs, out_dir)
    return outputs.findings


def _with_views(
    job: Job, analysis: Analysis, locate: Locate, progress: Progress
) -> tuple[Analysis, Pictures]:
    """The views that can be drawn, and the analysis with a warning of any that cannot."""
    progress("Drawing", 0, 1)
    findings, ct, page_count = analysis.findings, job.examination.ct, job.output.lesion_pages
    shows_ct = findings.lesions and page_count
    ct_paths = [locate(key) for key in ct.image_keys] if ct and shows_ct else []
    draw = partial(draw_views, findings, analysis.pet.suv, analysis.regions, page_count)
    try:
        with suppress(RefusedError):
            return analysis, draw(CtSeries(ct_paths) if ct_paths else None)
        # The cause is left out, because it can quote a file that is named after the patient.
        return analysis.warned("The CT is damaged, so lesions are shown on the PET alone."), draw()
    except Exception:  # The figures are sound, and another attempt would fail alike.
        logger.exception("Job %s: cannot draw the views", job.id)
        return analysis.warned("The lesion views and the rotating MIP could not be drawn."), {}


def _outputs(job: Job, analysis: Analysis, views: Pictures, progress: Progress) -> _Outputs:
    findings, pet = analysis.findings, analysis.pet
    pages = draw_pages(findings, pet.suv, analysis.regions, analysis.assessment.attention)
    pictures = {**pages, **views}
    progress("Writing DICOM", 0, 1)
    regions = pet.as_stored(analysis.regions)
    objects = build_objects(job.id, findings, pet.sources, regions, pictures, job.output)
    return _Outputs(findings, pictures, objects)


def _save(outputs: _Outputs, out_dir: Path) -> None:
    out_dir.mkdir(parents=True, exist_ok=True)
    for stem, dataset in outputs.objects.items():
        dataset.save_as(out_dir / f"{stem}.dcm", enforce_file_format=True)
    for kind in outputs.pictures.keys() - {ObjectKind.MIP}:
        for number, page in enumerate(outputs.pictures[kind], start=1):
            (out_dir / f"{kind.stem(number)}.png").write_bytes(_png(page))
    outputs.findings.save(out_dir / FINDINGS_FILE)


def _png(page: Picture) -> bytes | bytearray:
    """Several times as quick as Pillow, which tries every filter on every row."""
    png = imagecodecs.PNG
    return imagecodecs.png_encode(page, level=1, filter=png.FILTER.UP, strategy=png.STRATEGY.RLE)
