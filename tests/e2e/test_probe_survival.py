"""Probes last through what programs do, and leave those programs undisturbed."""

import errno
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, UNSPOOL, need_root, run, tool
from probe_tools import (
    FILE,
    HOST,
    LAZY,
    assert_shop_is_traceable,
    bpftrace,
    compiled,
    gdb,
    hosting,
    library_built_with,
    listed,
    noted,
    traced,
    until,
)

MANNERS = PROGRAMS / "probe_manners"


def system_calls(what):
    run(tool("strace"), "-f", "-o", "calls", MANNERS, what)
    marked = re.search(r'"BEGIN".*?\n(.*)^.*?"END"', Path("calls").read_text(), re.S | re.M)
    return set(re.findall(r"^\d+ +(\w+)\(", marked[1], re.M))


def gdb_lists(pid):
    output = run(*gdb("-p", pid, commands=["info probes stap shop"])).stdout
    return re.findall(r"^stap +shop +(\w+) .* (/\S+)", output, re.M)


def in_own_mounts(commands):
    need_root()
    # By relative paths, since a mount may hide the checkout.
    start = f"LD_LIBRARY_PATH=lib exec {HOST.relative_to(BUILD)}"
    return hosting("unshare", "--mount", "sh", "-c", f"cd {BUILD} && {commands} && {start}")


def test_lazy_providers_call_the_system_only_to_allocate(scratch):
    assert system_calls("lazy") <= {"brk", "getrandom"}  # with which malloc() starts


def test_no_signal_state_or_thread_is_touched(scratch):
    calls = system_calls("everything")
    assert "memfd_create" in calls
    assert not [call for call in calls if re.search("sig|clone|fork|kill|^write", call)]


@pytest.mark.parametrize("what", ["cancel", "fail-in-check", "closed-streams"])
def test_manners(what):
    assert run("prlimit", "--nofile=64", MANNERS, what).stderr == ""


def test_spawned_programs_inherit_nothing(scratch):
    output = run(MANNERS, "spawn").stdout
    assert output.count(" 2 -> ") == 2 and "unspool" not in output


def test_every_allocation_may_fail(scratch):
    result = run(PROGRAMS / "no_memory", env={**os.environ, "TMPDIR": str(scratch)})
    assert int(result.stdout) > 40 and not list(scratch.iterdir())


def test_threads_and_constructors_that_use_probes():
    run(PROGRAMS / "probe_threads", PROGRAMS / "libprobe_plugin.so")


@pytest.mark.full
def test_thread_sanitizer(scratch):
    library = library_built_with("tsan", "-DUNSPOOL_SANITIZE=thread")
    program = compiled("gcc", "probe_threads", library, "-fsanitize=thread")
    # It cannot see the dynamic loader's lock, which orders the use and freeing of a link map.
    Path("suppressions").write_text("race:ld-linux\n")
    environment = {**os.environ, "TSAN_OPTIONS": "suppressions=suppressions"}
    # Its runtime cannot cope with as much address randomisation as new kernels have.
    assert run("setarch", "-R", program, env=environment).stderr == ""


def test_unloading_hides_probes_and_cycles_cost_nothing():
    with hosting() as host:
        host.open_shop()
        host.do(*["unload", "load"] * 500, "unload")
        assert noted(*host.images()) == {} and host.mappings() == 2
        host.do("load")
        assert noted(*host.images()).keys() == {"shop:sold"}
        host.do("free")
        assert host.images() == [] and host.mappings() == 0


def test_a_child_whose_parent_has_freed_the_provider_and_gone():
    need_root()
    with hosting() as host:
        host.open_shop()
        host.pid = host.do("daemonize")
        host.process.wait()
        assert_shop_is_traceable(host)
        assert gdb_lists(host.pid) == [("sold", str(*host.images()))]


def test_a_child_changes_nothing_for_its_parent():
    with hosting() as host:
        host.open_shop()
        parent = host.pid
        host.pid = host.do("fork")
        host.do("probe childish", "unload")
        assert noted(*host.images()) == {}
        host.do("load")
        assert noted(*host.images()).keys() == {"shop:sold", "shop:childish"}
        host.pid = parent
        host.do("exit", "probe parental")
        assert noted(*host.images()).keys() == {"shop:sold", "shop:parental"}


def test_a_real_file_stays_until_the_last_process_exits(scratch):
    with hosting(env={**os.environ, "TMPDIR": str(scratch), "UNSPOOL_PROBE_FILES": "1"}) as host:
        host.open_shop()
        host.do("fork", "exit", "daemonize")
        host.process.wait()
        assert noted(*scratch.iterdir()).keys() == {"shop:sold"}
    assert not list(scratch.iterdir())


def test_a_closed_descriptor_is_neither_written_nor_closed_again(scratch):
    with hosting() as host:
        host.open_shop()
        (image,) = host.images()
        assert host.do("close-all", "open theirs") == int(image.name)
        host.do("probe late", "unload", "load", "free")
        assert image.readlink() == scratch / "theirs" and image.stat().st_size == 0


def test_the_next_provider_does_not_get_the_sites_of_one_whose_descriptor_was_closed():
    need_root()
    with hosting() as host:
        host.do("provider first 0", "probe first", "load", "close-all")
        host.open_shop()
        assert_shop_is_traceable(host)
        assert "sold" in dict(gdb_lists(host.pid))


def test_hidden_probes_come_back_on_request_and_traced_ones_stay():
    with hosting() as host:
        host.open_shop()
        host.do("probe ticked int", "tick ticked")
        with bpftrace(host.pid, "usdt:*:shop:sold { @ = count(); }"):
            until(lambda: host.do("check sold"))
            host.do("close-all")
            assert listed("-p", host.pid)["shop:ticked"]["state"] == "hidden"
            assert listed("-p", host.pid, "--publish")["shop:ticked"]["state"] == "disabled"
            assert host.do("check sold") == 1
        assert traced(host.pid, "shop:ticked", '"%d", arg0') == "10"


def test_thousands_of_providers_and_probes_under_a_small_descriptor_limit():
    with hosting("prlimit", "--nofile=20", HOST) as host:
        for i in range(3000):
            host.do(f"provider p{i} 0", "probe early", "load", "probe late int")
        host.open_shop()
        assert len(host.images()) <= 8 and len(noted(*host.images())) == 6001
        host.do("use 1500", "free")
        left = noted(*host.images())
        assert len(left) == 5999 and "p1500:late" not in left
        assert_shop_is_traceable(host)


def test_no_descriptor_left_is_a_clear_refusal_that_can_be_retried():
    with hosting("prlimit", "--nofile=8", HOST) as host:
        host.do(*["open /dev/null"] * 5, "provider shop 0", "probe sold int", "tick sold")
        result, message = host.ask("load")
        assert result == -errno.EMFILE and "ulimit -n" in message
        refusal = run(UNSPOOL, "probes", "-p", host.pid, "--publish", status=1).stderr
        assert "could not publish provider shop: Too many open files" in refusal
        host.do("close-all", "load")
        assert noted(*host.images()).keys() == {"shop:sold"}


@pytest.mark.parametrize("limit", [0, 4096])
def test_a_file_size_limit_raises_no_signal(limit):
    with hosting("prlimit", f"--fsize={limit}", HOST) as host:
        host.do("provider shop 0", "probe sold")
        assert host.ask("load")[0] == -errno.EFBIG and host.do("fire sold", "check sold") == 0


def test_a_file_size_limit_that_only_a_late_probe_exceeds():
    with hosting("prlimit", "--fsize=6000", HOST) as host:
        host.open_shop()
        host.do(*(f"probe late{i} int" for i in range(25)), "load")
        assert len(noted(*host.images())) == 26 and len(host.images()) == 2


@pytest.mark.parametrize("flags", [0, LAZY])
def test_the_program_runs_where_memory_files_are_forbidden(scratch, flags):
    forbid = ["-o", "calls", "-e", "inject=memfd_create:error=EPERM"]
    with hosting(tool("strace"), *forbid, HOST) as host:
        host.do(f"provider shop {flags}", "probe sold")
        result, message = host.ask("publish")
        assert result == -errno.EPERM and "its probes are off" in message
        assert host.do("probe late", "fire sold", "check late", "free") == 0


@pytest.mark.parametrize("flags, options", [(0, "ro"), (FILE, "ro"), (FILE, "noexec")])
def test_an_unusable_tmp(flags, options):
    mounts = f"mount -t tmpfs -o {options} none /tmp && mount -t tmpfs none /dev/shm"
    with in_own_mounts(f"unset TMPDIR && {mounts}") as host:
        host.open_shop(flags)
        assert noted(listed("-p", host.pid)["shop:sold"]["path"]).keys() == {"shop:sold"}


def test_without_proc():
    with in_own_mounts("mount -t tmpfs none /proc") as host:
        host.open_shop()
        assert_shop_is_traceable(host)


def test_a_file_of_the_process_that_has_our_pid_in_proc_is_not_loaded():
    """The shell is process 1 in /proc, and the host is process 1 to itself."""
    need_root()
    script = f"exec 3<{PROGRAMS}/libprobe_plugin.so; (LD_DEBUG=files unshare -pf {HOST} 3<&-); :"
    commands = "provider shop 0\nprobe sold\nload\n"
    result = run("unshare", "-pf", "--mount-proc", "sh", "-c", script, input=commands)
    assert result.stdout.split() == ["0"] * 3
    assert "libunspool" in result.stderr and "/proc/1/fd" not in result.stderr
