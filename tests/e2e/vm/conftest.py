"""These tests change the kernel's settings, so they run only on a machine of `./dev vm`."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def emulated_machine(scratch):
    if not Path("/run/vm/job").is_mount():
        pytest.skip("needs ./dev vm")


@pytest.fixture
def sysctl():
    """Changes a setting of /proc/sys/kernel until the test ends."""
    before = {}

    def change(name, value):
        path = Path("/proc/sys/kernel", name)
        before.setdefault(path, path.read_text())
        path.write_text(str(value))

    yield change
    for path, value in before.items():
        path.write_text(value)
