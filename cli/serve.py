"""`petpacs serve`."""

from typing import Annotated

from typer import Option

from petpacs.cli.options import BrokerOption, ConfigOption, DataDirOption
from petpacs.cli.worker import DevicesOption, device_flags


def serve(
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    dicom_port: Annotated[
        int | None, Option(help="The port for C-STORE and C-ECHO.", show_default="11112")
    ] = None,
    http_port: Annotated[
        int | None, Option(help="The port for workers and admins.", show_default="8600")
    ] = None,
    send_to: Annotated[
        str | None,
        Option(metavar="AET@HOST:PORT|URL", help="Send results to this PACS, and to no other."),
    ] = None,
    shadow: Annotated[bool, Option("--shadow", help="Analyse, but send nothing.")] = False,
    quiet_seconds: Annotated[
        float | None,
        Option(help="How long after its last image a study starts.", show_default="20"),
    ] = None,
    broker_url: BrokerOption = None,
    device: DevicesOption = None,
) -> None:
    """Receive PET/CT over DICOM, analyse it, and send the results to a PACS."""
    from pydantic import ValidationError

    from petpacs.config.connections import Destination
    from petpacs.config.errors import SettingsError
    from petpacs.config.loading import explain
    from petpacs.config.logs import configure_logging
    from petpacs.config.settings import load_settings
    from petpacs.worker.service.processes import stop_signal, wait_for_stop

    settings = load_settings(
        config,
        {
            "data_dir": data_dir,
            "broker_url": broker_url,
            "dicom.port": dicom_port,
            "http.port": http_port,
            "intake.quiet_seconds": quiet_seconds,
            "delivery.shadow": shadow or None,
            **device_flags(device),
        },
    )
    if send_to is not None:
        try:
            destination = Destination.model_validate({"address": send_to})
        except ValidationError as error:
            raise SettingsError(f"Wrong --send-to {explain(error, Destination)}") from None
        only = {"destinations": {"pacs": destination}, "routes": ()}
        settings = settings.model_copy(update=only)
    configure_logging(settings.log_level)

    with stop_signal() as stopping:
        from petpacs.cli.service import running_service
        from petpacs.worker.service.crew import announce_models

        with running_service(settings):
            if settings.worker.local:
                announce_models(settings.analysis)
            wait_for_stop(stopping)
