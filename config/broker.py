"""The Celery policy that the gateway and its workers share.

A message is a job id and nothing more. Losing or repeating one is harmless, because a worker
has to claim the job from the gateway, and the gateway publishes again whatever stays queued.
"""

import ssl

from celery import Celery
from kombu.transport import sqlalchemy as sqlalchemy_transport
from sqlalchemy import URL

from petpacs.config.settings import Settings
from petpacs.config.tls import TlsSettings

QUEUE = "petpacs"
TASK = "petpacs.analyse"
_REDIS_TIMEOUT_SECONDS = 5


class _EmbeddedChannel(sqlalchemy_transport.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: object, **options: object) -> None:
        # kombu only hides a message that was taken, so the file would grow for ever.
        self._query_all(queue).filter_by(visible=False).delete(synchronize_session=False)
        super()._put(queue, payload, **options)


class EmbeddedTransport(sqlalchemy_transport.Transport):  # type: ignore[misc]
    Channel = _EmbeddedChannel
    # The default is a second, and the usual option would be passed on to SQLAlchemy as well.
    polling_interval = 0.1


def celery_app(settings: Settings) -> Celery:
    app = Celery("petpacs", set_as_current=False, fixups=[])
    app.conf.update(
        task_default_queue=QUEUE,
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        # A busy worker must leave the next job to an idle one.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
    )
    if settings.broker_url is None:
        database = URL.create("sqlite", database=str(settings.broker_file.absolute()))
        url = database.render_as_string()
        app.conf.broker_transport = f"{__name__}:{EmbeddedTransport.__name__}"
    else:
        url = str(settings.broker_url.get_secret_value())
        # Without these, a call to a frozen Redis never returns.
        app.conf.broker_transport_options = {
            "socket_timeout": _REDIS_TIMEOUT_SECONDS,
            "socket_connect_timeout": _REDIS_TIMEOUT_SECONDS,
            "socket_keepalive": True,
        }
        if settings.broker.password:
            app.conf.broker_password = settings.broker.password.reveal()
        if url.startswith("rediss:"):
            app.conf.broker_use_ssl = _redis_tls(settings.broker.tls or TlsSettings())
    # Not `broker_url`, which another program's CELERY_BROKER_URL would override.
    app.conf.update(broker_read_url=url, broker_write_url=url)
    return app


def _redis_tls(tls: TlsSettings) -> dict[str, object]:
    """redis-py takes no context, and kombu alone would accept any certificate."""
    tls.client_context()  # Reports a wrong file now, and not as an outage.
    return {
        "ssl_cert_reqs": ssl.CERT_REQUIRED,
        "ssl_check_hostname": True,
        "ssl_ca_certs": tls.ca_file,
        "ssl_certfile": tls.certificate_file,
        "ssl_keyfile": tls.key_file,
        "ssl_password": tls.key_password and tls.key_password.reveal(),
    }
