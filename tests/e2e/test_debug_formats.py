"""Split and compressed DWARF gives what plain DWARF gives, or one line that says why not."""

import os
import re
import shutil
from pathlib import Path

import pytest
from captures import WORKLOADS
from harness import UNSPOOL, need_root, run, started, tool
from recordings import await_work, has_run, record

SOURCE = WORKLOADS / "inlined.c"
CHAIN = ("main", "outer", "middle", "leaf")

pytestmark = pytest.mark.usefixtures("scratch")


def build(*flags, compiler="gcc", source=SOURCE):
    compile = [tool(compiler), "-O2", "-g", *flags, "-c", source]
    run(*compile, "-o", "first.o")
    run(*compile, "-DSECOND", "-o", "second.o")
    run(compiler, "first.o", "second.o", "-o", "program")


def remove_pieces():
    for piece in Path().glob("*.dwo"):
        piece.unlink()


def pack(packer="llvm-dwp"):
    run(tool(packer), "first.dwo", "second.dwo", "-o", "program.dwp")
    remove_pieces()


def notices(recording):
    return [line for line in recording.report["notices"] if "inlined calls" in line]


def hottest_line(recording):
    row = recording.report["own_lines"][0]
    assert Path(row["file"]).name == SOURCE.name
    return SOURCE.read_text().splitlines()[row["line"] - 1]


def assert_complete(program="./program"):
    recording = record("--", program)
    assert recording.count(lambda stack: has_run(stack, *CHAIN)) > 0
    assert recording.callers("leaf") == {"middle"} and notices(recording) == []
    assert hottest_line(recording).count("in leaf") > 0


def assert_told(pattern):
    recording = record("--", "./program")
    (line,) = notices(recording)
    assert re.search(pattern, line) and line in " ".join(recording.result.stderr.split())
    assert recording.total("outer") > 0 and recording.total("leaf") == 0
    return recording


@pytest.mark.variants
@pytest.mark.parametrize(
    "flags", ["-gz", "-fdebug-types-section", "-ffunction-sections", "-gdwarf64", "-gdwarf32"]
)
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_units(compiler, version, flags):
    build("-gsplit-dwarf", f"-gdwarf-{version}", flags, compiler=compiler)
    assert_complete()


@pytest.mark.variants
@pytest.mark.parametrize(
    "compiler, version, packer",
    [("gcc", 5, "llvm-dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp"), ("gcc", 4, "dwp")],
)
def test_packages(compiler, version, packer):
    build("-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    pack(packer)
    assert_complete()


@pytest.mark.full
def test_split_units_inside_the_objects():
    build("-gsplit-dwarf=single", compiler="clang")
    assert_complete()


@pytest.mark.full
@pytest.mark.parametrize("version", [4, 5])
def test_a_skeleton_that_has_the_inlined_calls_needs_nothing_else(version):
    build("-gsplit-dwarf", "-fsplit-dwarf-inlining", f"-gdwarf-{version}", compiler="clang")
    remove_pieces()
    recording = record("--", "./program")
    assert recording.callers("leaf") == {"middle"} and hottest_line(recording).count("in leaf") > 0


@pytest.mark.full
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("kind", ["unpacked", "packed"])
def test_rust(kind, version):
    Path("hot.rs").write_text(
        "#[inline(always)] fn maß() { for i in 0..300_000_000u64 { std::hint::black_box(i); } }\n"
        "#[inline(never)] fn größe() { maß() }\n"
        "fn main() { größe(); std::hint::black_box(0); }\n"
    )
    rustc = [tool("rustc"), "-O", "-g", f"-Csplit-debuginfo={kind}", f"-Cdwarf-version={version}"]
    if run(*rustc, "hot.rs", status=None).returncode:
        pytest.skip("this rustc is too old for these options")
    recording = record("--", "./hot")
    assert recording.callers("hot::maß") == {"hot::größe"} and notices(recording) == []


@pytest.mark.full
def test_a_build_that_has_been_moved(monkeypatch):
    Path("old/bin").mkdir(parents=True)
    with monkeypatch.context() as inside:
        inside.chdir("old")
        build("-gsplit-dwarf")
        os.rename("program", "bin/program")
    os.rename("old", "new")
    assert_complete("new/bin/program")


@pytest.mark.full
def test_split_units_of_a_separate_debug_file():
    build("-gsplit-dwarf")
    pack()
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", "program", "debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=debug", "program")
    assert_complete()


@pytest.mark.full
def test_split_units_are_found_in_the_namespace_of_the_process():
    need_root()
    Path("inside").mkdir()
    Path("long.c").write_text(SOURCE.read_text().replace("SEC / 10", "SEC * 60"))
    build("-gsplit-dwarf", source="long.c")
    script = "mount -t tmpfs none inside && mv program *.dwo inside && exec inside/program"
    with started("unshare", "--mount", "sh", "-c", script) as program:
        await_work(program.pid, 10)
        assert record("-d", 0.2, "-p", program.pid).callers("leaf") == {"middle"}


def test_missing_units_get_one_line():
    build("-gsplit-dwarf")
    remove_pieces()
    os.mkfifo("second.dwo")
    recording = assert_told(r"in program .*/(first|second)\.dwo is missing")
    assert hottest_line(recording).count("in leaf") > 0


@pytest.mark.variants
@pytest.mark.parametrize("stale", ["program.dwp", "second.dwo"])
def test_units_of_another_build_are_refused(stale):
    build("-gsplit-dwarf")
    shutil.copy("program", "kept")
    build("-gsplit-dwarf", "-Dleaf=another")
    if stale == "program.dwp":
        pack()
    os.rename("kept", "program")
    assert assert_told(r"\.dw[op] does not match").total("another") == 0


@pytest.mark.full
def test_stacks_tells_of_missing_units():
    Path("long.c").write_text(SOURCE.read_text().replace("SEC / 10", "SEC * 60"))
    build("-gsplit-dwarf", source="long.c")
    remove_pieces()
    with started("./program") as program:
        await_work(program.pid, 2)
        assert run(UNSPOOL, "stacks", "-p", program.pid).stderr.count(".dwo is missing") == 1


@pytest.mark.variants
@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_compressed_sections(method):
    build("-fno-asynchronous-unwind-tables")
    run("objcopy", f"--compress-debug-sections={method}", "program")
    assert_complete()


@pytest.mark.full
def test_a_damaged_section_gets_one_line():
    build()
    run("objcopy", "--compress-debug-sections=zstd", "program")
    program = Path("program")
    program.write_bytes(program.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops"))
    assert_told(r"its \.debug_info is damaged")


@pytest.mark.full
def test_what_dwz_has_moved_to_a_shared_file():
    build()
    shutil.copy("program", "twin")
    run(tool("dwz"), "-m", "shared", "-M", Path("shared").resolve(), "program", "twin")
    run("objcopy", "--compress-debug-sections=zstd", "shared")
    assert_complete()
    os.remove("shared")
    assert record("--", "./program").total("outer") > 0
