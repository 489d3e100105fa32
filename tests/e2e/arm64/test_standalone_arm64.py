"""The command as a single file, in a root that has nothing else but the program to be recorded."""

from pathlib import Path

import pytest
from recordings import Recording, has_run

CHAIN = ("level1", "level2", "level3", "level4")
IN_EMPTY_ROOT = """
mkdir proc sys && cp /tmp/files/standalone /tmp/files/chain-static . && allow {paranoid} &&
unshare --mount sh -c 'busybox mount -o rbind /proc proc && busybox mount -o rbind /sys sys &&
    /usr/sbin/chroot --userspec={user}:{user} . /standalone record -- /chain-static 1' &&
/usr/sbin/chroot . /standalone report && rm standalone chain-static
"""


@pytest.mark.parametrize(
    "engine, user, paranoid", [("bpf", 0, 3), ("perf", 65534, 2), ("pause", 65534, 3)]
)
@pytest.mark.job(IN_EMPTY_ROOT)
def test_each_engine_records(engine, user, paranoid):
    recording = Recording()
    assert recording.report["engine"].startswith(engine)
    recording.assert_callers("level4", lambda stack: has_run(stack, *CHAIN), at_least=20)
    assert "level4" in Path("out").read_text()
