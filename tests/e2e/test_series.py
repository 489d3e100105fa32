"""`record --every`: each file stands alone, nothing falls between two, and old ones go."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, UNSPOOL, perfetto, perfetto_errors, run, started, tool
from recordings import has_run, wait_until
from series import files, periods, samples_taken
from timeline import TRACED, conversing

KNOWN = PROGRAMS / "known_stacks"

pytestmark = pytest.mark.usefixtures("scratch")


def await_more_files(count):
    before = len(files())
    wait_until(lambda: len(files()) >= before + count)


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["auto", "pause"])
def test_every_sample_is_in_one_file_with_its_own_names(engine):
    """Two generated functions take turns at one address, so a stale id would mix them up."""
    program = [PROGRAMS / "known_jit", "gdb", 0.8, 1000]
    options = ["--engine", engine, "--every", 0.25, "--keep", 999]
    said = run(UNSPOOL, "record", *options, "--", *program).stderr
    recordings = periods()
    assert len(recordings) >= 3 and str(files()[-1]) in said
    assert sum(recording.samples for recording in recordings) == samples_taken(said)
    stacks = [stack for recording in recordings for stack in recording.whole_stacks()]
    assert {stack[0] for stack in stacks if "take_turns" in stack} == {"_start"}
    for mine, other in ["ab", "ba"]:
        assert any(has_run(stack, "take_turns", f"jit_{mine}", f"leaf_{mine}") for stack in stacks)
        assert not any(has_run(stack, f"jit_{mine}", f"leaf_{other}") for stack in stacks)


@pytest.mark.full
def test_a_sleeper_its_name_its_lines_and_its_open_span_are_in_each_file():
    with conversing(TRACED) as ask:
        command = [UNSPOOL, "record", "--wall", "--every", 0.2, "-p", ask.process.pid]
        with started(*command) as recorder:
            wait_until(lambda: ask("enabled"))
            ask("begin=long")
            await_more_files(4)
            ask("end")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    recordings = [each for each in periods() if each.report["spans"]]
    assert len(recordings) >= 4
    for recording in recordings:
        assert [(span["name"], span["count"]) for span in recording.report["spans"]] == [
            ("long", 1)
        ]
    asleep = max(recordings[2:-1], key=lambda recording: recording.samples)
    assert asleep.total("main") == asleep.samples > 0
    query = """select name from thread where utid in (select utid from perf_sample) union all
               select distinct source_file from stack_profile_symbol where name = 'main'"""
    (thread,), (source,) = perfetto(asleep.path, query)
    assert thread == "traced" and source.endswith("traced.c")
    assert perfetto_errors(recordings[-1].path) == []
    events = map(json.loads, run(UNSPOOL, "cat", "--json", recordings[-1].path).stdout.splitlines())
    begin, end = [event for event in events if event["type"] in ("begin", "end")]
    assert "continued" in json.dumps(begin) and begin["time_ns"] <= end["time_ns"]


def test_only_the_newest_of_our_own_files_are_kept():
    os.mkdir("out")
    others = {"shop.fxt", "shop-notes.fxt", "shop-eu-20200101T000000.000Z.fxt"}
    for name in [*others, "shop-20200101T000000.000Z.fxt"]:
        Path("out", name).write_text("earlier")
    options = ["--every", 0.1, "--keep", 2, "-o", "out/shop.fxt"]
    said = run(UNSPOOL, "record", *options, "--", KNOWN, "alternate", 0.5).stderr
    kept = set(os.listdir("out")) - others
    assert len(kept) == 2 and others < set(os.listdir("out")) and max(kept) in said
    assert all(Path("out", name).stat().st_size > len("earlier") for name in kept)


def test_without_keep_no_file_of_an_earlier_run_is_removed():
    earlier = {Path(f"unspool-20200101T000000.{number:03}Z.fxt") for number in range(100)}
    for path in earlier:
        path.touch()
    run(UNSPOOL, "record", "--every", 0.1, "--", KNOWN, "alternate", 0.2)
    assert earlier < set(files())


def test_lines_that_never_come_hold_up_nothing():
    run(tool("strip"), shutil.copy(KNOWN, "stripped"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": "cache",
        }
        options = ["--every", 0.1, "--keep", 1, "-F", 199]
        command = [UNSPOOL, "record", *options, "--", "./stripped", "alternate", 60]
        with started(*command, env=environment, stderr=subprocess.PIPE) as recorder:
            silent.settimeout(30)
            with silent.accept()[0]:
                oldest = wait_until(files)[-1]
                wait_until(lambda: not oldest.exists())
                assert len(files()) <= 1 + 9
                recorder.terminate()
            silent.close()
            assert recorder.wait() == 128 + signal.SIGTERM
    assert len(periods()) == 1


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--every", 0], "--every"),
        (["--every", "nan"], "--every"),
        (["--keep", 3], "needs --every"),
        (["--every", 1, "--keep", 0], "--keep"),
        (["--every", 1, "-o", "/dev/null"], "folder"),
        (["--every", 1, "-o", "absent/"], "absent/unspool-"),
    ],
)
def test_bad_requests(arguments, words):
    said = run(UNSPOOL, "record", *arguments, "--", "touch", "ran", status=125).stderr
    assert words in said and said.count("\n") == 1 and os.listdir() == []


def test_time_that_is_known_from_the_clock_alone_is_in_the_file_of_their_time():
    """/proc rounds a shell's children down by up to 20 ms, which only its end makes known."""
    script = "for i in $(seq 500); do /bin/true; done; sleep 0.6"
    run(UNSPOOL, "record", "--engine", "perf", "--every", 0.3, "-F", 499, "bash", "-c", script)
    *earlier, last = [period.cut_for("thread ended between samples") for period in periods()]
    assert sum(earlier) > 30 and last < 0.03 * 499
