"""Keeping a received image, whichever way it came."""

import errno
import logging
import time
from io import BytesIO

from sqlalchemy.dialects.sqlite import Insert, insert

from petpacs.config.errors import RefusedError
from petpacs.config.settings import IntakeSettings
from petpacs.dicom_sr.series import MANUFACTURER
from petpacs.plugin.receiving.resends import is_same_image
from petpacs.plugin.selection.header import ImageHeader, read_header
from petpacs.plugin.store.database import STORAGE_ERRORS, Database, cause_of
from petpacs.plugin.store.objects import ObjectStore, key_of
from petpacs.plugin.store.tables import ArrivalRow, CalledTitleRow, ImageRow, Row, StudyRow

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000

logger = logging.getLogger(__name__)


def _upsert(table: type[Row], *renewed: str) -> Insert:
    statement = insert(table)
    return statement.on_conflict_do_update(
        set_={column: statement.excluded[column] for column in renewed}
    )


_UPSERT_STUDY = _upsert(StudyRow, "patient_key", "last_received_at", "receiving", "expired_at")
_UPSERT_IMAGE = _upsert(ImageRow, "calling_ae_title", "called_ae_title", "received_at")
_UPSERT_ARRIVAL = _upsert(ArrivalRow, "is_new")
_ADD_TITLE = insert(CalledTitleRow).on_conflict_do_nothing()
_LATEST_VERSION = "SELECT key FROM images WHERE sop_instance_uid = ? ORDER BY received_at DESC"


class Inbox:
    def __init__(self, database: Database, objects: ObjectStore, settings: IntakeSettings) -> None:
        self._database = database
        self._objects = objects
        self._settings = settings

    def offer(self, content: bytes, calling_ae_title: str, called_ae_title: str) -> int:
        """Like `accept`, but gives the DICOM status with which to answer the sender."""
        try:
            self.accept(content, calling_ae_title, called_ae_title)
        except RefusedError:
            logger.warning("Refused an object from %r that is not readable DICOM", calling_ae_title)
            return CANNOT_UNDERSTAND
        except STORAGE_ERRORS as error:
            logger.error("Cannot store an object from %r: %s", calling_ae_title, cause_of(error))
            return OUT_OF_RESOURCES
        except Exception:  # pynetdicom would answer with a failure too, but its log is withheld.
            logger.exception("Cannot store an object from %r", calling_ae_title)
            return CANNOT_UNDERSTAND
        return SUCCESS

    def accept(self, content: bytes, calling_ae_title: str, called_ae_title: str) -> None:
        """When this returns, the DICOM file is safe and may be acknowledged.

        Raises RefusedError if it is unreadable, and one of STORAGE_ERRORS if the disk fails.
        """
        if self._objects.free_bytes() - len(content) < self._settings.min_free_mb * 1_000_000:
            raise OSError(errno.ENOSPC, "it would leave less than intake.min_free_mb free")
        header = read_header(BytesIO(content), key_of(content))
        if header.manufacturer == MANUFACTURER:
            # A PACS that forwards our results must not count as sending the study again.
            return
        header, content = self._as_already_kept(header, content)
        with self._objects.holding([header.key]):
            self._objects.put(header.key, content)
            self._enter(header, len(content), calling_ae_title, called_ae_title)

    def _as_already_kept(self, header: ImageHeader, content: bytes) -> tuple[ImageHeader, bytes]:
        """An image that differs from the stored one only in its encoding is that one."""
        key = self._database.look_up(_LATEST_VERSION, header.sop_instance_uid)
        if key is not None and key != header.key:
            with self._objects.holding([key]):
                if is_same_image(path := self._objects.path(key), content):
                    return header.model_copy(update={"key": key}), path.read_bytes()
        return header, content

    def _enter(
        self, header: ImageHeader, size_bytes: int, calling_ae_title: str, called_ae_title: str
    ) -> None:
        with self._database.write() as session:
            now = time.time()
            study = {
                "uid": header.study_uid,
                "patient_key": header.patient_id or header.study_uid,
                "last_received_at": now,
                "receiving": True,
                "expired_at": None,
            }
            image = {
                "key": header.key,
                "study_uid": header.study_uid,
                "sop_instance_uid": header.sop_instance_uid,
                "header": header,
                "size_bytes": size_bytes,
                "calling_ae_title": calling_ae_title,
                "called_ae_title": called_ae_title,
                "received_at": now,
            }
            session.connection().execute(_UPSERT_STUDY, study)
            session.connection().execute(_UPSERT_IMAGE, image)
            title = {"study_uid": header.study_uid, "ae_title": called_ae_title}
            session.connection().execute(_ADD_TITLE, title)
            if header.modality == "PT":
                arrival = {
                    "study_uid": header.study_uid,
                    "calling_ae_title": calling_ae_title,
                    "called_ae_title": called_ae_title,
                    "is_new": True,
                }
                session.connection().execute(_UPSERT_ARRIVAL, arrival)
