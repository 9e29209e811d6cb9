import pytest

from petpacs.plugin.gateway import running_gateway
from tests.support.service import quick_settings
from tests.support.site import Site


@pytest.fixture
def settings(tmp_path):
    return quick_settings(tmp_path)


@pytest.fixture
def gateway(settings):
    with running_gateway(settings) as gateway:
        yield gateway


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    monkeypatch.setattr("time.time", lambda: site.now)
    site.start()
    return site
