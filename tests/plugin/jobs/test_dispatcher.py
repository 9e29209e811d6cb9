import base64
import json
import sqlite3

import pytest
import redis
from kombu.exceptions import OperationalError

from petpacs.config.broker import QUEUE, TASK, celery_app
from petpacs.plugin.gateway import running_gateway
from tests.support.certificates import REDIS_PASSWORD, Authority, running_tls_redis
from tests.support.peers import PATIENT_ID_PREFIX, PATIENT_NAME, small_study
from tests.support.servers import running_redis
from tests.support.service import quick_settings, submit
from tests.support.waiting import free_port, wait_for


def test_a_job_id_and_nothing_else_is_published_through_outages_and_losses(tmp_path, caplog):
    port = free_port()
    settings = quick_settings(tmp_path, broker_url=f"redis://127.0.0.1:{port}/0")
    with running_gateway(settings) as gateway:
        job = submit(gateway, small_study()[0])
        wait_for(lambda: "broker is out of reach" in caplog.text)

        for _restart in range(2):
            with running_redis(port) as url, redis.Redis.from_url(url) as broker:
                (message,) = wait_for(lambda: broker.lrange(QUEUE, 0, -1))

            arguments, keywords, _ = json.loads(base64.b64decode(json.loads(message)["body"]))
            assert (arguments, keywords) == ([job.id], {})
            for private in (PATIENT_NAME, PATIENT_ID_PREFIX, job.study_uid):
                assert private.encode() not in message


def test_redis_and_its_caller_check_each_other(tmp_path):
    ours, theirs = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    known, stranger = ours.issue("known"), theirs.issue("stranger")

    def connect(url, tls=known, password=REDIS_PASSWORD):
        broker = {"tls": tls, "password": password}
        app = celery_app(quick_settings(tmp_path, broker_url=url, broker=broker))
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    with running_tls_redis(ours.issue("redis")) as url:
        connect(url)
        with pytest.raises(OperationalError, match="invalid username-password"):
            connect(url, password="wrong")
        with pytest.raises(OperationalError, match="Hostname mismatch"):
            connect(url.replace("127.0.0.1", "localhost"))
        with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
            connect(url, known.model_copy(update={"ca_file": theirs.file}))
        with pytest.raises(OperationalError):
            connect(url, stranger.model_copy(update={"ca_file": ours.file}))


def test_the_embedded_broker_forgets_what_was_taken(settings):
    settings.broker_file.parent.mkdir(parents=True)
    app = celery_app(settings)
    with app.connection_for_write() as connection:
        for job_id in "abc":
            app.send_task(TASK, [job_id], connection=connection)
            assert connection.default_channel.basic_get(QUEUE, no_ack=True).decode()[0] == [job_id]

    with sqlite3.connect(settings.broker_file) as database:
        assert database.execute("SELECT count(*) FROM kombu_message").fetchone() == (1,)
