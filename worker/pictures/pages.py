"""The pages that state an examination's findings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr.capture import Picture
from petpacs.dicom_sr.findings import Findings
from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures.excluded import draw_excluded
from petpacs.worker.pictures.scene import Scene
from petpacs.worker.pictures.subtype import draw_subtype
from petpacs.worker.pictures.summary import draw_summary


def draw_pages(
    findings: Findings,
    suv: Volume[np.float32],
    regions: Volume[np.int32],
    attention: Sequence[NDArray[np.float32]] = (),
) -> dict[ObjectKind, list[Picture]]:
    """Pictures of one width. Each is as tall as its content needs.

    An assessed subtype needs the `attention` of each of its steps.
    """
    scene = Scene.of(suv, regions)
    pages = {
        ObjectKind.SUMMARY: draw_summary(findings, scene),
        ObjectKind.EXCLUDED: draw_excluded(findings, scene),
    }
    if (subtype := findings.subtype).status == "assessed":
        pages[ObjectKind.SUBTYPE] = draw_subtype(findings, subtype, suv, scene, attention)
    return {kind: [np.asarray(page)] for kind, page in pages.items()}
