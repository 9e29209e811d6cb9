"""`petpacs init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, echo

from petpacs.config.errors import PetpacsError


def init(
    file: Annotated[Path, Argument(help="The file to write.")] = Path("petpacs.toml"),
) -> None:
    """Write a commented configuration file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        # Private, because a site may write a password into it.
        file.touch(0o600, exist_ok=False)
    except FileExistsError:
        raise PetpacsError(f"{file} exists, and is left as it is. Name a new file.") from None
    file.write_bytes((files("petpacs.config") / "example.toml").read_bytes())
    option = f"--config {shlex.quote(str(file))}"
    echo(
        f"Wrote {file}. Name your PACS in it, under [dicom] and [destinations.pacs]. Then:\n"
        f"  petpacs doctor {option}\n"
        f"  petpacs serve {option}"
    )
