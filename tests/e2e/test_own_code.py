"""Own code, activities and identities, in recordings whose every count is known."""

import json
import re
from pathlib import Path

import pytest
from harness import UNSPOOL, run
from made_up import INTERPRETED, JIT, KERNEL, MS, NATIVE, Frame, MadeUp, shop

pytestmark = pytest.mark.usefixtures("scratch")

SYSTEM = "/usr/lib/python3.11"
COLLECTOR = Frame("[garbage collector]")


def script(name, file, line=1):
    return Frame(name, INTERPRETED, file, line)


def report(*options):
    return run(UNSPOOL, "report", *options).stdout


def numbers(*options):
    return json.loads(report("--json", *options))


def own(*options):
    return [(row["name"], row["self"], row["total"]) for row in numbers(*options)["own"]]


def folded(*options):
    lines = run(UNSPOOL, "export", "--format", "folded", *options).stdout.splitlines()
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}


@pytest.fixture
def store(scratch):
    Path("app.py").write_bytes(b"\xef\xbb\xbfdef main():\r\n\tload()\r\n\trows = parse(text)\r\n")
    app, tax = f"{scratch}/app.py", "/venv/lib/site-packages/tax/rates.py"
    main, parse = script("main", app, 2), script("parse", f"{SYSTEM}/json/decoder.py")
    made = MadeUp()
    made.sample([main, script("load", app, 3), parse], 400)
    made.sample([main, script("load", app, 3), parse, COLLECTOR, Frame("fault", KERNEL)], 300)
    made.sample([main, script("rate", tax), Frame("read", KERNEL)], 199)
    made.sample([main, script("rare", app, 1)], 1)
    made.sample([script("idle", f"{SYSTEM}/threading.py")], 100, tid=2)
    made.write()


def test_work_is_charged_to_the_nearest_own_frame(store):
    assert own() == [("load", 700, 700), ("main", 199, 900), ("rare", 1, 1)]
    found = numbers()
    assert [(row["function"], row["line"], row["self"]) for row in found["own_lines"]][:2] == [
        ("load", 3, 700),
        ("main", 2, 199),
    ]
    assert found["activities"] == dict(code=501, gc=300, compile=0, dispatch=0, kernel=199, wait=0)
    assert found["own"][0]["activities"]["gc"] == 300 and not found["own_stands_in"]


def test_the_first_screen(store):
    screen = "\n".join(report().splitlines()[:24])
    assert "Activity: 50% code, 30% gc, 20% kernel" in screen
    assert re.search(r"70\.0% +70\.0% +load +\(app\.py\) +30\.0%\n", screen)
    assert re.search(r"10\.0% +\(outside your code\)", screen)
    assert re.search(
        r"app\.py:3 in load +30\.0%\n +rows = parse\(text\) +\(70\.0% in parse\)", screen
    )
    assert "rare" not in report() and "--wall" not in report()


def test_the_first_screen_holds_both_tables_however_many_rows_there_are():
    Path("many.py").write_text("work()\n" * 50)
    made = MadeUp()
    for line in range(1, 50):
        made.sample([script(f"f{line}", "many.py", line)], 20)
    made.write()
    lines = report("--from", 0.001).splitlines()
    assert lines.index("Hottest functions by self time") in (24, 25)
    assert sum("work()" in line for line in lines[:24]) >= 3


def test_filters(store):
    assert folded("--own-only") == {
        "main;load": 700,
        "main": 199,
        "main;rare": 1,
        "[no own code]": 100,
    }
    assert numbers("--activity", "gc", "--activity", "kernel")["samples"] == 499
    assert own("--own", "/venv/lib/") == [("rate", 199, 199)]
    assert [name for name, *_ in own("--own", "/venv", "--own", ".")][:2] == ["load", "rate"]
    assert "no code is under '/ven'" in run(UNSPOOL, "report", "--own", "/ven").stderr
    assert "gc, compile" in run(UNSPOOL, "report", "--activity", "GC", status=2).stderr


def test_own_finds_a_package_path_from_any_folder_on_its_way():
    Path("src/com/shop").mkdir(parents=True)
    Path("src/com/shop/Till.java").touch()
    till = Frame("com.shop.Till.add", JIT, "com/shop/Till.java", 1)
    MadeUp().sample([till, Frame("org.tax.Rate.of", JIT, "org/tax/Rate.java", 1)], 9).write()
    for folder in ("src", "src/com/shop", "com/shop"):
        assert own("--own", folder) == [("com.shop.Till.add", 9, 9)]


def test_the_application_stands_in_when_no_code_is_the_users():
    start = script("<module>", "/home/kim/venv/bin/lint")
    check = script("check", "/home/kim/venv/lib/python3.11/site-packages/lint/rules.py")
    MadeUp().sample([start, check, script("walk", f"{SYSTEM}/ast.py")], 50).write()
    assert own()[0] == ("check", 50, 50) and numbers()["own_stands_in"]
    assert "The application's functions" in report()


def test_trimming_keeps_own_frames_and_where_the_runtimes_work_begins():
    def library(start):
        return [script(f"step{i}", f"{SYSTEM}/steps.py") for i in range(start, start + 15)]

    stack = [*library(0), script("handler", "/app/web.py"), *library(20), COLLECTOR, *library(40)]
    MadeUp().sample(stack, 100).write()
    by_total, tree = report().split("by total time")[1].split("Call tree")
    assert "handler" in by_total and "step5 " not in by_total
    assert all(name in tree for name in ("handler", "step20", COLLECTOR.name))
    assert "step25" not in tree


def test_a_program_that_mostly_waited_is_told_of_wall():
    made = shop()
    made.now += 1500 * MS
    made.write()
    assert "--wall" in report() and "--wall" not in report("--thread", 2)


def namesakes(path="unspool.fxt", heat=30, flow=30):
    made = MadeUp()
    made.sample([Frame("assemble", NATIVE, "/src/main.c", 1)], 40)
    made.sample([Frame("solve", NATIVE, "/src/heat/step.c", 1)], heat)
    made.sample([Frame("solve", NATIVE, "/src/flow/step.c", 2)], flow)
    made.sample([script("tidy", "/src/heat.py"), script("tidy", "/src/flow/__init__.py")], 5)
    made.sample([Frame("tidy", JIT, "/src/heat.py", 4, tier=4)], 5)
    return made.write(path)


def test_only_namesakes_are_qualified_and_tiers_stay_together():
    namesakes()
    assert folded() == {
        "assemble": 40,
        "heat/step.c:solve": 30,
        "flow/step.c:solve": 30,
        "heat.tidy;flow.tidy": 5,
        "heat.tidy": 5,
    }


def test_filters_take_either_spelling():
    namesakes()
    for spelling, samples in [("solve", 60), ("heat/step.c:solve", 30), ("main.c:assemble", 40)]:
        assert numbers("--focus", spelling)["samples"] == samples
    assert numbers("--focus", "sol*")["samples"] == 60
    assert len(numbers("--lines", "solve")["lines"]) == 2


def test_diff_matches_a_name_that_only_one_side_shares():
    made = MadeUp().sample([script("tidy", "/old/heat.py")], 100).write("old.fxt")
    changes = json.loads(run(UNSPOOL, "diff", "--json", made, namesakes()).stdout)["functions"]
    assert sorted(row["name"] for row in changes if "tidy" in row["name"]) == [
        "flow.tidy",
        "heat.tidy",
    ]


def test_lines_from_an_included_file_do_not_split_a_function():
    made = MadeUp().sample([Frame("run", NATIVE, "/src/vm.c", 1)], 5)
    made.sample([Frame("run", NATIVE, "/src/opcodes.h", 9)], 5).sample(["run"], 5).write()
    assert folded() == {"run": 15}


def test_a_newline_in_a_command_is_a_space():
    run(UNSPOOL, "record", "--", "sh", "-c", "true\n\ttrue")
    assert numbers()["command"].count("true  true") == 1
