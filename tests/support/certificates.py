"""A certificate authority of the test's own."""

from contextlib import contextmanager

import redis
import trustme

from petpacs.config.tls import TlsSettings
from tests.support.servers import running_redis
from tests.support.waiting import free_port

REDIS_PASSWORD = "1e5 /@:#"


class Authority:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._ca = trustme.CA()
        self.file = folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.file)

    def issue(self, name, host="127.0.0.1", **options):
        """Settings for a server or a caller with a certificate for `host`, which trusts us."""
        issued = self._ca.issue_cert(host, **options)
        certificate_file, key_file = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        issued.cert_chain_pems[0].write_to_path(certificate_file)
        issued.private_key_pem.write_to_path(key_file)
        return TlsSettings(certificate_file=certificate_file, key_file=key_file, ca_file=self.file)


@contextmanager
def running_tls_redis(tls):
    """Gives the URL of a Redis that wants `REDIS_PASSWORD` and a client certificate."""
    port = free_port()
    with running_redis() as url, redis.Redis.from_url(url) as server:
        server.config_set(
            *("tls-cert-file", str(tls.certificate_file), "tls-key-file", str(tls.key_file)),
            *("tls-ca-cert-file", str(tls.ca_file), "tls-port", port),
            *("requirepass", REDIS_PASSWORD),
        )
        yield f"rediss://127.0.0.1:{port}/0"
