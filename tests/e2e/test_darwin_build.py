"""Cross-builds for both kinds of Mac, through the project's own CMake files."""

import re
import sys
from pathlib import Path

import macos
import pytest
from harness import BUILD, ROOT, UNSPOOL, run, tool

pytestmark = pytest.mark.variants


@pytest.fixture(scope="module", params=reversed(macos.ARCHITECTURES.values()))
def installed(request, tmp_path_factory):
    """Where it was installed, and the command that compiles for it."""
    folder = tmp_path_factory.mktemp("macos")
    settings = {
        "ZIG": macos.zig(),
        "CMAKE_SYSTEM_PROCESSOR": request.param,
        "CMAKE_INSTALL_PREFIX": folder,
        "CMAKE_BUILD_TYPE": "Release",
        "UNSPOOL_WERROR": "ON",
    }
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    toolchain = ["--toolchain", ROOT / "cmake/zig-macos.cmake"]
    run("cmake", "-S", ROOT, "-B", folder / "build", "-GNinja", *toolchain, *flags, timeout=300)
    run("ninja", "-C", folder / "build", "install", timeout=300)
    target = ["-target", f"{request.param}-macos.11.0"]
    return folder, [macos.zig(), "cc", *target, "-Werror", f"-I{folder}/include"]


def cancellation_points():
    """Those that libSystem has a twin for, and those that need none."""
    twins = re.findall(r"(\w+)\$NOCANCEL", macos.libsystem().read_text())
    assert "_read" in twins
    return {*twins, "_pthread_testcancel"}


@pytest.mark.full
@pytest.mark.parametrize("library", ["libunspool.0.dylib", "unspool/compat/libusdt.0.dylib"])
def test_no_cancellation_point_is_imported(installed, library):
    imported = macos.imports(installed[0] / "lib" / library)
    assert "_close$NOCANCEL" in imported and not imported & cancellation_points()


def test_it_exports_what_it_does_on_linux(installed):
    listing = run("nm", "-D", "--defined-only", BUILD / "lib/libunspool.so").stdout
    on_linux = {f"_{name}" for name in re.findall(r" (usp_\w+)", listing)}
    on_macos = macos.exports(installed[0] / "lib/libunspool.0.dylib")
    assert {name for name in on_macos if "usp" in name} == on_linux


def test_programs_and_bindings_can_find_it(installed):
    library = installed[0] / "lib/libunspool.0.dylib"
    assert "@rpath/libunspool.0.dylib" in run(tool("llvm-otool-14"), "-D", library).stdout

    bindings = installed[0] / "share/unspool"
    look = "import ctypes, sys; sys.platform = 'darwin'; import unspool._library as library; "
    look += "print(*library._candidates())"
    tried = run(sys.executable, "-B", "-c", look, cwd=bindings / "python").stdout.split()
    assert library.resolve() in [Path(path).resolve() for path in tried]
    assert f'Sys.isapple() ? "{library.name}"' in (bindings / "julia/src/library.jl").read_text()


def test_the_program_of_the_mac_check_links(installed, scratch):
    prefix, cc = installed
    libraries = [prefix / "lib/libunspool.dylib", prefix / "lib/unspool/compat/libusdt.0.dylib"]
    run(*cc, f"-I{prefix}/include/unspool", ROOT / "scripts/macos/subject.c", *libraries)
    assert {"_usp_trace_start", "_usdt_fire_probe"} <= macos.imports("a.out")


def test_the_runtime_target_gives_probes_to_a_linker_that_writes_no_dof(installed, scratch):
    prefix, cc = installed
    Path("shop.d").write_text("provider shop { probe sold(char *, double); };")
    Path("main.c").write_text('#include "shop.h"\nint main(void) { SHOP_SOLD("tea", 3.5); }\n')
    run(UNSPOOL, "dtrace", "-h", "--target", "runtime", "-s", "shop.d")
    run(*cc, "-c", "main.c", "-o", "main.o")
    run(UNSPOOL, "dtrace", "-G", "--target", "runtime", "-s", "shop.d", "main.o")
    run(*cc, "main.o", "shop.o", prefix / "lib/libunspool.a")
    assert "_ioctl" in macos.imports("a.out")
