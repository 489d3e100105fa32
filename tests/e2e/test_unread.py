"""A runtime that is not read gets one line, which names it and says what would give names."""

import os
import re
from pathlib import Path

import pytest
from captures import WORKLOADS
from chains import assert_chain
from harness import PROGRAMS, TOOLS, UNSPOOL, missing, run, started, tool
from recordings import await_work, record

SCRIPT = """
function hot(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
console.log('ready');
for (const end = Date.now() + %d; Date.now() < end; ) hot(1e6);
"""
OFFLINE = ["env", "DENO_NO_UPDATE_CHECK=1", "DO_NOT_TRACK=1", "DENO_DIR=deno"]

pytestmark = pytest.mark.usefixtures("scratch")


def notice(runtime, *command):
    (line,) = re.findall(f"{runtime} cannot be read.*", record("--", *command).result.stderr)
    return line


def test_mono():
    run(tool("mcs"), "-out:chain.exe", WORKLOADS / "chain.cs")
    assert "--jitmap" in notice("Mono", tool("mono"), "chain.exe", 0.2)


@pytest.mark.full
def test_bun():
    Path("hot.js").write_text(SCRIPT % 500)
    assert "--cpu-prof" in notice("Bun", *OFFLINE, tool("bun", "bun"), "hot.js")


@pytest.mark.full
def test_deno():
    deno = [tool("deno", "deno"), "run", "hot.js"]
    Path("hot.js").write_text(SCRIPT % 500)
    setting = notice("Deno", *OFFLINE, *deno).split()[-1]
    Path("hot.js").write_text(SCRIPT % 60000)
    with started(*OFFLINE, setting, *deno) as process:
        process.stdout.readline()
        recording = record("-d", 0.5, "-p", process.pid)
    Path(f"/tmp/perf-{process.pid}.map").unlink()
    assert_chain(recording, "(anonymous hot.js:1)", "hot")
    assert "Deno" not in recording.result.stderr


def unpacked(folder, path):
    return TOOLS / folder / path if (TOOLS / folder / path).exists() else missing(folder)


def lua(version):
    return unpacked(f"lua-{version}", f"usr/bin/lua{version}")


def r_command():
    home = unpacked("r", "usr/lib/R")
    settings = [f"R_HOME={home}", f"LD_LIBRARY_PATH={home}/lib", "R_DEFAULT_PACKAGES=NULL"]
    return ["env", *settings, "R_ENABLE_JIT=0", home / "bin/exec/R", "--vanilla", "--no-echo", "-e"]


# Each is busy for as many seconds of CPU time as are put in its script.
LUA_LOOP = "while os.clock() < %s do for i = 1, 1e5 do end end"
INTERPRETERS = {
    "R": lambda: [*r_command(), "while(proc.time()[1]<%s)for(i\tin\t1:1e5)i"],
    "PyPy": lambda: [
        *(tool("pypy3", "pypy"), "-c"),
        "import time\nwhile time.process_time() < %s:\n for i in range(10**8): pass",
    ],
    "Lua 5.1": lambda: [lua("5.1"), "-e", LUA_LOOP],
    "Lua 5.4": lambda: [lua("5.4"), "-e", LUA_LOOP],
    "Perl": lambda: [tool("perl"), "-e", "while ((times)[0] < %s) { $x++ for 1..1e4 }"],
}


def busy(interpreter, seconds):
    *command, script = INTERPRETERS[interpreter]()
    return [*command, script % seconds]


def unread_in(text):
    return re.findall(r"(\w+) cannot be read", " ".join(text.split()))


@pytest.mark.variants
@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_record_and_doctor_name_an_interpreter_once(interpreter):
    name = interpreter.split()[0]
    recording = record("--", *busy(interpreter, 0.2))
    assert unread_in(recording.result.stderr) == [name]
    (line,) = (each for each in recording.report["notices"] if unread_in(each))
    with started(*busy(interpreter, 60)) as program:
        await_work(program.pid, 10)
        assert line in " ".join(run(UNSPOOL, "doctor", "-p", program.pid).stdout.split())


@pytest.mark.full
def test_every_user_is_told(user, mode):
    assert unread_in(user.record(*mode, "--", *busy("Perl", 0.2)).result.stderr) == ["Perl"]


@pytest.mark.full
def test_doctor_lists_those_on_the_path():
    Path("lua").symlink_to(lua("5.4"))
    shown = run(UNSPOOL, "doctor", env={"PATH": os.getcwd()}).stdout
    assert re.findall(r"(\w+) +no +cannot be read", shown) == ["Lua"]


def test_a_moment_of_perl_is_not_worth_a_line():
    script = f"{tool('perl')} -e '$x++ for 1..2e4'; {PROGRAMS / 'known_stacks'} alternate 0.3"
    assert unread_in(record("--", "sh", "-c", script).result.stderr) == []


HOST = """
#include <lua5.4/lauxlib.h>
int main(int argc, char **argv)
{
    lua_State *state = luaL_newstate();
    if (luaL_dostring(state, argv[1])) return 1;
    for (volatile int i = 0; i < 200000000; i++) {}
}
"""


@pytest.mark.full
@pytest.mark.parametrize("library", ["-llua5.4", "-l:liblua5.4.a"])
def test_a_program_that_links_lua_is_told_only_if_it_runs_there(library):
    if not Path("/usr/include/lua5.4").exists():
        missing("liblua5.4-dev")
    run("cc", "-O2", "-xc", "-", library, "-lm", "-o", "host", input=HOST)
    assert unread_in(record("--", "./host", "x = 1").result.stderr) == []
    assert unread_in(record("--", "./host", "for i = 1, 3e7 do end").result.stderr) == ["Lua"]


def test_luajit_is_not_taken_for_lua():
    """It has the same functions, and one more."""
    source = """
    void luaopen_jit(void) {}
    void lua_pcall(void) { for (volatile int i = 0; i < 50000000; i++) {} }
    int main(void) { lua_pcall(); }
    """
    run("cc", "-xc", "-", "-o", "cousin", input=source)
    recording = record("--", "./cousin")
    assert recording.total("lua_pcall") > 0 and unread_in(recording.result.stderr) == []
