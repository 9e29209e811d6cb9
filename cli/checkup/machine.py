"""Checks of what a gateway or worker needs besides the archives."""

import os
import shutil

import httpx
from kombu.exceptions import OperationalError

from petpacs.cli.checkup.verdict import Health, Verdict
from petpacs.config.broker import celery_app
from petpacs.config.gateway_client import gateway_client
from petpacs.config.settings import Role, Settings

_ROOM_FOR_STUDIES_MB = 5000


def disk(settings: Settings) -> Verdict:
    """It creates nothing: as another user, that would lock the gateway out of its folder."""
    folder = settings.data_dir.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        return Verdict(Health.FAILED, f"{existing} is not a folder that this user may write to.")
    free_mb, reserve_mb = shutil.disk_usage(existing).free / 1e6, settings.intake.min_free_mb
    seen = f"{free_mb / 1000:,.1f} GB are free for {folder}."
    limit = f"below {reserve_mb:,} MB (intake.min_free_mb)"
    if free_mb < reserve_mb:
        return Verdict(Health.FAILED, f"{seen} Images are refused {limit}.")
    if free_mb < reserve_mb + _ROOM_FOR_STUDIES_MB:
        return Verdict(Health.WARNING, f"{seen} Images will soon be refused, {limit}.")
    return Verdict(Health.OK, seen)


def broker(settings: Settings) -> Verdict:
    if settings.broker_url is None:
        if settings.worker.gateway_url and not settings.broker_file.exists():
            return Verdict(Health.FAILED, "A worker on another host needs the broker_url of Redis.")
        return Verdict(Health.OK, "The embedded one, which serves workers on this machine only.")
    url = settings.broker_url.get_secret_value()
    redis = f"Redis at {url.host}:{url.port}"
    with celery_app(settings).connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except (
            OperationalError,
            *connection.connection_errors,
            *connection.channel_errors,
        ) as error:
            return Verdict(Health.FAILED, f"Cannot use {redis}: {error}")
    return Verdict(Health.OK, f"{redis} answers.")


def certificates(settings: Settings) -> Verdict:
    for tls in filter(None, (settings.dicom.tls, settings.http.tls)):
        tls.server_context()
    return Verdict(Health.OK, "Each that we listen with fits its key.")


def gateway(settings: Settings) -> Verdict:
    with gateway_client(settings, Role.WORKER) as client:
        try:
            # The token is checked before the path, so any path will do, and this one does nothing.
            reply = client.get("/worker/")
        except httpx.TransportError as error:
            return Verdict(Health.FAILED, f"Cannot reach {client.base_url}: {error}.")
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            return Verdict(Health.FAILED, f"{client.base_url} refuses this worker's token.")
        if not client.get("/healthz").is_success:
            return Verdict(Health.FAILED, f"{client.base_url} is no running petpacs gateway.")
    return Verdict(Health.OK, f"{client.base_url} accepts this worker's token.")


def device(settings: Settings) -> Verdict:
    import torch

    from petpacs.worker.segmentation.device import Device

    names = settings.worker.devices or (settings.worker.device,)
    if names == "all":
        names = tuple(f"cuda:{index}" for index in range(max(torch.cuda.device_count(), 1)))
    seen = []
    for one in map(Device.named, names):
        if one.place.type == "cpu":
            if "auto" in names:
                return Verdict(Health.WARNING, f"No GPU was found, so studies run on the {one}.")
            seen.append(str(one))
            continue
        try:
            # A GPU is listed even where this build of torch has no code for it.
            torch.ones(1, device=one.place).sum().item()
        except RuntimeError as error:
            return Verdict(Health.FAILED, f"{one} cannot compute: {str(error).splitlines()[0]}")
        gpu = torch.cuda.get_device_properties(one.place)
        seen.append(f"{one}: {gpu.name}, {gpu.total_memory / 2**30:.0f} GiB")
    return Verdict(Health.OK, "; ".join(seen) + ".")


def models(settings: Settings) -> Verdict:
    from petpacs.worker.segmentation.library import models_in_use
    from petpacs.worker.subtype import library as subtypes
    from petpacs.worker.subtype.folder import read_card

    use = models_in_use(settings.analysis)
    lines = [f"{line}." for line in use.lines]
    card = read_card(subtypes.choose(settings.analysis.subtype_model))
    training = ", trained on simulated scans" if card.simulated else ""
    lines.append(f"Lymphoma subtype: {subtypes.full_name(card)}{training}.")
    if use.advice:
        return Verdict(Health.WARNING, "\n".join([*lines, use.advice]))
    return Verdict(Health.OK, "\n".join(lines))
