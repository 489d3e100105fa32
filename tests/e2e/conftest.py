import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture
def scratch(monkeypatch):
    """An empty working directory that an ordinary user can write to as well."""
    folder = Path(tempfile.mkdtemp(prefix="unspool-test-"))
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)
