"""Every user: root, one with perf events and one who is refused them, with and without --wall."""

import contextlib
import os
from pathlib import Path

import pytest
from harness import AS_USER, PROGRAMS, UNSPOOL, need_root, run, started, tool
from recordings import as_user, record


class User:
    def __init__(self, name):
        if name == "root":
            need_root()
        self.name = name
        self.program, deny = as_user(UNSPOOL, PROGRAMS / "deny")
        denial = [deny, "perf_event_open"] if name == "no-perf" else []
        self.prefix = [] if name == "root" else [*denial, *AS_USER]
        self.unspool = [*self.prefix, self.program]

    def record(self, *arguments, **options):
        return record(*arguments, prefix=self.prefix, unspool=self.program, **options)


@pytest.fixture(params=["root", "perf", "no-perf"])
def user(request, scratch):
    return User(request.param)


@pytest.fixture(params=[[], ["--wall"]], ids=["cpu", "wall"])
def mode(request):
    return request.param


def with_64_cpus():
    """A prefix, for a command that then believes so. The kernel refuses those that it lacks."""
    need_root()
    if run(tool("unshare"), "--mount", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    Path("possible").write_text("0-63\n")
    script = 'mount --bind possible /sys/devices/system/cpu/possible && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def count_descriptors(pid, kind):
    return run("ls", "-l", f"/proc/{pid}/fd", status=None).stdout.count(kind)


@contextlib.contextmanager
def busy_machine():
    """More busy processes than CPUs."""
    with contextlib.ExitStack() as stack:
        for _ in range(len(os.sched_getaffinity(0)) + 1):
            stack.enter_context(started(PROGRAMS / "known_stacks", "alternate", 120))
        yield
