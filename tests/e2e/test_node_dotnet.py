"""Node and .NET, and the launch settings that they need."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import captures
import pytest
from captures import cpu_ticks
from harness import PROGRAMS, ROOT, UNSPOOL, run, started, tool
from recordings import (
    assert_survives_garbling,
    has_run,
    is_whole,
    record,
    record_as_user,
    wait_until,
)

WORKLOADS = ROOT / "tests/workloads"
JS_CHAIN = ("level1", "level2", "level3", "level4")
CS_CHAIN = ("Chain.Level1", "Chain.Level2", "Chain.Level3", "Chain.Level4")
EACH_ENGINE = pytest.mark.parametrize("engine", ["perf", "pause"])
NO_RECOMPILING = {"DOTNET_TieredCompilation": "0"}
PRINT_PID = "console.log(process.pid)"

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def node():
    return [tool("node"), shutil.copy(WORKLOADS / "chain.js", ".")]


@pytest.fixture
def dotnet():
    return captures.dotnet()


def assert_chain(recording, *chain):
    inner = recording.total(chain[-1])
    right = recording.count(lambda stack: is_whole(stack) and has_run(stack, *chain))
    assert inner > 50 and right >= 0.99 * inner, recording.stacks.most_common(5)


def litter(pid):
    in_tmp = [Path(f"/tmp/perf-{pid}.map"), Path(f"/tmp/jit-{pid}.dump")]
    return [path for path in in_tmp if path.exists()] + list(Path().rglob("isolate-*"))


def launch_as_user(engine, *command):
    """Records a command under a shell, and checks that it leaves nothing behind."""
    shell = [tool("sh"), "-c", 'echo $$; exec "$@"', "-"]
    recording = record_as_user("--engine", engine, program=[*shell, *command])
    assert litter(recording.result.stdout.split()[0]) == []
    return recording


def attach(*command):
    with started(*command, 30) as process:
        assert process.stdout.readline() == "ready\n"
        warm = cpu_ticks(process.pid) + 20
        wait_until(lambda: cpu_ticks(process.pid) > warm)
        recording = record("--engine", "pause", "-d", 1, "-p", process.pid)
        process.terminate()
        process.wait()
    recording.assert_whole(0.98, at_least=10)
    return recording


@EACH_ENGINE
def test_javascript(node, engine):
    recording = launch_as_user(engine, *node, 0.5)
    assert_chain(recording, *JS_CHAIN)
    assert re.search("added NODE_OPTIONS=.* for Node", recording.result.stderr)


def test_inlined_javascript(node):
    flags = ["--no-maglev"] if "--maglev " in run(node[0], "--v8-options").stdout else []
    recording = record("--", node[0], *flags, node[1], "inlined", 0.8)
    assert_chain(recording, *JS_CHAIN)
    assert recording.total("level4") > 0.8 * recording.total("(anonymous chain.js:1)")


def test_interpreted_javascript(node):
    recording = record("--", node[0], "--no-opt", "--no-sparkplug", node[1], 0.3)
    assert_chain(recording, *JS_CHAIN)
    # Bytecode handlers have no frame, so the frame pointer would put level4's under level3.
    assert recording.total("level4") > 0.95 * recording.total("level3")


@pytest.mark.variants
@pytest.mark.parametrize("flags", [["--jitless"], ["--no-opt", "--no-sparkplug"]])
def test_a_node_that_generates_no_code(flags):
    node = [tool("node"), *flags, "-e"]
    script = "for (const end = Date.now() + %d; Date.now() < end;) new Error('x').stack"
    record("--no-setup", "--", *node, script % 700).assert_whole(0.99)
    with started(*node, "console.log();" + script % 60000) as program:
        program.stdout.readline()
        record("-d", 0.7, "-p", program.pid).assert_whole(0.99)


@pytest.mark.parametrize("profiler", ["--prof", "--cpu-prof"])
def test_v8s_own_profiler_is_spared_the_flag_that_hangs_it(profiler):
    shown = record("--", tool("node"), profiler, "-p", "process.env.NODE_OPTIONS").result.stdout
    assert shown == "--perf_basic-prof\n"


def test_a_start_up_snapshot_still_loads():
    Path("start.js").write_text("globalThis.answer = 42")
    Path("main.js").write_text("console.log(answer)")
    node = [tool("node"), "--snapshot-blob", "blob"]
    if run(*node, "--build-snapshot", "start.js", status=None).returncode:
        pytest.skip("this Node cannot build snapshots")
    assert record("--", *node, "main.js").result.stdout == run(*node, "main.js").stdout


def deoptimized(mode):
    script = WORKLOADS / "deoptimize.js"
    return record("--", tool("node"), "--allow-natives-syntax", script, mode, 0.3)


def test_a_frame_that_is_due_to_be_deoptimized_keeps_its_inlined_calls():
    recording = deoptimized("doomed")
    assert_chain(recording, "outer", "first", "spin")
    assert recording.total("last") < 0.1 * recording.total("spin")


@pytest.fixture(scope="module")
def named_builtins():
    if "Builtins_InterpreterEnterAtBytecode" not in run("nm", tool("node")).stdout:
        pytest.skip("this Node has no symbols")


def test_a_sample_in_the_deoptimizer_is_between_frames(named_builtins):
    recording = deoptimized("often")
    rebuilding = [s for s in recording.stacks if "Builtins_DeoptimizationEntry_Lazy" in s]
    assert {stack[0] for stack in rebuilding} == {"[incomplete: runtime between frames]"}


def test_frames_that_were_rebuilt_by_deoptimizing_have_their_callers(named_builtins):
    recording = deoptimized("rebuilt")
    assert_chain(recording, "first", "spin")
    recording.assert_callers("spin", lambda s: "spin" in s and "(anonymous deoptimize.js:1)" in s)


def test_webassembly(node):
    assert_chain(record("--", *node, "wasm", 0.3), "wasm1", "wasm2", "wasm3", "wasm4")


def test_javascript_called_back_from_native_code(node):
    recording = record("--", *node, "callback", 0.3)
    assert_chain(recording, "toJSON", "level4")
    for stack in recording.whole_stacks():
        assert "toJSON" not in stack or has_run(stack, *JS_CHAIN[:3])


def test_attached_node_is_whole_and_says_how_to_get_names(node):
    assert "NODE_OPTIONS=" in attach(*node).result.stderr


@pytest.mark.variants
@EACH_ENGINE
def test_dotnet(dotnet, engine):
    recording = launch_as_user(engine, *dotnet, 0.7)
    assert_chain(recording, "Chain.Main", *CS_CHAIN)
    assert re.search("added DOTNET_PerfMapEnabled=.* for .NET", recording.result.stderr)


def test_dotnet_called_back_from_native_code(dotnet):
    recording = record("--", *dotnet, "callback", 0.4)
    assert_chain(recording, "Chain.Compare", "Chain.Level4")
    for stack in recording.whole_stacks():
        assert "Chain.Compare" not in stack or has_run(stack, "Chain.Main", "Chain.Sort")


def test_dotnet_in_an_exception_handler(dotnet):
    recording = record("--", *dotnet, "exceptions", 0.4)
    assert_chain(recording, "Chain.Catch", *CS_CHAIN)


def test_dotnet_handling_a_null_reference(dotnet):
    recording = record("--", *dotnet, "faults", 0.7)
    recording.assert_whole(0.97)
    recording.assert_callers("Chain.Fault", lambda s: has_run(s, "Chain.Main", "Chain.Fault"))
    assert recording.count(lambda s: has_run(s, "Chain.Fault", "[signal]")) > 100


def test_precompiled_dotnet_is_named_and_has_tables(dotnet):
    recording = record("--", *dotnet, "library", 0.4, env={**os.environ, **NO_RECOMPILING})
    assert_chain(recording, "Chain.Main", "System.Array.Sort")
    assert recording.report["inferred"] < 0.5 * recording.total("System.Array.Sort")


def test_attached_dotnet_skips_no_caller(dotnet):
    recording = attach(*dotnet)
    depths = Counter()
    for stack, count in recording.stacks.items():
        if "coreclr_execute_assembly" in stack:
            depths[sum(frame.startswith("[jit+") for frame in stack)] += count
    assert depths.most_common(1)[0][0] == 1 + len(CS_CHAIN)
    assert "DOTNET_PerfMapEnabled=" in recording.result.stderr


def environment_under(*flags, **variables):
    result = run(UNSPOOL, "record", *flags, "--", "env", "-0", env={**os.environ, **variables})
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry)


def test_settings_add_to_those_of_the_user():
    seen = environment_under(NODE_OPTIONS="--no-warnings", DOTNET_PerfMapEnabled="0")
    assert seen["NODE_OPTIONS"].startswith("--no-warnings --perf")
    assert seen["DOTNET_PerfMapEnabled"] == "0"


def test_no_setup_sets_nothing():
    added = environment_under("--no-setup").keys() - os.environ.keys()
    assert not [name for name in added if name.startswith(("NODE", "DOTNET"))]


def test_under_npm_with_a_worker_in_another_folder():
    Path("inner").mkdir()
    Path("inner/main.js").write_text(
        f"{PRINT_PID}; new (require('worker_threads').Worker)('0', {{eval: true}})"
    )
    Path("package.json").write_text(json.dumps({"scripts": {"go": "cd inner && node main.js"}}))
    result = run(UNSPOOL, "record", "--", tool("npm"), "--no-update-notifier", "-s", "run", "go")
    assert litter(result.stdout.strip()) == []
    assert "only if asked" not in result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "node --perf-basic-prof -e '%s'",
        "NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack' node -e '%s'",
        "NODE_OPTIONS=\"$NODE_OPTIONS --perf-basic-prof\" node -e '%s'",
    ],
)
def test_files_that_the_user_asked_for_stay(script):
    files = litter(run(UNSPOOL, "record", "--", "sh", "-c", script % PRINT_PID).stdout.strip())
    assert len(files) == 2
    files[0].unlink()


@pytest.mark.parametrize("call", ["openat2", "openat2?"])
def test_files_are_read_and_removed_without_openat2(call):
    busy = "function busy() { for (const end = Date.now() + 300; Date.now() < end; ); } busy()"
    command = [tool("node"), "-e", f"{PRINT_PID}; {busy}"]
    recording = record("--", *command, prefix=[PROGRAMS / "deny", call])
    assert litter(recording.result.stdout.strip()) == [] and recording.total("busy") > 0


def test_the_map_of_another_runtime_stays():
    script = "echo 1000 10 name > /tmp/perf-$$.map; echo $$; sleep 0.1"
    (file,) = litter(run(UNSPOOL, "record", "--", "sh", "-c", script).stdout.strip())
    file.unlink()


def test_a_node_that_starts_after_the_recording_is_cleaned_up_after():
    os.mkfifo("go")
    script = f"(timeout 30 cat go; node -e '{PRINT_PID}') > pid 2>&1 &"
    result = run(UNSPOOL, "record", "--", "sh", "-c", script)
    sweeper = re.search(r"process (\d+) removes", result.stderr)[1]
    Path("go").write_text("")
    wait_until(lambda: not Path(f"/proc/{sweeper}/cwd").exists())
    assert litter(int(Path("pid").read_text())) == []


def test_damaged_tables_do_no_harm(node, dotnet):
    assert_survives_garbling(*node, "inlined", 0.3)
    assert_survives_garbling(*dotnet, "library", 0.3)
