"""PHP's frames, against known chains and against the engine's own backtraces."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest
from captures import WORKLOADS, php, php_options, unpacked
from chains import lines_above, record_attached, share_of_line
from harness import AS_USER, UNSPOOL, need_root, run, started
from recordings import Recording, assert_survives_garbling, has_run, has_samples, is_whole
from recordings import record, wait_until

VERSIONS = ["8.0", "8.1", "8.5", "8.2"]
MODES = ["plain", "opcache", "function", "tracing"]
CHAIN = ("array_map", "zend_call_function", "level1", "level2", "level3", "level4")
# Of restless.php, with X for a family.
CALLERS = {
    "take_turns": {"{main}"},
    "X_work": {"take_turns"},
    "X_outer": {"X_work"},
    "X_middle": {"X_outer"},
    "X_inner": {"X_middle"},
    "X_leaf": {"X_inner"},
    "X_Range::next": {"X_outer", "X_work"},  # before 8.1, the generator is not entered for it
    "usort": {"X_work"},
    "X_compare": {"usort"},
    "X_weigh": {"X_compare"},
    "X_hash": {"X_weigh"},
    "X_Object::__get": {"X_work"},
    "X_Object::X_fetch": {"X_Object::__get"},
    "X_Object::__call": {"X_work"},
    "array_map": {"X_work"},
    "X_doomed": {"array_map"},
    "X_Object::__destruct": {"array_map", "X_doomed", "X_work", "X_drop", "{main}", None},
    "X_drop": {"X_work"},
    "X_throw": {"X_work"},
    "Exception::__construct": {"X_throw"},
    "Fiber::resume": {"X_work"},
    "X_fiber": {None},
    "X_nap": {"X_fiber"},
    "Fiber::suspend": {"X_nap"},
    "{main}": {None, "take_turns"},
}
CALLED_FROM_C = {"X_compare", "X_Object::__get", "X_doomed", "X_Object::__destruct", "X_fiber"}
CALLED_FROM_C |= {"X_Range::next"}
CALLED_DIRECTLY = {"X_work", "X_leaf", "X_weigh", "X_Object::X_fetch", "X_throw", "X_nap"}

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(params=["pause", "bpf"])
def engine(request):
    """Frames are read in two ways: from a stopped thread, or from what was copied at the tick."""
    if request.param == "bpf":
        need_root()
    return ["--engine", request.param]


def assert_chain(recording):
    def is_chain(stack):  # the JIT's recorder of traces may come between the script and array_map
        return stack[0] == "_start" and has_run(stack, *CHAIN) and stack.count("{main}") == 1

    recording.assert_callers("level4", is_chain, 50)


def is_right(stack):
    """Whether restless.php can have this stack."""
    hashes = {"md5": "red_hash", "sha1": "tan_hash"}
    stack = [hashes.get(frame, frame) for frame in stack]
    if len({frame[:4] for frame in stack} & {"red_", "tan_"}) > 1:
        return False
    stack = [re.sub(r"\b(red|tan)_", "X_", frame) for frame in stack]
    known = [frame for frame in stack if frame in CALLERS]
    calls = list(zip([None, *known], known))[0 if is_whole(stack) else 1 :]
    neighbours = list(zip(stack, stack[1:]))[0 if is_whole(stack) else 1 :]
    return (
        all(caller in CALLERS[callee] for caller, callee in calls)
        and all(a == "zend_call_function" for a, b in neighbours if b in CALLED_FROM_C)
        and all(a in CALLERS[b] for a, b in neighbours if b in CALLED_DIRECTLY)
        and all(a in ("zend_execute", "take_turns") for a, b in neighbours if b == "{main}")
        and all(a in ("X_work", "zend_generator_resume") for a, b in neighbours if b == "X_outer")
    )


def assert_restless(recording):
    assert [stack for stack in recording.stacks if not is_right(stack)] == []
    assert recording.total("red_work") > 0 and recording.total("tan_work") > 0
    recording.assert_whole(0.9)


@pytest.mark.variants
@pytest.mark.parametrize("jit", ["plain", "tracing"])
def test_launched(user, mode, jit):
    assert_chain(user.record(*mode, "--", *php("8.2", jit), 0.3))
    assert set(os.listdir()) == {"chain.php", "deny", "unspool", "unspool.fxt"}


@pytest.mark.full
@pytest.mark.parametrize("jit", ["plain", "tracing"])
def test_attached(user, mode, jit):
    assert_chain(record_attached(user, php("8.2", jit), *mode))


@pytest.mark.variants
@pytest.mark.parametrize("jit", MODES)
@pytest.mark.parametrize("version", VERSIONS)
def test_no_frame_is_from_another_moment(version, jit, engine):
    recording = record(*engine, "-F", 5000, "--", *php(version, jit, "restless.php"), 0.3)
    assert_restless(recording)


@pytest.mark.variants
def test_the_running_line(engine):
    record(*engine, "--", *php("8.2", "plain"), 0.3)
    assert share_of_line("level4", "$x * 31") > 0.4
    assert share_of_line("level3", "return level4(") > 0.9


@pytest.mark.variants
@pytest.mark.parametrize("jit", ["function", "tracing"])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_line_of_a_call_from_compiled_code(version, jit, engine):
    recording = record(*engine, "-F", 4000, "--", *php(version, jit, "lines.php"), 0.2)
    for callee in filter(recording.total, ("pow_function", "zend_strtod", "zend_hash_merge")):
        assert {text.split()[-1] for text in lines_above("work", callee)} <= {callee}
    assert len(lines_above("work", "zend_strtod")) > 0


@pytest.mark.variants
@pytest.mark.parametrize("jit", ["function", "plain"])
@pytest.mark.parametrize("version", VERSIONS)
def test_every_kind_of_call_matches_the_backtrace(version, jit):
    with started(*php(version, jit, "parked.php")) as process:
        calls = json.loads(process.stdout.readline())
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().split()[1:2] == ["0x0"])
        text = run(UNSPOOL, "stacks", "-p", process.pid).stdout
    frames = re.findall(r"#\d+ +(.*?) (?:at (.*parked\.php.*):(\d+)|in \[php\])$", text, re.M)
    # A backtrace gives each function with the place of its call, and leaves out the script's own.
    places = [(call["file"], str(call["line"])) for call in calls if "file" in call]
    assert [(file, line) for _, file, line in frames if file][1:] == places
    assert [re.sub(r".*:\{main", "{main", name) for name, _, _ in frames] == [
        *("fgets", "App\\park", "{main}", "App\\inner", "App\\outer", "Generator::current"),
        *(f"App\\Walker::{name}" for name in ("größe", "__call", "__get")),
        *("{closure:parked.php:47}", "usort", "App\\Walker::__destruct", "App\\drop", "{main}"),
    ]
    assert "incomplete" not in text


def ask(family, seconds):
    """Makes one FastCGI request."""

    def packet(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    values = {"SCRIPT_FILENAME": os.path.abspath("restless.php"), "REQUEST_METHOD": "GET"}
    values |= {"FAMILY": family, "SECONDS": str(seconds)}
    pairs = b"".join(bytes([len(k), len(v)]) + (k + v).encode() for k, v in values.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect("fpm.sock")
        connection.sendall(packet(1, b"\0\1" + bytes(6)) + packet(4, pairs) + packet(4) + packet(5))
        assert b"done" in connection.makefile("rb").read()


@contextlib.contextmanager
def fpm(jit, requests=0):
    """A server whose two workers are each replaced after that many requests."""
    shutil.copy(WORKLOADS / "restless.php", ".")
    here = Path.cwd()
    settings = [f"error_log={here}/fpm.log", "[pool]", f"listen={here}/fpm.sock", "pm=static"]
    settings += ["pm.max_children=2", f"pm.max_requests={requests}"]
    Path("fpm.conf").write_text("\n".join(settings))
    program = unpacked("php-fpm", "usr/sbin/php-fpm8.2")
    with started(*AS_USER, program, *php_options("8.2", jit), "-Fy", here / "fpm.conf") as server:
        try:
            wait_until(lambda: os.path.exists("fpm.log") and "ready" in Path("fpm.log").read_text())
            yield server
        finally:
            server.terminate()  # so that it ends its workers
            server.wait()


def take_turns():
    """Each request loads one of the two families, into the memory that the last one has freed."""
    for family in ("red", "tan", "tan", "red"):
        ask(family, 0.005)
    return True


@pytest.mark.variants
@pytest.mark.parametrize("jit, requests", [("tracing", 0), ("plain", 0), ("function", 25)])
def test_fpm(user, jit, requests):
    with fpm(jit, requests) as server:
        take_turns()
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
        wait_until(lambda: len(children.read_text().split()) == 2)
        pids = ",".join([str(server.pid), *children.read_text().split()])
        with started(*user.unspool, "record", "-F", 3000, "-p", pids) as recorder:
            wait_until(lambda: take_turns() and has_samples())
            for _ in range(15):
                take_turns()
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
    recording = Recording()
    assert_restless(recording)
    if user.name == "root":
        assert recording.cut_for("interpreter frames not copied") < 0.005 * recording.samples


def twig(jit):
    library = unpacked("php-twig", "usr/share/php")
    extensions = {"php-common": "ctype", "php-mbstring": "mbstring"}
    program, *rest = php("8.2", jit, "templates.php")
    paths = [unpacked(k, f"usr/lib/php/20220829/{v}.so") for k, v in extensions.items()]
    return [program, f"-dinclude_path={library}", *(f"-dextension={p}" for p in paths), *rest]


@pytest.mark.full
@pytest.mark.parametrize("jit", ["plain", "function", "tracing"])
def test_a_template_engine(user, jit):
    recording = user.record("-F", 2000, "--", *twig(jit), 1)
    recording.assert_whole(0.99, unless="time in the kernel")
    assert recording.cut_for("bad return address") == 0  # while the JIT's code is writable
    assert recording.total("Twig\\Environment::render") > 100
    assert recording.total("Twig\\Lexer::tokenize") > 10


@pytest.mark.variants
@pytest.mark.parametrize("jit", ["tracing", "plain"])
def test_own_code_and_activities(jit):
    Path("vendor").mkdir()
    Path("vendor/knots.php").write_text(
        "<?php function tie() { $knot = new stdClass(); $knot->end = $knot; }"
    )
    Path("app.php").write_text(
        """<?php require "vendor/knots.php";
        function tangle() { for ($i = 0; $i < 1e6; $i++) tie(); }
        function build() { for ($i = 0; $i < 1e4; $i++) eval(str_repeat("if (0) \\$i++;", 20)); }
        tangle(); build();"""
    )
    report = record("-F", 4000, "--", *php("8.2", jit)[:-1], "app.php").report
    own = {row["name"]: row["file"] for row in report["own"]}
    assert own["tangle"] == os.path.abspath("app.php") and not own.keys() & {"tie", "str_repeat"}
    assert report["activities"]["gc"] > 0 and report["activities"]["compile"] > 0


@pytest.mark.full
@pytest.mark.parametrize("depth", [900, 20000])
def test_deep_recursion(engine, depth):
    Path("deep.php").write_text(
        f"""<?php function bottom() {{ for ($i = 0; $i < 1e8; $i++); }}
        function down($n) {{ return $n > 1 ? down($n - 1) + 1 : bottom(); }}
        down({depth});"""
    )
    recording = record(*engine, "-F", 200, "--", *php("8.2", "plain")[:-1], "deep.php")
    assert {s.count("down") for s in recording.whole_stacks() if "bottom" in s} == {depth}


@pytest.mark.full
def test_a_copied_stack_is_labelled_and_has_no_frames_of_the_script():
    recording = record("--engine", "perf", "--", *php(), 0.3)
    assert recording.cut_for("interpreter frames not copied") > 100
    assert recording.total("level4") == 0


@pytest.mark.variants
@pytest.mark.parametrize(
    "old, new, notice",
    [
        (b"\0executor_globals\0", b"\0executor_globalz\0", "a thread-safe (ZTS) build of PHP"),
        (b"By: PHP/8.2", b"By: PHP/8.5", "are not laid out as PHP's are"),
        (b"By: PHP/8.2", b"By: PHP/7.4", "PHP 7.4 is shown as native code"),
    ],
    ids=["thread-safe", "untrue", "unknown"],
)
def test_a_build_that_is_not_read_gives_no_names(old, new, notice):
    program, *arguments = php("8.2", "plain")
    copy = Path(shutil.copy(program, Path.cwd()))
    copy.write_bytes(copy.read_bytes().replace(old, new))
    recording = record("--", copy, *arguments, 0.2)
    assert recording.result.stderr.count(notice) == 1
    assert recording.count(lambda stack: stack[0] == "_start" and "execute_ex" in stack) > 50
    assert recording.total("level4") == 0


@pytest.mark.full
@pytest.mark.parametrize("jit", ["plain", "tracing"])
def test_damaged_tables_do_no_harm(jit):
    assert_survives_garbling(*php("8.2", jit, "restless.php"))
