"""The examples in README.md and docs/ are compiled and run, so that none can rot.

What happens to a fenced block depends on the words after its fence:

    c, cpp, julia, python, d   It is a whole program. If its first line is a comment that names a
                               file, the page's commands use it. Otherwise it is run by itself.
    sh                         It is run, after the page's earlier commands, in the same shell.
    console                    The same for its `$` lines. Their output must be the other lines,
                               apart from numbers and spacing, where `...` stands for anything.
    text, or nothing           It is not an example.
    LANGUAGE not run: REASON   It is reported as skipped.

Wherever an `unspool` command line stands, even in a sentence, its verb and options must exist.
"""

import contextlib
import functools
import os
import re
import shlex
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from bpf_tools import bpf  # noqa: F401
from harness import BUILD, ROOT, UNSPOOL, need_root, run, started, tool

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^ *```(\w*)(?: not run: (.+))?\n((?s:.*?))^ *```$", re.M)

LIBRARY = "-Wall -Wextra -Wno-missing-field-initializers -Werror $(pkg-config --libs unspool)"
RUNNERS = {
    "c": f"cc -x c example {LIBRARY} && ./a.out",
    "cpp": f"c++ -x c++ example {LIBRARY} && ./a.out",
    "d": "unspool dtrace -h -s example -o example.h",
    "julia": "julia --project=bindings/julia example",
    "python": "python3 example",
}

# Nothing else is on the examples' PATH, so none can install or reconfigure anything.
PROGRAMS = "cc c++ cpp as ld pkg-config perf bpftrace grep sleep".split()
PROGRAMS += ["luajit"]

# The reader's own programs.
STAND_INS = {
    "script.jl": "sum(sin, 1:10^7)",
    "app.py": "sum(range(10**7))",
    "app.lua": "for i = 1, 1e7 do end",
    "job.py": "import gc; gc.collect()",
}

# The reader's part: to have a process ready, and to press Ctrl-C once there is something to see.
READER = """
set -e
sudo() { "$@"; }
unspool() {
    if [[ $1 == record && " $* " == *" -p "* ]]; then set -- "$@" -d 0.3; fi
    command unspool "$@"
}
bpftrace() {
    [[ $1 == -p ]]
    until command bpftrace -q -B line "$@" | grep -m1 .; do kill -0 "$2"; sleep 0.5; done
}
"""


class Block(NamedTuple):
    place: str
    language: str
    excuse: str
    text: str

    @property
    def file(self):
        named = re.match(r"(?:/\*|//|#) ([\w-]+\.\w+)\b", self.text)
        return named[1] if named and self.language in RUNNERS else None

    @property
    def commands(self):
        if self.language == "console":
            return "\n".join(re.findall(r"^\$ (.*)", self.text, re.M))
        return self.text if self.language == "sh" else ""


def blocks(page):
    text = page.read_text()
    found = list(FENCED.finditer(text))
    assert 2 * len(found) == len(re.findall(r"^ *```", text, re.M)), f"a bad fence in {page}"
    lines = [text.count("\n", 0, match.start()) + 1 for match in found]
    return [Block(f"{page.name}:{line}", *match.groups()) for line, match in zip(lines, found)]


def session(page):
    return [block for block in blocks(page) if block.commands and not block.excuse]


def stands_alone(block):
    return block.excuse or not (block.file or block.commands or block.language in ("", "text"))


@pytest.fixture
def shell(scratch):
    """Runs a script in what looks like a checkout, with unspool installed."""
    for folder in ("bindings", "build", "examples"):
        Path(folder).symlink_to(ROOT / folder)
    for name, text in STAND_INS.items():
        Path(name).write_text(text)
    Path("unspool.pc").write_text(
        "Name: unspool\nDescription: the build\nVersion: 0\n"
        f"Cflags: -I{ROOT}/include\nLibs: -I{ROOT}/include -L{BUILD}/lib -lunspool\n"
    )
    Path("bin").mkdir()
    programs = [UNSPOOL, "/usr/bin/python3", tool("julia", "julia-1.12"), *map(tool, PROGRAMS)]
    for program in programs:
        Path("bin", Path(program).name).symlink_to(program)
    environment = {
        "PATH": f"{scratch}/bin",
        "LD_LIBRARY_PATH": f"{BUILD}/lib",
        "PYTHONPATH": f"{ROOT}/bindings/python",
        "PYTHONDONTWRITEBYTECODE": "1",
        "JULIA_DEPOT_PATH": f"{BUILD}/julia-depot:",
        **dict.fromkeys(["HOME", "TMPDIR", "JITDUMPDIR", "PKG_CONFIG_PATH"], str(scratch)),
    }

    def run_script(script):
        with open("log", "w") as log:
            options = {"env": environment, "stdout": log, "stderr": log, "start_new_session": True}
            with started(tool("bash"), "-c", READER + script, **options) as bash:
                try:
                    status = bash.wait(300)
                finally:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(bash.pid, signal.SIGKILL)
        assert status == 0, Path("log").read_text()

    return run_script


@pytest.mark.parametrize(
    "block", [b for page in PAGES for b in blocks(page) if stands_alone(b)], ids=lambda b: b.place
)
def test_a_program_that_stands_alone(block, shell):
    if block.excuse:
        pytest.skip(f"{block.place} is not run: {block.excuse}")
    assert block.language in RUNNERS, "say how it is run, or why it is not"
    Path("example").write_text(block.text)
    shell(RUNNERS[block.language])


def shape(output):
    return " ".join(re.sub(r"\d+", "0", output).split())


@pytest.mark.full
@pytest.mark.parametrize("page", [p for p in PAGES if session(p)], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, shell, request):
    script = ""
    for block in session(page):
        # `set -e` overlooks a failure on the left of &&, unless it is the last thing in a function.
        for line in block.commands.replace("\\\n", "").splitlines():
            script += f"line() {{ :\n{line}\n}}; echo {block.place}; line >>{block.place}\n"
    assert not re.search(r"-p \d", script), "write PID: a number would be a stranger's process"
    if "sudo " in script:
        need_root()
    if "--engine bpf" in script:
        request.getfixturevalue("bpf")
    if re.search(r"\bPID\b", script):
        script = "build/examples/tinyjit 300 & subject=$!\n" + script
    for block in blocks(page):
        if block.file:
            Path(block.file).write_text(block.text)
    shell(re.sub(r"\bPID\b", "$subject", script))

    for block in session(page):
        if block.language == "console":
            shown = shape(re.sub(r"^\$ .*", "", block.text, flags=re.M))
            pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
            assert re.fullmatch(pattern, shape(Path(block.place).read_text())), block.place


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes(page):
    used = "".join(block.commands for block in session(page))
    for block in blocks(page):
        assert not block.file or block.excuse or block.file in used, f"{block.place} is never used"
        is_command = re.match(r"(sudo )?unspool \w+ [^[(]*$", block.text.split("\n")[0])
        assert block.language or not is_command, f"{block.place} should be marked as sh"


@functools.cache
def help_for(*verb):
    return run(UNSPOOL, *verb, "--help").stdout


def faults(line):
    """What `unspool --help` and `unspool VERB --help` do not know in a command line."""
    verb, *words = shlex.split(re.sub(r"[][()]", " ", line), comments=True)
    if verb != "VERB" and not re.search(rf"(^  |unspool ){verb}\b", help_for(), re.M):
        return [verb]
    words = words[: words.index("--")] if "--" in words else words
    known, unknown = help_for(verb) if verb != "VERB" else "--help", []
    for word, value in zip(words, [*words[1:], ""]):
        if re.match(r"--?[a-zA-Z]", word):
            option = word.split("=")[0] if word.startswith("--") else word[:2]
            found = re.search(
                rf"(?<![\w-]){option}(?:[= ](\w+(?:\|\w+)+)|(?![a-z-])|(?<=-x))", known
            )
            choices = found and found[1] and value.islower() and found[1].split("|")
            if not found or (choices and not set(value.split("|")) <= set(choices)):
                unknown.append(word)
    return unknown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_line_is_valid(page):
    verbs = "|".join(re.findall(r"^  (\w+)  ", help_for(), re.M))
    spans = re.findall(r"`([^`]+)`", FENCED.sub("", page.read_text()))
    spans = [re.sub(rf"^(?!dtrace)(?=({verbs}) -)", "unspool ", " ".join(s.split())) for s in spans]
    shown = [b.text.replace("\\\n", "") for b in blocks(page) if b.language not in RUNNERS]
    start = r"(?:^|\$ |sudo |&& |; |build/)unspool (?=[a-zA-Z])"
    lines = re.findall(rf"{start}(.*?)(?= &| \| [a-z]|;| >|$)", "\n".join(spans + shown), re.M)
    assert {line: faults(line) for line in lines if faults(line)} == {}


def test_a_wrong_command_line_is_noticed():
    assert faults("recrod -p PID") == ["recrod"]
    assert faults("record --wal -z --engine ebpf -- ls --all") == ["--wal", "-z", "--engine"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
