"""What marks the series that petpacs adds to a study."""

from uuid import UUID, uuid5

MANUFACTURER = "petpacs"
"""Marks every result, so that the gateway knows its own objects when a PACS forwards them."""

_UID_NAMESPACE = UUID("0b6f1c52-7d0e-4b83-9a55-3e8c1f64d2a7")


def derived_uid(*names: str) -> str:
    """The same UID whenever the names are the same, under the root that needs no registration."""
    return f"2.25.{uuid5(_UID_NAMESPACE, '/'.join(names)).int}"


def series_uid(job_id: str, kind: str) -> str:
    return derived_uid("job", job_id, kind, "series")


def instance_uid(job_id: str, stem: str) -> str:
    return derived_uid("job", job_id, stem, "instance")
