import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import dcmread, uid

from petpacs.config.errors import RefusedError
from petpacs.config.selection.files import read_dicom
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.pixels import Pixels
from tests.support.encodings.multi_frame import enhanced
from tests.support.encodings.syntaxes import SYNTAXES, save
from tests.support.programs import program
from tests.worker.images.scans import changed, pet_images, saved

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
COMPRESSED = ["RLE", "JPEG lossless SV1", "JPEG-LS", "JPEG 2000"]


def pixels_of(path):
    return Pixels(read_dicom(path))


def rewritten(path, **attributes):
    changed([image := dcmread(path)], **attributes)
    image.save_as(path)
    return path


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize(("dtype", "bits"), [("<i2", 16), ("<u2", 16), ("<i2", 12), ("<u2", 12)])
def test_every_value_survives(syntax, dtype, bits, tmp_path):
    lowest = -(2 ** (bits - 1)) if dtype == "<i2" else 0
    ramps = np.linspace(lowest, lowest + 2**bits - 1, 2 * 32 * 32).astype(dtype).reshape(2, 32, 32)
    images = changed(
        enhanced(pet_images()[:2]),
        PixelData=ramps.tobytes(),
        PixelRepresentation=int(lowest < 0),
        BitsStored=bits,
        HighBit=bits - 1,
    )
    pixels = pixels_of(*save(images, tmp_path, syntax))
    assert np.array_equal([pixels.frame(1), pixels.frame(0)], ramps[::-1])
    assert not pixels.are_lossy


def test_spare_bits_are_ignored(tmp_path):
    images = changed(
        pet_images()[:1], BitsStored=12, HighBit=11, PixelData=b"\xfe\x5f\x07\xa0" * 512
    )
    assert pixels_of(*saved(images, tmp_path)).frame(0)[0, :2].tolist() == [-2, 7]


@pytest.mark.parametrize("name", ["RLE", "bigendian", "jp2klossless", "jpeg_ls_lossless"])
def test_pydicoms_samples_give_the_same_picture(name):
    expected = dcmread(SAMPLES / "MR_small.dcm").pixel_array
    assert np.array_equal(pixels_of(SAMPLES / f"MR_small_{name}.dcm").frame(0), expected)


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_a_false_matrix_or_frame_count_is_refused(syntax, tmp_path):
    (path,) = save(pet_images()[:1], tmp_path, syntax)
    for rows, columns, frames in [(4, 32, 1), (31, 32, 1), (64, 32, 1), (32, 32, 2)]:
        rewritten(path, Rows=rows, Columns=columns, NumberOfFrames=frames)
        with pytest.raises(RefusedError, match="Pixel Data"):
            pixels_of(path).frame(0)


def test_an_unknown_transfer_syntax_is_named(tmp_path):
    (path,) = save(pet_images()[:1], tmp_path, "JPEG-LS")
    path.write_bytes(
        path.read_bytes().replace(uid.JPEGLSLossless.encode(), b"1.2.840.10008.1.2.4.94")
    )
    with pytest.raises(RefusedError, match=r'Transfer Syntax UID .* is "1.2.840.10008.1.2.4.94"'):
        pixels_of(path)


def test_lossy_pet_is_flagged_though_it_does_not_say_so(tmp_path):
    paths = saved(changed(pet_images()[:2], PixelRepresentation=0), tmp_path)
    for path in paths:
        subprocess.run([program("dcmcjpls"), "+en", path, path], check=True)
        rewritten(path, LossyImageCompression=None)
    (warning,) = read_pet(paths).warnings
    assert "compressed with loss" in warning
