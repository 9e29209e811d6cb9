"""Who may use which part of the HTTP interface.

Each file `ROLE` or `ROLE.NAME` in the tokens folder is one credential. They are read for each
request, so adding or deleting one needs no restart.
"""

import base64
import secrets
from contextlib import suppress
from pathlib import Path

from fastapi import status
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from petpacs.config.settings import Role
from petpacs.plugin.store.folder import make_private
from petpacs.plugin.store.trail import Trail

SHORTEST_TOKEN = 20


class Guard:
    def __init__(self, folder: Path, trail: Trail) -> None:
        """Generates each role's own token if it is missing."""
        self._folder = folder
        self._trail = trail
        make_private(folder)
        for role in Role:
            file = folder / role
            file.touch(0o600)
            if not file.read_bytes().strip():
                file.write_text(secrets.token_urlsafe(32) + "\n")

    def only(self, role: Role, app: ASGIApp) -> ASGIApp:
        """Checked before routing, so no route can forget it and no stranger's body is read.

        Routes find the token's name in `request.state.credential`, and with the caller's address
        in `request.state.actor`.
        """
        denial = JSONResponse(
            {"detail": f"This needs the token in tokens/{role} of the gateway's data folder."},
            status.HTTP_401_UNAUTHORIZED,
            # Browsers remember a Basic login and send it with other sites' forms.
            {"WWW-Authenticate": 'Basic realm="petpacs"' if role is Role.SENDER else "Bearer"},
        )

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            address = scope["client"][0] if scope["client"] else "an unknown address"
            token = _presented(Headers(scope=scope), basic=role is Role.SENDER)
            if credential := self._credential(role, token):
                actor = f"{credential} at {address}"
                scope.setdefault("state", {}).update(credential=credential, actor=actor)
                await app(scope, receive, send)
            else:
                reason = _reason(role, token)
                await run_in_threadpool(self._trail.note_refusal, address, reason)
                await denial(scope, receive, send)

        return guarded

    def _credential(self, role: Role, token: bytes) -> str | None:
        if len(token) >= SHORTEST_TOKEN:
            for file in self._folder.iterdir():
                with suppress(OSError):  # Deleted just now, or no file.
                    if file.name.partition(".")[0] == role and secrets.compare_digest(
                        token, file.read_bytes().strip()
                    ):
                        return file.name
        return None


def _presented(headers: Headers, *, basic: bool) -> bytes:
    """Many archives can send nothing but a user name and password. The password is the token."""
    scheme, _, value = headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1")
    if scheme.lower() == "basic" and basic:
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return b""


def _reason(role: Role, token: bytes) -> str:
    if 0 < len(token) < SHORTEST_TOKEN:
        return f"its {role} token has fewer than {SHORTEST_TOKEN} characters"
    return f"it gave {'a wrong' if token else 'no'} {role} token"
