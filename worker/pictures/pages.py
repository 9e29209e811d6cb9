"""All the pictures of one examination."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from petpacs.config.output import DEFAULT_OUTPUT, ObjectKind
from petpacs.dicom_sr.capture import Picture
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.main_lesions import main_lesions
from petpacs.worker.images.ct import CtSeries
from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures.excluded import draw_excluded
from petpacs.worker.pictures.lesion import LesionPage, Sections
from petpacs.worker.pictures.rotation import draw_rotation
from petpacs.worker.pictures.scene import Scene
from petpacs.worker.pictures.subtype import draw_subtype
from petpacs.worker.pictures.summary import draw_summary


def draw_pages(
    findings: Findings,
    suv: Volume[np.float32],
    regions: Volume[np.int32],
    attention: Sequence[NDArray[np.float32]] = (),
    ct: CtSeries | None = None,
    lesion_pages: int = DEFAULT_OUTPUT.lesion_pages,
) -> dict[ObjectKind, list[Picture]]:
    """The pages, each as tall as its content needs, and the rotating MIP's frames.

    An assessed subtype needs the `attention` of each of its steps.
    """
    scene = Scene.of(suv, regions)
    main = [
        LesionPage(findings, lesion, scene, suv, regions, Sections.of(lesion, scene))
        for lesion in main_lesions(findings.lesions, lesion_pages)
    ]
    drawn = {
        ObjectKind.LESIONS: _draw_lesions(main, ct),
        ObjectKind.SUMMARY: [draw_summary(findings, scene)],
        ObjectKind.EXCLUDED: [draw_excluded(findings, scene)],
        ObjectKind.MIP: draw_rotation(findings, scene, suv),
    }
    if (subtype := findings.subtype).status == "assessed":
        drawn[ObjectKind.SUBTYPE] = [draw_subtype(findings, subtype, suv, scene, attention)]
    return {kind: list(map(np.asarray, images)) for kind, images in drawn.items() if images}


def _draw_lesions(pages: Sequence[LesionPage], ct: CtSeries | None) -> list[Image.Image]:
    # All at once, so that no slice of the CT is decoded twice.
    grids = [section.grid for page in pages for section in page.sections]
    planes = (hu.voxels[0] for hu in (ct.on_each(grids) if ct else ()))
    return [page.draw(list(islice(planes, len(page.sections)))) for page in pages]
