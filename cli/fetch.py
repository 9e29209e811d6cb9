"""`petpacs fetch`."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option, echo

from petpacs.cli.options import ConfigOption, DataDirOption
from petpacs.config.errors import PetpacsError

if TYPE_CHECKING:
    import httpx

    from petpacs.plugin.fetching.messages import FetchReport

_LOOK_SECONDS = 0.2


def fetch(
    study_uid: Annotated[
        str | None, Option(metavar="UID", help="The study's Study Instance UID.")
    ] = None,
    accession: Annotated[
        str | None, Option(metavar="NUMBER", help="The study's accession number.")
    ] = None,
    source: Annotated[
        str | None, Option(metavar="NAME", help="Which source to ask, if there are several.")
    ] = None,
    wait: Annotated[bool, Option(help="Stay until the images have come.")] = True,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    http_port: Annotated[
        int | None, Option(help="The gateway's HTTP port.", show_default="8600")
    ] = None,
) -> None:
    """Have the running gateway fetch a study from the PACS, and analyse it."""
    import httpx
    from pydantic import ValidationError

    from petpacs.config.gateway_client import gateway_client
    from petpacs.config.loading import explain
    from petpacs.config.settings import Role, load_settings
    from petpacs.plugin.fetching.messages import FetchRequest

    try:
        wanted = FetchRequest(study_uid=study_uid, accession_number=accession, source=source)
    except ValidationError as error:
        raise BadParameter(explain(error, FetchRequest)) from None
    settings = load_settings(config, {"data_dir": data_dir, "http.port": http_port})
    with gateway_client(settings, Role.ADMIN) as client:
        try:
            report = _report(client.post("/api/fetches", json=wanted.model_dump()))
            while wait and report.state != "done" and not report.problem:
                time.sleep(_LOOK_SECONDS)
                report = _report(client.get(f"/api/fetches/{report.id}"))
        except httpx.TransportError:
            raise PetpacsError(
                f"The gateway at {client.base_url} does not answer. Is `petpacs serve` running?"
            ) from None
    if report.state == "done":
        echo(f"Fetched {report.images} images from {report.source}. Their analysis follows.")
    elif report.problem:
        goes_on = "" if report.state == "failed" else " The gateway will go on trying."
        raise PetpacsError(report.problem + goes_on)
    else:
        echo(f"Asked {report.source} for the study. See /api/fetches/{report.id}.")


def _report(reply: "httpx.Response") -> "FetchReport":
    from petpacs.plugin.fetching.messages import FetchReport

    if reply.status_code == 400:
        raise PetpacsError(reply.json()["detail"])
    if not reply.is_success:
        raise PetpacsError(
            f"The gateway answered with HTTP status {reply.status_code}. "
            "Check that --data-dir and --http-port are those of the same gateway."
        )
    return FetchReport.model_validate_json(reply.content)
