"""Yama, perf_event_paranoid and capabilities, as the kernel itself enforces them."""

import re
from pathlib import Path

import pytest
from bpf_tools import WITH_CAPABILITIES
from harness import AS_USER, UNSPOOL, run, started
from probe_tools import until
from recordings import as_user, record, record_as_user
from test_kernel_engines import RATE, WITH_AND_WITHOUT_WALL, assert_right
from test_stacks import KNOWN

YAMA = "yama/ptrace_scope"
WITH_PTRACE = [*AS_USER, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]


@pytest.fixture
def users_program():
    [known] = as_user(KNOWN)
    with started(*AS_USER, known, "alternate", 600, 16) as program:
        until(lambda: Path(f"/proc/{program.pid}/exe").resolve() == Path(known))
        yield program


def engines_of(shown):
    return " ".join(shown.split("\n\n")[0].split())


@pytest.mark.ci
@WITH_AND_WITHOUT_WALL
def test_yama_lets_a_user_record_a_command_and_its_children(mode, sysctl):
    sysctl(YAMA, 1)
    [known] = as_user(KNOWN)
    assert_right(record_as_user(*RATE, *mode, program=["/bin/sh", "-c", f"{known} alternate 4; :"]))


@WITH_AND_WITHOUT_WALL
def test_yama_lets_a_user_with_perf_events_pause_for_a_large_stack(mode, sysctl):
    sysctl(YAMA, 1)
    sysctl("perf_event_paranoid", 2)
    recording = record_as_user(*RATE, *mode, program=[KNOWN, "alternate", 8, 120])
    recording.assert_whole(0.95)
    assert "pause" in recording.report["engine"]


@pytest.mark.ci
def test_yama_refuses_attaching_and_the_fixes_that_are_named_work(users_program, sysctl):
    sysctl(YAMA, 1)
    [unspool] = as_user(UNSPOOL)
    attach = [*RATE, "-d", 3, "-p", users_program.pid]
    said = run(*AS_USER, unspool, "record", *attach, status=125).stderr
    assert "Yama" in said and "`sudo sysctl kernel.yama.ptrace_scope=0`" in said
    sysctl(YAMA, 0)
    assert_right(record(*attach, prefix=AS_USER, unspool=unspool))


@pytest.mark.parametrize("scope", [1, 2])
def test_doctor_and_record_agree_on_who_may_attach(scope, users_program, sysctl):
    sysctl(YAMA, scope)
    [unspool] = as_user(UNSPOOL)
    Path("true").symlink_to("/bin/true")
    root_in_docker = ["setpriv", "--bounding-set=-sys_ptrace"]
    for user, may in ([], True), (WITH_PTRACE, True), (AS_USER, False), (root_in_docker, False):
        doctor = run(*user, "env", f"PATH={Path.cwd()}", unspool, "doctor", status=None).stdout
        assert ("-p PID yes" in engines_of(doctor)) == may
        attach = [unspool, "record", "-o", "/dev/null", "-d", 0.1, "-p", users_program.pid]
        said = run(*user, *attach, status=0 if may else 125).stderr
        assert ("CAP_SYS_PTRACE" in said) == (user == root_in_docker)


def test_a_command_that_yama_keeps_from_its_parent_is_said_to_be(sysctl):
    sysctl(YAMA, 2)
    [unspool] = as_user(UNSPOOL)
    said = run(*AS_USER, unspool, "record", "true", status=125).stderr
    assert "kernel.yama.ptrace_scope is 2" in said


@pytest.mark.ci
def test_two_capabilities_are_enough_only_below_debians_default(sysctl):
    unspool, known = as_user(UNSPOOL, KNOWN)
    said = run(*WITH_CAPABILITIES, unspool, "record", "--engine", "bpf", "true", status=125).stderr
    assert re.search("perf_event_paranoid is 3.*perf_event_paranoid=2", said)
    sysctl("perf_event_paranoid", 2)
    recording = record(*RATE, known, "alternate", 3, prefix=WITH_CAPABILITIES, unspool=unspool)
    assert_right(recording)
    assert recording.report["engine"] == "bpf"
