"""Processes in other namespaces, several at once, and programs that change under the recorder."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import AS_USER, PROGRAMS, ROOT, UNSPOOL, need_root, run, started, tool
from recordings import Recording, as_user, await_work, has_run, has_samples, record, wait_until
from series import files, periods
from users import count_descriptors

KNOWN = PROGRAMS / "known_stacks"
CHAIN = ("main", "alternate", "outer_a", "middle_a", "leaf_a")
EACH_ENGINE = pytest.mark.parametrize("engine", ["auto", "perf", "pause"])

pytestmark = pytest.mark.usefixtures("scratch")


def in_chain(recording):
    return recording.count(lambda stack: has_run(stack, *CHAIN))


def process_named(name, ancestor):
    """The id, as we see it, of a descendant once it runs that program."""

    def search(pid):
        if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n":
            return pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return next(filter(None, map(search, children)), None)

    def search_while_they_change():
        try:
            return search(ancestor)
        except (FileNotFoundError, ProcessLookupError):
            return None

    return int(wait_until(search_while_they_change))


def container(script):
    """Runs a script as an ordinary user, with a root of its own that has our /usr and /work."""
    enter = f"""mount -t tmpfs none root && cd root && mkdir usr work app old &&
                mount --rbind /usr usr && mount --bind {Path.cwd()} work &&
                ln -s usr/bin usr/sbin usr/lib usr/lib64 . && pivot_root . old && {script}"""
    os.mkdir("root")
    namespaces = ["--user", "--map-root-user", "--mount", "--pid", "--kill-child"]
    return [*AS_USER, tool("unshare"), *namespaces, "sh", "-c", enter]


@pytest.mark.variants
@EACH_ENGINE
@pytest.mark.parametrize("prefix", [[], AS_USER], ids=["as we are", "as its user"])
def test_a_container_from_outside(engine, prefix):
    """Its program is stripped, and only its own root has the debug file."""
    run(tool("objcopy"), "--only-keep-debug", KNOWN, "server.debug")
    run(tool("objcopy"), "--strip-all", "--add-gnu-debuglink=server.debug", KNOWN, "server")
    with started(*container("cp /work/server* /app; exec /app/server alternate 60")) as outer:
        pid = process_named("server", outer.pid)
        [unspool] = as_user(UNSPOOL)
        recording = record("--engine", engine, "-p", pid, "-d", 0.5, prefix=prefix, unspool=unspool)
    recording.assert_whole(0.98, at_least=20)
    assert in_chain(recording) > 0
    assert [thread["pid"] for thread in recording.report["threads"]] == [pid]


@pytest.mark.parametrize("call", ["openat2", "openat2?"])
def test_a_containers_files_are_found_without_openat2(call):
    run(tool("objcopy"), "--only-keep-debug", KNOWN, "server.debug")
    run(tool("objcopy"), "--strip-all", "--add-gnu-debuglink=server.debug", KNOWN, "server")
    script = "cp /work/server /app; ln -s /work /app/.debug; exec /app/server alternate 60"
    with started(*container(script)) as outer:
        pid = process_named("server", outer.pid)
        recording = record("-p", pid, "-d", 0.3, prefix=[PROGRAMS / "deny", call])
    assert in_chain(recording) > 0


@pytest.mark.parametrize("prefix", [[], [PROGRAMS / "deny", "openat2"]], ids=["", "no openat2"])
def test_no_link_leads_out_of_a_targets_root(prefix):
    need_root()
    os.mkdir("outside", 0o700)
    run(tool("objcopy"), "--only-keep-debug", KNOWN, "outside/server.debug")
    run(tool("objcopy"), "--strip-all", "--add-gnu-debuglink=outside/server.debug", KNOWN, "server")
    links = f"ln -s {Path.cwd()}/outside/server.debug /app"
    links += f"; ln -s ../../../..{Path.cwd()}/outside /app/.debug"
    with started(
        *container(f"cp /work/server /app; {links}; exec /app/server alternate 60")
    ) as outer:
        recording = record("-p", process_named("server", outer.pid), "-d", 0.3, prefix=prefix)
    recording.assert_whole(0.98, at_least=20)
    assert recording.total("main") == 0


@EACH_ENGINE
def test_several_processes_until_the_last_ends(engine):
    with ExitStack() as stack:
        first, second, third = (stack.enter_context(started(KNOWN, "alternate", 60)) for _ in "123")
        arguments = ["--engine", engine, "-p", first.pid, "-p", f"{second.pid},{first.pid}"]
        recorder = stack.enter_context(started(UNSPOOL, "record", *arguments))
        wait_until(lambda: has_samples() and len(Recording().report["threads"]) == 2)
        first.kill()
        with pytest.raises(subprocess.TimeoutExpired):
            recorder.wait(0.3)
        second.kill()
        assert recorder.wait() == 0
    assert {thread["pid"] for thread in Recording().report["threads"]} == {first.pid, second.pid}


@pytest.mark.variants
@EACH_ENGINE
def test_a_cgroup_with_a_process_that_joins_later(engine):
    """The folder stands in for a cgroup, since making a real one would change the machine."""
    os.makedirs("service/worker")
    with started(KNOWN, "alternate", 60) as first, started(KNOWN, "recurse", 60, 3) as later:
        Path("service/cgroup.procs").write_text(f"{first.pid}\n")
        arguments = ["--engine", engine, "--cgroup", Path("service").resolve()]
        with started(UNSPOOL, "record", *arguments) as recorder:
            wait_until(has_samples)
            Path("service/worker/cgroup.procs").write_text(f"{later.pid}\n")
            wait_until(lambda: Recording().total("descend") > 0)
            shutil.rmtree("service")
            first.kill()
            later.kill()
            assert recorder.wait() == 0
    assert in_chain(Recording()) > 0


def test_a_real_cgroup_by_the_name_that_proc_shows():
    """In a pid namespace, the cgroup that we are in lists no process but this test's own."""
    need_root()
    if " cgroup2 " not in Path("/proc/self/mounts").read_text():
        pytest.skip("cgroup2 is not mounted")
    name = re.search("^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    script = f'{KNOWN} alternate 60 & exec {UNSPOOL} record -d 0.5 --cgroup "$0"'
    run(tool("unshare"), "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, name)
    assert in_chain(Recording()) > 0


def test_processes_that_come_and_go_in_a_cgroup_leave_no_descriptors_behind():
    def perf_events():
        return count_descriptors(recorder.pid, "[perf_event]")

    def processes():
        records = run(UNSPOOL, "cat").stdout
        return set(map(int, re.findall(r'kind="process" id=(\d+)', records)))

    os.mkdir("service")
    members = Path("service/cgroup.procs")
    with started(KNOWN, "alternate", 60) as first:
        members.write_text(f"{first.pid}\n")
        with started(UNSPOOL, "record", "--cgroup", members.parent.resolve()) as recorder:
            wait_until(has_samples)
            at_first = perf_events()
            for _ in range(3):
                with ExitStack() as stack:
                    visitors = [stack.enter_context(started("sleep", 60)) for _ in range(10)]
                    members.write_text("".join(f"{visitor.pid}\n" for visitor in visitors))
                    wait_until(lambda: visitors[-1].pid in processes())
            assert 0 < perf_events() <= 24 * at_first


@pytest.mark.parametrize("prefix", [[], AS_USER], ids=["as we are", "as its user"])
def test_replaced_files_give_their_old_names_or_none(prefix):
    plugins = [PROGRAMS / f"libknown_plugin_{x}.so" for x in "ab"]
    unspool, program, first, second = as_user(UNSPOOL, KNOWN, *plugins)
    with started(*prefix, program, "plugins", 60, 1 << 40, first, second) as target:
        wait_until(lambda: "plugin_a" in Path(f"/proc/{target.pid}/maps").read_text())
        os.rename(second, first)
        os.rename(*as_user(PROGRAMS / "restless"), program)
        recording = record("-p", target.pid, "-d", 0.3, prefix=prefix, unspool=unspool)
    recording.assert_whole(0.98, at_least=20, unless="time in the kernel")
    [caller] = recording.callers("leaf_a")
    assert caller == "plugin_a" or caller.startswith("[libknown_plugin_a.so+0x")
    assert all("main" in stack for stack in recording.whole_stacks())


def test_a_program_that_is_overwritten_as_it_ends():
    script = f"cp {KNOWN} p; ./p alternate 0.03; cat {PROGRAMS}/restless >p; ./p after"
    recording = record("--", "sh", "-c", script)
    first = min(
        (t for t in recording.report["threads"] if t["name"] == "p"), key=lambda t: t["tid"]
    )
    folded = run(UNSPOOL, "export", "--format", "folded", "--by-thread").stdout.splitlines()
    of_first = [line for line in folded if line.startswith(f"p-{first['tid']};")]
    assert [
        line for line in of_first if re.search(r";(before_exec|after_exec|exec_from)", line)
    ] == []
    assert recording.total("after_exec") > 300


@pytest.mark.variants
@EACH_ENGINE
def test_exec_from_a_second_thread(engine):
    recording = record("--engine", engine, "--", PROGRAMS / "restless", "exec")
    recording.assert_whole(0.97)
    for chain in [("exec_from_thread", "before_exec"), ("main", "after_exec")]:
        assert recording.count(lambda s: has_run(s, *chain)) == pytest.approx(200, rel=0.25)


@pytest.mark.full
@pytest.mark.parametrize("engine", ["auto", "pause"])
def test_thousands_of_brief_threads_and_processes(engine):
    limit = [tool("prlimit"), "--nofile=256:256"]
    recording = record("--engine", engine, "--", PROGRAMS / "restless", "brief", prefix=limit)
    recording.assert_whole(0.98, unless="thread ended between samples")
    assert recording.total("brief_thread") > 20 and recording.total("brief_process") > 20


def test_pausing_counts_the_brief_lives_that_it_misses_in_each_period():
    script = 'read line; while :; do "$0"; done'
    with started("sh", "-c", script, tool("true")) as shell:
        command = [UNSPOOL, "record", "--engine", "pause", "--every", 0.5, "-F", 4000]
        with started(*command, "-p", shell.pid) as recorder:
            wait_until(files)
            print(file=shell.stdin, flush=True)
            wait_until(lambda: len(files()) > 4)
            recorder.terminate()
            recorder.wait()
    assert sum(period.cut_for("thread ended between samples") for period in periods()[:-1]) > 0


def test_a_target_under_a_debugger():
    gdb = [tool("gdb"), "-nx", "-batch", "-ex", "run", "--args", KNOWN, "alternate", 60, 200]
    with started(*gdb) as debugger:
        pid = process_named("known_stacks", debugger.pid)
        await_work(pid, 1)  # gdb holds it at first
        refused = run(UNSPOOL, "record", "--engine", "pause", "-p", pid, status=125)
        assert f"debugger or tracer {debugger.pid}" in refused.stderr
        for mode in ([], ["--wall"]):
            assert record("-p", pid, "-d", 0.4, *mode).total("leaf_a") > 0
        said = record("-p", pid, "-d", 0.4, prefix=[PROGRAMS / "deny", "bpf"]).result.stderr
        assert "a debugger holds the program" in said and "--engine pause" not in said


@pytest.mark.variants
@EACH_ENGINE
@pytest.mark.parametrize("linking", [[], ["-static"]])
def test_musl(engine, linking):
    source = ROOT / "tests/programs/restless.c"
    run(tool("musl-gcc"), "-O2", "-D_GNU_SOURCE", *linking, source, "-o", "restless")
    recording = record("--engine", engine, "--", "./restless", "exec")
    recording.assert_whole(0.97)
    assert recording.total("exec_from_thread") > 100 and recording.total("main") > 100
    assert not any(stack[0] == "memset" for stack in recording.stacks)  # __clone follows it
