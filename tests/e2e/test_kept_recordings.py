"""Every release's recording opens whole, and gives what it gave then. Never rewrite one."""

import json
import re
from collections import Counter

import pytest
from harness import ROOT, UNSPOOL, perfetto, run
from help_text import VERSION, options

KEPT = ROOT / "tests/recordings"


@pytest.fixture(params=sorted(KEPT.glob("*.fxt")), ids=lambda path: path.stem)
def kept(request):
    return request.param


def quietly(*arguments):
    result = run(UNSPOOL, *arguments)
    assert result.stderr == ""
    return result.stdout


def as_far_as_known(now, then):
    """Leaves out the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict) and then:
        return {key: as_far_as_known(now[key], then[key]) for key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_far_as_known(*pair) for pair in zip(now, then)]
    return now


def bare(text):
    """Its two programs each have a main, which not every release has told apart."""
    return re.sub(r"\w+\.c:main", "main", text)


def by_bare_name(functions):
    counts = Counter()
    for row in functions:
        for key in ("self", "total"):
            counts[bare(row["name"]), row["kind"], key] += row[key]
    return counts


def test_this_release_has_one():
    assert (KEPT / f"{VERSION}.fxt").exists(), "run scripts/keep-recording.sh"


def test_its_results_are_unchanged(kept):
    then = json.loads(kept.with_suffix(".json").read_text())
    now = json.loads(quietly("report", kept, "--json", "--lines", "add_tax"))
    assert {"shop.c:main", "tinyjit.c:main"} < {row["name"] for row in now["functions"]}
    assert by_bare_name(now.pop("functions")) == by_bare_name(then.pop("functions"))
    assert as_far_as_known(now, then) == then
    folded = quietly("export", kept, "--format=folded"), kept.with_suffix(".folded").read_text()
    assert sorted(bare(folded[0]).splitlines()) == sorted(bare(folded[1]).splitlines())

    lines = quietly("cat", "--json", kept).splitlines()
    counted = map(str.split, kept.with_suffix(".records").read_text().splitlines())
    assert Counter(json.loads(line)["type"] for line in lines) == {t: int(n) for n, t in counted}


def test_those_results_are_right(kept):
    """By what shop.c does, and by Perfetto's reading."""
    report = json.loads(kept.with_suffix(".json").read_text())
    events = {event["name"]: event["count"] for event in report["spans"] + report["instants"]}
    assert events == dict.fromkeys(["checkout", "pricing", "shop:pack", "shop:sold"], 20)
    assert ";take_orders;price;add_tax " in kept.with_suffix(".folded").read_text()
    assert report["lines"] != [] and "jit" in {function["kind"] for function in report["functions"]}

    query = """select (select count(*) from perf_sample), count(distinct utid)
               from sched join thread using (utid) where thread.name like 'till-_'"""
    assert perfetto(kept, query) == [[str(report["samples"]), "2"]]


def test_it_can_be_exported(kept, scratch):
    for name in options("export")["--format"].split("|"):
        quietly("export", kept, "--format", name, "-o", name)
        assert (scratch / name).stat().st_size > 0
