"""Which checks suit this machine's settings."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from petpacs.cli.checkup import archives, machine
from petpacs.cli.checkup.verdict import Health, Verdict
from petpacs.config.errors import PetpacsError
from petpacs.config.settings import Settings

Check = Callable[[Settings], Verdict]


def check_all(settings: Settings) -> list[tuple[str, Verdict]]:
    """All at once, so that several dead archives cost one time-out."""
    checks = _checks(settings)
    with ThreadPoolExecutor(len(checks)) as pool:
        return list(zip(checks, pool.map(partial(_run, settings), checks.values()), strict=True))


def _checks(settings: Settings) -> dict[str, Check]:
    worker: dict[str, Check] = {"Device": machine.device, "Models": machine.models}
    if settings.worker.gateway_url:
        return {"Gateway": machine.gateway, "Broker": machine.broker, **worker}
    checks: dict[str, Check] = {"Disk": machine.disk, "Broker": machine.broker}
    if settings.dicom.tls or settings.http.tls:
        checks["Certificates"] = machine.certificates
    if settings.worker.local:
        checks |= worker
    if settings.delivery.shadow or not settings.destinations:
        checks["Results"] = archives.nothing_is_sent
    for name in settings.destinations:
        checks[f"Destination {name}"] = partial(archives.destination, name)
    for name in settings.sources:
        checks[f"Source {name}"] = partial(archives.source, name)
    return checks


def _run(settings: Settings, check: Check) -> Verdict:
    try:
        return check(settings)
    except (PetpacsError, OSError) as error:
        return Verdict(Health.FAILED, str(error))
