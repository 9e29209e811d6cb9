"""`petpacs backup` and `petpacs restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo

from petpacs.cli.options import ConfigOption, DataDirOption
from petpacs.config.errors import PetpacsError


def backup(
    folder: Annotated[
        Path, Argument(help="A new folder, or an earlier backup to bring up to date.")
    ],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Copy the gateway's data, also while it runs."""
    from petpacs.cli.terminal import progress_bar
    from petpacs.config.settings import load_settings
    from petpacs.plugin.store.backup import back_up

    settings = load_settings(config, {"data_dir": data_dir})
    with progress_bar() as progress:
        tally = back_up(settings.data_dir, folder, progress)
    echo(f"Backed up the database and {tally.files:,} files, {tally.copied:,} new, to {folder}.")
    _report(tally.damaged)


def restore(
    folder: Annotated[Path, Argument(help="What `petpacs backup` wrote.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Make a data folder from a backup."""
    from petpacs.cli.terminal import progress_bar
    from petpacs.config.settings import load_settings
    from petpacs.plugin.store import backup

    settings = load_settings(config, {"data_dir": data_dir})
    with progress_bar() as progress:
        tally = backup.restore(folder, settings.data_dir, progress)
    echo(
        f"Restored the database and {tally.files:,} files to {settings.data_dir}. "
        "Send again the studies that came after the backup."
    )
    _report(tally.damaged)


def _report(damaged: list[Path]) -> None:
    if damaged:
        raise PetpacsError(
            f"{len(damaged):,} of the files are missing or damaged, and were left out. "
            f"The first is {damaged[0]}. Check that disk."
        )
