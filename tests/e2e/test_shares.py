"""A function's share is what the program's own clock says, whoever records it."""

import contextlib
import re

import pytest
from harness import AS_USER, PROGRAMS, ROOT, UNSPOOL, run, started, tool
from recordings import Recording, as_user
from users import User, busy_machine

LOADS = pytest.mark.parametrize("load", [contextlib.nullcontext, busy_machine], ids=["", "busy"])


def assert_shares_as_printed(recording, points=3):
    words = recording.result.stdout.split()
    assert words
    for function, printed in zip(words[::2], words[1::2]):
        share = 100 * recording.total(function) / recording.samples
        print(f"{function} {share:.1f} for {printed}", recording.report["incomplete"])
        assert share == pytest.approx(float(printed), abs=points)


@pytest.mark.full
@LOADS
def test_kernel_time_belongs_to_its_caller(user, mode, load):
    with load():
        recording = user.record(*mode, "--", *as_user(PROGRAMS / "kernel_time"), 3)
    assert_shares_as_printed(recording)


@pytest.mark.full
@LOADS
def test_cheap_system_calls_get_no_more_than_their_time(user, mode, load):
    with load():
        script = as_user(ROOT / "tests/workloads/rare_calls.py")
        recording = user.record(*mode, "--", "/usr/bin/python3", *script)
    assert_shares_as_printed(recording)


@pytest.mark.parametrize(
    "load",
    [contextlib.nullcontext, pytest.param(busy_machine, marks=pytest.mark.full)],
    ids=["", "busy"],
)
def test_a_little_kernel_time_takes_few_stops(load, scratch):
    with load():
        recording = User("perf").record("--", *as_user(PROGRAMS / "rare_kernel_time"), 2)
    assert_shares_as_printed(recording, points=4)
    assert min(recording.total(name) for name in ("read_blocks", "touch_pages")) > 0
    assert float(re.search(r"stops (\S+)", recording.result.stderr)[1]) < 0.5


def test_kernel_time_without_a_stack_stays_in_the_total(scratch):
    unspool, program = as_user(UNSPOOL, PROGRAMS / "kernel_time")
    printed = run(*AS_USER, unspool, "record", "--engine", "perf", program, 2).stdout.split()
    recording = Recording()
    share = 100 * recording.total("checksum") / recording.samples
    assert share == pytest.approx(float(printed[3]), abs=5)  # a standard deviation is one point


@pytest.mark.variants
def test_every_thread_is_sampled_when_descriptors_are_few(user, mode):
    with started(*AS_USER, *as_user(PROGRAMS / "crowd"), 251) as program:
        program.stdout.readline()
        user.prefix = [tool("prlimit"), "--nofile=256", *user.prefix]
        recording = user.record(*mode, "-F", 99, "-d", 1, "-p", program.pid)
    assert recording.total("work") > 20
    assert 252 * len(mode) <= len(recording.report["threads"]) <= 252


def test_too_few_descriptors_are_refused_at_once(user, mode):
    limit = [tool("prlimit"), "--nofile=16"]
    said = run(*limit, *user.unspool, "record", *mode, "--", "true", status=125, timeout=20).stderr
    assert re.fullmatch(".*ulimit -n.*\n", said)


@pytest.mark.variants
@pytest.mark.parametrize("name", ["no-perf", "perf"])
def test_an_ordinary_users_kernel_time(name, scratch):
    """Beside other tests only some hundreds of stops are fair, so chance alone moves a share by two
    points. The tests above, which run alone, hold it to three."""
    recording = User(name).record("--", *as_user(PROGRAMS / "kernel_time"), 3)
    assert_shares_as_printed(recording, points=8)
