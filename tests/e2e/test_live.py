"""The verbs that look at a process as it runs: stacks, top and doctor."""

import os
import re
from pathlib import Path

import pytest
from harness import AS_USER, PROGRAMS, UNSPOOL, need_root, run, started, tool
from recordings import as_user, wait_until

KNOWN = PROGRAMS / "known_stacks"

pytestmark = pytest.mark.usefixtures("scratch")


def is_in(process, function):
    return function in run(UNSPOOL, "stacks", "-p", process.pid).stdout


def test_stacks_of_a_hung_program_with_lines():
    unspool, waiter = as_user(UNSPOOL, PROGRAMS / "waiter")
    with started(*AS_USER, waiter, 1, 60000) as program:
        wait_until(
            lambda: os.readlink(f"/proc/{program.pid}/exe") == waiter
            and is_in(program, "sigtimedwait")
        )
        shown = run(*AS_USER, unspool, "stacks", "-p", program.pid).stdout
    assert shown.startswith(f"Thread {program.pid} (waiter)\n")
    assert re.search(r"#1 +wait_for_signal at \S+waiter.c:\d+\n +#2 +main at", shown)
    assert shown.splitlines()[-1].split()[1] == "_start"


def test_stacks_of_each_thread_when_the_main_one_has_gone():
    with started(PROGRAMS / "sdt_host", "thread-serves") as program:
        print(file=program.stdin, flush=True)
        program.stdout.readline()
        wait_until(lambda: ") Z" in Path(f"/proc/{program.pid}/stat").read_text())
        result = run(UNSPOOL, "stacks", "-p", program.pid)
    assert result.stdout.count("Thread ") == 1 and " serve" in result.stdout
    assert "\033" not in result.stdout and result.stderr == ""


def test_stacks_shortens_a_recursion():
    with started(KNOWN, "recurse", 60, 5000) as program:
        wait_until(lambda: is_in(program, "... and 4998 more of the same"))


def test_doctor_gives_the_cause_and_the_fix():
    shown = run(PROGRAMS / "deny", "perf_event_open", UNSPOOL, "doctor").stdout
    assert re.search(r"perf +no +perf events are refused", shown) and "--cap-add" in shown
    assert re.search(r"auto +yes +chooses pause", shown) and re.search(r"Node +yes", shown)
    assert os.listdir() == []
    run(PROGRAMS / "deny", "perf_event_open,ptrace", UNSPOOL, "doctor", status=1)


def test_doctor_knows_the_limits_of_an_ordinary_user_and_of_a_version():
    need_root()
    Path("python3").write_text("#!/bin/sh\necho Python 3.8.10\n")
    Path("python3").chmod(0o755)
    shown = run(*AS_USER, "env", f"PATH={Path.cwd()}", *as_user(UNSPOOL), "doctor").stdout
    assert re.search(r"CPython +partly +3.8 ", shown) and re.search(r"Julia +absent", shown)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 2:
        assert "`sudo sysctl kernel.perf_event_paranoid=" in shown


def test_doctor_on_a_process():
    with started(PROGRAMS / "known_jit", "silent", 60, 1 << 40) as program:
        wait_until(lambda: is_in(program, "[jit+"))
        shown = run(UNSPOOL, "doctor", "-p", program.pid).stdout
    assert re.search(r"stacks +yes +1 of 1", shown) and re.search(r"names +partly +0 of", shown)
    assert "no process" in run(UNSPOOL, "doctor", "-p", program.pid, status=1).stdout


def functions_in(table):
    return re.findall(r"^ +[\d.]+% +[\d.]+% +(\S+)", table, re.M)


def test_top_prints_plain_tables_when_piped(scratch):
    with started(KNOWN, "recurse", 60, 3) as program:
        shown = run(UNSPOOL, "top", "-p", program.pid, "-d", 1.5, env={"TMPDIR": str(scratch)})
    assert "\033" not in shown.stdout and shown.stderr == "" and os.listdir() == []
    assert shown.stdout.count("self   total  function") >= 2
    assert functions_in(shown.stdout)[0] == "leaf_a"
    assert "no process" in run(UNSPOOL, "top", "-p", program.pid, status=1).stderr


def test_top_sorts_and_survives_a_resize(scratch):
    def tmux(*words):
        return run(tool("tmux"), "-f", "/dev/null", "-S", scratch / "tmux", *words).stdout

    def screen():
        return tmux("capture-pane", "-p")

    def is_by_name(shown):
        names = functions_in(shown)
        return "by name" in shown and names == sorted(names) and len(names) > 3

    with started(KNOWN, "recurse", 60, 3) as program:
        command = f"{UNSPOOL} top -p {program.pid}; echo status $?; sleep 60"
        tmux("new-session", "-d", "-x", 100, "-y", 30, command)
        try:
            wait_until(lambda: functions_in(screen())[:1] == ["leaf_a"])
            tables = r"(?s)Your functions.*known_stacks\.c:.*module[^\n]*\n[^\n]*known_stacks"
            wait_until(lambda: re.search(tables, screen()))  # lines come later than names
            tmux("send-keys", "n")
            wait_until(lambda: is_by_name(screen()))
            tmux("resize-window", "-x", 45, "-y", 8)
            wait_until(
                lambda: "module" not in (shown := screen()) and len(functions_in(shown)) == 3
            )
            tmux("send-keys", "q")
            wait_until(lambda: "status 0" in screen())
        finally:
            tmux("kill-server")
