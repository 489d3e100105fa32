"""`--span` keeps what the span's own task did, wherever it ran, and nothing of other tasks."""

import json
import shutil
from pathlib import Path

import pytest
from captures import CPYTHONS
from harness import BUILD, ROOT, UNSPOOL, run, started, tool
from recordings import as_user, wait_until
from series import files
from timeline import ask_perfetto, events_in

pytestmark = pytest.mark.usefixtures("scratch")

ROUNDS, TURNS = 8, 30


def workload(language, suffix):
    """Copies of the binding, the library and the script, which any user can read."""
    shutil.copytree(ROOT / "bindings" / language, "binding")
    script = ROOT / "tests/workloads" / f"span_tasks.{suffix}"
    library, script = as_user(BUILD / "lib/libunspool.so.0", script)
    return ["env", f"HOME={Path.cwd()}", f"UNSPOOL_LIBRARY={library}"], [script, ROUNDS, TURNS]


def python(version):
    program = "/usr/bin/python3" if version == "3.11" else tool("python", f"python-{version}")
    environment, script = workload("python", "py")
    return [*environment, "PYTHONPATH=binding", program, "-B", *script]


def julia(version, threads):
    environment, script = workload("julia", "jl")
    options = ["--project=binding", "--compiled-modules=no", f"--threads={threads}"]
    return [*environment, tool("julia", f"julia-{version}"), *options, *script]


def report(*options, path="unspool.fxt"):
    return json.loads(run(UNSPOOL, "report", path, "--json", *options).stdout)


def samples_in(function, *options, path="unspool.fxt"):
    folded = run(UNSPOOL, "export", path, "--format", "folded", *options).stdout.splitlines()
    stacks = (line.rsplit(" ", 1) for line in folded)
    return sum(int(count) for stack, count in stacks if function in stack.split(";"))


def assert_follows_tasks(spans):
    own, others = samples_in("inside"), samples_in("outside")
    kept = [samples_in(function, "--span", "chosen") for function in ("inside", "outside")]
    print(f"kept {kept[0]} of its own {own} samples, and {kept[1]} of the others' {others}")
    assert kept[0] >= 0.97 * own > 50 and kept[1] < 0.01 * others

    chosen = report("--span", "chosen")
    counts = {row["name"]: row["count"] for row in chosen["spans"]}
    assert counts == {"chosen": spans, "mine": spans * TURNS}
    assert [(row["name"], row["count"]) for row in chosen["instants"]] == [("mine", spans * TURNS)]
    assert not any(row["unfinished"] or row["end_lost"] for row in chosen["spans"])


@pytest.mark.variants
@pytest.mark.parametrize("version", [version for version in CPYTHONS if version != "3.9"])
def test_asyncio(user, version):
    user.record("--", *python(version))
    assert_follows_tasks(2 * ROUNDS)


LASTING = """
import asyncio, sys, unspool

async def main():
    with unspool.span("chosen"):
        print(flush=True)
        sys.stdin.read()

asyncio.run(main())
"""


def test_a_span_follows_its_task_into_later_files():
    command = ["env", f"PYTHONPATH={ROOT}/bindings/python", "/usr/bin/python3", "-Bc", LASTING]
    with started(UNSPOOL, "record", "--every", 0.2, "--", *command) as recorder:
        recorder.stdout.readline()
        before = len(files())
        wait_until(lambda: len(files()) >= before + 3)
        recorder.communicate()
    events = (event for path in files() for event in events_in(path))
    beginnings = [event["args"] for event in events if event["type"] == "async_begin"]
    assert len({arguments["[task]"] for arguments in beginnings}) == 1 < len(beginnings)


@pytest.mark.variants
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("version", ["1.10", "1.12"])
def test_julia(user, version, threads):
    user.record("--", *julia(version, threads))
    assert_follows_tasks(2 * ROUNDS + ROUNDS // 2)
    named = "name = 'chosen' and extract_arg(arg_set_id, '[task]') is not null"
    slices = ask_perfetto("unspool.fxt", chosen=f"select count(*) from slice where {named}")
    assert slices == {"chosen": [str(2 * ROUNDS + ROUNDS // 2)]}
