"""The command as a single file, in a root that has nothing else but the program to be recorded."""

import contextlib
import os
import re
import shutil
import urllib.request
from pathlib import Path

import pytest
from harness import AS_USER, BUILD, NOBODY, PROGRAMS, ROOT, TOOLS, UNSPOOL
from harness import need_root, run, started, tool
from installing import build_standalone
from recordings import Recording, has_run, record

CHAIN = ("level1", "level2", "level3", "level4")
LOADER = Path("lib64/ld-linux-x86-64.so.2")

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("scratch")]


@pytest.fixture(scope="module")
def standalone():
    return build_standalone(BUILD)


@pytest.fixture
def root(standalone):
    """It is the working directory. Its one program uses musl, as on Alpine."""
    need_root()
    shutil.copy(standalone, "unspool")
    run(
        tool("musl-gcc"),
        "-O2",
        "-g",
        "-D_GNU_SOURCE",
        ROOT / "tests/workloads/chain.c",
        "-o",
        "chain",
    )
    for folder in "proc", "sys", "lib":
        os.mkdir(folder)
    shutil.copy("/lib/ld-musl-x86_64.so.1", "lib")


def inside(*arguments, user=0, kernel_folders=("proc", "sys")):
    mounts = "".join(f"mount --rbind /{folder} {folder} && " for folder in kernel_folders)
    enter = f'{mounts}exec chroot --userspec={user}:{user} . /unspool "$@"'
    return [tool("unshare"), "--mount", "sh", "-c", enter, "sh", *arguments]


@pytest.mark.parametrize("engine, user", [("bpf", 0), ("perf", NOBODY), ("pause", NOBODY)])
def test_each_engine_records(root, engine, user):
    run(*inside("record", "--engine", engine, "--", "/chain", 0.5, user=user))
    recording = Recording()
    assert recording.report["engine"].startswith(engine)
    recording.assert_callers("level4", lambda stack: has_run(stack, *CHAIN), at_least=20)
    assert "chain.c" in run(*inside("report")).stdout


def test_it_reports_and_serves_without_even_proc(root):
    shutil.copy(ROOT / "tests/recordings/0.1.0.fxt", "unspool.fxt")
    for words in ["report"], ["report", "--json"], ["export", "--format", "folded"]:
        assert run(*inside(*words, kernel_folders=())).stdout == run(UNSPOOL, *words).stdout
    with started(*inside("view", "--no-open", kernel_folders=())) as server:
        url = server.stdout.readline().strip()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"<script" in direct.open(url).read()
        assert direct.open(url + "recording").read() == Path("unspool.fxt").read_bytes()
        server.terminate()
        assert server.wait(30) == 0


def test_top_prints_tables_on_a_terminal_that_has_no_description(root):
    os.mkdir("tmp")  # for the command's output
    ours, theirs = os.openpty()
    options = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    options["env"] = {**os.environ, "TERM": "xterm"}
    with started(*inside("top", "--", "/chain", 0.5), **options) as top:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while part := terminal.read(4096):  # its end is an error
                shown += part
        assert top.wait(60) == 0
    assert b"no description of the terminal `xterm`" in shown and b"level4" in shown


def test_it_says_that_it_cannot_push(root):
    result = run(*inside("record", "--push", "http://127.0.0.1:1", "--", "/chain", 0.1), status=125)
    assert "--push needs libcurl, which unspool as a single file lacks" in result.stderr


def test_it_says_once_that_it_cannot_download(root):
    run(tool("musl-gcc"), "-O2", "-D_GNU_SOURCE", "-Wl,--build-id", "-s",
        ROOT / "tests/workloads/chain.c", "-o", "stripped")  # fmt: skip
    environment = {**os.environ, "DEBUGINFOD_URLS": "http://127.0.0.1:1"}
    result = run(*inside("record", "--", "/stripped", 0.3), env=environment)
    assert result.stderr.count("DEBUGINFOD_URLS is not used") == 1


@pytest.mark.parametrize("release, is_sampled", [(b"36", True), (b"28", False)])
def test_malloc_is_sampled_only_where_glibc_can_load_the_library(root, release, is_sampled):
    Path("main.c").write_text(
        "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 999; i++) free(malloc(99999)); }"
    )
    run("cc", "-fno-builtin", "main.c", "-o", "main")
    shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", "lib")
    LOADER.parent.mkdir()
    LOADER.write_bytes(
        re.sub(rb"(?<=release version 2\.)\d\d", release, ("/" / LOADER).read_bytes())
    )
    LOADER.chmod(0o755)
    result = run(*inside("record", "--alloc", "--", "/main"))
    assert ("this system's glibc, of 2.34 or later" in result.stderr) != is_sampled
    folded = run(UNSPOOL, "export", "--format", "folded", "--measure", "allocated", status=None)
    assert ("main" in folded.stdout) == is_sampled


def test_it_loads_none_of_the_systems_code_in_any_locale(standalone):
    """A converter or a name service would bring in a C library of another version."""
    os.mkdir("locales")
    Path("source").write_text("LC_CTYPE\nEND LC_CTYPE\n")
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(256))
    Path("map").write_text(f"<code_set_name> ISO-8859-1\nCHARMAP\n{characters}END CHARMAP\n")
    run(tool("localedef"), "-c", "-i", "./source", "-f", "./map", "locales/latin", status=None)
    settings = ["env", f"LOCPATH={Path.cwd()}/locales", "LC_ALL=latin"]
    run(*settings, tool("strace"), "-o", "calls", "-e", "openat", standalone, "report", status=1)
    opened = Path("calls").read_text()
    assert re.search(r'latin/LC_CTYPE".* = \d', opened)
    assert not re.search(r'\.so[."]|nsswitch', opened)


def test_an_ordinary_user_records_with_it_here(standalone):
    program = shutil.copy(PROGRAMS / "known_stacks", ".")
    unspool = shutil.copy(standalone, "./unspool")
    record("--wall", "--", program, "alternate", 0.7, prefix=AS_USER, unspool=unspool).assert_whole(
        0.97, 20
    )


def test_the_notices_name_what_is_linked_in(standalone):
    environment = {**os.environ, "UNSPOOL_TOOLS": str(TOOLS)}
    text = run(ROOT / "scripts/licences.sh", standalone.parent / "link.map", env=environment).stdout
    names = set(re.findall(r"^    ([\w.+-]+)=\S+$", text.split("========")[0], re.M))
    assert names >= {"glibc", "glib2.0", "elfutils", "libiberty", "libmicrohttpd", "zydis"}
    assert not names & {"gnutls28", "openssl", "curl"}
    assert all(f"\n======== {name}\n" in text for name in names)
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in text
