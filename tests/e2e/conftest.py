import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from installing import prefix, repository  # noqa: E402, F401
from users import mode, user  # noqa: E402, F401


@pytest.fixture
def scratch(monkeypatch):
    """An empty working directory that an ordinary user can write to as well."""
    folder = Path(tempfile.mkdtemp(prefix="unspool-test-"))
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)
