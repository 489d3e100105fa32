"""Ruby's frames, against known chains and against the interpreter's own backtraces."""

import json
import re
import shutil
from pathlib import Path

import pytest
from captures import WORKLOADS, ruby_program
from chains import lines_above, share_of_line
from harness import TOOLS, UNSPOOL, need_root, perfetto, run, started
from recordings import (
    as_user,
    assert_survives_garbling,
    cpu_ticks,
    has_run,
    is_whole,
    record,
    wait_until,
)

CHAIN = ("block in Chain.main", *(f"Chain#level{level}" for level in (1, 2, 3, 4)))
# conda-forge's 3.2 has no YJIT.
BUILDS = ["3.1", "3.1 --yjit", "3.2", "3.3", "3.3 --yjit", "3.4", "4.0", "4.0 --yjit"]
BUILDS += ["4.0 --zjit", "debian", "debian --yjit", "3.4 --yjit"]

pytestmark = pytest.mark.usefixtures("scratch")


def command_of(build):
    version, *flags = build.split()
    if version == "debian" or version == "3.1":  # which would fill 256 MB before it starts
        flags += ["--yjit-exec-mem-size=8"] * len(flags)
    return [ruby_program(version), "--disable-gems", *flags]


@pytest.fixture(params=BUILDS)
def ruby(request):
    return command_of(request.param)


@pytest.fixture(params=["pause", "bpf"])
def engine(request):
    """Frames are read in two ways: from a stopped thread, or from what was copied at the tick."""
    if request.param == "bpf":
        need_root()
    return ["--engine", request.param]


def in_order(stack, *functions):
    frames = iter(stack)
    return all(function in frames for function in functions)


def is_chain(stack):
    around = ("_start", "<main>", "Chain.main", "Enumerable#sort_by", "rb_block_call", "Array#each")
    return has_run(stack, *CHAIN) and in_order(stack, *around, "rb_yield", CHAIN[0])


def attached(recorder, command, *options):
    with started(*command, 100) as process:
        wait_until(lambda: cpu_ticks(process.pid) > 15)
        return recorder(*options, "-p", process.pid)


@pytest.mark.variants
def test_a_chain_through_methods_in_c(ruby, engine):
    recording = record(*engine, "--", *ruby, WORKLOADS / "chain.rb", 0.4)
    recording.assert_callers("Chain#level4", is_chain)
    assert recording.report["own"][0]["name"] == "Chain#level4"


@pytest.mark.variants
@pytest.mark.parametrize("how", ["attached", "launched"])
@pytest.mark.parametrize("build", ["3.4 --yjit", "debian"])
def test_every_user(build, how, mode, user):
    command = [*command_of(build), *as_user(WORKLOADS / "chain.rb")]
    if how == "launched":
        recording = user.record(*mode, "--", *command, 0.4)
    else:
        recording = attached(user.record, [*user.prefix, *command], *mode, "-d", 0.5)
    recording.assert_callers("Chain#level4", is_chain, at_least=20)


@pytest.mark.variants
@pytest.mark.parametrize("build", [build for build in BUILDS if "jit" in build])
def test_the_running_line_of_compiled_code(build, engine):
    recording = record(*engine, "-F", 4000, "--", *command_of(build), WORKLOADS / "lines.rb", 0.3)
    callees = ("rb_str_concat_literals", "rb_yjit_fix_mod_fix", "rb_ec_ary_new_from_values")
    for callee in filter(recording.total, callees):
        assert {text.split()[-1] for text in lines_above("Object#work", callee)} <= {callee}
    assert share_of_line("Object#work", "# rb_str_concat_literals") > 0.1
    if "yjit" in build:
        assert share_of_line("Object#work", "# calls nothing") > 0.05


def test_the_stacks_of_a_running_program():
    with started(*command_of("debian"), WORKLOADS / "chain.rb", 100) as process:
        wait_until(lambda: "Chain#level3" in run(UNSPOOL, "stacks", "-p", process.pid).stdout)


def ruby_stacks():
    """The set of the stacks' frames in kinds.rb, outermost first, as (name, line)."""
    query = """select 'frame', c.id, ifnull(c.parent_id, -1), f.name, ifnull(s.line_number, 0)
        from stack_profile_callsite c join stack_profile_frame f on f.id = c.frame_id
        left join stack_profile_symbol s on s.symbol_set_id = f.symbol_set_id
                                        and source_file glob '*kinds.rb'
        union select 'sample', callsite_id, 0, '', 0 from perf_sample"""
    rows = perfetto("unspool.fxt", query.replace("\n", " "))
    frames = {row[1]: row[2:] for row in rows if row[0] == "frame"}
    stacks = set()
    for _, at, *_ in (row for row in rows if row[0] == "sample"):
        stack = ()
        while at in frames:
            at, name, line = frames[at]
            stack = ((name, int(line)),) * (line != "0") + stack
        stacks.add(stack)
    return stacks


@pytest.mark.variants
def test_every_kind_of_frame_is_named_as_in_a_backtrace(ruby, engine):
    """Backtraces have had the names of classes since 3.4."""
    script = WORKLOADS / "kinds.rb"
    traces = json.loads(run(*command_of("3.4"), script, 0).stdout)
    in_c = r"Class#new|Enumera|Array#|Hash#"  # which are given their callers' lines there
    expected = {tuple(tuple(f) for f in trace if not re.match(in_c, f[0])) for trace in traces}
    recording = record(*engine, "--", *ruby, script, 0.04)
    spun = (s[: [name for name, _ in s].index("Object#spin")] for s in ruby_stacks() if has_spun(s))
    seen = set(spun)  # where a frame that was read as the process ended has no line
    assert {stack for stack in seen if not any(in_order(e, *stack) for e in expected)} == set()
    assert len(expected - seen) < 1 and len(expected) == 9
    assert recording.total("Hash#each_pair") > 0


def has_spun(stack):
    return "Object#spin" in dict(stack)


def is_end_of(part, stack):
    return stack[len(stack) - len(part) :] == part


def right_stacks(family):
    """The Ruby frames that may follow Restless#round, and the methods in C that may end them."""
    between = {2: ["Array#each", "block in {}"], 3: ["Restless#pass", "block in {}"]}
    between |= {5: ["Kernel#catch", "block in {}"], 7: ["block in {}"]}
    besides = {4: ["Integer#to_s"], 5: [], 6: ["String#=~"], 7: ["Kernel#proc"]}
    stack, right = (), set()
    for level in range(4):
        name = f"Restless#a{family}_{level}"
        stack += (name,)
        right |= {stack, *(stack + (other,) for other in besides.get(family, []))}
        if level == 3:
            return right | {stack + ("Kernel#hash",), stack + ("Integer#hash",)}
        for frame in between.get(family, []):
            stack += (frame.format(name),)
            right.add(stack)
        if family == 5:
            right.add(stack + ("Kernel#throw",))


# A method that was gone before the recorder came to its sample has no class.
BARE = r"^(block in |)(a\d_\d|pass|round)$"


def wrong_stacks(recording):
    right = set().union(*map(right_stacks, range(8))) | {()}
    wrong = {}
    for stack, count in recording.stacks.items():
        named = (re.sub(BARE, r"\1Restless#\2", frame) for frame in stack)
        shown = tuple(frame for frame in named if "#" in frame and "::" not in frame)
        if "Restless#round" in shown:
            is_right = shown[shown.index("Restless#round") + 1 :] in right
        else:
            ours = any(frame.startswith("Restless#a") for frame in shown)
            is_right = not ours or (not is_whole(stack) and any(is_end_of(shown, r) for r in right))
        if not is_right:
            wrong[shown] = wrong.get(shown, 0) + count
    return wrong


@pytest.mark.variants
@pytest.mark.parametrize("heap", ["churn", "calm"])
def test_no_frame_is_from_another_moment(heap, ruby, engine):
    recording = record(*engine, "-F", 4000, "--", *ruby, WORKLOADS / "restless.rb", heap, 0.4)
    assert wrong_stacks(recording) == {}
    assert recording.count(lambda stack: is_whole(stack) and "Restless#round" in stack) > 10


@pytest.mark.full
def test_deep_recursion(ruby, engine):
    script = """def bottom = (i = 0; i += 1 while i < 3 * 10**7)
        def down(n) = n > 1 ? (n % 20 == 0 ? [n].each { down(n - 1) } : down(n - 1)) : bottom
        down(2000)"""
    recording = record(*engine, "-F", 500, "--", *ruby, "-e", script)
    deep = [stack for stack in recording.whole_stacks() if "Object#bottom" in stack]
    assert {stack.count("Object#down") for stack in deep} == {2000}


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.3", "3.4", "4.0"])
def test_a_stripped_build(version, engine):
    (library,) = (TOOLS / f"ruby-{version}/lib").glob(f"libruby.so.{version}")
    command = [*command_of(f"{version} --yjit"), WORKLOADS / "chain.rb", 0.4]
    run("strip", "-o", library.name, library)
    recording = record(*engine, "--", "env", f"LD_PRELOAD={Path(library.name).resolve()}", *command)
    recording.assert_callers("Chain#level4", is_chain)
    assert recording.total("rb_ec_exec_node") == 0


@pytest.mark.full
def test_rdoc(ruby, engine):
    ruby.remove("--disable-gems")
    source = run(*ruby, "-roptparse", "-e", "puts $LOADED_FEATURES.grep(/optparse.rb/)").stdout
    script = ["-e", "require 'rdoc/rdoc'; RDoc::RDoc.new.document(ARGV)", "--"]
    recording = record(*engine, "--", *ruby, *script, "-q", shutil.copy(source.strip(), "."))
    recording.assert_whole(0.97)
    assert recording.total("RDoc::RDoc#document") > 100
    assert recording.report["activities"]["gc"] > 0
    assert {row["name"] for row in recording.report["own"]} <= {"<main>"}


def test_an_unknown_version_is_refused_by_name():
    source = """const char ruby_version[16] = "2.7.8"; void rb_errinfo(void) {}
        int main(void) { for (volatile int i = 0; i < 100000000; i++); }"""
    run("cc", "-xc", "-", "-rdynamic", "-o", "ruby", input=source)
    assert "Ruby 2.7 is shown as native code" in record("--", "./ruby").result.stderr


@pytest.mark.full
@pytest.mark.parametrize("build", ["debian", "3.2", "3.4 --yjit"])
def test_garbled_memory(build):
    assert_survives_garbling(*command_of(build), WORKLOADS / "restless.rb")
