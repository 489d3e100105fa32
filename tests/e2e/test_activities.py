"""Own code, activities and identities in real runtimes, against their own counters."""

import json
import shutil
from pathlib import Path

import captures
import pytest
from captures import WORKLOADS
from harness import PROGRAMS, UNSPOOL, perfetto, run, tool
from recordings import record

pytestmark = pytest.mark.usefixtures("scratch")


def copied(name):
    return shutil.copy(WORKLOADS / name, ".")


def julia(version, *arguments):
    return [tool("julia", f"julia-{version}"), "--startup-file=no", *arguments]


def java(version):
    captures.compile_java(copied("Garbage.java"))
    return [captures.jdk_tool("java", version), "-XX:+UseSerialGC", "-Xmn64m", "Garbage"]


def node(version):
    flags = ["--single-threaded-gc", "--no-incremental-marking"]  # which its counter leaves out
    return [*captures.node(version), *flags, copied("garbage.js")]


GARBAGE = {
    "julia-1.9": lambda: julia("1.9", copied("garbage.jl")),
    "julia-1.10": lambda: julia("1.10", copied("garbage.jl")),
    "julia-1.12": lambda: julia("1.12", copied("garbage.jl")),
    "java-8": lambda: java(8),
    "java-11": lambda: java(11),
    "java-17": lambda: java(17),
    "java-25": lambda: java(25),
    "node-debian": lambda: node("debian"),
    "node-24": lambda: node(24),
    "dotnet-8": lambda: captures.dotnet(8, "garbage.cs"),
    "dotnet-10": lambda: captures.dotnet(10, "garbage.cs"),
    "python-3.9": lambda: [captures.cpython("3.9")[0], copied("garbage.py")],
    "python-3.11": lambda: [captures.cpython()[0], copied("garbage.py")],
    "python-3.13": lambda: [captures.cpython("3.13")[0], copied("garbage.py")],
    "python-3.14": lambda: [captures.cpython("3.14")[0], copied("garbage.py")],
}
QUICK = ["julia-1.12", "java-17", "node-24", "dotnet-10", "python-3.11"]


def report(*options):
    return json.loads(run(UNSPOOL, "report", "--json", *options).stdout)


def shares_of_run(recording, activity):
    """Ours and the runtime's, over the time that the program says that it ran for."""
    part, seconds = map(float, recording.result.stdout.split())
    ran = report("--from", max(recording.report["duration_ns"] / 1e9 - seconds - 0.1, 0))
    return ran["activities"][activity] / ran["samples"], part / seconds


@pytest.mark.parametrize("name", QUICK)
def test_the_line_that_makes_garbage_is_found(name):
    found = record("--", *GARBAGE[name](), 1).report
    assert sum(found["activities"].values()) == found["samples"]
    assert found["activities"]["gc"] > 0.02 * found["samples"]
    assert not found["own_stands_in"]
    assert all("garbage." in row["file"].lower() for row in found["own"] if row["total"] > 20)
    hottest = next(row for row in found["own_lines"] if row["function"].lower().endswith("link"))
    source = (WORKLOADS / Path(hottest["file"]).name).read_text().splitlines()
    assert "the hot line" in source[hottest["line"] - 1]


@pytest.mark.full
@pytest.mark.parametrize("name", GARBAGE)
def test_gc_agrees_with_the_runtimes_counter(name, user):
    if name == "node-debian" and user.prefix:
        pytest.skip("an ordinary user cannot put its modules in place")
    ours, theirs = shares_of_run(user.record("--", *GARBAGE[name](), 4), "gc")
    assert theirs > 0.05 and abs(ours - theirs) < 0.05


@pytest.mark.full
@pytest.mark.parametrize("version", ["1.10", "1.12"])
def test_compile_agrees_with_julias_counter(version):
    """That counts the collections during a compilation too, so they are put off."""
    command = julia(version, "-e", "GC.enable(false); include(popfirst!(ARGS))")
    recording = record("--", *command, copied("garbage.jl"), "compile", 3)
    ours, theirs = shares_of_run(recording, "compile")
    assert theirs > 0.5 and abs(ours - theirs) < 0.05


def test_waiting_is_told_from_running(user):
    program = "import time\nwhile time.thread_time() < 0.3: sum(range(9999))\ntime.sleep(0.5)"
    recording = user.record("--wall", "--", captures.cpython()[0], "-c", program)
    lines = {row["line"]: row for row in recording.report["own_lines"]}
    assert lines[3]["activities"]["wait"] > 0.95 * lines[3]["self"] > 400
    assert lines[2]["activities"]["code"] > 200


def test_system_calls_are_kernel_time(user):
    found = user.record("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=2k").report
    assert found["activities"]["kernel"] > 0.6 * found["samples"] > 30


def test_perfetto_has_a_band_for_the_thread():
    program = (
        "import gc, time\nheld = [[] for _ in range(300000)]\n"
        "while time.thread_time() < 0.6: gc.collect()\n"
        "while time.thread_time() < 0.9: sum(range(99999))"
    )
    recording = record("--", captures.cpython()[0], "-c", program)
    query = """select slice.name, sum(dur) / 1e6, min(dur), max(depth), max(tid) from slice
               join thread_track on track_id = thread_track.id join thread using (utid)
               where thread_track.name = 'activity' group by 1"""
    bands = {name: list(map(float, rest)) for name, *rest in perfetto("unspool.fxt", query)}
    assert bands["gc"][0] > 150 and bands["code"][0] > 150
    tid = recording.report["threads"][0]["tid"]
    assert all(least > 0 and rest == [0, tid] for _, least, *rest in bands.values())


@pytest.mark.variants
@pytest.mark.parametrize("version", ["1.9", "1.10", "1.12"])
def test_julias_namesakes_methods_and_macros(version):
    found = record("--", *julia(version, copied("namesakes.jl"))).report
    functions = {row["name"]: row for row in found["functions"]}
    assert {
        "Heat.solve",
        "Flow.solve",
        "Main.main",
        "_start",
        "client.jl:_start",
    } < functions.keys()
    assert version != "1.12" or "Wave.solve" in functions  # only 1.12 says what it inlined
    assert {row["signature"] for row in functions["Heat.solve"]["methods"]} == {
        "solve(::Float64, ::Int64)",
        "solve(::Array{Float32, 1}, ::Int64)",
    }
    assert "macro expansion" not in functions
    assert [row["name"] for row in found["own"] if "macro" in row["name"]] == []
    hottest = next(row for row in found["own_lines"] if row["function"] == "scale!")
    assert "in scale!" in Path("namesakes.jl").read_text().splitlines()[hottest["line"] - 1]
    assert "macro" not in run(UNSPOOL, "export", "--format=folded", "--own-only").stdout


SPIN = "{ for (volatile long i = 0; i < 60000000; i = i + 1); }"


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_static_functions_of_one_name(debug):
    for name in ("heat", "flow"):
        Path(f"{name}.c").write_text(f"static void solve(void) {SPIN} void {name}() {{ solve(); }}")
    Path("main.c").write_text("void heat(), flow(); int main() { heat(); flow(); }")
    run("cc", debug, "main.c", "heat.c", "flow.c")
    own = record("--", "./a.out").report["own"]
    assert {row["name"] for row in own[:2]} == {"heat.c:solve", "flow.c:solve"}


def test_overloads_are_one_function_with_signatures():
    bodies = f"void add(int) {SPIN} void add(const char *, double) {SPIN}"
    Path("a.cc").write_text(bodies + 'int main() { add(1); add("", 2); }')
    run("c++", "-g", "a.cc")
    (row,) = [row for row in record("--", "./a.out").report["functions"] if row["name"] == "add"]
    assert {each["signature"] for each in row["methods"]} == {
        "add(int)",
        "add(char const*, double)",
    }
    assert "add(char const*, double)" in run(UNSPOOL, "report", "--lines", "add").stdout


def test_javas_overloads():
    functions = record("--", *java(17), 0.3).report["functions"]
    (row,) = [row for row in functions if row["name"] == "Garbage.link"]
    assert sorted(each["signature"] for each in row["methods"]) == [
        "Garbage.link(String)",
        "Garbage.link(int)",
    ]


def test_javas_source_is_found_where_projects_keep_it():
    record("--", *java(17), 0.3)
    Path("src/main/java").mkdir(parents=True)
    shutil.move("Garbage.java", "src/main/java")
    assert "// the hot line" in run(UNSPOOL, "report", "--lines", "Garbage.link").stdout


def test_javascripts_namesakes_in_one_file():
    body = "{ run() { for (let i = 0, x = 0; i < 1e8; i++) x = (x * 31 + i) | 0; } }"
    Path("a.js").write_text(f"class A {body}\nclass B {body}\nnew A().run(); new B().run();")
    own = record("--", *captures.node(), "a.js").report["own"]
    assert {row["name"] for row in own[:2]} == {"a.js:1:run", "a.js:2:run"}


def test_a_native_program_is_its_own_and_its_libraries_are_not():
    own = record("--", PROGRAMS / "known_stacks", "clock", 0.3).report["own"]
    assert own[0]["name"] == "read_clock" and all("/programs/" in row["file"] for row in own)
