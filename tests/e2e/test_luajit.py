"""LuaJIT's frames, interpreted and in traces, against programs whose calls are known."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from captures import WORKLOADS, luajit_command
from harness import UNSPOOL, need_root, run, started
from recordings import assert_survives_garbling, await_work, has_run, is_whole, record
from users import mode, user  # noqa: F401

CHAIN = ("level1", "level2", "level3", "level4")
NOT_COPIED = "interpreter frames not copied"
DOUBT = "[inlined calls]"

# Each function of tree.lua, and its one caller.
LETTERED = "ra raa raaa raab rb rba rc rcaa rd rdaa re rf rfa rg rh ri ria rj rja".split()
CALLERS = {name: name[:-1] for name in LETTERED}
CALLERS |= {"r": "main chunk", "rh1": "r", "pcall": "rc", "rca": "pcall", "resume": "rd"}
CALLERS |= {"<tree.lua:40>": "resume", "rda": "<tree.lua:40>", "yield": "rdaa", "error": "rca"}
CALLERS |= {"reaa": "__index", "sort": "rg", "<tree.lua:55>": "sort", "floor": "rh"}
CALLERS |= {"cbrt": "rfa"}
RECURSION = 12

# Each function of the maths library that inlined.lua calls, and the calls that lead there.
INLINED = {
    "cos": ("plain", "in_cos"),
    "tan": ("plain", "in_tan"),
    "sin": ("plain", "in_tan", "in_sin"),
    "cbrt": ("plain", "in_cbrt"),
    "atan": ("plain", "in_atan"),
    "asin": ("indirect", "__add"),
    "acos": ("indirect", "apply", "passed"),
    "sinh": ("indirect", "in_sinh"),
    "tanh": ("indirect", "in_tanh"),
    "cosh": ("indirect", "pcall", "in_cosh"),
    "log10": ("indirect", "closure"),
    "erf": ("foreign", "__mul"),
}

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(params=["luajit2", "luajit-conda", "luajit-openresty", "debian"])
def luajit(request):
    return luajit_command(request.param)


@pytest.fixture(params=["pause", "bpf"])
def engine(request):
    if request.param == "bpf":
        need_root()
    return ["--engine", request.param]


def script(text, name="script.lua"):
    Path(name).write_text(text)
    return name


def assert_chain(recording):
    def is_right(stack):
        frames = iter(stack)
        around = ("_start", "lua_pcall", "main chunk", "run", "qsort", "qsort_r", "level1")
        return has_run(stack, *CHAIN) and all(name in frames for name in around)

    recording.assert_callers("level4", is_right)


def is_in_tree(stack):
    ours = re.compile(r"r[a-j]*1?:\d+|<.*\.lua.*|main chunk|__index").fullmatch
    names = [name for name in stack if name in CALLERS or ours(name) or name == DOUBT]
    if DOUBT in names:  # it stands for any calls, and only C can follow
        names, rest = names[: names.index(DOUBT)], names[names.index(DOUBT) + 1 :]
        if set(rest) - {"cbrt"}:
            return False
    if "rja" in names and is_whole(stack) and names.count("rj") != RECURSION:
        return False
    calls = set(zip(names, names[1:])) - {("rj", "rj"), ("re", "__index"), ("rfa", "__index")}
    calls -= {("cbrt", "cbrt")}  # the call through the FFI, and the C function
    starts_well = not is_whole(stack) or names[:1] in ([], ["main chunk"])
    return (
        starts_well
        and names.count("rj") <= RECURSION
        and all(CALLERS.get(callee) == caller for caller, callee in calls)
    )


@pytest.mark.variants
def test_launched(user, mode):  # noqa: F811
    chain = shutil.copy(WORKLOADS / "chain.lua", ".")
    assert_chain(user.record(*mode, "-F", 2000, "--", luajit_command(), chain, 0.4))


@pytest.mark.full
def test_attached(user, mode, luajit):  # noqa: F811
    chain = shutil.copy(WORKLOADS / "chain.lua", ".")
    with started(*user.prefix, luajit, chain, 100) as program:
        await_work(program.pid, 10)
        assert_chain(user.record(*mode, "-F", 2000, "-d", 1, "-p", program.pid))
        listing = run(*user.unspool, "stacks", "-p", program.pid).stdout
    assert re.search(r"level1 .*chain\.lua:18", listing), listing


@pytest.mark.variants
@pytest.mark.parametrize("compiler", ["flush", "off", "on"])
def test_no_frame_is_wrong(luajit, engine, compiler):
    recording = record(*engine, "-F", 10000, "--", luajit, WORKLOADS / "tree.lua", compiler, 0.5)
    assert [stack for stack in recording.stacks if not is_in_tree(stack)] == []
    assert recording.count(lambda stack: is_whole(stack) and "rdaa" in stack) > 0
    assert recording.report["activities"]["gc"] > 0


def calls_of_the_maths_library(recording):
    """Counts each function of it that whole stacks have, with the frames from the script on."""
    function = re.compile(rf"(?:__)?(?:ieee754_)?({'|'.join(INLINED)})(?:_\w+)?").fullmatch
    counts = Counter()
    for stack in recording.whole_stacks():
        index = next((i for i, name in enumerate(stack) if function(name)), None)
        if index and "main chunk" in stack:
            callers = stack[stack.index("main chunk") + 1 : index]
            counts[function(stack[index])[1], callers] += recording.stacks[stack]
    return counts


@pytest.mark.variants
def test_a_function_with_no_snapshot_is_shown_or_labelled(luajit, engine):
    recording = record(*engine, "-F", 10000, "--", luajit, WORKLOADS / "inlined.lua", 0.4)
    counts = calls_of_the_maths_library(recording)

    def is_right(leaf, callers):
        if callers[-1:] == (DOUBT,):
            return callers[:-1] == INLINED[leaf][: len(callers) - 1]
        return callers == INLINED[leaf]

    assert [call for call in counts if not is_right(*call)] == []
    for leaf in ("cos", "tan", "sin", "cbrt", "atan", "erf"):
        total = sum(count for call, count in counts.items() if call[0] == leaf)
        assert counts[leaf, INLINED[leaf]] > 0.9 * total
    assert recording.total("slow") > recording.total("arithmetic") / 2


@pytest.mark.full
def test_the_tools_that_come_with_it(engine):
    recording = record(*engine, "--", luajit_command(), WORKLOADS / "disassemble.lua", 4)
    recording.assert_whole(0.99, unless="thread ended between samples")
    assert recording.total(DOUBT) < 0.05 * recording.samples
    assert {Path(row["file"]).name for row in recording.report["own"]} == {"disassemble.lua"}


@pytest.mark.full
def test_root_stops_no_thread(luajit):
    need_root()
    record("--", luajit, WORKLOADS / "tree.lua", 1).assert_bpf_sufficed()


@pytest.mark.full
@pytest.mark.parametrize("threads", [2, 9])
def test_embedded_with_a_state_for_each_thread(engine, threads):
    main = """#include <pthread.h>
        #include <stdlib.h>
        void *luaL_newstate(void), *lua_newthread(void *);
        int luaL_openlibs(void *), luaL_loadfile(void *, const char *), lua_resume(void *, int);
        int lua_pushcclosure(void *, void *, int), lua_setfield(void *, int, const char *);
        int lua_call(void *, int, int);
        int host_calls(void *state) { lua_call(state, 0, 0); return 0; }
        void *host_thread(void *file) {
            void *state = luaL_newstate();
            luaL_openlibs(state);
            lua_pushcclosure(state, host_calls, 0);
            lua_setfield(state, -10002, "through_host");
            state = lua_newthread(state);
            if (luaL_loadfile(state, file) || lua_resume(state, 0)) abort();
            return 0;
        }
        int main(int n, char **v) {
            pthread_t threads[16];
            for (int i = 0; i < atoi(v[2]); i++) pthread_create(&threads[i], 0, host_thread, v[1]);
            for (int i = 0; i < atoi(v[2]); i++) pthread_join(threads[i], 0);
        }"""
    luajit_command()
    run("cc", "-xc", "-", "-pthread", "-l:libluajit-5.1.so.2", "-o", "host", input=main)
    text = """local function inner() local n = 0 for i = 1, 1e5 do n = n + i % 3 end return n end
        through_host(function() while os.clock() < 1.5 do inner() end end)"""
    recording = record(*engine, "--", "./host", script(text), threads)
    outer = ("host_thread", "main chunk", "through_host", "host_calls", "<script.lua:2>", "inner")
    recording.assert_callers(
        "inner", lambda stack: tuple(name for name in stack if name in outer) == outer
    )


@pytest.mark.full
def test_coroutines_within_coroutines_and_deep_recursion(luajit, engine):
    text = """local function bottom() while os.clock() < 0.5 do end end
        local function down(n) if n == 1 then bottom() else down(n - 1) end end
        local function nest(n)
          if n == 0 then down(2000) else coroutine.wrap(function() nest(n - 1) end)() end
        end
        nest(3)"""
    recording = record(*engine, "--", luajit, script(text))
    recording.assert_callers(
        "bottom", lambda stack: (stack.count("nest"), stack.count("down")) == (4, 2000), 50
    )


@pytest.mark.full
def test_a_prototype_has_one_name_and_a_name_one_prototype(luajit, engine):
    text = """local function busy() for i = 1, 3e5 do math.sin(i) end end
        local one, two = {}, {}
        function one.new() for i = 1, 3e5 do math.sin(i) end end
        function two.new() for i = 1, 3e5 do math.sin(i) end end
        local function forward() return busy() end
        local alias = busy
        while os.clock() < 0.2 do forward() end
        while os.clock() < 0.4 do alias() one.new() end
        while os.clock() < 0.6 do two.new() end"""
    recording = record(*engine, "--", luajit, "-joff", script(text))
    names = {row["name"] for row in recording.report["own"]} - {"main chunk", "forward"}
    assert names == {"busy", "new", "new:4"}


@pytest.mark.full
def test_chunks_that_take_turns_at_one_address(luajit, engine):
    text = """local n = 0
        while os.clock() < 1 do
          n = (n + 1) % 10
          local text = "local function fN() for i = 1, 2e4 do end end local function gN() fN() end"
          assert(loadstring((text .. " gN()"):gsub("N", n), "=chunk" .. n))()
          collectgarbage()
        end"""
    recording = record(*engine, "-F", 4000, "--", luajit, "-joff", script(text))
    calls = {call for call in recording.calls() if re.fullmatch(r"f\d", call[1])}
    assert calls == {(f"g{n}", f"f{n}") for n in range(10)}


@pytest.mark.full
def test_a_copy_of_the_stack_alone_is_labelled():
    recording = record("--engine", "perf", "--", luajit_command(), WORKLOADS / "chain.lua", 0.3)
    assert recording.cut_for(NOT_COPIED) > 0 and recording.total("level4") == 0


def test_another_version_is_refused():
    other = Path("luajit")
    other.write_bytes(Path(luajit_command()).read_bytes().replace(b"LuaJIT 2.1", b"LuaJIT 2.0"))
    other.chmod(0o755)
    refusal = "2.0 is shown as native code: unspool reads 2.1"
    busy = "while os.clock() < 0.1 do end"
    assert f"LuaJIT {refusal}" in record("--engine", "pause", "./luajit", "-e", busy).result.stderr
    path = {**os.environ, "PATH": f"{Path.cwd()}:/nowhere"}
    assert refusal in " ".join(run(UNSPOOL, "doctor", env=path, status=None).stdout.split())


@pytest.mark.full
def test_garbled_memory():
    assert_survives_garbling(luajit_command(), WORKLOADS / "tree.lua")
