"""OHIF and an Orthanc's DICOMweb on one origin, as a hospital's reverse proxy would serve them."""

import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_CONFIGURATION = Path(__file__).with_name("app-config.js")
_OWN_ORIGIN_ONLY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'"


@contextmanager
def serving_ohif(folder, orthanc):
    """Gives the origin's URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, folder, orthanc)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, folder, orthanc, *arguments):
        self._orthanc = orthanc
        with suppress(ConnectionError):  # The browser drops what it no longer needs.
            super().__init__(*arguments, directory=folder)

    def do_GET(self):
        if not self.path.startswith("/dicom-web/"):
            super().do_GET()
            return
        # Orthanc builds the links in its answers from Host.
        headers = {name: self.headers[name] for name in ("Accept", "Host")}
        answer = self._orthanc.http.get(self.path, headers=headers)
        self.send_response(answer.status_code)
        self.send_header("Content-Type", answer.headers.get("Content-Type", "text/plain"))
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    def translate_path(self, path):
        if path == "/app-config.js":
            return str(_CONFIGURATION)
        return super().translate_path("/index.html" if path.startswith("/viewer?") else path)

    def end_headers(self):
        self.send_header("Content-Security-Policy", _OWN_ORIGIN_ONLY)
        super().end_headers()

    def log_message(self, *_):
        pass
