"""A captured thread gives exactly the frames of its program's source, with no process left."""

import re

import captures
import pytest
from captures import REPLAY, WORKLOADS, capture
from harness import run
from recordings import is_whole

pytestmark = pytest.mark.usefixtures("scratch")


def replayed(command):
    """Each stack, as a list of (name, line). It is the same as it was while the process lived."""
    files = capture(command, 12)
    texts = run(REPLAY, *files).stdout.split("\n\n")[:-1]
    assert [f"{text}\n" for text in texts] == [f.with_suffix(".stack").read_text() for f in files]
    rows = [[line.rsplit(" ", 1) for line in text.splitlines()] for text in texts]
    return [[(name, int(line)) for name, line in stack] for stack in rows]


def line_of(source, text):
    lines = (WORKLOADS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def assert_chain(stacks, root, source, calls, leaf, leaf_texts, is_shown=lambda name: True):
    """`calls` gives each caller, and some text of the line at which it calls the next."""
    callers = [(name, line_of(source, text)) for name, text in calls.items()]
    right = [[*callers, (leaf, line_of(source, text))] for text in leaf_texts]
    in_leaf = [stack for stack in stacks if leaf in dict(stack)]
    cut = [stack for stack in in_leaf if not is_whole([name for name, _ in stack])]
    for stack in in_leaf:
        shown = [frame for frame in stack if is_shown(frame[0])]
        if stack in cut:
            assert shown in [chain[-len(shown) :] for chain in right]
        else:
            assert re.fullmatch(root, stack[0][0]) and shown in right
    assert len(cut) < 1 and len(in_leaf) >= 3


@pytest.mark.variants
@pytest.mark.parametrize("version", captures.CPYTHONS)
def test_cpython(version):
    calls = {"<module>": "main(float(", "main": "qsort((ctypes"}
    calls |= {f"level{n}": f"return level{n + 1}()" for n in (1, 2, 3)}
    leaf_texts = ["def level4", "    x = 1", "for i in range", "x = (x * 31", "return x"]
    stacks = replayed(captures.cpython(version))
    # The interpreter has a `main` too.
    stacks = [
        [f for f in s if f[0] != "main" or ("<module>" in dict(s[: s.index(f)]))] for s in stacks
    ]
    shown = re.compile(r"<module>|main|level\d").fullmatch
    assert_chain(stacks, "_start", "chain.py", calls, "level4", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("mode", ["-Xint", "-XX:TieredStopAtLevel=1", "-Xmixed"])
@pytest.mark.parametrize("version", [8, 11, 17, 21, 23, 25])
def test_hotspot(version, mode):
    calls = {"Chain.main": "x = level1(x)"}
    calls |= {f"Chain.level{n}": f"return level{n + 1}(" for n in (1, 2, 3)}
    stacks = replayed(captures.hotspot(version, mode))
    shown = re.compile(r"Chain\.").match
    leaf_texts = ["i < 100_", "return x;"]
    assert_chain(stacks, "_*clone3?", "Chain.java", calls, "Chain.level4", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("version", ["current", "1.19"])
def test_go(version):
    calls = {"main.main.func1": "sink += level1"}
    calls |= {f"main.level{n}": f"return level{n + 1}(" for n in (1, 2, 3)}
    leaf_texts = ["func level4", "i < n; i++", "x = inlined(", "\treturn x"]
    stacks = replayed(captures.go(version))
    shown = re.compile(r"main\.(?!inlined)").match
    assert_chain(stacks, "runtime.goexit", "chain.go", calls, "main.level4", leaf_texts, shown)
    for stack in stacks:
        for caller, (name, _) in zip(stack, stack[1:]):  # a signal's handler may be above them
            assert name != "main.inlined" or caller == (
                "main.level4",
                line_of("chain.go", "x = inl"),
            )


@pytest.mark.variants
@pytest.mark.parametrize("mode", ["-joff", "-jon"])
@pytest.mark.parametrize("build", ["luajit2", "luajit-conda", "luajit-openresty", "debian"])
def test_luajit(build, mode):
    calls = {"main chunk": "run() --", "run": "ffi.C.qsort(", "<chain.lua:21>": "  level1()"}
    calls |= {"level1": "level2(20000)", "level2": "level3(n) + 1", "level3": "level4(n) + 1"}
    leaf_texts = ["function level4", "sum = 0", "for i = 1", "return sum"]
    stacks = replayed(captures.luajit(build, mode))
    shown = re.compile(r"main chunk|run|<chain.*|level\d").fullmatch
    assert_chain(stacks, "_start", "chain.lua", calls, "level4", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("version", [8, 9, 10])
def test_dotnet(version):
    calls = {"Chain.Main": "// the plain chain"}
    calls |= {f"Chain.Level{n}": f"long Level{n}(" for n in (1, 2, 3)}
    leaf_texts = ["long x = n", "while (n--", "x = x * 31", "return x"]
    stacks = replayed(captures.dotnet(version))
    shown = re.compile(r"Chain\.").match
    assert_chain(stacks, r"\[dotnet\+.*", "chain.cs", calls, "Chain.Level4", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("flags", [["--jitless"], ["--no-opt", "--no-maglev"], ["--no-opt"], []])
@pytest.mark.parametrize("version", [20, 22, 25, 26, 24])
def test_v8(version, flags):
    calls = {"(anonymous chain.js:1)": "sum ^= run", "level1": "return level2("}
    calls |= {"level2": "return level3(", "level3": "level4(n)) + 3"}
    leaf_texts = ["function level4", "let x = n", "while (n--", "return x"]
    stacks = replayed(captures.v8(version, *flags))
    shown = re.compile(r"level|.*chain\.js").match
    assert_chain(stacks, "_start", "chain.js", calls, "level4", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("mode", ["tracing", "function", "plain"])
@pytest.mark.parametrize("version", ["8.0", "8.1", "8.5", "8.2"])
def test_php(version, mode):
    calls = {"{main}": "array_map("}
    calls |= {f"level{n}": f"return level{n + 1}(" for n in (1, 2, 3)}
    leaf_texts = ["function level4", "$x = 1;", "$i < $n", "$x * 31", "return $x"]
    stacks = replayed(captures.php(version, mode))
    # The JIT's code has no line, nor has a frame in the instant that it is entered or left.
    lineless = {("level4", 0): ("level4", line_of("chain.php", "function level4"))}
    assert mode != "plain" or sum(("level4", 0) in stack for stack in stacks) < 2
    stacks = [[lineless.get(frame, frame) for frame in stack] for stack in stacks]
    shown = re.compile(r"\{main\}|level\d").fullmatch
    assert_chain(stacks, "_start", "chain.php", calls, "level4", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("version", [26, 27, 28, 29, 25])
def test_beam(version):
    calls = {"chain:main/1": "repeat(Work, Used +", "chain:repeat/2": "    level1(Work),"}
    calls |= {f"chain:level{n}/1": f"level{n}(Work) ->" for n in (1, 2, 3)}
    leaf_texts = ["level4(0, X)", "% the loop"]
    stacks = replayed(captures.beam(version, "plain", "+sbwtdcpu", "none", "+sbwtdio", "none"))
    shown = re.compile("chain:").match
    root = r"\[Erlang process]"
    assert_chain(stacks, root, "chain.erl", calls, "chain:level4/2", leaf_texts, shown)


@pytest.mark.variants
@pytest.mark.parametrize("version", ["3.2", "3.3", "3.4", "4.0", "debian"])
def test_ruby(version):
    calls = {"<main>": "Chain.main(", "Chain.main": "sort_by", "block in Chain.main": "sort_by"}
    calls |= {f"Chain#level{n}": f"level{n + 1} + 1" for n in (1, 2, 3)}
    leaf_texts = ["x = i = 1", "x * 31", "# the result", "end # of level4"]
    stacks = replayed(captures.ruby(version, flags=()))
    shown = re.compile(r"<main>|.*Chain").match
    assert_chain(stacks, "_start", "chain.rb", calls, "Chain#level4", leaf_texts, shown)
