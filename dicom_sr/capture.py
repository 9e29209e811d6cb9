"""Secondary captures: the one kind of result that every PACS can show."""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import UID

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr.origin import Origin

Picture = NDArray[np.uint8]
"""Rows, columns, and red, green and blue."""

_FRAMES_PER_SECOND = 8


def build_capture(origin: Origin, kind: ObjectKind, picture: Picture, number: int = 1) -> Dataset:
    capture = hd.sc.SCImage(
        pixel_array=picture,
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=origin.study_uid,
        **origin.arguments(kind, number),
    )
    # highdicom insists on an orientation, but a viewer's side marks would be wrong on a page.
    capture.PatientOrientation = []
    capture.ConversionType = "WSD"
    capture.BodyPartExamined = "WHOLEBODY"
    # A refusal quotes the PET's attributes, so it can make no such promise.
    if kind is not ObjectKind.REFUSAL:
        capture.BurnedInAnnotation = "NO"
    origin.stamp(capture)
    return capture


def build_cine(origin: Origin, kind: ObjectKind, frames: Sequence[Picture]) -> Dataset:
    """highdicom has no multi-frame capture, so this extends the capture of the first frame."""
    cine = build_capture(origin, kind, frames[0])
    cine.SOPClassUID = cine.file_meta.MediaStorageSOPClassUID = UID(kind.sop_class_uid)
    cine.NumberOfFrames = len(frames)
    cine.FrameIncrementPointer = Tag("FrameTime")
    cine.FrameTime = 1000 // _FRAMES_PER_SECOND
    cine.RecommendedDisplayFrameRate = cine.CineRate = _FRAMES_PER_SECOND
    cine.PreferredPlaybackSequencing = 0  # Looping.
    cine.PixelData = b"".join(frame.tobytes() for frame in frames)
    return cine
