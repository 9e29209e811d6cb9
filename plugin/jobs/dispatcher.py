"""Keeping the broker supplied with the ids of queued jobs.

The database is the real queue. Whenever the broker runs empty it gets the next few ids. That one
rule publishes new jobs, makes up for lost messages, and lets nothing pile up while no worker runs.
"""

import logging

from kombu.exceptions import OperationalError

from petpacs.config.broker import QUEUE, TASK, celery_app
from petpacs.config.settings import Settings
from petpacs.plugin.jobs.states import QUEUE_ORDER
from petpacs.plugin.store.database import Database

_BATCH = 8
_LOOK_SECONDS = 2

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._app = celery_app(settings)
        self._connection = self._app.connection_for_write()
        self._broker_is_down = False

    def step(self) -> float:
        connection = self._connection
        try:
            connection.ensure_connection(max_retries=0)
            if connection.default_channel.queue_declare(QUEUE).message_count == 0:
                for job_id in self._next_jobs():
                    self._app.send_task(TASK, [job_id], connection=connection)
        except (
            OperationalError,
            *connection.connection_errors,
            *connection.channel_errors,
        ) as error:
            if not self._broker_is_down:
                logger.error("The broker is out of reach, so jobs wait: %s", error)
            self._broker_is_down = True
            connection.collect()
            self._connection = connection.clone()
        else:
            if self._broker_is_down:
                logger.info("The broker is back")
            self._broker_is_down = False
        return _LOOK_SECONDS

    def close(self) -> None:
        self._connection.collect()

    def _next_jobs(self) -> list[str]:
        with self._database.read() as session:
            return list(session.scalars(QUEUE_ORDER.limit(_BATCH)))
