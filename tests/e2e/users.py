"""Every user: root, one with perf events and one who is refused them, with and without --wall."""

import contextlib
import os

import pytest
from harness import AS_USER, PROGRAMS, UNSPOOL, need_root, started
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


@contextlib.contextmanager
def busy_machine():
    """More busy processes than CPUs."""
    with contextlib.ExitStack() as stack:
        for _ in range(len(os.sched_getaffinity(0)) + 1):
            stack.enter_context(started(PROGRAMS / "known_stacks", "alternate", 120))
        yield
