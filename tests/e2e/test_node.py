"""Node is read from its memory, in every version and tier, launched and attached."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import captures
import pytest
from captures import WORKLOADS, v8
from chains import assert_chain, record_attached, share_of_line
from chance import Labels
from harness import TOOLS, UNSPOOL, run, started
from recordings import assert_survives_garbling, has_run, is_whole, record

CHAIN = ("level1", "level2", "level3", "level4")
TOP_LEVEL = "(anonymous chain.js:1)"
ROUNDS = int(os.environ.get("UNSPOOL_ROUNDS", 1))

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.variants]


@pytest.fixture(params=["debian", "path", 18, 20, 22, 25, 26, 24])
def version(request):
    return request.param


def has_maglev(version):
    return "--maglev " in run(*captures.node(version), "--v8-options").stdout


def tier_flags(version, tier):
    """Those that keep code from going beyond a tier."""
    no_maglev = ["--no-maglev"] * has_maglev(version)
    return {
        "jitless": ["--jitless"],
        "interpreted": ["--no-opt", "--no-sparkplug", *no_maglev],
        "copied": ["--no-opt", "--no-sparkplug", *no_maglev, "--interpreted-frames-native-stack"],
        "baseline": ["--no-opt", *no_maglev],
        "maglev": ["--no-opt"],
        "any": [],
    }[tier]


def test_attached(version, user, mode):
    if version == "debian" and user.prefix:
        pytest.skip("an ordinary user cannot put its modules in place")
    recording = record_attached(user, v8(version), *mode)
    assert_chain(recording, TOP_LEVEL, *CHAIN)
    assert recording.total("level4") > 0.9 * recording.total(TOP_LEVEL)


@pytest.mark.parametrize("engine", ["pause", "perf"])
def test_launched(version, engine):
    recording = record("--engine", engine, "--", *v8(version, mode="plain"), 0.4)
    assert_chain(recording, "Builtins_JSEntry", "Builtins_JSEntryTrampoline")
    assert_chain(recording, "Module._compile", TOP_LEVEL, *CHAIN)


@pytest.mark.parametrize("tier", ["jitless", "interpreted", "copied", "baseline", "maglev"])
def test_each_tier_gives_time_to_the_function_that_runs(version, tier):
    recording = record("--", *v8(version, *tier_flags(version, tier)), 0.4)
    assert_chain(recording, *CHAIN)
    assert recording.total("level4") > 0.95 * recording.total("level1")


@pytest.mark.parametrize("tier", ["interpreted", "baseline", "maglev", "any"])
def test_a_frame_has_the_line_that_is_running(version, tier):
    node = [*captures.node(version), *tier_flags(version, tier)]
    record("--", *node, WORKLOADS / "hot_line.js", 0.4)
    assert share_of_line("score", "the hot line") > 0.9


def test_a_worker(version):
    assert_chain(record("--", *v8(version, mode="worker"), 0.4), TOP_LEVEL, *CHAIN)


@pytest.mark.parametrize("flags", [["--no-wasm-tier-up", "--no-wasm-dynamic-tiering"], []])
def test_webassembly(version, flags):
    recording = record("--", *v8(version, *flags, mode="wasm"), 0.4)
    assert_chain(recording, "wasm1", "wasm2", "wasm3", "wasm4")
    assert recording.total("wasm4") > 0.95 * recording.total("wasm1")


def test_a_regular_expression(version):
    recording = record("--", *v8(version, mode="regexp"), 0.4)
    recording.assert_callers("RegExp: (a|b)+c$", lambda stack: "level3" in stack)
    assert recording.total("RegExp: (a|b)+c$") > 0.9 * recording.total("level3")


def test_javascript_called_back_from_native_code(version):
    recording = record("--", *v8(version, mode="callback"), 0.3)
    assert_chain(recording, "toJSON", "level4")
    for stack in recording.whole_stacks():
        assert "toJSON" not in stack or has_run(stack, *CHAIN[:3])


def test_names_and_files_as_people_write_them(version):
    Path("größe 1.mjs").write_bytes(
        "// \u2028\r\nconst shop = {};\rshop.total = function (f) { return f() + 1; };\r\n"
        "class Bag { get 重さ() { return shop.total(spin) + 1; } }\n"
        "const spin = (0, eval)('\\n(() => { for (const end = process.cpuUsage().user + 3e5;"
        " process.cpuUsage().user < end; ); })\\n//# sourceURL=made.js');\n"
        "(() => new Bag().重さ + 1)();\n".encode()
    )
    recording = record("--", *captures.node(version), "größe 1.mjs")
    top = ["(anonymous größe 1.mjs:1)", "(anonymous größe 1.mjs:7)"]
    assert_chain(recording, "get 重さ", "shop.total", "(anonymous made.js:2)")
    assert_chain(recording, *top)


def deoptimized(version, mode, seconds=0.3):
    node = [*captures.node(version), "--allow-natives-syntax"]
    return record("--", *node, WORKLOADS / "deoptimize.js", mode, seconds)


def test_a_frame_that_is_due_to_be_deoptimized_keeps_its_inlined_calls(version):
    recording = deoptimized(version, "doomed")
    assert_chain(recording, "outer", "first", "spin")
    assert recording.count(lambda stack: "last" in stack and "spin" in stack) == 0


def test_a_sample_in_the_deoptimizer_is_between_frames(version):
    recording = deoptimized(version, "often", 1)
    rebuilding = [s for s in recording.stacks if "Builtins_DeoptimizationEntry_Lazy" in s]
    assert not any(map(is_whole, rebuilding)) and len(rebuilding) > 0
    assert Labels(stack[0] for stack in rebuilding) <= {"[incomplete: runtime between frames]"}


def test_frames_that_were_rebuilt_by_deoptimizing_have_their_names(version):
    recording = deoptimized(version, "rebuilt")
    assert_chain(recording, "(anonymous deoptimize.js:1)", "outer", "first", "spin")


def is_true_to_churn(stack):
    made = [re.fullmatch(r"(outer|middle|inner|leaf)(\d)(_\d+)?", frame) for frame in stack]
    parts = [match.groups() for match in made if match]
    roles, order = tuple(part[0] for part in parts), ("outer", "middle", "inner", "leaf")
    if len({part[1] for part in parts}) > 1 or len({part[2] for part in parts} - {None}) > 1:
        return False
    if not roles or not is_whole(stack):
        return has_run(order, *roles)
    return roles == order[: len(roles)] and "main" in stack


@pytest.mark.parametrize("engine", ["auto", "pause", "perf"])
def test_no_name_is_from_another_moment(version, engine):
    node = [*captures.node(version), "--allow-natives-syntax", "--expose-gc"]
    command = [*node, WORKLOADS / "churn.js", 2 * ROUNDS]
    recording = record("--engine", engine, "--", *command, timeout=60 * ROUNDS)
    assert [stack for stack in recording.stacks if not is_true_to_churn(stack)] == []
    assert recording.count(lambda s: is_whole(s) and s[-1].startswith("leaf")) > 0
    if engine != "perf":
        recording.assert_whole(0.97)


def nearest_script_shares(profile):
    """Of V8's own profile: each function's share of the samples that have any."""
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node["id"] for node in nodes.values() for child in node.get("children", ())}
    shares = Counter()
    for number, count in Counter(profile["samples"]).items():
        while number and not nodes[number]["callFrame"]["url"].endswith("tsc.js"):
            number = parents.get(number)
        if number:
            shares[nodes[number]["callFrame"]["functionName"]] += count
    return {name: count / shares.total() for name, count in shares.items()}


@pytest.mark.full
def test_shares_agree_with_v8s_own_profiler(version):
    """On the TypeScript compiler, in one run. That profiler gives collections no stack, and
    functions without a name are not compared: it guesses names that unspool does not."""
    library = TOOLS / "npm-test/node_modules/typescript/lib"
    tsc = [library / "tsc.js", "--noEmit", "--target", "es2022", library / "typescript.d.ts"]
    node = [*captures.node(version), "--cpu-prof", "--cpu-prof-name=v8.json"]
    recording = record("--", *node, *tsc)
    theirs = nearest_script_shares(json.loads(Path("v8.json").read_text()))
    ours = Counter()
    for row in recording.report["own"]:
        ours[row["name"].split(":")[-1]] += row["self"] - row["activities"]["gc"]
    for name in sorted(theirs.keys() - {""}, key=theirs.get)[-20:]:
        assert abs(ours[name] / ours.total() - theirs[name]) < 0.02, name
    recording.assert_whole(0.98)


def test_damaged_heaps_do_no_harm(version):
    assert_survives_garbling(*v8(version), after=300)


def test_nothing_is_added_to_the_environment_but_our_own():
    plain, recorded = (run(*prefix, "env", "-0") for prefix in ([], [UNSPOOL, "record", "--"]))
    added = set(recorded.stdout.split("\0")) - set(plain.stdout.split("\0"))
    assert [entry for entry in added if not entry.startswith("UNSPOOL_")] == []
    assert not re.search(r"Node|\.NET", recorded.stderr)


def test_flags_for_perf_change_nothing():
    flags = ["--perf-prof", "--interpreted-frames-native-stack"]
    record("--", *captures.node(), *flags, WORKLOADS / "hot_line.js", 0.4)
    assert share_of_line("score", "the hot line") > 0.9


@pytest.mark.full
def test_a_version_that_is_not_known_says_so_and_is_named_by_its_map():
    plain = record("--", *v8(16, mode="plain"), 0.3)
    assert plain.result.stderr.count("this Node, with V8 9.4, is not one") == 1
    plain.assert_whole(0.95)
    (options,) = re.findall(r"NODE_OPTIONS='(.*)'", plain.result.stderr)
    with started("env", f"NODE_OPTIONS={options}", *v8(16, mode="plain"), 60) as process:
        process.stdout.readline()
        named = record("-d", 0.5, "-p", process.pid)
    Path(f"/tmp/perf-{process.pid}.map").unlink()
    assert_chain(named, *CHAIN)
    assert "this Node" not in named.result.stderr
