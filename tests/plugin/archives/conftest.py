import pytest

from petpacs.config.connections import Source
from petpacs.config.settings import Settings
from petpacs.plugin.archives.archive import Parcel
from petpacs.plugin.archives.connect import archive_of
from tests.support.peers import as_file, small_study


@pytest.fixture
def image():
    return small_study()[0][0]


@pytest.fixture
def parcel(tmp_path, image):
    (tmp_path / "object").write_bytes(as_file(image))
    return Parcel(tmp_path / "object", image.SOPClassUID)


@pytest.fixture
def archive():
    """Gives the archive at an address, with further keys of its table."""
    made = []

    def make(address, **table):
        settings = Settings(dicom={"max_object_mb": 1})
        made.append(archive_of(Source(address=address, **table), settings))
        return made[-1]

    yield make
    for one in made:
        one.rest()
