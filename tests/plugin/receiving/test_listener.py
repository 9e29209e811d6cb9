import errno
import os
import socket
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from pydicom import dcmread, uid
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

from petpacs.plugin.gateway import running_gateway
from petpacs.plugin.receiving.inbox import Inbox
from tests.support.peers import as_file, associate, send, small_study
from tests.support.programs import program
from tests.support.service import TINY_SLICES, quick_settings, tiny_study
from tests.support.waiting import PATIENCE_SECONDS, wait_for

PET = uid.PositronEmissionTomographyImageStorage


def stored_files(settings):
    return list(settings.data_dir.glob("objects/??/*"))


def test_it_answers_dcmtk_echo_after_many_port_probes(gateway):
    for _ in range(120):
        socket.create_connection(("127.0.0.1", gateway.dicom_port)).close()

    assert (
        subprocess.run([program("echoscu"), "127.0.0.1", str(gateway.dicom_port)]).returncode == 0
    )


def test_file_and_folder_are_synced_before_the_acknowledgement(gateway, settings, monkeypatch):
    synced = set()

    def sync(descriptor):
        synced.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr("os.fsync", sync)
    monkeypatch.setattr("petpacs.plugin.store.objects._sync_content", sync)
    image = small_study()[0][0]

    assert send(gateway.dicom_port, [image]) == [0x0000]

    (file,) = stored_files(settings)
    assert {file.stat().st_ino, file.parent.stat().st_ino} <= synced
    assert dcmread(file).PixelData == image.PixelData


def test_twenty_senders_at_once_are_all_served(gateway, settings, tmp_path, monkeypatch):
    all_are_sending, offer = threading.Barrier(20), Inbox.offer

    def offer_in_step(*arguments):
        all_are_sending.wait(PATIENCE_SECONDS)
        return offer(*arguments)

    monkeypatch.setattr(Inbox, "offer", offer_in_step)
    command = [program("storescu"), "+sd", "127.0.0.1", str(gateway.dicom_port)]
    for number in range(20):
        (tmp_path / str(number)).mkdir()
        for index, image in enumerate(tiny_study(number)):
            (tmp_path / str(number) / str(index)).write_bytes(as_file(image))

    with ExitStack() as stack:
        senders = [
            stack.enter_context(subprocess.Popen([*command, tmp_path / str(number)]))
            for number in range(20)
        ]

    assert [sender.returncode for sender in senders] == [0] * 20
    assert len(stored_files(settings)) == 20 * TINY_SLICES
    wait_for(lambda: len(gateway.reports.latest()) == 20)


@pytest.mark.parametrize(
    ("sop_class", "offered", "accepted"),
    [
        (PET, [uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian], 2),
        (PET, [uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1], 1),
        (PET, [uid.JPEGBaseline8Bit], None),
        (uid.SecondaryCaptureImageStorage, [uid.JPEGBaseline8Bit], 0),
    ],
)
def test_images_to_measure_never_come_lossy(gateway, sop_class, offered, accepted):
    association = associate(gateway.dicom_port, [build_context(sop_class, offered)])
    association.release()

    syntaxes = [context.transfer_syntax[0] for context in association.accepted_contexts]
    assert syntaxes == ([] if accepted is None else [offered[accepted]])


def test_an_image_of_no_study_is_refused_and_the_next_is_taken(gateway):
    broken, good = small_study()[0][:2]
    del broken.StudyInstanceUID

    assert send(gateway.dicom_port, [broken, good]) == [0xC000, 0x0000]


def test_the_reserve_on_the_disk_is_kept(tmp_path):
    settings = quick_settings(tmp_path, intake={"min_free_mb": 10**12})
    with running_gateway(settings) as gateway:
        assert send(gateway.dicom_port, small_study()[0][:1]) == [0xA700]
    assert stored_files(settings) == []


def test_a_full_disk_asks_the_sender_to_try_again(gateway, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    images = small_study()[0][:1]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        assert send(gateway.dicom_port, images) == [0xA700]

    assert send(gateway.dicom_port, images) == [0x0000]


def test_the_size_limit_is_for_each_object(tmp_path, caplog):
    *fitting, too_large = small_study()[0][:4]
    for image in fitting:
        image.PixelData = bytes(600_000)
    too_large.PixelData = bytes(1_100_000)

    with running_gateway(quick_settings(tmp_path, dicom={"max_object_mb": 1})) as gateway:
        assert send(gateway.dicom_port, [*fitting, too_large]) == [0, 0, 0, None]
    assert "over the limit of 1 MB" in caplog.text


def test_only_allowed_callers_get_in(tmp_path):
    callers = ["ANYWHERE", "HERE@127.0.0.0/8", "ELSEWHERE@192.0.2.10"]
    with running_gateway(quick_settings(tmp_path, dicom={"allowed_callers": callers})) as gateway:
        accepted = []
        for title in ("ANYWHERE", "HERE", "ELSEWHERE", "STRANGER"):
            association = associate(gateway.dicom_port, [build_context(Verification)], title)
            accepted.append(association.is_established)
            association.release()
        refused = [one.actor for one in gateway.reports.audit() if one.action == "turned away"]

    assert accepted == [True, True, False, False]
    assert refused == ["ELSEWHERE at 127.0.0.1", "STRANGER at 127.0.0.1"]


def test_an_address_that_no_caller_has_is_hung_up_on_unheard(tmp_path):
    settings = quick_settings(tmp_path, dicom={"allowed_callers": ["SCANNER@192.0.2.10"]})
    with running_gateway(settings) as gateway:
        with socket.create_connection(("127.0.0.1", gateway.dicom_port)) as stranger:
            assert stranger.recv(1) == b""
        assert "address is not in" in gateway.reports.audit()[-1].detail
