"""Jitdumps and perf maps: names from the right moment, and only from the process's own files."""

import os
import re
from pathlib import Path

import pytest
from harness import AS_USER, NOBODY, PROGRAMS, need_root, perfetto, started, tool
from recordings import as_user, has_run, record, wait_until

JIT = PROGRAMS / "logging_jit"
NAMES = ("first one", "second one")
CHAINS = [("call_first", "first one", "leaf"), ("call_second", "second one", "leaf")]

pytestmark = pytest.mark.usefixtures("scratch")


def named_rightly(recording):
    """The share of the samples in `leaf` that have a right chain. None may have a wrong one."""
    for caller, name, _ in CHAINS:
        assert recording.callers(name) <= {caller}
    right = recording.count(lambda stack: any(has_run(stack, *chain) for chain in CHAINS))
    assert recording.total("leaf") > 100
    return right / recording.total("leaf")


@pytest.mark.variants
@pytest.mark.parametrize("kind", ["jitdump", "jitdump-cycles", "jitdump-moves"])
def test_times_decide_between_functions_at_one_address(kind):
    recording = record("--engine", "perf", "--", JIT, kind, "jit-%d.dump", 0.5)
    assert named_rightly(recording) > 0.9
    assert len(list(Path().glob("jit-*.dump"))) == 1


@pytest.mark.variants
@pytest.mark.parametrize(
    "kind, file", [("map", "perf-%d.map"), ("jitdump-realtime", "jit-%d.dump")]
)
def test_without_times_a_doubtful_sample_is_labelled(kind, file):
    recording = record("--engine", "perf", "--", JIT, kind, file, 0.5)
    named_rightly(recording)
    assert recording.cut_for("code changed") > 0
    paused = record("--engine", "pause", "--", JIT, kind, file, 0.3)
    assert named_rightly(paused) > 0.9


def test_lines_and_unwind_records_are_used():
    recording = record("--", JIT, "jitdump", "jit-%d.dump", 0.3)
    assert recording.report["inferred"] < 0.1 * recording.samples
    query = "select distinct name, line_number from stack_profile_symbol where source_file = "
    assert sorted(perfetto("unspool.fxt", query + "'toy.src'")) == [
        ["first one", "10"],
        ["second one", "11"],
    ]


def attach_in_namespaces(tamper):
    """Records an ordinary user's JIT that is process 1 and has a /tmp of its own."""
    need_root()
    (program,) = as_user(JIT)
    Path("tmp").mkdir()
    Path("tmp").chmod(0o777)
    script = 'mount --bind tmp /tmp && exec "$@"'
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script, "-"]
    jit = [f"./{Path(program).name}", "map", "/tmp/perf-%d.map", 20]
    with started(*unshare, *AS_USER, *jit) as outer:
        file = Path("tmp/perf-1.map")
        wait_until(lambda: file.exists() and "second one" in file.read_text())
        pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        try:
            tamper(file)
            return record("--engine", "pause", "-d", 0.3, "-p", pid)
        finally:
            os.kill(int(pid), 9)


def is_named(recording):
    assert recording.total("leaf") > 0
    return any(recording.total(name) for name in NAMES)


def test_the_map_is_found_in_the_namespaces_of_the_process():
    assert is_named(attach_in_namespaces(lambda file: None))


def test_a_deleted_map_is_still_read():
    assert is_named(attach_in_namespaces(Path.unlink))


def test_the_map_of_a_third_user_is_ignored():
    recording = attach_in_namespaces(lambda file: os.chown(file, NOBODY - 1, -1))
    assert not is_named(recording)
    assert re.search("ignored /tmp/perf-1.map: .* user", recording.result.stderr)


@pytest.mark.parametrize("owner, is_trusted", [(NOBODY, True), (NOBODY - 1, False)])
def test_a_jitdump_counts_only_if_it_is_its_users(owner, is_trusted):
    need_root()
    with started(*AS_USER, *as_user(JIT), "jitdump", "jit-%d.dump", 60) as program:
        dump = Path(f"jit-{program.pid}.dump")
        wait_until(lambda: dump.exists() and dump.stat().st_size > 200)
        os.chown(dump, owner, -1)
        recording = record("-d", 0.3, "-p", program.pid)
    assert recording.total("leaf") > 0 and is_named(recording) == is_trusted


def test_a_link_in_place_of_the_map_is_not_followed():
    def replace_with_link(file):
        file.symlink_to(file.rename("tmp/other").name)

    assert not is_named(attach_in_namespaces(replace_with_link))


def test_a_map_from_before_the_process_is_ignored():
    def replace_with_old(file):
        file.write_text(file.rename("tmp/other").read_text())
        os.utime(file, (0, 0))

    assert not is_named(attach_in_namespaces(replace_with_old))


@pytest.mark.parametrize("engine", ["perf", "pause"])
def test_a_program_with_no_generated_code_is_not_searched_for_a_map(engine):
    watching = [tool("strace"), "-o", "calls", "-e", "trace=%file"]
    with started(PROGRAMS / "known_stacks", "alternate", 60) as program:
        recording = record("--engine", engine, "-d", 0.5, "-p", program.pid, prefix=watching)
    opened = Path("calls").read_text()
    assert recording.total("alternate") > 0 and f"/{program.pid}/maps" in opened
    assert f"perf-{program.pid}.map" not in opened


FILES = {"map": "perf-%d.map", "jitdump": "jit-%d.dump"}


def assert_inherited(recording, scene):
    """Code that the child has not announced in a file of its own has no name."""
    share = named_rightly(recording)
    assert share > {"writes": -1, "silent": 0.3}.get(scene, 0.75)
    if scene in ("own", "shares"):
        assert recording.total("second one") > 0


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["perf", "pause"])
@pytest.mark.parametrize("kind", reversed(FILES))
@pytest.mark.parametrize(
    "scene", ["waits", "nests", "generations", "shares", "own", "writes", "silent", "replaces"]
)
def test_a_forked_child_keeps_the_names_of_its_parent(scene, kind, engine):
    command = [JIT, kind, FILES[kind], 0.3, scene]
    recording = record("--engine", engine, "--", *command)
    if (scene, kind) == ("own", "map"):
        Path(f"/tmp/perf-{int(recording.result.stdout)}.map").unlink()
    assert_inherited(recording, scene)


@pytest.mark.full
@pytest.mark.parametrize("kind", FILES)
def test_every_user_has_the_names_of_a_forked_child(kind, user, mode):
    command = [*as_user(JIT), kind, FILES[kind], 0.3, "replaces"]
    assert_inherited(user.record(*mode, "--", *command), "replaces")


@pytest.mark.full
@pytest.mark.parametrize("scene", ["waits", "generations", "closes", "replaces", "writes", "exits"])
@pytest.mark.parametrize("kind", FILES)
def test_attaching_to_a_forked_child(kind, scene):
    folder = "/tmp/" if (kind, scene) == ("map", "closes") else ""
    with started(JIT, kind, folder + FILES[kind], 60, scene) as parent:
        child = int(parent.stdout.readline())
        try:
            recording = record("-F", 4000, "-d", 0.3, "-p", child)
        finally:
            os.kill(child, 9)
            Path(folder + FILES[kind] % parent.pid).unlink()
    assert_inherited(recording, scene)
