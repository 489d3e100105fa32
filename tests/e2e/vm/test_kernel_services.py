"""Real cgroups, and the unit under systemd."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, UNSPOOL, run, started, tool
from probe_tools import until
from recordings import Recording, has_samples
from test_kernel_engines import RATE
from test_stacks import ALTERNATE, KNOWN, assert_none_wrong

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
