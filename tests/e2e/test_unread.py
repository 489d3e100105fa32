"""A runtime that is not read gets one line, which names it and says what would give names."""

import re
from pathlib import Path

import pytest
from captures import WORKLOADS
from chains import assert_chain
from harness import run, started, tool
from recordings import record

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
