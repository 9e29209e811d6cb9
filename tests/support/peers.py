"""Scripted DICOM peers: a scanner with small studies, and a PACS."""

import copy
import functools
from io import BytesIO

from pydicom.uid import generate_uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt

from petpacs.config.connections import Destination
from petpacs.config.tracer import Tracer
from petpacs.training.simulator.dicom import to_dicom
from petpacs.training.simulator.patient import simulate
from tests.support.waiting import free_port

PATIENT_NAME = "SIMULATED^PRIVATE"
PATIENT_ID_PREFIX = "PRIVATE-ID"
SLICES = 12
DESTINATIONS = {"pacs": Destination(address="PACS@127.0.0.1:104")}
"""For an outbox that no courier empties."""


def small_study(number=1, **attributes):
    """The PET slices and the CT slices of a short scan of patient `number`."""
    pet, ct = copy.deepcopy(_template())
    for name, series in (("PET", pet), ("CT", ct)):
        for index, image in enumerate(series):
            image.PatientName, image.PatientID = PATIENT_NAME, f"{PATIENT_ID_PREFIX}-{number}"
            image.StudyInstanceUID = _uid(number)
            image.SeriesInstanceUID = _uid(number, name)
            image.SOPInstanceUID = _uid(number, name, index)
            image.update(attributes)
    return pet, ct


@functools.cache
def _template():
    images = to_dicom(simulate(1, Tracer.FDG, spacing_mm=(16, 16, 16)))
    pet = [image for image in images if image.Modality == "PT"][:SLICES]
    heights_mm = [image.ImagePositionPatient[2] for image in pet]
    for image in pet:
        image.NumberOfSlices = SLICES
    return pet, [
        image
        for image in images
        if image.Modality == "CT"
        and min(heights_mm) - 16 <= image.ImagePositionPatient[2] <= max(heights_mm) + 16
    ]


def _uid(*names):
    return generate_uid(entropy_srcs=[repr(names)])


def as_file(image):
    file = BytesIO()
    image.save_as(file, enforce_file_format=True)
    return file.getvalue()


def associate(port, contexts, calling_ae_title="SCANNER", called_ae_title="PETPACS"):
    return AE(calling_ae_title).associate("127.0.0.1", port, contexts, ae_title=called_ae_title)


def send(port, images, called_ae_title="PETPACS"):
    """The status of each C-STORE, or None where no answer came."""
    kinds = {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}
    contexts = [build_context(*kind) for kind in kinds]
    association = associate(port, contexts, called_ae_title=called_ae_title)
    try:
        return [association.send_c_store(image).get("Status") for image in images]
    finally:
        association.release()


class Pacs:
    """It listens within a `with` block, on the same port each time. `answer` gives each status."""

    def __init__(self, tls=None):
        self._tls = tls
        self.port = free_port()
        self.address = f"PACS@127.0.0.1:{self.port}"
        self.contexts = AllStoragePresentationContexts
        self.answer = lambda event: 0x0000
        self.offered = []
        self.stored = []

    def __enter__(self):
        self._server = AE("PACS").start_server(
            ("127.0.0.1", self.port),
            block=False,
            contexts=self.contexts,
            ssl_context=self._tls and self._tls.server_context(),
            evt_handlers=[(evt.EVT_C_STORE, self._store)],
        )
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _store(self, event):
        self.offered.append(event.dataset)
        status = self.answer(event)
        if status == 0x0000:
            self.stored.append(event.dataset)
        return status
