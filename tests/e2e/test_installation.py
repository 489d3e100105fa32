"""The man pages and the systemd unit, as they are installed."""

import os
import re
from pathlib import Path

from harness import ROOT, UNSPOOL, run, tool
from help_text import options, verbs


def man(prefix, page):
    environment = {"MANPATH": f"{prefix}/share/man", "MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
    result = run(tool("man"), "--warnings", page, env={"PATH": "/usr/bin:/bin", **environment})
    assert result.stderr == ""
    return result.stdout


def sources(folder):
    return "".join(path.read_text() for path in (ROOT / folder).rglob("*.[ch]"))


def test_each_verb_has_a_page_that_says_what_its_help_does(prefix):
    overview = man(prefix, "unspool")
    for verb in verbs():
        assert f"unspool-{verb}(1)" in overview
        page = man(prefix, f"unspool-{verb}")
        listed = re.findall(r"^ {7}(-[\w-]+)(?:, (--[\w-]+))?", page, re.M)
        assert {name for names in listed for name in names if name} == set(options(verb)) != set()
        assert run(UNSPOOL, verb, "--help").stdout.splitlines()[-1].strip() in page
        assert (prefix / re.search(r"PREFIX/(\S+\.md)", page)[1]).exists()


def test_the_library_has_a_page_under_the_name_of_each_function(prefix):
    page = man(prefix, "usp_probe_new")
    assert "usp_probe *usp_probe_new(usp_provider *provider," in page and "USP_SPAN(...)" in page
    public = set(re.findall(r"usp_\w+", (ROOT / "lib/libunspool.map").read_text()))
    assert public == {path.stem for path in prefix.glob("share/man/man3/usp_*")}
    for_macros = {name for name in public if name.startswith("usp_trace_site_")}
    assert public - set(re.findall(r"(usp_\w+)[(;]", page)) <= for_macros


def test_the_pages_name_the_variables_that_are_read(prefix):
    internal = {
        "UNSPOOL_RECORDER",
        "UNSPOOL_COMMAND",
        "UNSPOOL_MALLOC",
        "UNSPOOL_LD",
        "UNSPOOL_DTRACE_BOOL",
    }
    of_library = set(re.findall(r'"(UNSPOOL_\w+)"', sources("lib"))) - internal
    of_command = set(re.findall(r'"(UNSPOOL_\w+)"', sources("tool"))) - internal - of_library
    assert set(re.findall(r"\bUNSPOOL_\w+", man(prefix, "libunspool"))) == of_library
    assert set(re.findall(r"\bUNSPOOL_\w+", man(prefix, "unspool"))) == of_command


def test_the_unit_is_sound(prefix, scratch):
    unit = (prefix / "lib/systemd/system/unspool@.service").read_text()
    # systemd would look for the command in /usr/local/bin and /usr/bin.
    Path("unspool@.service").write_text(unit.replace("ExecStart=unspool", f"ExecStart={UNSPOOL}"))
    Path("shop.service").write_text("[Service]\nExecStart=/bin/true\n")
    verify = [tool("systemd-analyze"), "verify", "./unspool@shop.service"]
    assert run(*verify, env={**os.environ, "MANPATH": f"{prefix}/share/man"}).stderr == ""
    used = set(re.findall(r"[ =](--?[a-zA-Z]+)", unit.replace("enable --now", "")))
    assert {"--every", "--push"} <= used <= set(options("record"))
