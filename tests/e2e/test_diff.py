"""`unspool diff`, on runs whose differences are known."""

import json
import random
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from harness import UNSPOOL, run
from made_up import MadeUp


def make_run(path, counts, **options):
    made = MadeUp(**options)
    for stack, count in counts.items():
        made.sample(f"main {stack}", count)
    return made.write(path)


def changes(*options, measure="self"):
    result = json.loads(run(UNSPOOL, "diff", "old", "new", "--json", *options).stdout)
    return {
        row["name"]: (row[measure]["verdict"], round(row[measure]["change"], 1))
        for row in result["functions"]
        if row[measure]["verdict"] != "noise"
    }


@pytest.fixture
def regression(scratch):
    make_run("old", {"load parse": 200, "sort": 500, "gone": 200, "steady": 100})
    make_run("new", {"load parse": 1500, "sort": 1185, "steady": 315})


def test_shares_are_compared_whatever_the_length(regression):
    assert changes() == {
        "parse": ("slower", 30),
        "gone": ("faster", -20),
        "sort": ("faster", -10.5),
    }
    assert changes(measure="total")["load"] == ("slower", 30)
    text = run(UNSPOOL, "diff", "old", "new").stdout
    places = [text.index(word) for word in ["Slower", "parse", "load", "Faster", "gone", "steady"]]
    assert places == sorted(places)
    assert text.splitlines()[-1].split()[:3] == ["10.0%", "10.5%", "+0.5~"]


def test_the_threshold_is_a_check(regression):
    assert (
        "parse grew by 30.0"
        in run(UNSPOOL, "diff", "old", "new", "--threshold=29%", status=1).stderr
    )
    run(UNSPOOL, "diff", "old", "new", "--threshold", "31")
    run(UNSPOOL, "diff", "old", "old", "--threshold", "0")
    for trouble in [["--focus", "typo"], ["--threshold", "much"], ["-o", "diff.doc"]]:
        run(UNSPOOL, "diff", "old", "new", *trouble, status=2)
    assert "no samples" in run(UNSPOOL, "diff", "old", MadeUp().write(), status=2).stderr


def test_the_flame_graph_shows_both_directions_and_what_has_gone(regression):
    run(UNSPOOL, "diff", "old", "new", "-o", "diff.svg")
    boxes = {
        group[0].text.split()[0]: (group[0].text, bytes.fromhex(group[1].get("fill")[1:]))
        for group in ElementTree.parse("diff.svg").iter("{http://www.w3.org/2000/svg}g")
    }
    redness = {name: fill[0] - fill[2] for name, (_, fill) in boxes.items()}
    assert redness["parse"] > 40 and redness["gone"] < -40 and abs(redness["steady"]) < 10
    assert boxes["gone"][0] == "gone (20.00% to 0.00%, 200 to 0 samples: faster)"


def test_absolute_compares_times_across_rates(scratch):
    make_run("old", {"parse": 500, "sort": 500})
    make_run("new", {"parse": 2000, "sort": 1000}, frequency=2000)
    assert changes("--absolute") == {"parse": ("slower", 50)}


def test_names_that_hold_addresses_still_match(scratch):
    make_run("old", {"[jit+0x10]": 300, "[jit+0x20]": 200, "A$$Lambda$1/0x0800c.run": 500})
    make_run("new", {"[jit+0x99]": 500, "A$$Lambda$7/0x0900f.run": 500})
    assert changes() == {}


@pytest.mark.parametrize("lengths", [(3000, 3000), (200, 8000), (8000, 200)])
def test_chance_is_not_taken_for_change(scratch, lengths):
    functions = [f"f{i}" for i in range(300)]
    weights = [1 / (i + 1) for i in range(300)]
    for seed in range(5):
        generator = random.Random(seed)
        for path, length in zip(["old", "new"], lengths):
            make_run(path, Counter(generator.choices(functions, weights, k=length)))
        assert changes() == {}
