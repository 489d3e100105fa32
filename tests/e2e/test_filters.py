"""The filters, and `report --lines`."""

import json
import os
from pathlib import Path

import pytest
from harness import ROOT, UNSPOOL, run, tool
from made_up import MS, START, Frame, MadeUp, shop
from recordings import record


def folded(*options):
    return run(UNSPOOL, "export", "--format", "folded", *options).stdout.splitlines()


@pytest.mark.parametrize(
    "options, samples",
    [
        ("--process 9", 200),
        ("--process shop", 800),
        ("--thread 2", 300),
        ("--thread worker* --thread helper", 500),
        ("--from 0.25 --to 0.75", 500),
        ("--span request", 200),
        ("--span gc", 100),
        ("--span * --to 0.55", 250),
        ("--focus peek", 400),
        ("--focus walk --process shop", 300),
        ("--hide walk", 1000),
    ],
)
def test_report_and_export_keep_the_same_samples(scratch, options, samples):
    result = run(UNSPOOL, "report", shop().write(), "--json", *options.split())
    assert (json.loads(result.stdout)["samples"], result.stderr) == (samples, "")
    assert sum(int(line.split()[-1]) for line in folded(*options.split())) == samples


def test_hiding_gives_time_to_callers_and_keeps_the_label(scratch):
    shop().write()
    assert folded("--hide", "p*", "--thread", "main") == ["main 500"]
    assert folded("--hide", "*", "--process", "9") == ["[hidden] 150", "[incomplete: no rule] 50"]


def test_a_name_beats_a_wildcard(scratch):
    MadeUp().sample("main *", 3).sample("main größe", 5).write()
    assert folded("--focus", "*") == ["main;* 3"]
    result = run(UNSPOOL, "export", "--format=folded", "--focus=größe", env={"LC_ALL": "C"})
    assert result.stdout == "main;größe 5\n"


def test_an_async_span_covers_its_process(scratch):
    made = shop()
    made.event(7, "download", START + 899 * MS, 5, tid=2)
    made.event(5, "download", START + 450 * MS, 5)
    made.write()
    assert folded("--span", "download") == ["main;parse 50", "start;walk;walk;read 300"]


@pytest.mark.parametrize(
    "options, remark",
    [
        ("--focus pars", "no function matches 'pars'; try '*pars*'"),
        ("--span absent", "no span matches 'absent'"),
        ("--thread 77", "no thread matches '77'"),
        ("--from 5", "no samples match --from 5 in its 1 s"),
        ("--span gc --thread main", "no samples match"),
    ],
)
def test_a_filter_that_matches_nothing_says_so(scratch, options, remark):
    result = run(UNSPOOL, "report", shop().write(), *options.split())
    assert remark in result.stderr and "No samples match" in result.stdout


def test_a_range_that_runs_backwards_is_refused(scratch):
    assert "--to" in run(UNSPOOL, "report", "--from", "2", "--to", "1", status=2).stderr


def listing(*options):
    return [line.split() for line in run(UNSPOOL, "report", *options).stdout.splitlines()]


def test_lines_are_counted_without_the_source_and_shown_with_it(scratch):
    shop().write()
    without = listing("--lines", "parse")
    assert "--source" in without[2] and without[4:] == [["400", "3"], ["100", "100", "12"]]

    (scratch / "src").mkdir()
    text = "\ufeff" + "".join(f"\tline{n}\r\n" for n in range(1, 40))
    Path("src/parse.jl").write_text(text)
    os.utime("src/parse.jl", (0, 0))
    shown = listing("--lines", "parse", "--source", "src")
    assert shown[3:6] == [["1", "line1"], ["2", "line2"], ["400", "3", "line3"]]
    assert ["100", "100", "12", "line12"] in shown and shown[-1] == ["15", "line15"]
    os.utime("src/parse.jl", (2**32, 2**32))
    assert "newer" in listing("--lines", "parse", "--source", "src")[2]

    assert json.loads(run(UNSPOOL, "report", "--lines", "walk", "--json").stdout)["lines"] == [
        {"function": "walk", "file": "walk.jl", "line": 2, "self": 200, "total": 500}
    ]


def test_a_source_that_is_not_a_file_is_never_opened(scratch):
    os.mkfifo("pipe.c")
    MadeUp().sample([Frame("main", file=str(scratch / "pipe.c"), line=1)]).write()
    assert "--source" in listing("--lines", "main")[2]


def test_lines_of_julias_compiled_code_and_of_base(scratch):
    record("--", tool("julia", "julia-1.12"), ROOT / "tests/workloads/chain.jl", "0.7")
    Path("math.jl").write_text("not Base's\n" * 2000)
    for function, text in [("level6", "ccall(:qsort,"), ("sqrt", "sqrt_llvm(x)")]:
        rows = [row for row in listing("--lines", function) if text in row]
        assert rows and rows[0][0].isdigit() and rows[0][1].isdigit()
