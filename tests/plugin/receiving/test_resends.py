"""DCMTK encodes an image anew, as a PACS does that forwards it."""

import subprocess

import pytest

from tests.support.peers import as_file
from tests.support.programs import program
from tests.support.service import tiny_study


@pytest.fixture
def recoded(tmp_path):
    def recoded(image, name, *options):
        (tmp_path / "in").write_bytes(as_file(image))
        subprocess.run([program(name), *options, tmp_path / "in", tmp_path / "out"], check=True)
        return (tmp_path / "out").read_bytes()

    return recoded


def with_private_value(image, value):
    image.private_block(0x0071, "A MAKER", create=True).add_new(0x01, "FD", value)
    return image


@pytest.mark.parametrize(
    "command", [("dcmconv", "+ti", "-e", "+g"), ("dcmconv", "+te", "-e"), ("dcmcrle",)]
)
def test_another_encoding_changes_nothing(site, recoded, command):
    images = [with_private_value(image, 1.5) for image in tiny_study(1)]
    job, files = site.submit(images), site.files

    for image in images:
        site.inbox.accept(recoded(image, *command), "PACS", "PETPACS")

    assert site.jobs_after(81) == [job]
    assert site.files == files


@pytest.mark.parametrize("change", ["pixel", "dose", "private", "lossy"])
def test_any_other_difference_is_a_correction(site, recoded, change):
    images = [with_private_value(image, 1.5) for image in tiny_study(1)]
    job, image = site.submit(images), images[0]
    if change == "pixel":
        image.PixelData = bytes([image.PixelData[0] ^ 1]) + image.PixelData[1:]
    if change == "dose":
        image.RadiopharmaceuticalInformationSequence[0].RadionuclideTotalDose = 123e6
    if change == "private":
        with_private_value(image, 2.5)
    if change == "lossy":
        image.LossyImageCompression = "01"

    site.inbox.accept(recoded(image, "dcmconv", "+ti"), "PACS", "PETPACS")

    assert site.jobs_after(81)[-1].supersedes == job.id
