"""`petpacs doctor`."""

from typer import Exit

from petpacs.cli.options import BrokerOption, ConfigOption, DataDirOption
from petpacs.cli.worker import DevicesOption, device_flags

_STYLES = {"ok": "green", "warning": "yellow", "FAILED": "bold red"}


def doctor(
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    broker_url: BrokerOption = None,
    device: DevicesOption = None,
) -> None:
    """Check the disk, broker, device, models and each archive. It sends no object."""
    from rich.table import Column, Table
    from rich.text import Text

    from petpacs.cli.checkup.checks import check_all
    from petpacs.cli.checkup.verdict import Health
    from petpacs.cli.terminal import console
    from petpacs.config.settings import load_settings

    flags = {"data_dir": data_dir, "broker_url": broker_url, **device_flags(device)}
    settings = load_settings(config, flags)
    verdicts = check_all(settings)

    table = Table(Column(), Column(), Column(overflow="fold"), box=None, show_header=False)
    for subject, (health, words) in verdicts:
        table.add_row(Text(health, _STYLES[health]), Text(subject, "bold"), Text(words))
    console().print(table)
    if any(verdict.health is Health.FAILED for _, verdict in verdicts):
        raise Exit(1)
