"""A scripted HTTP server, for what a real DICOMweb archive cannot be made to do."""

import json
import threading
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit


class Request(NamedTuple):
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def query(self):
        return {key: values[0] for key, values in parse_qs(urlsplit(self.target).query).items()}


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    content_type: str = "application/dicom+json"
    headers: tuple = ()


def json_reply(content, **options):
    return Reply(body=json.dumps(content).encode(), **options)


def multipart(*parts, boundary=b"edge"):
    head = b"--" + boundary + b"\r\nContent-Type: application/dicom\r\n\r\n"
    return b"".join(head + part + b"\r\n" for part in parts) + b"--" + boundary + b"--\r\n"


MULTIPART = 'multipart/related; type="application/dicom"; boundary=edge'


class WebServer:
    """It listens within a `with` block. `answer` gives each reply, or None to hang up."""

    def __init__(self, answer=lambda request: Reply(), tls=None):
        self.answer = answer
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.script = self
        if tls:
            self._server.socket = tls.server_context().wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
            self._server.handle_error = lambda *_: None
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}/dicom-web"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.script.requests.append(request)
        if reply := self.server.script.answer(request):
            self.send_response(reply.status)
            usual = {"Content-Type": reply.content_type, "Content-Length": len(reply.body)}
            for name, value in (usual | dict(reply.headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
