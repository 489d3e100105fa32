"""No user's recording changes what a program does. UNSPOOL_ROUNDS=100 makes the tests thorough."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import AS_USER, PROGRAMS, ROOT, need_root, run, started
from recordings import as_user

ROUNDS = int(os.environ.get("UNSPOOL_ROUNDS", 1))


def assert_whole_transfers(output):
    rows = [line.split() for line in output.splitlines()]
    assert len(rows) == 13 and [row for row in rows if row[1:] != ["0", "0"]] == []


@pytest.mark.variants
def test_large_writes_of_an_interpreter_arrive(user, mode):
    [script] = as_user(ROOT / "tests/workloads/big_writes.py")
    command = [*user.unspool, "record", *mode, "--", "/usr/bin/python3", "-u", script]
    for _ in range(ROUNDS):
        assert run("sh", "-c", '"$@" | wc -c', "sh", *command).stdout == "400000020\n"


def test_no_read_or_write_is_cut_short(user, mode):
    recording = user.record(*mode, "--", *as_user(PROGRAMS / "transfers"), 90 + 10 * ROUNDS)
    assert_whole_transfers(recording.result.stdout)
    assert recording.samples > 0


@pytest.mark.variants
@pytest.mark.parametrize("verb", [["stacks"], ["top", "-d", 0.2]])
def test_nor_by_the_other_verbs(user, verb):
    with started(*AS_USER, *as_user(PROGRAMS / "transfers"), 500 + 10 * ROUNDS) as program:
        looks = 0
        while program.poll() is None:
            looks += run(*user.unspool, *verb, "-p", program.pid, status=None).returncode == 0
        assert_whole_transfers(program.stdout.read())
    assert looks > 0


@pytest.mark.variants
@pytest.mark.parametrize("threads", [1, 3])
def test_a_leak_checker_can_trace_its_program(user, mode, threads):
    [program] = as_user(PROGRAMS / "sanitized")
    for _ in range(3 * ROUNDS if ROUNDS < 10 else ROUNDS):
        run(*user.unspool, "record", *mode, "--", program, threads)


@pytest.mark.variants
def test_a_setuid_program_keeps_its_privilege(user, mode):
    need_root()
    Path(shutil.copy("/usr/bin/id", "id")).chmod(0o4755)
    if run(*AS_USER, "./id", "-u").stdout != "0\n":
        pytest.skip("setuid has no effect in this folder")
    script = f"for i in $(seq {100 * ROUNDS}); do ./id -u; done"
    command = [*user.unspool, "record", *mode, "-F", 10000, "--", "sh", "-c", script]
    assert set(run(*command).stdout.split()) == {"0"}


def test_a_reader_sees_the_end_when_the_command_closes_its_output(user):
    command = [*user.unspool, "record", "--", "sh", "-c", "exec >&-; read line"]
    with started(*command, stderr=subprocess.DEVNULL) as recorder:
        assert recorder.stdout.read() == "" and recorder.poll() is None


@pytest.mark.variants
def test_a_polling_thread_of_io_uring_goes_to_sleep(user, mode):
    recording = user.record(*mode, "--", *as_user(PROGRAMS / "polled_ring"))
    if recording.result.stdout == "none\n":
        pytest.skip("io_uring is refused here")
    assert float(recording.result.stdout) < 0.2
