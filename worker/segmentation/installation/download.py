"""Downloads that go on where they broke off."""

import hashlib
from pathlib import Path

import httpx

from petpacs.config.errors import ModelError
from petpacs.config.progress import Progress
from petpacs.worker.segmentation.installation.archive import LARGEST_BYTES, require_space

_SILENCE_SECONDS = 60
_FRUITLESS_ATTEMPTS = 3


def download(url: str, folder: Path, progress: Progress) -> Path:
    """The file in `folder`, where a whole or partial one of an earlier run may wait."""
    target = folder / (hashlib.sha256(url.encode()).hexdigest()[:16] + ".zip")
    part = target.with_suffix(".part")
    folder.mkdir(exist_ok=True)
    furthest, fruitless = _size(part), 0
    hooks = {"response": [_refuse_plain_redirect]}
    with httpx.Client(follow_redirects=True, timeout=_SILENCE_SECONDS, event_hooks=hooks) as client:
        while not target.exists():
            try:
                if _fetch_rest(client, url, part, progress):
                    part.rename(target)
                    part.with_suffix(".version").unlink()
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                fruitless = 0 if _size(part) > furthest else fruitless + 1
                furthest = max(furthest, _size(part))
                if fruitless == _FRUITLESS_ATTEMPTS:
                    raise _failure(url, str(error) or type(error).__name__) from error
    return target


def without_password(url: str) -> str:
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def _fetch_rest(client: httpx.Client, url: str, part: Path, progress: Progress) -> bool:
    """Whether `part` is now whole. If it does not fit the server's file, it is dropped."""
    version_file, start = part.with_suffix(".version"), _size(part)
    headers = {"Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
        # With this, a server whose file has changed sends all of it.
        if version_file.exists() and (version := version_file.read_text()):
            headers["If-Range"] = version
    with client.stream("GET", url, headers=headers) as response:
        resumed = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        if start and response.status_code in (206, 416) and not resumed:
            part.unlink()
            return False
        if response.status_code != (206 if resumed else 200):
            raise _failure(url, f"it answered {response.status_code}")
        done = start if resumed else 0
        total = done + int(response.headers.get("Content-Length", 0))
        _check_size(url, total)
        require_space(part.parent, total - done)
        version_file.write_text(_version(response))
        with part.open("ab" if resumed else "wb") as file:
            for chunk in response.iter_bytes():
                done += file.write(chunk)
                _check_size(url, done)
                progress(f"Downloading {total / 1e6:,.0f} MB", done, max(total, done))
    return True


def _version(response: httpx.Response) -> str:
    """If-Range takes a strong entity tag or a date."""
    tag: str = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


def _refuse_plain_redirect(response: httpx.Response) -> None:
    """Without a published checksum, TLS is all that vouches for the weights."""
    if response.has_redirect_location:
        target = response.url.join(response.headers["Location"])
        if response.url.scheme == "https" and target.scheme != "https":
            raise _failure(str(response.url), "it redirects from HTTPS to an open connection")


def _check_size(url: str, size_bytes: int) -> None:
    if size_bytes > LARGEST_BYTES:
        raise ModelError(f"{without_password(url)} is larger than {LARGEST_BYTES / 1e9:.0f} GB.")


def _failure(url: str, cause: str) -> ModelError:
    return ModelError(
        f"Cannot download {without_password(url)}: {cause.rstrip('.')}. The same command goes on "
        "from where this one stopped. Or fetch the file elsewhere, and run "
        "`petpacs models install FILE`."
    )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
