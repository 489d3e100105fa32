"""Erlang and Elixir on the BEAM's JIT, against known chains."""

import os
import re
import shutil
from pathlib import Path

import pytest
from captures import WORKLOADS, beam, erl, erlang_root
from chains import record_attached, share_of_line
from harness import AS_USER, TOOLS, missing, need_root, run, started
from recordings import assert_survives_garbling, await_work, has_run, is_whole, record

ROOT = "[Erlang process]"
CHAIN = ("chain:main/1", "chain:repeat/2", *(f"chain:level{n}/1" for n in (1, 2, 3)))
CHAIN += ("chain:level4/2",)

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(params=[26, 27, 28, 29, 25])
def version(request):
    return request.param


@pytest.fixture(params=["pause", "bpf"])
def engine(request):
    if request.param == "bpf":
        need_root()
    return ["--engine", request.param]


def is_chain(stack, *below):
    return stack[0] == ROOT and has_run(stack, *CHAIN, *below)


def assert_hashes(recording):
    """A BIF that has yielded is resumed in another way."""
    ways = [["call_light_bif_shared"], ["call_bif_shared", "beam_jit_call_bif"]]

    def is_right(stack):
        return any(is_chain(stack, "chain:hash/2", *way, "phash2_1") for way in ways)

    recording.assert_callers("phash2_1", is_right, 50)


@pytest.mark.variants
def test_names_lines_and_own_code(version):
    recording = record("--", *beam(version), 0.3)
    recording.assert_callers("chain:level4/2", is_chain, 20)
    assert share_of_line("chain:level4/2", "% the loop") > 0.3
    own = {row["name"].split(":")[0] for row in recording.report["own"]}
    assert (
        "chain" in own and own & {"init", "erlang", "lists", "code_server", "gen_server"} == set()
    )
    assert recording.report["activities"]["compile"] > 0


@pytest.mark.full
def test_launched_by_every_user(user, mode):
    assert_hashes(user.record(*mode, "--", *beam(25, "bif"), 0.6))


@pytest.mark.full
def test_attached_by_every_user(user, mode):
    assert_hashes(record_attached(user, beam(25, "bif"), *mode))


@pytest.mark.full
def test_root_stops_no_thread(version):
    need_root()
    recording = record("--", *beam(version, "bif"), 0.3)
    recording.assert_bpf_sufficed()
    assert_hashes(recording)


@pytest.mark.full
@pytest.mark.parametrize(
    "kind, leaf",
    [("nif", "deflate"), ("dirty_nif", "prim_file:read/2"), ("deep", "phash2_1")],
)
def test_native_code_has_its_process_s_callers(engine, kind, leaf):
    recording = record(*engine, "--", *beam(25, kind), 0.4)
    recording.assert_callers(leaf, is_chain, 20)
    depths = {stack.count("chain:down/1") for stack in recording.whole_stacks() if leaf in stack}
    assert depths == {5000 if kind == "deep" else 0}
    assert recording.total("erts_call_dirty_nif") > 0


def assert_collects(recording, *through):
    recording.assert_callers("chain:collect/1", is_chain, 50)
    assert recording.count(lambda stack: has_run(stack, *through)) > 0
    (row,) = [row for row in recording.report["own"] if row["name"] == "chain:collect/1"]
    assert recording.report["activities"]["gc"] > 0.5 * row["self"] > 0


@pytest.mark.full
def test_a_collection_on_a_dirty_scheduler(version, engine):
    recording = record(*engine, "--", *beam(version, "dirty_gc"), 0.3)
    assert_collects(recording, "chain:collect/1", "erts_execute_dirty_system_task")


@pytest.mark.full
def test_a_collection(engine):
    recording = record(*engine, "--", *beam(25, "gc"), 0.3)
    assert_collects(recording, "erts_internal_garbage_collect_1", "erts_garbage_collect")


def assert_callers_follow_from_leaves(recording):
    callers = {"work": ROOT, "red1": "work", "tan1": "work"}
    callers |= {f"{own}{n + 1}": f"{own}{n}" for own in ("red", "tan") for n in (1, 2, 3)}
    calls = {
        tuple(re.sub(r"^restless:|/\d+$", "", name) for name in call) for call in recording.calls()
    }
    assert {(one, other) for one, other in calls if callers.get(other, one) != one} == set()
    assert recording.total("restless:red4/2") > 0 and recording.total("restless:tan4/1") > 0


@pytest.mark.variants
def test_no_frame_is_stale(version, engine):
    recording = record(*engine, "-F", 4000, "--", *beam(version, source="restless.erl"), 0.3)
    assert_callers_follow_from_leaves(recording)
    roots = {stack[0] for stack in recording.whole_stacks() if "restless:work/2" in stack}
    assert roots == {ROOT}
    recording.assert_whole(0.95, unless="thread ended between samples")


@pytest.mark.full
def test_the_flag_for_perf_does_no_harm():
    command = beam(25, "plain", "+JPperf", "true", source="restless.erl")
    with started(*command, 60.0) as process:
        assert process.stdout.readline() == "ready\n"
        recording = record("-F", 4000, "-d", 0.5, "-p", process.pid)
        for name in (f"perf-{process.pid}.map", f"jit-{process.pid}.dump"):
            Path("/tmp", name).unlink()
    assert_callers_follow_from_leaves(recording)
    recording.assert_whole(0.98)


@pytest.mark.full
@pytest.mark.parametrize("version", [25, 29])
def test_modules_that_take_turns_at_one_address(version):
    recording = record("-F", 2000, "--", *beam(version, "reload", source="restless.erl"), 1.0)
    for own in ("red", "tan"):
        stacks = [stack for stack in recording.whole_stacks() if f"{own}_made:spin/1" in stack]
        assert stacks and [s for s in stacks if f"restless:{own}_loader/1" not in s] == []


def elixir():
    folders = sorted(TOOLS.glob("elixir/usr/lib/elixir/lib/*/ebin")) or missing("Elixir")
    return [*erl(), "-pa", *folders, "-s", "elixir", "start_cli", "-extra"]


def test_elixir_is_spelled_as_its_users_write_it():
    recording = record("--", *elixir(), WORKLOADS / "chain.exs", 0.2)
    outer = ("Shop.Chain.level1/1", "Shop.Chain.level2/1", "Enum.map/2")
    inner = ("anonymous fn/1 in Shop.Chain.level2/1", "Shop.Chain.level3/1", "Shop.Chain.level4?/2")
    stacks = [stack for stack in recording.whole_stacks() if inner[-1] in stack]
    assert stacks and [s for s in stacks if not (has_run(s, *outer) and has_run(s, *inner))] == []
    own = {row["name"] for row in recording.report["own"]}
    assert inner[-1] in own and {name for name in own if re.match("Enum|Kernel", name)} == set()


@pytest.mark.full
def test_the_compiler(user):
    (source,) = erlang_root(28).glob("lib/stdlib-*/src/lists.erl")
    recording = user.record("--", *erl(28), "-compile", source)
    recording.assert_whole(0.98, unless="thread ended between samples")
    assert recording.total("compile:fold_comp/4") > 100


@pytest.mark.full
def test_stacks(user):
    become = [*AS_USER, "env", "HOME=."] if user.prefix else []  # it reads ~/.erlang
    with started(*become, *beam(), 60) as process:
        assert process.stdout.readline() == "ready\n"
        await_work(process.pid, 5)
        texts = (run(*user.unspool, "stacks", "-p", process.pid).stdout for _ in range(10))
        assert any(re.search(r"chain:level3/1.*chain\.erl:25", text) for text in texts)


@pytest.mark.full
def test_idle_schedulers_do_not_hide_the_program():
    report = record("--wall", "--", *beam(), 0.3).report
    assert report["own"][0]["name"] == "chain:level4/2"


def copy_of_programs(version):
    (programs,) = erlang_root(version).glob("erts-*/bin")
    return Path(shutil.copytree(programs, Path.cwd() / programs.parent.name / "bin"))


@pytest.mark.full
def test_a_build_that_exports_nothing_and_is_stripped():
    programs = copy_of_programs(29)
    run("strip", programs / "beam.smp")
    settings = {**os.environ, "LD_LIBRARY_PATH": str(erlang_root(29).parent)}
    recording = record("--", *beam(29, "bif", programs=programs), 0.3, env=settings)
    recording.assert_callers("chain:hash/2", is_chain)
    assert "dirty schedulers has no Erlang callers" in recording.result.stderr


@pytest.mark.full
def test_an_unknown_version_is_refused():
    programs = copy_of_programs(25)
    emulator = programs / "beam.smp"
    number = programs.parent.name.removeprefix("erts-").encode() + b"\0"
    emulator.write_bytes(emulator.read_bytes().replace(b"\0" + number, b"\0" + b"99" + number[2:]))
    recording = record("--", *beam(programs=programs), 0.2)
    assert recording.result.stderr.count("BEAM 99 is shown as native code") == 1
    assert [s for s in recording.stacks if is_whole(s) and "chain:level4/2" in s] == []


@pytest.mark.full
def test_damaged_tables_do_no_harm():
    assert_survives_garbling(*beam(25, "bif"))
