"""Fixtures for unspool as its users get it."""

import fcntl
import shutil

import pytest
from harness import BUILD, ROOT, TOOLS, missing, run, tool


def build_standalone(build):
    """The command as a single file, which takes too long to be part of every build."""
    if not (TOOLS / "sources/libmicrohttpd").exists():
        missing("what the standalone step installs")
    with open(build / "standalone.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("cmake", "--build", build, "--target", "standalone", timeout=1200)
    return max(build.glob("standalone/unspool-*"), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation of the build, which has been moved since, to a name with a space in it."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "a prefix")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the sources as they are now, committed or not, less the tests."""
    folder = tmp_path_factory.mktemp("repository") / "unspool"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build*", "tests", "*.fxt*"))
    git = [tool("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=sources")
    return folder
