"""The command line, as a new user meets it."""

import re
import shlex
from pathlib import Path

import pytest
from harness import ROOT, UNSPOOL, run
from help_text import VERSION, options, verbs
from made_up import shop
from recordings import record


@pytest.mark.parametrize("word", ["--version", "-V", "version"])
def test_the_version_is_the_same_everywhere(word):
    assert run(UNSPOOL, word).stdout == f"unspool {VERSION}\n"
    for package in ("julia/Project.toml", "python/pyproject.toml"):
        assert f'\nversion = "{VERSION}"\n' in (ROOT / "bindings" / package).read_text()


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("frobnicate", 2, "there is no verb `frobnicate`"),
        ("-p 1234", 2, "a verb comes before any option"),
        ("report --jsno", 2, "there is no option --jsno, but there is --json"),
        ("report --colour=never", 2, "there is no option --colour; see `unspool report --help`"),
        ("report -zy", 2, "there is no option -z;"),
        ("report --json=yes", 2, "--json takes no value"),
        ("report --from 1s", 2, "--from takes a number, not `1s`"),
        ("report --from ''", 2, "--from takes a number"),
        ("report a.fxt b.fxt", 2, "give one recording"),
        ("export -o", 2, "-o needs a value: -o, --output OUT"),
        ("export", 2, "-o flame.html, or --format folded|"),
        ("stacks -p java", 2, "--pid takes a whole number, not `java`"),
        ("stacks -p 99999999999", 2, "--pid takes a whole number"),
        ("top 1234", 2, "as -p PID"),
        ("record --wal-clock true", 125, "there is no option --wal-clock"),
        ("record -d nan true", 125, "-d must be a positive number"),
    ],
)
def test_a_mistake_gets_one_line(line, status, message):
    result = run(UNSPOOL, *shlex.split(line), status=status)
    assert message in result.stderr and result.stderr.count("\n") == 1 and result.stdout == ""


def test_values_may_touch_their_options_and_the_command_keeps_its_own(scratch):
    recording = record("-F99", "--engine=pause", "echo", "-F", "--help", "--", "--wall")
    assert recording.result.stdout == "-F --help -- --wall\n"
    assert [recording.report[key] for key in ("frequency", "wall")] == [99, False]


def test_options_may_follow_a_file_and_two_dashes_end_them(scratch):
    Path(shop().write()).rename("-odd.fxt")
    assert run(UNSPOOL, "report", "./-odd.fxt", "--json").stdout.startswith("{")
    assert run(UNSPOOL, "report", "--json", "--", "-odd.fxt").stdout.startswith("{")


def test_help_fits_a_terminal():
    for verb in [[], *([verb] for verb in verbs())]:
        assert max(map(len, run(UNSPOOL, *verb, "--help").stdout.splitlines())) <= 80, verb


def test_dtrace_takes_every_option_that_it_lists(scratch):
    Path("shop.d").write_text("provider shop { probe sold(int); };")
    values = {"-s": "shop.d", "-o": "out", "-I": ".", "-D": "A", "-U": "A"}
    for option, argument in options("dtrace").items():
        value = [values.get(option) or re.match(r"\w+", argument)[0]] if argument else []
        action = "-h" if option == "-h" else "-G"
        said = run(UNSPOOL, "dtrace", action, "-s", "shop.d", option, *value, status=None).stderr
        assert "no option" not in said and "needs a value" not in said


def test_output_that_cannot_be_written_is_a_failure():
    result = run("sh", "-c", f"'{UNSPOOL}' --help >/dev/full", status=1)
    assert "No space left" in result.stderr
