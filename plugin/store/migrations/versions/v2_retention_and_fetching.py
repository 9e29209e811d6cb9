"""Priorities, retention, routes, and fetching from an archive."""

import time
from typing import TypeVar

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

T = TypeVar("T")


def upgrade() -> None:
    op.add_column("studies", sa.Column("expired_at", sa.Double, index=True))

    op.add_column("images", _filled("sop_instance_uid", sa.String(), ""))
    op.execute("UPDATE images SET sop_instance_uid = json_extract(header, '$.sop_instance_uid')")
    op.create_index("ix_images_sop_instance_uid", "images", ["sop_instance_uid"])

    op.add_column("jobs", _filled("changed_at", sa.Double(), "0"))
    # Retention counts from the upgrade, so that nothing goes before the site has had its say.
    op.execute(sa.text("UPDATE jobs SET changed_at = :now").bindparams(now=time.time()))
    op.add_column("jobs", _filled("rank", sa.Integer(), "0"))
    op.add_column("jobs", _filled("dismissed", sa.Boolean(), "0"))
    op.add_column("jobs", _filled("expired", sa.Boolean(), "0"))
    op.add_column("jobs", sa.Column("destinations", sa.JSON))
    op.create_index("ix_jobs_state_rank_created_at", "jobs", ["state", "rank", "created_at"])
    op.create_index("ix_jobs_identity_image_key", "jobs", ["identity_image_key"])
    op.create_index("ix_results_key", "results", ["key"])

    op.create_table(
        "arrivals",
        sa.Column("study_uid", sa.String, sa.ForeignKey("studies.uid"), primary_key=True),
        sa.Column("calling_ae_title", sa.String, primary_key=True),
        sa.Column("called_ae_title", sa.String, primary_key=True),
        sa.Column("is_new", sa.Boolean, nullable=False),
    )
    op.execute(
        "INSERT INTO arrivals "
        "SELECT DISTINCT study_uid, calling_ae_title, called_ae_title, receiving "
        "FROM images JOIN studies ON uid = study_uid "
        "WHERE json_extract(header, '$.modality') = 'PT'"
    )
    op.create_table(
        "fetches",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("study_uid", sa.String, index=True),
        sa.Column("accession_number", sa.String),
        sa.Column("polled_images", sa.Integer),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("failed_attempts", sa.Integer, nullable=False),
        sa.Column("images", sa.Integer, nullable=False),
        sa.Column("problem", sa.String),
        sa.Index("ix_fetches_state_source_due_at", "state", "source", "due_at"),
    )
    op.create_table(
        "polls",
        sa.Column("source", sa.String, primary_key=True),
        sa.Column("first_day", sa.Date, nullable=False),
        sa.Column("last_day", sa.Date, nullable=False),
        sa.Column("sweep_day", sa.Date, nullable=False),
        sa.Column("polled_at", sa.Double),
        sa.Column("problem", sa.String),
    )
    op.create_table(
        "polled",
        sa.Column("source", sa.String, primary_key=True),
        sa.Column("uid_hash", sa.String, primary_key=True),
        sa.Column("images", sa.Integer, nullable=False),
    )


def _filled(name: str, kind: sa.types.TypeEngine[T], value: str) -> sa.Column[T]:
    """SQLite adds a column that may not be null only if it has a default."""
    return sa.Column(name, kind, nullable=False, server_default=value)
