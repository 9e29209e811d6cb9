"""A web server for one folder of files, which can misbehave as real ones do."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers.get("Range")))
        if target := server.redirects.get(self.path):
            return self._answer(302, b"", {"Location": target})
        file = server.folder / self.path.lstrip("/")
        if not file.is_file():
            return self._answer(404, b"<html>Not found</html>", {})
        content = file.read_bytes()
        headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        unchanged = self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
        if not (server.resumes and unchanged and self.headers["Range"]):
            return self._answer(200, content, headers)
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(content):
            return self._answer(416, b"", {"Content-Range": f"bytes */{len(content)}"})
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return self._answer(206, content[start:], headers)

    def _answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        breaks = self.server.breaks
        self.wfile.write(body[: breaks.pop(0) if breaks else None])

    def log_message(self, *_):
        pass


@contextmanager
def file_server(folder, tls=None):
    """`breaks` lists after how many bytes each of the next answers breaks off."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.folder, server.resumes = folder, True
        server.requests, server.breaks, server.redirects = [], [], {}
        folder.mkdir(exist_ok=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
