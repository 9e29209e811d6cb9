"""Images saved in each transfer syntax, by DCMTK where it has an encoder."""

import subprocess

import imagecodecs
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from tests.support.programs import program

DCMTK = {
    "implicit VR": ("dcmconv", "+ti", "-e"),
    "bare data set": ("dcmconv", "+ti", "-F"),
    "big endian": ("dcmconv", "+tb", "-e"),
    "deflate": ("dcmconv", "+td"),
    "RLE": ("dcmcrle",),
    "JPEG lossless SV1": ("dcmcjpeg", "+e1"),
    # Small fragments and no table of offsets: the frames' ends have to be found.
    "JPEG lossless": ("dcmcjpeg", "+el", "+sv", "6", "+fs", "1", "-ot"),
    "JPEG-LS": ("dcmcjpls",),
}
SYNTAXES = ("explicit VR", *DCMTK, "JPEG 2000", "HTJ2K")


def save(images, folder, syntax):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"IM{number}" for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save_as(path, enforce_file_format=True)
        if syntax in DCMTK:
            name, *options = DCMTK[syntax]
            subprocess.run([program(name), "-q", *options, path, path], check=True)
        elif syntax != "explicit VR":
            {"JPEG 2000": _as_jpeg_2000, "HTJ2K": _as_htj2k}[syntax](dcmread(path)).save_as(path)
    return paths


def _as_jpeg_2000(image):
    image.compress(uid.JPEG2000Lossless, generate_instance_uid=False)
    return image


def _as_htj2k(image):
    """OpenJPH encodes what OpenJPEG will decode."""
    frames = image.pixel_array.reshape(-1, image.Rows, image.Columns)
    streams = [imagecodecs.htj2k_encode(frame, reversible=True) for frame in frames]
    image.add_new("PixelData", "OB", encapsulate(streams))
    image.file_meta.TransferSyntaxUID = uid.HTJ2KLossless
    return image
