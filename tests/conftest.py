import pytest
from hypothesis import settings

from petpacs.config.models_folder import MODELS_VARIABLE
from tests.support.real_data import real_data_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--forbid-skips", action="store_true", help="fail a test that skips, unless it needs a GPU"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    did_not_run = report.skipped and not hasattr(report, "wasxfail")
    if did_not_run and item.config.option.forbid_skips and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"This test must run here. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _no_installed_models(tmp_path_factory):
    """The user's own models are neither used nor changed, by a test or by a process it starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(MODELS_VARIABLE, str(tmp_path_factory.mktemp("models")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """A function from an archive's name to its unpacked folder, which must not be changed."""

    def unpacked(name):
        try:
            return real_data_folder(name)
        except FileNotFoundError as error:
            pytest.skip(str(error))

    return unpacked
