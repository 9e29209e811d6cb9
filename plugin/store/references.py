"""Which stored files the database still refers to."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from petpacs.plugin.store.tables import ImageRow, JobRow, ResultRow

PREFIXES = tuple(f"{byte:02x}" for byte in range(256))
KEPT_RESULTS = select(ResultRow.key).join(JobRow).where(~JobRow.expired)


def keys_in_use(session: Session, prefix: str) -> set[str]:
    """One prefix at a time, because there can be millions."""
    end = f"{prefix}g"
    return {
        *session.scalars(select(ImageRow.key).where(ImageRow.key.between(prefix, end))),
        *session.scalars(KEPT_RESULTS.where(ResultRow.key.between(prefix, end))),
    }


def unused(session: Session, keys: Collection[str]) -> set[str]:
    return set(keys).difference(
        session.scalars(select(ImageRow.key).where(ImageRow.key.in_(keys))),
        session.scalars(KEPT_RESULTS.where(ResultRow.key.in_(keys))),
    )
