"""The .deb of this build, unpacked. `./dev package` makes the same from the source archive."""

import re
from pathlib import Path

import pytest
from harness import BUILD, run, tool
from help_text import VERSION
from recordings import record


def owner(soname):
    """The Debian package that has a library."""
    return run("dpkg-query", "--search", f"*/x86_64-linux-gnu/{soname}").stdout.split(":")[0]


@pytest.mark.full
def test_the_package_works_and_depends_on_all_that_it_loads(scratch):
    tool("dpkg-shlibdeps")
    settings = ["-D", "CPACK_PACKAGE_CONTACT=test", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none"]
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", scratch, *settings, timeout=600)
    (deb,) = scratch.glob(f"unspool_{VERSION}_*.deb")
    run("dpkg-deb", "--extract", deb, "root")
    usr = scratch / "root/usr"

    run("cc", usr / "share/doc/unspool/examples/tinyjit.c", f"-I{usr}/include", "-O2",
        usr / "lib/libunspool.a", "-o", "tinyjit")  # fmt: skip
    assert record("--", "./tinyjit", 0.3, unspool=usr / "bin/unspool").total("mix_bits") > 0
    assert "mix_bits" in run(usr / "bin/unspool", "report").stdout
    assert "-s FILE.d" in run(usr / "libexec/unspool/dtrace", "--help").stdout
    for path in (
        "doc/unspool/copyright",
        "man/man1/unspool.1.gz",
        "zsh/vendor-completions/_unspool",
    ):
        assert Path(usr, "share", path).exists()

    # Whether the loader or dlopen() asks for it, a library's name is a string of its own.
    loaded = re.findall(rb"\0(lib[\w.+-]+\.so\.[\d.]+)(?=\0)", (usr / "bin/unspool").read_bytes())
    assert {b"libc.so.6", b"libcurl.so.4"} <= set(loaded)
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert {owner(name.decode()) for name in loaded} == {d.split()[0] for d in depends.split(",")}
