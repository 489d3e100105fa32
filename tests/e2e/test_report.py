"""What `report` makes of long names, wide trees, many processes and the recorder's own words."""

import datetime
import json
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, UNSPOOL, run
from made_up import INTERPRETED, JIT, Frame, MadeUp, shop
from recordings import record

pytestmark = pytest.mark.usefixtures("scratch")


def section(title, *options):
    """Its lines, from its title on."""
    parts = run(UNSPOOL, "report", *options).stdout.split("\n\n")
    return next((part.splitlines() for part in parts if part.startswith(title)), None)


def report(*options):
    return json.loads(run(UNSPOOL, "report", "--json", *options).stdout)


@pytest.mark.parametrize(
    "name, shown",
    [
        (
            "com.sun.tools.javac.main.JavaCompiler.compile",
            "...tools.javac.main.JavaCompiler.compile",
        ),
        ("v8::internal::compiler::GraphReducer::ReduceTop", "...compiler::GraphReducer::ReduceTop"),
        ("std::map<std::pair<int, int>, std::vector<int> >::find", "std::map<>::find"),
        (
            "a_long_namespace::another_namespace::Key::operator<",
            "...another_namespace::Key::operator<",
        ),
        ("a" * 30 + "b" * 30, "a" * 19 + "..." + "b" * 20),
    ],
)
def test_a_long_name_keeps_its_telling_end(name, shown):
    MadeUp().sample([name]).write()
    assert section("Hottest")[2].split()[2] == shown


def test_the_command_is_shown_without_its_folders():
    MadeUp("/opt/jdk/bin/java -cp lib/a.jar /src/Main.java /").sample("main").write()
    assert section("java")[0] == "java -cp lib/a.jar Main.java /"


def test_a_wide_tree_is_pruned_to_a_page():
    made = MadeUp().sample("main hot", 40)
    for branch in range(20):
        made.sample(["main", *(f"f{branch}_{depth}" for depth in range(8))], 3)
    made.write()
    title, _, *calls = section("Call tree")
    assert "at least 4%" in title and [line.split()[-1] for line in calls] == ["main", "hot"]
    assert "at least 2%" in section("Call tree", "--focus", "f1_0")[0]


def test_processes_of_one_name_share_a_row():
    made = MadeUp()
    for pid, name in enumerate(["make", "cc1", "cc1", "cc1"], 1):
        made.name(pid, name, is_process=True)
        made.sample("main", 5, pid=pid, tid=pid).sample("main", 5, pid=pid, tid=100 + pid)
    made.write()
    rows = [line.split() for line in section("Processes")[2:]]
    assert rows == [["30", "75.0%", "3", "cc1"], ["10", "25.0%", "1", "make"]]
    assert section("Processes", "--process", "make") is None


def test_a_function_is_placed_where_it_is_hottest():
    made = MadeUp().sample([Frame("f", INTERPRETED)], 1).sample([Frame("f", JIT)], 9)
    made.write()
    assert report()["functions"][0]["kind"] == "jit"
    known = PROGRAMS / "known_stacks"
    record("--", "sh", "-c", f"{known}_gold alternate 0.05; {known} alternate 0.3")
    rows = [line.split()[2:] for line in section("Hottest")]
    assert ["leaf_a", "known_stacks", "+"] in rows


def test_json_says_when_and_what_is_amiss():
    before = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=0.01)
    made = record("--probe", "no:such", "--", "true").report
    started = datetime.datetime.fromisoformat(made["started"])
    assert before <= started <= datetime.datetime.now(datetime.timezone.utc)
    assert made["warning"] is None and made["filter"] is None
    assert any("no probe matched --probe 'no:such'" in line for line in made["notices"])
    assert re.search("no probe matched", "".join(section("The recorder said")))

    path = Path(shop().write())
    assert report("--thread", 2)["filter"] == "--thread 2" and report()["started"] is None
    path.write_bytes(path.read_bytes()[:-20])
    assert "cut short" in report()["warning"]
