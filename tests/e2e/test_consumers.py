"""Other projects get the library in each of the ways that docs/install.md gives."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from harness import UNSPOOL, run, tool
from help_text import VERSION

pytestmark = pytest.mark.usefixtures("scratch")

PROGRAM = """
#include <stdio.h>
#include <unspool/probe.h>
#include <unspool/trace.h>

int main(void)
{
    usp_provider *shop = usp_provider_new("shop", 0);
    usp_probe *sold = usp_probe_new(shop, "sold", "int count");
    usp_provider_load(shop);
    USP_SPAN("checkout");
    usp_probe_fire(sold, 2);
    puts(usp_version());
}
"""


def assert_is_traced(*command, **options):
    """Returns what it printed."""
    result = run(UNSPOOL, "record", "--probe", "shop:*", "--", *command, **options)
    report = json.loads(run(UNSPOOL, "report", "--json").stdout)
    assert [(span["name"], span["count"]) for span in report["spans"]] == [("checkout", 1)]
    assert [(hit["name"], hit["count"]) for hit in report["instants"]] == [("shop:sold", 1)]
    return result.stdout.strip()


def needed(program):
    return set(re.findall(r"NEEDED.*\[(lib.*)\]", run("readelf", "-d", program).stdout))


def build_with_cmake(getting, *options):
    Path("shop.c").write_text(PROGRAM)
    Path("CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(shop C)
        {getting}
        add_executable(shared shop.c)
        target_link_libraries(shared unspool::unspool)
        add_executable(static shop.c)
        target_link_libraries(static unspool::unspool-static)
        install(TARGETS static)
        """
    )
    run("cmake", "-S", ".", "-B", "out", "-GNinja", *options)
    run("cmake", "--build", "out", timeout=600)
    assert needed("out/shared") == {"libunspool.so.0", "libc.so.6"}
    assert needed("out/static") == {"libc.so.6"}
    assert assert_is_traced("out/shared") == assert_is_traced("out/static") == VERSION


@pytest.mark.full
def test_fetch_content_needs_libc_alone(repository):
    build_with_cmake(
        f"""set(CMAKE_C_EXTENSIONS OFF)
        include(FetchContent)
        FetchContent_Declare(unspool GIT_REPOSITORY file://{repository} GIT_TAG main)
        FetchContent_MakeAvailable(unspool)""",
        # No library, header or package of the machine can be found.
        f"-DCMAKE_FIND_ROOT_PATH={Path.cwd()}/nowhere",
        *(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("LIBRARY", "INCLUDE", "PACKAGE")),
        "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON",
    )
    (library,) = Path("out").rglob("libunspool.so.0")
    assert needed(library) == {"libc.so.6"}

    # The other project's settings and installation stay its own.
    assert "CMAKE_BUILD_TYPE:STRING=\n" in Path("out/CMakeCache.txt").read_text()
    run("cmake", "--install", "out", "--prefix", "installed")
    assert [path.name for path in Path("installed").rglob("*")] == ["bin", "static"]


def test_find_package(prefix):
    build_with_cmake(f"find_package(unspool {VERSION} REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert str(prefix) in run("ldd", "out/shared").stdout


@pytest.mark.parametrize("static", [[], ["--static"]])
def test_pkg_config(prefix, static, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", f"{prefix}/lib/pkgconfig")
    flags = run("pkg-config", *static, "--cflags", "--libs", f"unspool = {VERSION}").stdout
    Path("shop.c").write_text(PROGRAM)
    run("cc", "shop.c", *static, *shlex.split(flags), f"-Wl,-rpath,{prefix}/lib", "-o", "shop")
    assert needed("shop") == (set() if static else {"libunspool.so.0", "libc.so.6"})
    assert assert_is_traced("./shop") == VERSION


@pytest.mark.full
def test_pip_builds_the_library_into_the_package(repository, scratch):
    offline = [
        "--no-index",
        "--no-build-isolation",
        "--disable-pip-version-check",
        "--no-cache-dir",
    ]
    url = f"git+file://{repository}#subdirectory=bindings/python"
    pip = ["/usr/bin/python3", "-m", "pip", "install", *offline, "--target", "site", url]
    run(*pip, env={**os.environ, "CMAKE_BUILD_TYPE": "Debug"}, timeout=600)
    script = """import unspool
with unspool.span("checkout"):
    unspool.probe("shop", "sold", count=2)
print(open("/proc/self/maps").read())"""
    maps = assert_is_traced("/usr/bin/python3", "-c", script, env={"PYTHONPATH": "site"})
    assert f"{scratch}/site/unspool/libunspool.so.0" in maps


@pytest.mark.full
def test_julia_finds_the_library_beside_the_command(repository, prefix, scratch):
    # With no registry at all, Pkg would download one.
    registry = Path("depot/registries/Empty")
    registry.mkdir(parents=True)
    (registry / "Registry.toml").write_text(
        'name = "Empty"\nuuid = "5f0c6f0e-2f6b-4d1c-9d53-0b7f6a1c2e44"\n[packages]\n'
    )
    environment = {
        "PATH": f"{prefix}/bin",
        "HOME": str(scratch),
        "JULIA_DEPOT_PATH": f"{scratch}/depot:",
        "JULIA_PKG_OFFLINE": "true",
        "JULIA_PKG_SERVER": "",
    }
    julia = [tool("julia", "julia-1.12"), "-O0", "--project=app", "-e"]
    add = f'import Pkg; Pkg.add(url = "file://{repository}", subdir = "bindings/julia")'
    run(*julia, add, env=environment, timeout=600)
    script = """using Unspool
    @span "checkout" @probe shop sold count = 2
    foreach(println, [pathof(Unspool); Base.Libc.Libdl.dllist()])"""
    package, *libraries = assert_is_traced(*julia, script, env=environment).splitlines()
    assert package.startswith(f"{scratch}/depot/packages/")
    assert [path for path in libraries if "libunspool" in path] == [f"{prefix}/lib/libunspool.so.0"]
