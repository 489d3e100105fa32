"""Real cgroups, and the unit under systemd."""

import ctypes
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, UNSPOOL, run, started, tool
from probe_tools import until
from recordings import Recording, has_samples
from test_kernel_engines import RATE
from test_stacks import ALTERNATE, KNOWN, assert_none_wrong
from users import count_descriptors, with_64_cpus

CGROUPS = Path("/sys/fs/cgroup")


def inside(cgroup):
    return ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"]


@pytest.mark.parametrize("engine", [pytest.param("bpf", marks=pytest.mark.ci), "perf", "pause"])
def test_a_cgroup_with_a_process_that_joins_later_until_it_is_removed(engine):
    service, worker = CGROUPS / engine, CGROUPS / engine / "worker"
    worker.mkdir(parents=True, exist_ok=True)
    record = [UNSPOOL, "record", *RATE, "--engine", engine, "--cgroup", f"/{engine}"]
    with started(*inside(service), KNOWN, "alternate", 600) as first, started("sleep", 600):
        until((service / "cgroup.procs").read_text)
        with started(*record) as recorder:
            until(has_samples)
            with started(*inside(worker), KNOWN, "recurse", 600, 3) as later:
                until(lambda: Recording().total("descend") > 100)
            first.kill()
            first.wait()
            worker.rmdir()
            service.rmdir()
            assert recorder.wait(60) == 0
    recording = Recording()
    assert {thread["pid"] for thread in recording.report["threads"]} == {first.pid, later.pid}
    assert_none_wrong(recording, {"leaf_b": ALTERNATE["leaf_b"]})


def count_opens(path, action):
    libc, in_open, event_size = ctypes.CDLL(None), 0x20, 16
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), in_open) >= 0
        return sum(len(events.read(4096) or b"") for _ in action) // event_size


def start_programs(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield run("true")


def spawn_into(cgroup, *command):
    """By clone3(CLONE_INTO_CGROUP), as systemd does. It writes to no file of the cgroup."""
    folder = os.open(cgroup, os.O_PATH)
    arguments = struct.pack("11Q", 1 << 33, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, 0, 0, folder)
    pid = ctypes.PyDLL(None).syscall(435, arguments, ctypes.c_size_t(len(arguments)))
    if pid == 0:
        os.execv(command[0], [str(word) for word in command])
    os.close(folder)
    assert pid > 0
    return pid


@pytest.fixture
def service():
    """Cgroups take perf events only once some controller has been enabled, as systemd does."""
    (CGROUPS / "cgroup.subtree_control").write_text("+pids")
    (CGROUPS / Path.cwd().name).mkdir()
    return CGROUPS / Path.cwd().name


def test_a_cgroup_is_not_polled_and_yet_a_process_that_is_born_in_it_is_found(service):
    with started(*inside(service), PROGRAMS / "multitude", "light", 5, 600) as first:
        first.stdout.readline()
        with started(UNSPOOL, "record", "--engine", "perf", *RATE, "--cgroup", service):
            until(has_samples)
            assert count_opens(service / "cgroup.procs", start_programs(3)) <= 2
            later = spawn_into(service, KNOWN, "recurse", 600, 3)
            try:
                until(lambda: Recording().total("descend") > 0)
            finally:
                os.kill(later, signal.SIGKILL)
                os.waitpid(later, 0)


@pytest.mark.parametrize("engine", ["auto", "perf"])
@pytest.mark.parametrize("by_pid", [True, False], ids=["pid", "cgroup"])
def test_many_threads_on_many_cpus_take_one_event_for_each_cpu(engine, by_pid, service):
    record = [*with_64_cpus(), UNSPOOL, "record", "--engine", engine, *RATE]
    with started(*inside(service), PROGRAMS / "multitude", "parent", 600, 1) as first:
        first.stdout.readline()
        target = ["-p", first.pid] if by_pid else ["--cgroup", service]
        with started(*record, *target) as recorder:
            until(Path("unspool.fxt").exists)
            assert count_descriptors(recorder.pid, "[perf_event]") <= 2 * os.cpu_count()
            with started(*inside(service), KNOWN, "recurse", 600, 3):
                first.communicate("\n")
            service.rmdir()
            assert recorder.wait(60) == 0
    recording = Recording()
    assert recording.report["engine"].startswith("bpf" if engine == "auto" else engine)
    assert recording.callers("work_for") == {"new_thread", "main"}
    assert recording.total("work_for") == pytest.approx(2 * RATE[1], rel=0.25)
    assert (recording.total("descend") == 0) == by_pid


@pytest.fixture
def systemctl():
    """Talks to a systemd that is the first process of its namespaces, and knows only ./units."""
    systemd = shutil.which("/lib/systemd/systemd") or tool("systemd")
    container = CGROUPS / Path.cwd().name  # a test that is repeated needs a new one
    for folder in ("units", "state", "bin", container):
        Path(folder).mkdir()
    for target in ("sysinit", "basic", "default"):
        Path(f"units/{target}.target").write_text("[Unit]\nDescription=nothing\n")
    shutil.copy(UNSPOOL, "bin")
    script = f"""set -e
        umount {CGROUPS}; mount -t cgroup2 none {CGROUPS}; mount -t tmpfs none /run
        mount --bind state /var/lib; mount --bind bin /usr/local/bin
        export container=test
        exec env SYSTEMD_UNIT_PATH=$PWD/units SYSTEMD_GENERATOR_PATH=/none {systemd}"""
    namespaces = ["unshare", "--pid", "--cgroup", "--mount-proc", "--kill-child"]
    with started(*inside(container), *namespaces, "sh", "-c", script) as outer:
        children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
        until(children.read_text)
        enter = ["nsenter", "--all", "--target", children.read_text().strip(), "systemctl"]

        def ask(*words, status=0):
            return run(*enter, *words, status=status, stdin=subprocess.DEVNULL).stdout.strip()

        until(lambda: ask("is-system-running", status=None) in ("running", "degraded"))
        yield ask


@pytest.mark.ci
def test_the_unit_records_a_service_through_a_restart_and_ends_with_it(systemctl):
    shutil.copy(ROOT / "examples/unspool@.service", "units")
    shutil.copy(KNOWN, "bin/shop")
    Path("units/shop.service").write_text(
        "[Unit]\nWants=unspool@shop.service\n"
        "[Service]\nExecStart=shop alternate 600\nUser=nobody\nPrivateTmp=yes\n"
    )
    kept = Path("state/unspool/shop")

    def recordings():
        return [Recording(path) for path in sorted(kept.glob("*.fxt")) if has_samples(path)]

    def await_samples():
        pid = int(systemctl("show", "--value", "--property=MainPID", "shop"))
        until(
            lambda: any(
                r.samples > 100 and r.report["threads"][0]["pid"] == pid for r in recordings()
            )
        )

    systemctl("start", "shop")
    await_samples()
    systemctl("restart", "shop")
    await_samples()
    systemctl("stop", "shop")
    state = systemctl("show", "--property=ActiveState,Result,NRestarts", "unspool@shop")
    assert set(state.split()) == {"ActiveState=inactive", "Result=success", "NRestarts=0"}
    assert kept.stat().st_mode & 0o777 == 0o700
    for recording in recordings():
        assert recording.report["engine"] == "bpf"
        recording.assert_whole(0.99, at_least=1)
    assert_none_wrong(max(recordings(), key=lambda recording: recording.samples), ALTERNATE)
