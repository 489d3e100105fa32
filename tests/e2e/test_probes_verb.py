"""`unspool probes`, and the ways in which lazy probes come to be published."""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import AS_USER, BUILD, UNSPOOL, need_root, run, started, tool
from probe_tools import (
    HOST,
    LAZY,
    assert_shop_is_traceable,
    bpftrace,
    compiled,
    hosting,
    listed,
    noted,
    traced,
    until,
)

STATIC_PROBES = r"""
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>
__attribute__((section(".probes"))) volatile unsigned short app_step_semaphore;
int main(int count, char **words)
{
    for (;;) {
        STAP_PROBE3(app, step, count, words, (double)count);
        puts("ready");
        fflush(stdout);
        if (getchar() == EOF)
            return 0;
        STAP_PROBE3(app, step, count, words, 2.0 * count);
    }
}
"""


@pytest.fixture
def app(scratch):
    run("gcc", "-xc", "-", "-o", "app", input=STATIC_PROBES)
    return scratch / "app"


def states(pid, *options, **settings):
    probes = listed("-p", pid, *options, **settings)
    return {name: probe["state"] for name, probe in probes.items() if probe["kind"] == "runtime"}


def refusal(*operands, status=1, prefix=()):
    result = run(*prefix, UNSPOOL, "probes", *operands, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


def test_a_binary(app):
    arguments = [{"type": type, "name": None} for type in ("int32_t", "uint64_t", "double")]
    step = {"provider": "app", "name": "step", "arguments": arguments, "state": "unknown"}
    step |= {"kind": "static", "sites": 2, "path": "app", "error": None}
    assert listed("app") == {"app:step": step}
    assert run(UNSPOOL, "probes", "app").stdout.splitlines() == [
        "PROBE     STATE  ARGUMENTS                    FILE",
        "app:step  -      (int32_t, uint64_t, double)  app",
    ]


def test_a_real_library_agrees_with_readelf():
    library = run("g++", "-print-file-name=libstdc++.so.6").stdout.strip()
    expected = {name: text.count("@") for name, text in noted(library).items()}
    assert expected == {name: len(probe["arguments"]) for name, probe in listed(library).items()}
    assert "libstdcxx:throw" in expected


def test_the_state_of_a_static_probe_even_in_a_deleted_program(app):
    with started(app) as process:
        process.stdout.readline()
        assert listed("-p", process.pid)["app:step"]["state"] == "disabled"
        with bpftrace(process.pid, f"usdt:{app}:app:step {{ @ = count(); }}"):
            until(lambda: listed("-p", process.pid)["app:step"]["state"] == "enabled")
            app.unlink()
            assert listed("-p", process.pid)["app:step"]["path"] == f"/proc/{process.pid}/exe"


def test_an_idle_program_is_listed_and_publishes_at_its_next_check():
    with hosting() as host:
        host.do("provider later 0", "probe off")
        host.open_shop(LAZY)
        assert states(host.pid) == {"shop:sold": "unpublished", "later:off": "unloaded"}
        table = run(UNSPOOL, "probes", "-p", host.pid)
        assert "(char *item, int32_t count)" in table.stdout and "--publish" in table.stderr
        assert "is idle" in refusal("-p", host.pid, "--publish", "--timeout", 0.05)
        assert host.images() == [] and host.mappings() == 0

        host.do("check sold")
        assert states(host.pid, "--publish") == {"shop:sold": "disabled", "later:off": "unloaded"}
        assert_shop_is_traceable(host)


def test_a_signal_handler_publishes_every_lazy_provider_and_no_later_one():
    with hosting() as host:
        host.do(f"provider clock {LAZY}", "probe ticked int", "load", "tick ticked")
        host.open_shop(LAZY)
        assert set(states(host.pid, "--publish", "--timeout", 60).values()) == {"disabled"}
        assert traced(host.pid, "clock:ticked", '"%d", arg0') == "10"
        host.do("probe late", f"provider other {LAZY}", "probe other", "load", "check other")
        assert noted(*host.images()).keys() == {"clock:ticked", "shop:sold", "shop:late"}


def test_bpftrace_rings_the_doorbell():
    with hosting() as host:
        host.open_shop(LAZY)
        with bpftrace(host.pid, "usdt:*:unspool:doorbell { }"):
            until(lambda: host.do("check sold") or host.images())
        assert_shop_is_traceable(host)


def test_the_program_or_the_environment_publishes():
    with hosting(env={**os.environ, "UNSPOOL_PUBLISH": "shop"}) as host:
        host.open_shop(LAZY)
        host.do(f"provider other {LAZY}", "probe other", "load")
        assert states(host.pid) == {"shop:sold": "disabled", "other:other": "unpublished"}
        host.do("publish")
        assert noted(*host.images()).keys() == {"shop:sold", "other:other"}


def test_a_stripped_static_program_and_an_ordinary_user(scratch, monkeypatch):
    need_root()
    program = compiled("gcc", "probe_host", BUILD / "lib", "-static", "-s", "-Wl,--gc-sections")
    run(tool("objcopy"), "--remove-section=.note.stapsdt", program)
    monkeypatch.setattr("probe_tools.UNSPOOL", shutil.copy(UNSPOOL, scratch))
    with hosting(*AS_USER, program) as host:
        host.do(f"provider clock {LAZY}", "probe ticked int", "load", "tick ticked")
        assert states(host.pid, prefix=AS_USER) == {"clock:ticked": "unpublished"}
        published = states(host.pid, "--publish", "--timeout", 60, prefix=AS_USER)
        assert published == {"clock:ticked": "disabled"}
        host.open_shop()
        assert_shop_is_traceable(host)


def test_another_users_process(scratch):
    need_root()
    with hosting() as host:
        result = run(*AS_USER, shutil.copy(UNSPOOL, scratch), "probes", "-p", host.pid, status=1)
    assert "belongs to another user" in result.stderr


def test_memory_that_cannot_be_read_leaves_the_notes(scratch):
    with hosting() as host:
        host.open_shop()
        forbid = ["-o", "calls", "-P", f"/proc/{host.pid}/mem", "-e", "inject=openat:error=EACCES"]
        prefix = [tool("strace"), *forbid]
        assert states(host.pid, prefix=prefix) == {"shop:sold": "unknown"}
        assert "run as root" in refusal("-p", host.pid, "--publish", prefix=prefix)


def test_a_process_whose_main_thread_has_exited():
    with hosting() as host:
        host.open_shop(LAZY)
        host.do("hand-over")
        until(lambda: ") Z " in Path(f"/proc/{host.pid}/stat").read_text())
        assert states(host.pid) == {"shop:sold": "unpublished"}


def test_a_damaged_registry():
    with hosting() as host:
        host.open_shop(LAZY)
        host.do("knot sold")
        assert "is damaged" in refusal("-p", host.pid)


def test_misuse(scratch):
    Path("text").write_text("hello")
    Path("short").write_bytes(HOST.read_bytes()[:5000])
    assert "either -p PID or one file" in refusal(status=2)
    assert "either -p PID or one file" in refusal("-p", os.getpid(), "text", status=2)
    assert "needs a running process" in refusal("--publish", "text", status=2)
    assert "no process" in refusal("-p", 2**30)
    assert "No such file" in refusal("absent")
    assert "not an ELF file" in refusal("text")
    assert "cut short" in refusal("short")
    assert "has no probes" in refusal(HOST, status=0)


def test_damaged_notes_never_crash_it_or_reach_the_terminal(app):
    original = app.read_bytes()
    app.write_bytes(original.replace(b"app\0step\0", b"app\0\x1b[2J\0"))
    assert listed(app).keys() == {"app:\ufffd[2J"}

    start = original.index(b"stapsdt\0") - 12
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(original)
        for _ in range(4):
            damaged[start + chance.randrange(180)] = chance.randrange(256)
        app.write_bytes(damaged)
        result = run(UNSPOOL, "probes", "--json", app, status=None)
        assert result.returncode == 0 or "damaged note" in result.stderr
