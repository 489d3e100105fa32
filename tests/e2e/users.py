"""Every user: root, one with perf events and one who is refused them, with and without --wall."""

import pytest
from harness import AS_USER, PROGRAMS, UNSPOOL, need_root
from recordings import as_user


class User:
    def __init__(self, name):
        if name == "root":
            need_root()
        unspool, deny = as_user(UNSPOOL, PROGRAMS / "deny")
        self.name = name
        self.prefix = {"root": [], "perf": AS_USER, "no-perf": [*AS_USER, deny, "perf_event_open"]}[
            name
        ]
        self.unspool = [*self.prefix, unspool]


@pytest.fixture(params=["root", "perf", "no-perf"])
def user(request, scratch):
    return User(request.param)


@pytest.fixture(params=[[], ["--wall"]], ids=["cpu", "wall"])
def recorder(request, user):
    """The words of `unspool record` for each user and mode."""
    return [*user.unspool, "record", *request.param]
