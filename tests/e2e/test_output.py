"""Where -o leads: files that others use too, links, pipes and standard output."""

import contextlib
import os
import pty
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import NOBODY, PROGRAMS, UNSPOOL, need_root, run, started
from recordings import Recording, has_samples, wait_until
from series import files, samples_taken

KNOWN = PROGRAMS / "known_stacks"
# Its recording is far larger than a pipe.
TALKATIVE = [PROGRAMS / "traced", "spans=20000"]

pytestmark = pytest.mark.usefixtures("scratch")


def record(*arguments, **options):
    return run(UNSPOOL, "record", "--no-setup", *arguments, **options).stderr


def shell(script, status=0):
    """The script has the command as $0. Links lead to /proc, so that a fault cannot harm /dev."""
    os.symlink("/proc/self/fd/1", "stdout")
    try:
        return run("bash", "-o", "pipefail", "-c", script, UNSPOOL, status=status)
    finally:
        assert os.readlink("stdout") == "/proc/self/fd/1"
        os.unlink("stdout")


def command_of(path):
    return Recording(path).report["command"]


@contextlib.contextmanager
def recording_cat(*options, status=0):
    """Records until the block ends. The recorder's last words are then in `.said`."""
    command = [UNSPOOL, "record", "--no-setup", *options, "--", "cat"]
    with started(*command, stderr=subprocess.PIPE) as recorder:
        wait_until(lambda: list(Path().rglob("*.fxt")))
        yield recorder
        recorder.said = recorder.communicate(timeout=30)[1]
    assert recorder.returncode == status, recorder.said


def test_recordings_that_overlap_are_all_kept():
    with recording_cat() as long:
        first, second = record("--", "echo", 1), record("--", "echo", 2)
    assert "wrote unspool.fxt;" in long.said
    assert "another recording" in first and "`unspool report unspool.2.fxt`" in first
    assert "`unspool report unspool.3.fxt`" in second
    assert {name: command_of(name) for name in os.listdir()} == {
        "unspool.fxt": "cat",
        "unspool.2.fxt": "echo 1",
        "unspool.3.fxt": "echo 2",
    }


def test_a_program_cannot_trace_over_the_recording():
    traced = [PROGRAMS / "traced", "start=unspool.fxt"]
    with recording_cat():
        run(*traced, status=None)
    assert command_of("unspool.fxt") == "cat"


@pytest.mark.parametrize("replaced, name", [(False, "unspool.fxt"), (True, "unspool.2.fxt")])
def test_a_recording_that_is_removed_meanwhile_is_written_again(replaced, name):
    with recording_cat() as recorder:
        os.unlink("unspool.fxt")
        if replaced:
            record("--", "true")
    assert f"wrote {name};" in recorder.said and command_of(name) == "cat"
    assert run(UNSPOOL, "report", name).stderr == "" and len(os.listdir()) == 1 + replaced


def test_a_recording_that_is_renamed_meanwhile_is_not_said_to_be_where_it_was():
    with recording_cat() as recorder:
        os.rename("unspool.fxt", "mine.fxt")
    assert "renamed" in recorder.said and "wrote" not in recorder.said
    assert os.listdir() == ["mine.fxt"]


def test_a_recording_whose_folder_goes_is_a_failure():
    os.mkdir("out")
    with recording_cat("-o", "out/shop.fxt", status=125) as recorder:
        run("rm", "-r", "out")
    assert "recording is lost" in recorder.said and "wrote" not in recorder.said


def test_a_series_leaves_the_files_of_a_running_one():
    with recording_cat("--every", 1000):
        theirs = files()
        record("--every", 0.1, "--keep", 1, "--", "sleep", 0.3)
    assert len(files()) == 2 and command_of(theirs[0]) == "cat"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_an_old_name_that_is_no_file_stops_it_before_the_command(make):
    Path("unspool.fxt").write_text("earlier")
    make("unspool.fxt.old")
    said = record("--", "touch", "ran", status=125)
    assert "unspool.fxt.old: that is" in said and said.count("\n") == 1
    assert Path("unspool.fxt").read_text() == "earlier" and not Path("ran").exists()


@pytest.mark.parametrize("name", ["", ".", "x" * 300, "loop"])
def test_a_name_that_cannot_be_had_stops_it_before_the_command(name):
    os.symlink("loop", "loop")
    assert "cannot write" in record("-o", name, "--", "touch", "ran", status=125)
    assert os.listdir() == ["loop"]


def test_a_file_that_cannot_be_moved_costs_no_recording():
    need_root()
    Path("unspool.fxt").write_text("earlier")
    script = f"mount --bind unspool.fxt unspool.fxt && {UNSPOOL} record -- true"
    assert "cannot rename" in run("unshare", "--mount", "sh", "-c", script).stderr
    assert command_of("unspool.2.fxt") == "true"


def test_a_link_stays_and_its_file_is_replaced():
    os.mkdir("out")
    os.symlink("shop.fxt", "out/latest")
    os.symlink("out/latest", "link")
    record("-o", "link", "--", "echo", 1)
    record("-o", "link", "--", "echo", 2)
    assert sorted(os.listdir()) == ["link", "out"] and os.readlink("link") == "out/latest"
    assert sorted(os.listdir("out")) == ["latest", "shop.fxt", "shop.fxt.old"]
    assert (command_of("link"), command_of("out/shop.fxt.old")) == ("echo 2", "echo 1")


def test_another_users_link_is_not_followed():
    need_root()
    Path("precious").write_text("earlier")
    os.symlink("precious", "unspool.fxt")
    os.lchown("unspool.fxt", NOBODY, NOBODY)
    assert "another user's link" in record("--", "true", status=125)
    assert Path("precious").read_text() == "earlier" and len(os.listdir()) == 2


@pytest.mark.parametrize("name", ["-", "stdout"])
@pytest.mark.parametrize("plumbing", [">", "| cat >"])
def test_standard_output_gets_the_recording_alone(name, plumbing):
    command = f"sh -c 'echo hello; {KNOWN} alternate 0.05'"
    said = shell(f"$0 record -o {name} -- {command} {plumbing} got").stderr
    assert said.startswith("hello\n") and "wrote" not in said and os.listdir() == ["got"]
    assert run(UNSPOOL, "report", "got").stderr == ""
    assert Recording("got").samples == samples_taken(said) > 0


def test_another_descriptor_leaves_standard_output_to_the_command():
    assert shell("$0 record -o /proc/self/fd/3 -- echo hello 3>got").stdout == "hello\n"
    assert command_of("got") == "echo hello" and os.listdir() == ["got"]


def test_a_socket_gets_the_recording():
    ours, theirs = socket.socketpair()
    with ours, started(UNSPOOL, "record", "-o", "-", "--", *TALKATIVE, stdout=theirs) as recorder:
        theirs.close()
        Path("got").write_bytes(b"".join(iter(lambda: ours.recv(65536), b"")))
        assert recorder.wait() == 0
    assert Recording("got").report["spans"][0]["count"] == 20000


@pytest.mark.parametrize(
    "rest, words",
    [
        ("-o - -- touch ran 2>&1", "standard error"),
        ("-o stdout --every 1 -- touch ran", "folder"),
        ("-o - --every 1 -- touch ran", "folder"),
        ("-o - --view -- touch ran", "--view"),
    ],
)
def test_what_standard_output_cannot_do(rest, words):
    result = shell(f"$0 record {rest}", status=125)
    assert words in result.stdout + result.stderr and os.listdir() == []


@pytest.mark.parametrize(
    "verb, status", [("record -o - true", 125), ("export --format pprof -o -", 2)]
)
def test_a_terminal_gets_no_binary(verb, status):
    ours, terminal = pty.openpty()
    with open(ours), open(terminal):
        with started(UNSPOOL, *verb.split(), stdout=terminal, stderr=subprocess.PIPE) as process:
            assert "terminal" in process.stderr.read() and process.wait() == status


@pytest.mark.parametrize("name", ["-", "stdout"])
@pytest.mark.parametrize("verb", ["export --format svg in.fxt", "dtrace -h -s in.d"])
def test_other_verbs_append_to_standard_output(verb, name):
    record("-o", "in.fxt", "--", "true")
    Path("in.d").write_text("provider shop { probe sold(); };")
    shell(f"$0 {verb} -o plain && echo first >got && $0 {verb} -o {name} >>got")
    assert Path("got").read_text() == "first\n" + Path("plain").read_text()
    assert not Path("-").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_for_a_reader(number):
    os.mkfifo("pipe")
    with started(
        UNSPOOL, "record", "-o", "pipe", "touch", "ran", stderr=subprocess.PIPE
    ) as recorder:
        assert "waiting for a reader of pipe" in recorder.stderr.readline()
        recorder.send_signal(number)
        assert recorder.wait(timeout=10) == -number
    assert os.listdir() == ["pipe"]


def test_a_reader_that_comes_late_gets_it_all():
    os.mkfifo("pipe")
    with started(UNSPOOL, "record", "-o", "pipe", *TALKATIVE, stderr=subprocess.PIPE) as recorder:
        recorder.stderr.readline()
        Path("got").write_bytes(Path("pipe").read_bytes())
        assert recorder.wait() == 0
    assert Recording("got").report["spans"][0]["count"] == 20000


@pytest.mark.full
def test_a_reader_that_stalls_is_given_up_at_the_end():
    command = [UNSPOOL, "record", "-o", "-", "--", *TALKATIVE]
    with started(*command, stderr=subprocess.PIPE) as recorder:
        assert recorder.wait(timeout=30) == 125
        said = recorder.stderr.read()
    assert "standard output: its reader has stopped reading" in said and "events lost" in said


def test_a_reader_that_leaves_ends_the_recording_but_not_the_command():
    command = f"sh -c 'touch began; {KNOWN} alternate 1; echo finished'"
    reader = "until [ -e began ]; do sleep 0.01; done"
    said = shell(f"$0 record -o - -- {command} | {reader}", status=125).stderr
    assert "its reader has gone" in said and "finished" in said


@pytest.mark.parametrize("options", ["", "--threshold 5", "--threshold 5 --json"])
def test_diff_tells_a_failure_to_write_from_a_difference(options):
    record("--", KNOWN, "alternate", 0.05)
    assert has_samples()
    result = shell(f"$0 diff unspool.fxt unspool.fxt {options} >/dev/full", status=2)
    assert "No space" in result.stderr
