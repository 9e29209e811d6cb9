"""The lesion views and the rotating MIP: pictures that add no figure to those of the summary."""

from itertools import islice

import numpy as np

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr.capture import Picture
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.main_lesions import main_lesions
from petpacs.worker.images.ct import CtSeries
from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures.lesion import LesionPage, Sections
from petpacs.worker.pictures.rotation import draw_rotation
from petpacs.worker.pictures.scene import Scene


def draw_views(
    findings: Findings,
    suv: Volume[np.float32],
    regions: Volume[np.int32],
    lesion_pages: int,
    ct: CtSeries | None = None,
) -> dict[ObjectKind, list[Picture]]:
    scene = Scene.of(suv, regions)
    pages = [
        LesionPage(findings, lesion, scene, suv, regions, Sections.of(lesion, scene))
        for lesion in main_lesions(findings.lesions, lesion_pages)
    ]
    # All at once, so that no slice of the CT is decoded twice.
    grids = [section.grid for page in pages for section in page.sections]
    planes = (hu.voxels[0] for hu in (ct.on_each(grids) if ct else ()))
    drawn = {
        ObjectKind.LESIONS: [page.draw(list(islice(planes, len(page.sections)))) for page in pages],
        ObjectKind.MIP: draw_rotation(findings, scene, suv),
    }
    return {kind: list(map(np.asarray, images)) for kind, images in drawn.items()}
