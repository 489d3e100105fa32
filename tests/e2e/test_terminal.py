"""Help, colour, progress and pipes."""

import os
import re
import signal
import subprocess

import pytest
from harness import UNSPOOL, run, tool
from made_up import MadeUp, shop


def on_terminal(command, **variables):
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    options = {"env": environment, "stdin": subprocess.DEVNULL, "status": None}
    return run(tool("script"), "-qec", f"{UNSPOOL} {command}", "/dev/null", **options).stdout


def test_every_verb_has_help_with_an_example():
    verbs = re.findall(r"^  (\w+) +[A-Z]", run(UNSPOOL, "help").stdout, re.MULTILINE)
    assert {"record", "report", "export", "view", "diff", "cat"} <= set(verbs)
    for verb in verbs:
        text = run(UNSPOOL, verb, "--help").stdout
        assert re.search(f"Example:\n +.*unspool {verb}", text)
        assert run(UNSPOOL, "help", verb).stdout == text


@pytest.mark.parametrize("typed, meant", [("reprot", "report"), ("VIEW", "view"), ("dif", "diff")])
def test_a_mistyped_verb_gets_a_suggestion(typed, meant):
    assert f"`unspool {meant}`?" in run(UNSPOOL, typed, status=2).stderr


def test_styles_are_for_terminals_that_want_them(scratch):
    shop().write()
    assert "\x1b[1m" in on_terminal("report")
    assert "\x1b" not in on_terminal("report", NO_COLOR="1") + run(UNSPOOL, "report").stdout
    assert "add -o" in on_terminal("export --format pprof")


def test_long_work_shows_a_bar_on_a_terminal(scratch):
    """A reader that dawdles makes the work long, however fast the machine is."""
    MadeUp().sample([f"f{i}" for i in range(200)], 2000).write()
    slow_reader = "for i in 1 2 3 4; do head -c 200000; sleep 0.3; done >/dev/null; cat >/dev/null"
    export = f"export --format speedscope | ({slow_reader})"
    shown = on_terminal(export)
    assert re.search(r"writing \[=+ +\] \d+%", shown) and shown.endswith("\x1b[K")
    assert run("sh", "-c", f"{UNSPOOL} {export}").stderr == ""


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("verb", ["report", "export --format=html", "cat", "--help"])
def test_a_closed_pipe_is_quiet(scratch, verb, disposition):
    shop().write()
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [UNSPOOL, *verb.split()],
        stdout=writer,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGPIPE, disposition),
    )
    os.close(writer)
    assert result.stderr == b"" and result.returncode in (-signal.SIGPIPE, 128 + signal.SIGPIPE)
