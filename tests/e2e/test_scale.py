"""Many threads keep their true time, and lose none of it to a recorder that they crowd out."""

import contextlib
import ctypes
import os
from pathlib import Path

import pytest
from harness import AS_USER, PROGRAMS, UNSPOOL, need_root, run, started
from recordings import Recording, as_user, await_work, has_samples, wait_until
from test_stacks import ALTERNATE, KNOWN, assert_none_wrong
from users import User, count_descriptors, with_64_cpus

MULTITUDE = PROGRAMS / "multitude"
RATE = 997


@contextlib.contextmanager
def multitude(*arguments):
    with started(*AS_USER, *as_user(MULTITUDE), *arguments) as program:
        program.stdout.readline()
        yield program


@pytest.mark.variants
def test_threads_that_never_wake_keep_their_time(user):
    with multitude("idle", 100, 60) as program:
        recording = user.record("--wall", "-d", 1, "-p", program.pid)
    assert recording.report["lost"] == {}
    assert recording.total("rest") == pytest.approx(100 * recording.total("main"), rel=0.1)
    assert recording.total("main") > RATE / 2


@pytest.mark.full
def test_one_sleeper_among_many_wakes_and_works(user, mode):
    recording = user.record(*mode, "--", *as_user(MULTITUDE), "late", 200, 3)
    _, cpu_seconds, seconds, _ = recording.result.stdout.split()
    expected = RATE * float(seconds if mode else cpu_seconds)
    assert recording.total("work_until") == pytest.approx(expected, rel=0.1, abs=50)


@pytest.mark.full
def test_what_a_sleeper_among_many_starts_is_found(scratch):
    with multitude("parent", 200, 0.3) as program:
        with started(*User("no-perf").unspool, "record", "--wall", "-p", program.pid) as recorder:
            wait_until(has_samples)
            program.stdin.write("\n")
            program.stdin.flush()
            assert recorder.wait() == 0
    recording = Recording()
    assert recording.callers("work_for") >= {"new_thread", "main"}


@contextlib.contextmanager
def without_a_cpu(tid):
    """Stops that thread of a child, and no other."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, tid, None, None) == 0 and ptrace(interrupt, tid, None, None) == 0
    os.waitpid(tid, 0)
    yield
    assert ptrace(detach, tid, None, None) == 0


def test_copies_are_kept_while_the_sampling_thread_has_no_cpu(scratch):
    """The rings hold 64 samples each, or fewer."""
    unspool, known = as_user(UNSPOOL, KNOWN)
    record = [*AS_USER, unspool, "record", "--engine", "perf", "-F", 199, "-p"]
    with started(*AS_USER, known, "alternate", 60) as program:
        await_work(program.pid, 1)
        with started(*record, program.pid) as recorder:
            wait_until(has_samples)
            with without_a_cpu(recorder.pid):
                await_work(program.pid, 100)
            program.kill()
            assert recorder.wait() == 0
    recording = Recording()
    assert recording.report["lost"] == {} and recording.report["whole"] > 190
    assert_none_wrong(recording, ALTERNATE)


def test_root_gives_the_sampling_thread_a_head_start_and_not_the_command():
    need_root()
    if run("nice", "-n", -1, "true").stderr:
        pytest.skip("may not raise a priority")
    show = "nice; cut -d' ' -f19 /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/stat"
    printed = run(UNSPOOL, "record", "--engine", "perf", "--", "sh", "-c", show).stdout
    assert list(map(int, printed.split())) == [os.nice(0), max(os.nice(0) - 15, -20)]


@pytest.mark.variants
def test_descriptors_do_not_grow_as_threads_times_cpus(user, mode):
    record = [*with_64_cpus(), *user.unspool, "record", *mode, "-F", 99, "-p"]
    with multitude("beside", 600, 60) as program, started(*record, program.pid) as recorder:
        wait_until(has_samples)
        assert count_descriptors(recorder.pid, "[perf_event]") == 0
        assert len(list(Path(f"/proc/{recorder.pid}/fd").iterdir())) < 2 * 600 + 100
        wait_until(lambda: Recording().total("work_for") > 0)
