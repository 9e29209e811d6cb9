"""`petpacs worker`."""

import secrets
import socket
from typing import Annotated

from typer import Option

from petpacs.cli.options import BrokerOption, ConfigOption, DataDirOption

DevicesOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="auto, cpu or cuda:N. For one worker per GPU: all, or cuda:0,cuda:2.",
        show_default="auto",
    ),
]


def device_flags(text: str | None) -> dict[str, object]:
    """That option as settings."""
    if text == "all":
        return {"worker.devices": text}
    if text and "," in text:
        return {"worker.devices": [name.strip() for name in text.split(",")]}
    return {"worker.device": text, "worker.devices": [] if text else None}


def worker(
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    gateway_url: Annotated[
        str | None,
        Option(metavar="URL", help="The gateway's HTTP address.", show_default="on this host"),
    ] = None,
    broker_url: BrokerOption = None,
    device: DevicesOption = None,
) -> None:
    """Run more workers for a gateway, on this host or another."""
    from petpacs.config.logs import configure_logging
    from petpacs.config.settings import load_settings
    from petpacs.worker.service.crew import run_workers
    from petpacs.worker.service.processes import stop_signal

    settings = load_settings(
        config,
        {
            "data_dir": data_dir,
            "broker_url": broker_url,
            "worker.gateway_url": gateway_url,
            **device_flags(device),
        },
    )
    configure_logging(settings.log_level)
    with stop_signal() as stopping:
        run_workers(settings, f"{socket.gethostname()}-{secrets.token_hex(3)}", stopping)
