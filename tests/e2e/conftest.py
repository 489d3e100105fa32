import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "recordings", "chains", "chance")

import chance  # noqa: E402
from installing import prefix, repository  # noqa: E402, F401
from users import mode, user  # noqa: E402, F401


def pytest_configure(config):
    config.pluginmanager.register(chance)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out what is for --full")


def pytest_collection_modifyitems(config, items):
    last = {item.function: item for item in items}

    def is_quick(item):
        is_variant = item.get_closest_marker("variants") and last[item.function] is not item
        return not (is_variant or item.get_closest_marker("full"))

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)


@pytest.fixture
def scratch(monkeypatch):
    """An empty working directory that an ordinary user can write to as well."""
    folder = Path(tempfile.mkdtemp(prefix="unspool-test-"))
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)
