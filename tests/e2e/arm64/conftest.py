"""Boots the arm64 machine once, to run the jobs of all the tests that are selected.

A job is a line of shell, with a folder of its own. What it leaves there is judged on this machine,
so every test also shows that an arm64 recording opens on x86-64.
"""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest
from captures import GO
from harness import BUILD, ROOT, TOOLS, run, tool
from installing import build_standalone

MACHINE = os.environ.get("UNSPOOL_MACHINE", "arm64")
WORKLOADS = ROOT / "tests/workloads"
SIGNED = ["-O2", "-fomit-frame-pointer", "-mbranch-protection=standard"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
LIBRARY = ["-Iinclude", BUILD / "arm64/lib/libunspool.a"]
GLIB = ["-I=/usr/include/glib-2.0", "-I=/usr/lib/aarch64-linux-gnu/glib-2.0/include", "-lglib-2.0"]
COMMAND = ["-Itool", BUILD / "arm64/tool/libunspool-core.a", *GLIB]
PROGRAMS = {
    "chain": ["tests/workloads/chain.c"],
    "chain-bare": ["tests/workloads/chain.c", *NO_TABLES],
    "chain-static": ["tests/workloads/chain.c", "-static"],
    "stepped": ["tests/programs/arm64/stepped.c"],
    "stepped-bare": ["tests/programs/arm64/stepped.c", *NO_TABLES],
    "leaving": ["tests/programs/arm64/leaving.c"],
    "probed": ["tests/programs/arm64/probed.c"],
    "undisturbed": ["tests/programs/arm64/undisturbed.c"],
    "transfers": ["tests/programs/transfers.c"],
    "repair_exec": ["tests/unit/repair_exec.c", *COMMAND],
    "repair_test": ["tests/unit/repair_test.c", *COMMAND, "-lcmocka"],
    "shop": ["tests/recordings/shop.c", *LIBRARY],
    "generating": ["tests/programs/arm64/generating.c", *LIBRARY],
    "ruby": ["tests/programs/arm64/generating.c", *LIBRARY],
    "luajit": ["tests/programs/arm64/generating.c", *LIBRARY],
}

# The machine starts with Debian's setting, which gives an ordinary user no perf events.
PRELUDE = """
allow() { echo "$1" >/proc/sys/kernel/perf_event_paranoid; }
user() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
as() {
    who=$1 && shift
    case $who in root) "$@" ;; perf) allow 2 && user "$@" ;; *) allow 3 && user "$@" ;; esac
}
job() {
    mkdir -m 777 "/tmp/$1" && cd "/tmp/$1"
    (eval "$2") >out 2>err
    echo $? >status
    cp -r "/tmp/$1" "$top"
}
top=$PWD
cp -r files /tmp
PATH=$PATH:/tmp/files:/run/vm/build/examples
"""


def prepare(files, wanted):
    files.mkdir()
    for name in ("chain.py", "chain.js", "calls.js"):
        shutil.copy(WORKLOADS / name, files)
    shutil.copy(ROOT / "tests/recordings/0.1.0.fxt", files)
    compiler = [tool("aarch64-linux-gnu-gcc"), f"--sysroot={TOOLS}/arm64", "-D_GNU_SOURCE"]
    for name, words in PROGRAMS.items():
        if name in wanted:
            run(*compiler, *SIGNED, *words, "-o", files / name, cwd=ROOT)
    if "throws" in wanted:
        words = ["--target=aarch64-linux-gnu", compiler[1], *SIGNED, "tests/programs/throws.cpp"]
        run(tool("clang++"), *words, "-o", files / "throws", cwd=ROOT)
    if "chain-go" in wanted:
        go = ["env", "GOARCH=arm64", f"GOCACHE={BUILD}/arm64/go", "/usr/lib/go-1.19/bin/go"]
        run(*go, "build", "-ldflags=-s -w", "-o", files / "chain-go", WORKLOADS / "chain.go")
    for name in ("chain.rb", "restless.rb", "chain.php", "restless.php"):
        shutil.copy(WORKLOADS / name, files)
    for version, go in GO.items():
        if f"switches-{version}" in wanted:
            settings = [f"GOCACHE={BUILD}/arm64/go", "CGO_ENABLED=1", f"CC={' '.join(compiler)}"]
            words = ["build", "-o", files / f"switches-{version}", WORKLOADS / "switches.go"]
            run("env", "GOARCH=arm64", *settings, go, *words, timeout=600)
    if "chain.ll" in wanted:
        words = ["--target=aarch64-linux-gnu", compiler[1], "-O2", "-g", "-S", "-emit-llvm"]
        run(tool("clang"), *words, WORKLOADS / "chain.c", "-o", files / "chain.ll")
    if "standalone" in wanted:
        shutil.copy(build_standalone(BUILD / "arm64"), files / "standalone")
    if "java" in wanted:
        sources = [WORKLOADS / "Chain.java", WORKLOADS / "Calls.java"]
        run(tool("javac"), "--release", 17, "-g", "-d", files, *sources)


def run_jobs(items, parent):
    """Returns each test's folder."""
    jobs = {}
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        line = item.get_closest_marker("job").args[0].format(**parameters)
        jobs[item.nodeid] = f"job{len(jobs)}", line
    folder = Path(tempfile.mkdtemp(dir=parent))
    prepare(folder / "files", " ".join(line for _, line in jobs.values()))
    calls = [shlex.join(["job", *job]) for job in jobs.values()]
    (folder / "jobs.sh").write_text("\n".join([PRELUDE, *calls, ""]))
    run(ROOT / "dev", "vm", MACHINE, "--", "sh", "jobs.sh", cwd=folder, timeout=2400)
    return {test: folder / job for test, (job, _) in jobs.items()}


@pytest.fixture(scope="session")
def finished_jobs(request):
    with tempfile.TemporaryDirectory(prefix="unspool-test-") as parent:
        yield parent, run_jobs(request.session.items, parent)


@pytest.fixture(autouse=True)
def job(request, finished_jobs, monkeypatch):
    """Enters the folder of the test's job, which must have succeeded."""
    parent, folders = finished_jobs
    if request.node.nodeid not in folders:  # it is being repeated: see chance.py
        folders |= run_jobs([request.node], parent)
    monkeypatch.chdir(folders.pop(request.node.nodeid))
    assert Path("status").read_text() == "0\n", Path("err").read_text()
