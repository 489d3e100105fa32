"""What `record` follows, how it ends, what it leaves alone, and what it says when it cannot."""

import itertools
import json
import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import AS_USER, NAMED, PROGRAMS, UNSPOOL, need_root, run, started, tool
from recordings import (
    Recording,
    as_user,
    has_run,
    has_samples,
    record,
    record_as_user,
    wait_until,
    work_until_written,
)

KNOWN = PROGRAMS / "known_stacks"
EACH_ENGINE = pytest.mark.parametrize("engine", ["perf", "pause"])

pytestmark = pytest.mark.usefixtures("scratch")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0]


def assert_one_line(result, *words):
    assert result.stderr.count("\n") == 1 and result.stdout == ""
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.variants
@EACH_ENGINE
def test_threads_and_children_across_fork_and_exec(engine):
    recording = record_as_user("--engine", engine, program=[KNOWN, "family", 0.3])
    recording.assert_whole(0.98, unless="time in the kernel")
    for chain in [("family", "outer_a"), ("recurse", "descend"), ("run_thread", "outer_b")]:
        assert 200 < recording.count(lambda stack: has_run(stack, *chain)) < 400
    folded = run(UNSPOOL, "export", "--format", "folded", "--by-thread").stdout
    assert re.search("^worker:\ufffd\\[2J-\\d+;", folded, re.M)


@pytest.mark.variants
@EACH_ENGINE
def test_one_sample_for_each_period_of_cpu_however_many_wait(engine):
    three = f"for i in 1 2 3; do {KNOWN} alternate 0.3 & done; wait"
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    recording = record("--engine", engine, "--", *one_cpu, "sh", "-c", three)
    assert recording.total("main") == pytest.approx(0.9 * 997, rel=0.1)


def test_short_bursts_are_not_charged_to_the_sleep_before_them():
    recording = record("--engine", "pause", "--", KNOWN, "bursts", 0.2)
    assert recording.total("leaf_a") > 2 * recording.total("usleep")
    assert recording.samples == pytest.approx(200, rel=0.2)


@EACH_ENGINE
def test_wall_samples_blocked_threads(engine):
    recording = record_as_user("--wall", "--engine", engine, program=["/bin/sleep", 0.5])
    recording.assert_whole(0.98, unless="waiting for a CPU")
    assert recording.total("clock_nanosleep") == pytest.approx(500, rel=0.2)


@pytest.mark.variants
@pytest.mark.parametrize("program", ["waiter", "waiter_frame_pointers"])
@pytest.mark.parametrize("rounds, timeout", [(6, 100), (500, 1)])
def test_waits_see_no_eintr_and_keep_their_timing(program, rounds, timeout):
    recording = record_as_user("--wall", "-F", 4999, program=[PROGRAMS / program, rounds, timeout])
    interrupted, early, median = map(float, recording.result.stdout.split())
    assert (interrupted, early) == (0, 0) and median < timeout + 20
    recording.assert_whole(0.99)
    for caller in ("wait_for_events", "wait_for_signal"):
        assert recording.count(lambda stack: has_run(stack, "main", caller)) > recording.samples / 8


def test_rings_shrink_under_a_small_locked_memory_limit():
    limit = [tool("prlimit"), "--memlock=0"]
    result = run(
        *limit, *AS_USER, *as_user(UNSPOOL), "record", "--", *as_user(KNOWN), "alternate", 1, 30
    )
    recording = Recording()
    recording.assert_whole(0.98)
    # Another test's rings may have used up this user's allowance.
    assert recording.report["engine"].startswith("perf") or "locked memory" in result.stderr


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["auto", "perf", "pause"])
def test_processes_that_end_between_samples_are_counted(engine):
    script = "for i in $(seq 600); do /bin/true; done; times"
    recording = record("--engine", engine, "-F", 499, "--", "bash", "-c", script)
    periods = 499 * sum(map(float, re.findall(r"0m([\d.]+)s", recording.result.stdout)))
    assert recording.cut_for("thread ended between samples") > periods / 4
    assert recording.samples == pytest.approx(periods, rel=0.3)


def test_what_a_shell_ran_before_it_became_the_recorder_is_not_lost():
    shell = ["sh", "-c", f'{KNOWN} alternate 0.3; exec "$@"', "sh"]
    recording = record("--engine", "pause", "--", "true", prefix=shell)
    assert recording.samples + sum(recording.report["lost"].values()) < 100


def test_says_why_it_fell_back_and_fails_when_nothing_works():
    recording = record_as_user(program=["/bin/true"], denied="perf_event_open")
    assert "seccomp" in recording.result.stderr and "pause engine" in recording.result.stderr
    result = run(
        PROGRAMS / "deny", "perf_event_open,ptrace", UNSPOOL, "record", "touch", "ran", status=125
    )
    assert_one_line(result, "perf_event_open", "ptrace")
    assert not Path("ran").exists()


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
@EACH_ENGINE
def test_streams_and_status_are_the_commands(engine, script, status):
    command = ["sh", "-c", f"ulimit -c 0; cat; echo err >&2; {script}"]
    result = run(UNSPOOL, "record", "--engine", engine, "--", *command, input="in", status=status)
    assert result.stdout == "in" and result.stderr.startswith("err\nunspool: ")


def test_the_command_inherits_nothing_of_ours():
    show = ["sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n"]

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024))

    expected = run(*show, preexec_fn=lower_limit).stdout
    assert run(UNSPOOL, "record", "--", *show, preexec_fn=lower_limit).stdout == expected


@EACH_ENGINE
def test_duration_ends_a_command(engine):
    recording = record("--engine", engine, "-d", 0.3, "--", KNOWN, "alternate", 60)
    assert "SIGTERM" in recording.result.stderr and recording.samples > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@EACH_ENGINE
def test_an_attached_program_outlives_its_recorder(engine, ending):
    with started(KNOWN, "alternate", 60) as program:
        command = [UNSPOOL, "record", "--engine", engine, "-p", program.pid]
        with started(*command, stderr=subprocess.PIPE) as recorder:
            wait_until(has_samples)
            recorder.send_signal(ending)
            assert recorder.wait() == (0 if ending == signal.SIGINT else -signal.SIGKILL)
        wait_until(lambda: state_of(program.pid) == "R")
    warning = run(UNSPOOL, "report").stderr
    assert ("cut short" in warning) == (ending == signal.SIGKILL)
    assert Recording().total("alternate") > 0


def test_a_signal_that_ends_the_recording_but_not_the_command_is_named():
    command = ["sh", "-c", "trap '' TERM; echo ready; read line"]
    with started(UNSPOOL, "record", "--", *command, stderr=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.terminate()
        said = "".join(itertools.takewhile(lambda line: "wrote" not in line, recorder.stderr))
        recorder.communicate("\n")
    assert "SIGTERM ended the recording; sh is still running" in said


def test_job_control_works_while_pausing():
    with started(KNOWN, "alternate", 60) as program:
        with started(UNSPOOL, "record", "--engine", "pause", "-p", program.pid) as recorder:
            for _ in range(20):
                program.send_signal(signal.SIGSTOP)
                wait_until(lambda: state_of(program.pid) == "T")
                program.send_signal(signal.SIGCONT)
                wait_until(lambda: state_of(program.pid) == "R")
            wait_until(has_samples)
            recorder.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(recorder.pid) == "T")
            wait_until(lambda: "TracerPid:\t0" in Path(f"/proc/{program.pid}/status").read_text())
            recorder.send_signal(signal.SIGCONT)
            program.kill()
            assert recorder.wait() == 0


def test_live_line_and_ctrl_c_on_a_terminal():
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
        os.execve(UNSPOOL, [UNSPOOL, "record", "--", KNOWN, "alternate", "60"], {"TERM": "xterm"})
    shown = b""
    while not re.search(rb"[\d.]+ s, \d\d+ samples, [\d.]+% whole", shown):
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    while b"unspool report" not in shown:
        shown += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    assert run(UNSPOOL, "report").stderr == ""


def test_an_earlier_recording_is_kept_and_a_failure_touches_nothing():
    Path("unspool.fxt").write_text("earlier")
    assert_one_line(run(UNSPOOL, "record", "--", "./absent", status=127), "absent", "PATH")
    assert_one_line(run(UNSPOOL, "record", "--", "./unspool.fxt", status=126), "executable")
    assert os.listdir() == ["unspool.fxt"]
    record("--", "true")
    assert Path("unspool.fxt.old").read_text() == "earlier"
    assert Path("unspool.fxt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["-p", 2**22 + 1], ["no process", "pgrep"]),
        (["-o", "/dev/full", "true"], ["No space", "-o"]),
        (["-o", "absent/file", "true"], ["absent/file", "-o"]),
        (["-F", 0, "true"], ["-F"]),
        (["-d", "-1", "true"], ["-d"]),
        (["--engine", "steam", "true"], ["pause"]),
        ([], ["-p PID"]),
    ],
)
def test_bad_requests(arguments, words):
    assert_one_line(run(UNSPOOL, "record", *arguments, status=125), *words)


def test_another_users_process():
    need_root()
    result = run(*AS_USER, *as_user(UNSPOOL), "record", "-p", os.getpid(), status=125)
    assert_one_line(result, "another user", "sudo")


def test_a_disk_that_fills_keeps_what_was_written_and_the_command_runs_on():
    fill = f"{tool('prlimit')} --pid $RECORDER --fsize=4000"
    script = f"{work_until_written(KNOWN)}; {fill}; {KNOWN} alternate 0.1; echo finished"
    result = run(*NAMED, UNSPOOL, "record", "-F", 4999, "--", "sh", "-c", script, status=125)
    assert result.stdout == "finished\n" and result.stderr.count("\n") == 1
    assert "make room" in result.stderr and Recording().samples > 0


def test_files_that_are_not_whole_recordings():
    whole = record("--", KNOWN, "alternate", 1.2)
    data = Path("unspool.fxt").read_bytes()
    kept = []
    for size in range(len(data) // 3, len(data), len(data) // 16):
        Path("cut.fxt").write_bytes(data[:size])
        result = run(UNSPOOL, "report", "--json", "cut.fxt")
        assert "cut short" in result.stderr
        kept.append(json.loads(result.stdout)["samples"])
    assert kept == sorted(kept) and any(0 < count < whole.samples for count in kept)
    Path("text").write_text("not a recording\n")
    assert_one_line(run(UNSPOOL, "report", "text", status=1), "text")
    assert_one_line(run(UNSPOOL, "report", "absent", status=1), "absent")
    for offset in range(64, len(data), len(data) // 40):
        Path("damaged.fxt").write_bytes(data[:offset] + b"\xff\x7f\x00" + data[offset + 3 :])
        assert run(UNSPOOL, "report", "damaged.fxt", status=None).returncode in (0, 1)
