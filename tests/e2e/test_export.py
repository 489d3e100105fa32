"""Exports, as the tools that they are for read them."""

import gzip
import json
import os
import re
import shutil
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest
from browser import node_package
from harness import UNSPOOL, perfetto, run, started, tool
from made_up import HOSTILE, MadeUp, hostile, shop
from recordings import record

FORMATS = ["folded", "pprof", "firefox", "speedscope", "html", "svg"]
SVG = "{http://www.w3.org/2000/svg}"


def pprof(*arguments):
    go = shutil.which("go", path="/usr/lib/go-1.19/bin") or tool("go")
    result = run(go, "tool", "pprof", "-sample_index=samples", *arguments)
    assert result.stderr == ""
    return result.stdout


def pprof_top(path, *options):
    lines = pprof("-top", "-nodefraction=0", *options, path).splitlines()
    rows = [line.split(maxsplit=5) for line in lines if re.match(r" *\d+ +[\d.]+%", line)]
    return {re.sub(r" \((partial-)?inline\)$", "", r[5]): (int(r[0]), int(r[3])) for r in rows}


def tooltips(path):
    return [title.text for title in ElementTree.parse(path).iter(f"{SVG}title")]


def test_pprof_has_lines_inlined_frames_mappings_and_labels(scratch):
    run(UNSPOOL, "export", shop().write(), "-o", "shop.pb.gz")
    lines = pprof_top("shop.pb.gz", "-lines")
    assert lines["parse parse.jl:3"] == (0, 400) and lines["parse parse.jl:12"] == (100, 100)
    assert lines["walk walk.jl:2"] == (200, 500)
    raw = pprof("-raw", "shop.pb.gz")
    assert re.search(r"M=1 peek peek.jl:20 .*\n +parse parse.jl:3 ", raw)
    assert "/opt/shop abcd" in raw and "Period: 1000000" in raw
    assert pprof_top("shop.pb.gz", "-tagfocus=thread=worker-1")["walk"] == (0, 300)


# Perfetto 47's own flame graph turns inlined calls upside down, and counts a sample once for each.
PERFETTO_STACKS = """
    with recursive paths(id, path) as (
        select null, ''
        union all
        select site.id, path || ';' || coalesce(
            (select group_concat(name, ';') from (select name from stack_profile_symbol
                where symbol_set_id = frame.symbol_set_id order by id desc)), frame.name)
        from paths join stack_profile_callsite site on site.parent_id is paths.id
        join stack_profile_frame frame on frame.id = site.frame_id)
    select substr(path, 2), count(*) from perf_sample join paths on callsite_id = paths.id
    group by 1"""


@pytest.mark.full
def test_perfetto_has_our_stacks_with_their_inlined_frames(scratch):
    recording = record("--", UNSPOOL, "export", large_recording(), "-o", "large.pprof")
    assert perfetto(
        "unspool.fxt",
        "select 1 from stack_profile_symbol group by symbol_set_id having count(*) > 1",
    )
    theirs = perfetto("unspool.fxt", PERFETTO_STACKS)
    assert {tuple(path.split(";")): int(n) for path, n in theirs} == recording.stacks_with_kernel


def large_recording():
    made = MadeUp()
    for number in range(300):
        made.sample([f"f{depth}" for depth in range(number + 1)], 100)
    return made.write("large.fxt")


def test_everyone_agrees_on_a_real_recording(scratch):
    recording = record("--", "sh", "-c", "head -c 10M /dev/urandom | gzip >/dev/null")
    ours = {row["name"]: (row["self"], row["total"]) for row in recording.report["functions"]}
    assert recording.samples > 50
    run(UNSPOOL, "export", "-o", "real.pprof")
    assert pprof_top("real.pprof") == ours
    assert perfetto("unspool.fxt", "select count(*) from perf_sample") == [[str(recording.samples)]]

    speedscope = json.loads(run(UNSPOOL, "export", "--format", "speedscope").stdout)
    names = [frame["name"] for frame in speedscope["shared"]["frames"]]
    stacks = Counter()
    for profile in speedscope["profiles"]:
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[tuple(names[frame] for frame in stack)] += weight
    assert stacks == recording.stacks_as_shown


@pytest.mark.full
def test_the_firefox_profiler_finds_samples_and_markers(scratch):
    run(UNSPOOL, "export", shop().write(), "-o", "shop.json")
    script = node_package("@firefox-devtools/profiler-cli").parents[1] / ".bin/profiler-cli"
    environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(scratch / "sessions")}

    def ask(*arguments, status=0):
        command = [tool("node"), script, *arguments, "--session", "shop"]
        return run(*command, env=environment, status=status)

    # Its `load` gives the daemon half a second to start, which a busy machine does not meet.
    with started(
        tool("node"),
        script,
        "--daemon",
        scratch / "shop.json",
        "--session",
        "shop",
        env=environment,
    ):
        assert any(ask("thread", "select", "t-0", status=None).returncode == 0 for _ in range(40))
        functions = json.loads(ask("thread", "functions", "--json").stdout)["functions"]
        markers = ask("thread", "markers", "--list").stdout
    assert {row["name"]: (row["selfSamples"], row["totalSamples"]) for row in functions} == {
        "main": (0, 500),
        "parse": (100, 500),
        "peek": (400, 400),
    }
    assert re.search(r"request.*199(\.0+)? ?ms", markers) and "ping" in markers


def test_svg_widths_follow_samples(scratch):
    run(UNSPOOL, "export", shop().write(), "-o", "shop.svg")
    widths = {
        group.find(f"{SVG}title").text: float(group.find(f"{SVG}rect").get("width"))
        for group in ElementTree.parse("shop.svg").iter(f"{SVG}g")
    }
    whole = widths["all (1000 samples, 100.00%)"]
    assert widths["peek (400 samples, 40.00%)"] == pytest.approx(0.4 * whole, abs=1)
    assert "[incomplete: no rule] (50 samples, 5.00%)" in widths
    run(UNSPOOL, "export", "--by-thread", "-o", "threads.svg")
    assert "worker-1 (2) (300 samples, 30.00%)" in tooltips("threads.svg")


def test_a_crowded_svg_loses_its_narrowest_boxes(scratch):
    made = MadeUp().sample("main wide", 100)
    for branch in range(500):
        made.sample(["main", f"f{branch}", *["deep"] * 20])
    run(UNSPOOL, "export", made.write(), "-o", "crowded.svg")
    assert [text.split()[0] for text in tooltips("crowded.svg")] == ["all", "main", "wide"]


@pytest.mark.parametrize(
    "name, start",
    [
        ("a.HTML", b"<!doctype"),
        ("a.svg", b"<svg"),
        ("a.pb.gz", b"\x1f\x8b"),
        ("a.speedscope.json", b'{"$schema"'),
        ("a.json", b'{"meta"'),
        ("a.folded", b"[incomplete"),
    ],
)
def test_the_format_follows_the_extension(scratch, name, start):
    run(UNSPOOL, "export", shop().write(), "-o", name)
    assert Path(name).read_bytes().startswith(start)


def test_a_mistaken_output_loses_nothing(scratch):
    before = Path(shop().write()).read_bytes()
    assert "speedscope" in run(UNSPOOL, "export", "-o", "a.doc", status=2).stderr
    assert (
        "itself" in run(UNSPOOL, "export", "--format=svg", "-o", "./unspool.fxt", status=2).stderr
    )
    assert "No space" in run(UNSPOOL, "export", "--format=html", "-o", "/dev/full", status=1).stderr
    assert os.listdir() == ["unspool.fxt"] and Path("unspool.fxt").read_bytes() == before


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_recording_says_so(scratch, format):
    result = run(UNSPOOL, "export", MadeUp().write(), "--format", format, "-o", "out")
    assert "no samples" in result.stderr
    if format in ("firefox", "speedscope"):
        json.loads(Path("out").read_text())


def test_names_stay_text(scratch):
    hostile().write()
    outputs = {}
    for format in FORMATS:
        run(UNSPOOL, "export", "--by-thread", "--format", format, "-o", format)
        outputs[format] = Path(format).read_bytes()
    assert b"\x1b]0;" not in gzip.decompress(outputs.pop("pprof"))
    for options in [["report", "--by-thread"], ["report", "--lines", "*"], ["report", "--json"]]:
        outputs[options[-1]] = run(UNSPOOL, *options).stdout.encode()
    for name, output in outputs.items():
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]", output.decode()), name

    assert [line.count(b";") for line in outputs["folded"].splitlines()] == [2] * len(HOSTILE)
    markup = HOSTILE[1].decode()
    assert f"{markup} (12 samples, 24.00%)" in tooltips("svg")
    assert markup in json.loads(outputs["firefox"])["threads"][1]["stringArray"]
    assert pprof_top("pprof")[markup] == (12, 12)


def test_a_deep_svg_folds_the_middle_of_its_chains(scratch):
    made = MadeUp().sample(["main", *["down"] * 60000, "leaf"], 200).sample("main narrow")
    run(UNSPOOL, "export", made.write(), "-o", "deep.svg")
    names = [text.rsplit(" (", 1)[0] for text in tooltips("deep.svg")]
    [gap] = [int(name[1:].split()[0]) for name in names if name.endswith(" frames]")]
    assert len(names) < 500 and gap + names.count("down") == 60000
    assert {"main", "leaf", "narrow"} <= set(names)
    assert int(ElementTree.parse("deep.svg").getroot().get("height")) < 500 * 16


def test_many_deep_stacks_still_fit_an_svg(scratch):
    made = MadeUp()
    for branch in range(40):
        made.sample([f"f{branch}", *["down"] * 1000, f"leaf{branch}"])
    run(UNSPOOL, "export", made.write(), "-o", "deep.svg")
    names = [text.split()[0] for text in tooltips("deep.svg")]
    gaps = sum(int(name[1:]) for name in names if name.startswith("["))
    assert len(names) <= 5000 and gaps + names.count("down") == 40000 and "leaf39" in names
