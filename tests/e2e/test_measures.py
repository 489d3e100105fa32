"""--measure, in every view."""

import json
import os
import re
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest
from browser import chromium, node_package
from harness import PROGRAMS, UNSPOOL, run, started, tool
from made_up import HOSTILE, MARKER, MS, START, Frame, MadeUp, leaky, odd_blocks, shop
from pyroscope import serving
from reading_page import box_at, rows, table, travel

pytestmark = pytest.mark.usefixtures("scratch")

MB = 10**6


def report(*options):
    return json.loads(run(UNSPOOL, "report", "--json", *options).stdout)


def folded(*options):
    lines = run(UNSPOOL, "export", "--format", "folded", *options).stdout.splitlines()
    return {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in lines)}


PARSE, CHURN, LEAK = "main;parse", "serve;churn", "serve;leak"


@pytest.mark.parametrize(
    "options, expected",
    [
        ("allocated", {PARSE: 300, CHURN: 200, LEAK: 10}),
        ("allocated --thread worker*", {CHURN: 200, LEAK: 10}),
        ("allocated --span request", {PARSE: 100}),
        ("allocated --focus leak --hide leak", {"serve": 10}),
        ("allocated --from 0.5 --to 0.65", {PARSE: 200, CHURN: 100}),
        ("live", {LEAK: 10}),
        ("live --to 0.7", {CHURN: 200}),
        ("live --to 0.75", {CHURN: 100}),
        ("live --from 0.69 --to 0.75", {CHURN: 20}),
        ("live --from 0.9", {LEAK: 5}),
        ("live --focus churn", {}),
    ],
)
def test_bytes_follow_the_filters(options, expected):
    leaky().write()
    options = ["--measure", *options.split()]
    assert folded(*options) == {stack: count * MB for stack, count in expected.items()}
    found = report(*options)
    assert found["bytes"] == sum(found["activities"].values()) == sum(expected.values()) * MB


def test_time_is_counted_as_before_and_the_report_gives_the_rate():
    leaky().write()
    assert folded() == {"main;compute": 400}
    found = report()
    assert (found["measure"], found["samples"], "bytes" in found) == ("time", 400, False)
    assert found["allocated"] == {
        "interval": 512 << 10,
        "samples": 500,
        "bytes": 510 * MB,
        "bytes_per_second": 510 * MB,
    }
    assert report("--from", 0.5, "--to", 0.6)["allocated"]["bytes_per_second"] == 2000 * MB
    assert "at 510 MB/s; `--measure allocated` shows" in run(UNSPOOL, "report").stdout
    assert "alloc" not in run(UNSPOOL, "report", "--json", shop().write()).stdout


def test_the_report_has_own_lines_and_types_in_bytes():
    text = run(UNSPOOL, "report", leaky().write(), "--measure", "allocated").stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[1].startswith("510 MB allocated in 1.0 s, from 500 samples")
    for row in [
        "300 MB 58.8% 300 MB parse (parse.jl)",
        "10.0 MB 2.0% cache.c:31 in leak",
        "100 MB 19.6% 1000000 String",
    ]:
        assert row in lines[:24]
    assert max(map(len, text.splitlines())) <= 80
    listing = run(UNSPOOL, "report", "--measure", "live", "--lines", "leak").stdout
    assert listing.startswith("leak: 10.0 MB (100.0%)")

    found = report("--measure", "allocated")
    assert (found["samples"], found["whole"]) == (500, 500)
    assert [(row["line"], row["self"]) for row in found["own_lines"]][-1] == (31, 10 * MB)
    assert [(row["samples"], row["bytes"]) for row in found["threads"]][0] == (200, 300 * MB)
    assert found["types"] == [
        {"name": "Vector{Int}", "bytes": 200 * MB, "objects": 200},
        {"name": "String", "bytes": 100 * MB, "objects": MB},
    ]
    assert report("--measure", "live")["types"] == []


def test_the_share_that_is_whole_is_of_the_bytes():
    cut = [Frame("[incomplete: no rule]", MARKER), "main"]
    MadeUp().allocate("main", MB, count=9).allocate(cut, 27 * MB).write()
    text = run(UNSPOOL, "report", "--measure", "allocated").stdout
    assert "25.0% of bytes have whole stacks" in text and "27.0 MB  no rule" in text
    found = report("--measure", "allocated")
    assert (found["whole_bytes"], found["whole"], found["incomplete"]) == (
        9 * MB,
        9,
        {"no rule": 1},
    )


def test_a_measure_that_was_not_recorded_is_refused():
    def said(made, measure, status=1):
        return run(UNSPOOL, "report", made.write(), "--measure", measure, status=status)

    assert "record --alloc" in said(shop(), "allocated").stderr
    assert "record --alloc" in said(shop(), "live").stderr
    assert "native memory" in said(MadeUp().allocate("main", 10), "live").stderr
    assert "time, allocated or live" in said(shop(), "heap", status=2).stderr
    frugal = shop()
    frugal.facts["alloc_interval"] = 4096
    assert "There are no allocation samples" in said(frugal, "allocated", status=0).stdout


def test_odd_blocks_and_impossible_sizes():
    odd_blocks().write()
    assert folded("--measure", "live") == {"main;kept": 700}
    found = report("--measure", "allocated")
    assert found["bytes"] == 1000 and "impossible sizes" in found["warning"]

    MadeUp().allocate("main", 2**48, count=300).write()
    found = report("--measure", "allocated")
    assert found["bytes"] == found["functions"][0]["total"] == 2**56
    assert "72.1 PB  100.0%" in run(UNSPOOL, "report", "--measure", "allocated").stdout


def test_a_type_stays_text():
    made = MadeUp()
    for name in HOSTILE:
        made.allocate("main", 10, type=name)
    text = run(UNSPOOL, "report", made.write(), "--measure", "allocated").stdout
    assert "\x1b" not in text and "</script>" in text


def test_exports_are_in_bytes():
    def export(format):
        return run(UNSPOOL, "export", "--measure", "allocated", "--format", format).stdout

    leaky().write()
    assert "<title>parse (300 MB, 58.82%)</title>" in export("svg")
    first = json.loads(export("speedscope"))["profiles"][0]
    assert (first["unit"], first["endValue"], sum(first["weights"])) == ("bytes", *[300 * MB] * 2)
    samples = json.loads(export("firefox"))["threads"][1]["samples"]
    assert (samples["weightType"], sum(samples["weight"])) == ("bytes", 210 * MB)
    assert samples["length"] == len(samples["weight"]) == 300


def test_pprof_has_the_usual_sample_types():
    def pprof(*options):
        go = shutil.which("go", path="/usr/lib/go-1.19/bin") or tool("go")
        return run(go, "tool", "pprof", *options, "heap.pprof").stdout

    def flat(*options):
        found = re.findall(r"^ *([1-9]\d*)B? .*% +(\w+)$", pprof("-top", *options), re.M)
        return {name: int(count) for count, name in found}

    run(UNSPOOL, "export", leaky().write(), "--measure", "live", "-o", "heap.pprof")
    raw = pprof("-raw")
    assert "PeriodType: space bytes\nPeriod: 524288" in raw
    assert "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes" in raw
    assert flat("-unit=B") == {"leak": 10 * MB}
    assert flat("-inuse_objects") == {"leak": 200_000}
    assert flat("-alloc_objects", "-nodefraction=0") == {
        "parse": MB + 200,
        "churn": 100,
        "leak": 200_000,
    }
    run(UNSPOOL, "export", "--measure", "allocated", "-o", "heap.pprof")
    assert flat("-unit=B", "-tagfocus=type=String") == {"parse": 100 * MB}


def two_runs():
    """`steady` is the same at another interval, `grown` doubles, and `rare` has few samples."""
    old = MadeUp().allocate("main steady", MB, 400).allocate("main grown", MB, 400)
    new = MadeUp().allocate("main steady", MB // 4, 1640).allocate("main grown", MB // 4, 3200)
    return (
        old.allocate("main rare", MB, 2).write("old"),
        new.allocate("main rare", 90 * MB, 3).write(),
    )


def test_a_diff_judges_bytes_by_their_samples():
    command = [UNSPOOL, "diff", *two_runs(), "--measure", "allocated", "--absolute"]
    found = json.loads(run(*command, "--json", "-o", "diff.svg").stdout)
    changes = {row["name"]: row["self"] for row in found["functions"]}
    verdicts = {name: change["verdict"] for name, change in changes.items()}
    assert verdicts == {"grown": "more", "steady": "noise", "rare": "noise", "main": "noise"}
    assert (changes["grown"]["new_samples"], changes["grown"]["new_bytes"]) == (3200, 800 * MB)
    assert (found["old_samples"], found["old_bytes"]) == (802, 802 * MB)
    assert "400 MB to 800 MB: more" in Path("diff.svg").read_text()
    text = run(*command, "--threshold", 5, status=1).stdout
    assert re.search(r"More\n.*\n.*\n 400 MB  800 MB  \+49.9 .* grown", text)


def test_top_takes_a_measure():
    def top(*options, status=0):
        return run(UNSPOOL, "top", "-p", sleeper.pid, "-d", 0.1, *options, status=status)

    with started("sh", "-c", "echo ready; read line") as sleeper:
        sleeper.stdout.readline()
        assert "No allocation samples" in top("--alloc=1G").stdout
        assert "No native memory" in top("--measure", "live").stdout
        assert "time, allocated or live" in top("--measure", "heap", status=2).stderr
        assert "--alloc takes a size" in top("--alloc=0", status=2).stderr


def test_top_launches_a_command_and_shows_what_it_has_not_freed():
    source = "def leak(): return bytearray(64 << 20)\nkept = leak(); print('said')\n"
    Path("leak.py").write_text(source + "import os, sys; sys.stdout.flush(); os._exit(0)")
    result = run(UNSPOOL, "top", "--measure", "live", "--", "/usr/bin/python3", "leak.py")
    assert re.search(r"6\d\.\d MB .* leak ", result.stdout)
    assert result.stderr == "said\n"
    assert "absent" in run(UNSPOOL, "top", "--", "./absent", status=1).stderr
    run(UNSPOOL, "top", "-d", 0.1, "--", "sleep", 1000)
    said = run(UNSPOOL, "top", "--", "seq", 1_000_000).stderr
    assert "last megabyte" in said and said.endswith("\n1000000\n") and "\0" not in said


def period(number):
    made = MadeUp()
    made.stack_id("main leak")  # which so have the same addresses in each
    made.start = made.now = START + number * 1000 * MS
    made.facts["epoch"] = time.time_ns() - START - 60_000 * MS
    return made


def push(*periods):
    """The memory profiles that arrive, and how many of time."""
    for made in periods:
        made.now = made.start + 1000 * MS
    paths = [made.write(str(i)) for i, made in enumerate(periods)]
    with serving() as server:
        said = run(PROGRAMS / "push_files", server.url, *paths, env={}).stderr
    assert f"pushed {len(periods)} of {len(periods)} periods" in said
    assert len({each.date // MS for each in server.accepted}) == len(server.requests)
    memory = [each for each in server.accepted if ("inuse_space", "bytes") in each.types]
    return memory, len(server.accepted) - len(memory)


def test_pyroscope_gets_memory_in_use_across_periods():
    here, ended = {"pid": os.getpid()}, {"pid": 2**22 + 1}
    memory, of_time = push(
        period(0)
        .sample("main")
        .allocate("main leak", 100, block=1, **here)
        .allocate("main cache", 30, block=2, **here)
        .allocate("child", 5, block=3, **ended),
        period(1).allocate("main garbage", 7, **ended).allocate("main leak", 100, block=4, **here),
        period(2).release(2),
        period(3).sample("main"),
        period(5).allocate("main late", 1, block=5, **here),
    )
    assert of_time == 2 and all(each.labels == {"process"} for each in memory)
    assert [+each.values["alloc_space"] for each in memory] == [
        {"main;leak": 100, "main;cache": 30, "child": 5},
        {"main;leak": 100, "main;garbage": 7},
        {},
        {},
        {"main;late": 1},
    ]
    assert [+each.values["inuse_space"] for each in memory] == [
        {"main;leak": 100, "main;cache": 30, "child": 5},
        {"main;leak": 200, "main;cache": 30, "child": 5},
        {"main;leak": 200},
        {"main;leak": 200},
        {"main;late": 1},
    ]
    assert memory[3].stack_count == 1


@pytest.mark.full
def test_a_large_memory_profile_arrives_in_parts():
    made, stacks = period(0), [f"a{i} b{j}" for i in range(130) for j in range(130)]
    for stack in stacks:
        made.allocate(stack, 10)
        made.now = made.start
    memory, _ = push(made)
    sums = sum((each.values["alloc_space"] for each in memory), Counter())
    assert len(memory) > 1 and sums == {stack.replace(" ", ";"): 10 for stack in stacks}


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser


@pytest.mark.full
def test_the_page_switches_between_measures(page):
    run(UNSPOOL, "export", leaky().write(), "-o", "page.html")
    page.open("page.html")
    assert page.text("#selected") == "400 samples"
    page.click("#measure-allocated")
    assert page.text("#summary").startswith("510 MB allocated")
    assert box_at(page, 0.1, 2) == ("parse", "58.8%") and "300 MB" in page.text("#tooltip")
    assert rows(page, "#own-functions")[0] == "300 MB 300 MB parse parse.jl"
    assert page.text("#peak") == "peak of 2.00 GB/s"
    page.keyboard.press("m")
    assert table(page) == [["leak", "10.0 MB", "10.0 MB"], ["serve", "", "10.0 MB"]]
    travel(page, -2)
    assert page.text("#selected") == "400 samples"

    page.goto(f"{Path('page.html').resolve().as_uri()}#measure=live&from={690 * MS}&to={750 * MS}")
    page.reload()
    assert table(page)[0] == ["churn", "20.0 MB", "20.0 MB"]

    run(UNSPOOL, "export", shop().write(), "-o", "time.html")
    page.open("time.html")
    assert not page.isVisible("#measures")


@pytest.mark.full
def test_the_page_of_a_diff_is_in_bytes(page):
    run(UNSPOOL, "diff", *two_runs(), "--measure", "allocated", "--absolute", "-o", "diff.html")
    page.open("diff.html")
    assert page.text("#summary").startswith("802 MB → 1.48 GB")
    own = {row.split()[-4]: row.split()[0] for row in rows(page, "#rows")}
    assert (own["grown"], own["steady"], own["rare"]) == ("+49.9", "+1.2~", "+33.4~")


@pytest.mark.full
def test_speedscope_shows_bytes(page):
    run(UNSPOOL, "export", leaky().write(), "--measure", "live", "-o", "live.speedscope.json")
    page.open(node_package("speedscope") / "dist/release/index.html")
    page.setInputFiles("#file", str(Path("live.speedscope.json").resolve()))
    page.waitForSelector("text=worker-1 (2)")
    page.click("text=Sandwich")
    page.waitForSelector("text=leak")
    assert "9.54 MB (100%)" in page.text("body")
