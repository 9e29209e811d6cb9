"""A worker's results, checked before anything of them is kept or sent to a PACS."""

import re
import tarfile
from io import BytesIO

from fastapi import HTTPException, status
from pydantic import ValidationError

from petpacs.config.errors import RefusedError
from petpacs.config.protocol import FINDINGS_FILE, unpack
from petpacs.config.selection.attributes import text
from petpacs.config.selection.files import read_dicom
from petpacs.dicom_sr.findings import Findings

MAX_FILES = 1000
_FILE_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,99}")


def read_results(archive: bytes, study_uid: str) -> tuple[Findings, dict[str, bytes]]:
    """The findings, and all files by name."""
    try:
        files = dict(unpack(archive))
        findings = Findings.model_validate_json(files.get(FINDINGS_FILE, b""))
    except (tarfile.TarError, ValidationError):
        raise _bad(f"Not a tar archive with a valid {FINDINGS_FILE}.") from None
    if len(files) > MAX_FILES or not all(map(_FILE_NAME.fullmatch, files)):
        raise _bad(f"Results are at most {MAX_FILES} files, with plain names.")
    for name, content in files.items():
        if name.endswith(".dcm") and not _is_object_of(study_uid, content):
            raise _bad(f"{name} is not a DICOM object of the job's study.")
    return findings, files


def _is_object_of(study_uid: str, content: bytes) -> bool:
    try:
        result = read_dicom(BytesIO(content)).header
    except RefusedError:
        return False
    return text(result, "StudyInstanceUID") == study_uid and bool(text(result, "SOPClassUID"))


def _bad(detail: str) -> HTTPException:
    return HTTPException(status.HTTP_400_BAD_REQUEST, detail)
