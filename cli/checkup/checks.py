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
    """The archives are called meanwhile and all at once, so that dead ones cost one time-out."""
    run, calls = partial(_run, settings), _archive_checks(settings)
    with ThreadPoolExecutor(max(len(calls), 1)) as pool:
        answers = pool.map(run, calls.values())
        own = [(subject, run(check)) for subject, check in _own_checks(settings).items()]
        return [*own, *zip(calls, answers, strict=True)]


def _own_checks(settings: Settings) -> dict[str, Check]:
    worker: dict[str, Check] = {"Device": machine.device, "Models": machine.models}
    if settings.worker.gateway_url:
        return {"Gateway": machine.gateway, "Broker": machine.broker, **worker}
    checks: dict[str, Check] = {"Disk": machine.disk, "Broker": machine.broker}
    if settings.dicom.tls or settings.http.tls:
        checks["Certificates"] = machine.certificates
    if settings.worker.local:
        checks |= worker
    return checks


def _archive_checks(settings: Settings) -> dict[str, Check]:
    if settings.worker.gateway_url:
        return {}
    checks: dict[str, Check] = {}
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
