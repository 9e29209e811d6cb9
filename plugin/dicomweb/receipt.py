"""The reply to a STOW-RS request: which objects are stored, and which are not."""

from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import Response, status
from pydicom import Dataset

from petpacs.plugin.receiving.inbox import OUT_OF_RESOURCES, SUCCESS

_RETRY_AFTER_SECONDS = 60


class Outcome(NamedTuple):
    status: int
    """As in C-STORE."""
    sop_class_uid: str = ""
    sop_instance_uid: str = ""


def receipt(outcomes: list[Outcome], accept: str) -> Response:
    reply = Dataset()
    if failed := [_item(outcome) for outcome in outcomes if outcome.status != SUCCESS]:
        reply.FailedSOPSequence = failed
    if stored := [_item(outcome) for outcome in outcomes if outcome.status == SUCCESS]:
        reply.ReferencedSOPSequence = stored

    headers = {}
    if any(outcome.status == OUT_OF_RESOURCES for outcome in outcomes):
        # Not 202, which many senders take for success. Sending the rest again does no harm.
        code = status.HTTP_503_SERVICE_UNAVAILABLE
        headers["Retry-After"] = str(_RETRY_AFTER_SECONDS)
    elif failed:
        code = status.HTTP_202_ACCEPTED if stored else status.HTTP_409_CONFLICT
    else:
        code = status.HTTP_200_OK

    if "xml" in accept and "json" not in accept:
        root = _as_xml(reply, Element("NativeDicomModel"))
        return Response(tostring(root, "utf-8"), code, headers, "application/dicom+xml")
    return Response(reply.to_json(), code, headers, "application/dicom+json")


def _item(outcome: Outcome) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = outcome.sop_class_uid
    item.ReferencedSOPInstanceUID = outcome.sop_instance_uid
    if outcome.status != SUCCESS:
        item.FailureReason = outcome.status
    return item


def _as_xml(dataset: Dataset, parent: Element) -> Element:
    for element in dataset:
        names = {"tag": f"{element.tag:08X}", "vr": element.VR, "keyword": element.keyword}
        attribute = SubElement(parent, "DicomAttribute", names)
        if element.VR == "SQ":
            for number, item in enumerate(element.value, 1):
                _as_xml(item, SubElement(attribute, "Item", number=str(number)))
        elif not element.is_empty:
            SubElement(attribute, "Value", number="1").text = str(element.value)
    return parent
