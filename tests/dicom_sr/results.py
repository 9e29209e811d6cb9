"""Results as their receiver gets them: written to bytes and read again."""

from io import BytesIO

import numpy as np
from pydicom import dcmread

from petpacs.config.output import DEFAULT_OUTPUT, ObjectKind
from petpacs.dicom_sr.objects import build_objects
from tests.support.findings import make_region_frames

_COUNTS = {"summary": 1, "excluded": 1, "subtype": 1, "lesions": 2, "mip": 3}
PAGES = {
    ObjectKind(kind): list(
        np.random.default_rng(seed).integers(0, 256, (count, 31, 45, 3), np.uint8)
    )
    for seed, (kind, count) in enumerate(_COUNTS.items())
}


def encoded(dataset):
    buffer = BytesIO()
    dataset.save_as(buffer)
    return buffer.getvalue()


def received(dataset):
    return dcmread(BytesIO(encoded(dataset)))


def frames_for(findings, slices):
    return make_region_frames(findings, (len(slices), slices[0].Rows, slices[0].Columns))


def results(findings, sources, frames=None, job_id="job", output=DEFAULT_OUTPUT):
    frames = frames_for(findings, sources) if frames is None else frames
    objects = build_objects(job_id, findings, sources, frames, PAGES, output)
    return {stem: received(dataset) for stem, dataset in objects.items()}


def saved(objects, folder):
    paths = {stem: folder / f"{stem}.dcm" for stem in objects}
    for stem, dataset in objects.items():
        dataset.save_as(paths[stem])
    return paths
