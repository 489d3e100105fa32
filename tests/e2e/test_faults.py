"""Whatever befalls the recorder, the program runs on, and nothing is lost without being counted.

UNSPOOL_KILLS=200 kills the recorder that many times under each engine.
"""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, UNSPOOL, need_root, run, started
from recordings import Recording, has_samples, wait_until, work_until_written
from series import files, samples_lost, samples_taken

KNOWN = PROGRAMS / "known_stacks"
WITNESS = PROGRAMS / "witness"
KILLS = int(os.environ.get("UNSPOOL_KILLS", 8))

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(params=["perf", "pause", "bpf"])
def engine(request, scratch):
    choice = ["--engine", request.param]
    trial = run(UNSPOOL, "record", *choice, "-o", "/dev/null", "--", "true", status=None)
    if request.param == "bpf" and trial.returncode:
        pytest.skip(trial.stderr)
    return choice


def ask(process):
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def seconds_waited_for_a_cpu(*pids):
    total = 0
    for pid in pids:
        for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
            with contextlib.suppress(OSError):
                total += int(path.read_text().split()[1])
    return total / 1e9


def assert_unharmed(program):
    # A buffer that the recorder had yet to take is given up after 30 seconds.
    wait_until(lambda: not (answer := ask(program))["traced"] and not answer["probed"], 60)
    answer = ask(program)
    assert answer["missed signals"] == 0
    for status in Path(f"/proc/{answer['pid']}/task").glob("*/status"):
        assert "TracerPid:\t0\n" in status.read_text()
    return answer


def kill_after(seconds, recorder, pid):
    """Returns how many seconds of the recording must have reached the file."""
    began, before = time.monotonic(), seconds_waited_for_a_cpu(pid)
    time.sleep(seconds)
    owed = time.monotonic() - began - 1 - (seconds_waited_for_a_cpu(recorder.pid, pid) - before)
    recorder.kill()
    assert recorder.wait() == -signal.SIGKILL
    return owed


def assert_readable_and_remove(seconds_owed):
    left = os.listdir()
    for name in left:
        assert name.endswith(".fxt") and "damaged" not in run(UNSPOOL, "report", name).stderr
    if seconds_owed > 0 and not files():
        late = run(UNSPOOL, "report", "--json", "--from", seconds_owed).stdout
        assert json.loads(late)["samples"] > 0
    for name in left:
        os.unlink(name)


@pytest.mark.variants
def test_killing_the_recorder_at_any_moment(engine):
    chance = random.Random(1)
    modes = [[], ["--wall"], ["--every", 0.1], ["--wall", "--every", 0.1, "--keep", 1]]
    interrupted = 0
    with started(WITNESS) as program:
        for turn in range(KILLS):
            command = [UNSPOOL, "record", *engine, "--probe", "witness:*", *modes[turn % 4]]
            moment = chance.uniform(*[(1, 1.5), (0, 0.05), (0, 0.3), (0, 0.05), (0, 0.3)][turn % 5])
            if turn % 7 == 6:
                with started(*command, "--", WITNESS) as recorder:
                    owed = kill_after(moment, recorder, ask(recorder)["pid"])
                    interrupted += assert_unharmed(recorder)["interrupted"]
            else:
                with started(*command, "-p", program.pid) as recorder:
                    owed = kill_after(moment, recorder, program.pid)
                assert_unharmed(program)
            assert_readable_and_remove(owed)
        interrupted += ask(program)["interrupted"]
    print(f"{KILLS} kills, {interrupted} waits ended with EINTR")
    assert interrupted == 0


@pytest.mark.parametrize("wall", [[], ["--wall"]], ids=["cpu", "wall"])
def test_killing_the_program_ends_the_recording_normally(engine, wall):
    with started(UNSPOOL, "record", *engine, *wall, "--", WITNESS) as recorder:
        pid = ask(recorder)["pid"]
        wait_until(has_samples)
        os.kill(pid, signal.SIGKILL)
        assert recorder.wait(timeout=60) == 128 + signal.SIGKILL
    assert run(UNSPOOL, "report").stderr == "" and Recording().total("compute") > 0


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def stop_between_pauses(recorder, pid):
    """A thread that the recorder has paused waits for it, however long that takes."""
    recorder.send_signal(signal.SIGTSTP)
    wait_until(lambda: ") T" in Path(f"/proc/{recorder.pid}/stat").read_text())
    return cpu_seconds(pid)


@pytest.mark.variants
def test_a_starved_recorder_counts_what_it_missed(engine):
    with started(KNOWN, "alternate", 60) as program:
        command = [UNSPOOL, "record", *engine, "-F", 4999, "-p", program.pid]
        before = cpu_seconds(program.pid)
        with started(*command) as recorder:
            wait_until(os.listdir)
            first = cpu_seconds(program.pid)
            starved_at = stop_between_pauses(recorder, program.pid)
            wait_until(lambda: cpu_seconds(program.pid) > starved_at + 0.6)
            recorder.send_signal(signal.SIGCONT)
            fed_at = cpu_seconds(program.pid)
            wait_until(lambda: cpu_seconds(program.pid) > fed_at + 0.2)
            program.send_signal(signal.SIGSTOP)
            last = cpu_seconds(program.pid)
            recorder.terminate()
            assert recorder.wait() == 0
    recording = Recording()
    lost = sum(recording.report["lost"].values())
    # It began at some time between `before` and `first`.
    assert 0.85 * (last - first) < (recording.samples + lost) / 4999 < 1.15 * (last - before)
    if engine[1] == "pause":  # no later stack stands in for those that it did not see
        assert lost >= 0.9 * (fed_at - starved_at) * 4999


def on_a_small_disk(kilobytes, script):
    """Runs a script in which `disk` is a private tmpfs, and copies out what is left on it."""
    need_root()
    mount = f"mkdir disk && mount -t tmpfs -o size={kilobytes}k none disk"
    whole = f"{mount} && {{ {script}; status=$?; cp -p disk/*.fxt .; exit $status; }}"
    return ["unshare", "--mount", "sh", "-c", whole]


@pytest.mark.variants
def test_a_full_disk_ends_the_recording_but_not_the_command(engine):
    record = f"{UNSPOOL} record {' '.join(engine)} -F 4999 -o disk/unspool.fxt"
    work = work_until_written(KNOWN, "disk/unspool.fxt")
    fill = "cat /dev/zero >disk/filler 2>&-"
    script = f"{record} -- sh -c '{work}; {fill}; {KNOWN} alternate 0.6; echo finished'"
    result = run(*on_a_small_disk(256, script), status=125)
    assert result.stdout == "finished\n" and Recording().samples > 0
    assert re.fullmatch(r".* the last [1-9]\d* samples lost: .*No space.*\n", result.stderr)


@pytest.mark.variants
def test_a_series_outlasts_a_full_disk(engine):
    record = f"{UNSPOOL} record {' '.join(engine)} --every 0.1 --keep 1000 -o disk"
    script = f"""{record} -- {KNOWN} alternate 60 & read full; cat /dev/zero >disk/filler 2>&-
                 read room; rm disk/filler; read end; kill $!; wait $!"""
    with started(*on_a_small_disk(2048, script), stderr=subprocess.PIPE) as shell:
        disk = Path(f"/proc/{shell.pid}/cwd/disk")
        wait_until(lambda: len(files(disk)) > 1)
        said = ""
        for words in ["recording goes on", "can be written again"]:
            print(file=shell.stdin, flush=True)
            while words not in said:
                said += shell.stderr.readline() or pytest.fail(said)
            time.sleep(0.25)
        said += shell.communicate("\n")[1]
    recordings = [Recording(path) for path in files()]
    lost = samples_lost(said, "file could not be written")
    assert lost > 0 and said.count("No space") == 1
    assert sum(recording.samples for recording in recordings) == samples_taken(said) - lost
    assert any("file could not be written" in each.report["lost"] for each in recordings)


# Each sample has a new stack, of some hundred kilobytes.
EVER_DEEPER = """import random, sys
sys.setrecursionlimit(10**6)
def left(n): return random.choice((left, right))(n - 1) if n else 0
def right(n): return left(n)
while True: right(20000)"""


@pytest.mark.full
def test_a_disk_that_hangs_costs_samples_and_not_memory():
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with started("/usr/bin/python3", "-c", EVER_DEEPER) as program, open(pipe, "rb") as reader:
        options = ["--engine", "pause", "-o", "pipe"]
        with started(
            UNSPOOL, "record", *options, "-p", program.pid, stderr=subprocess.PIPE
        ) as recorder:

            def megabytes():
                return int(Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]) / 256

            wait_until(lambda: megabytes() > 80, 60)
            time.sleep(8)
            assert megabytes() < 200
            recorder.terminate()
            os.set_blocking(pipe, True)
            Path("unspool.fxt").write_bytes(reader.read())
            said = recorder.communicate()[1]
    report = json.loads(run(UNSPOOL, "report", "--json").stdout)
    assert report["samples"] == samples_taken(said)
    assert report["lost"]["writing fell behind"] == samples_lost(said, "writing fell behind") > 0
