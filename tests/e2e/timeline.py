"""Drives tests/programs/traced.c, and reads the traces that come of it."""

import contextlib
import json
import os
import signal
import subprocess
from collections import Counter, defaultdict

from harness import PROGRAMS, UNSPOOL, perfetto, run, started
from probe_tools import until

TRACED = PROGRAMS / "traced"
GAP = "[events lost]"
MEMORY = ("unspool", "memory")


def environment(**variables):
    return {**os.environ, **variables}


def traced(*commands, status=0, **variables):
    """Runs the commands, and returns their results."""
    output = run(TRACED, *commands, status=status, env=environment(**variables)).stdout
    return [int(line) for line in output.split()]


@contextlib.contextmanager
def conversing(*command, **options):
    """A running `traced`, as a function that gives it a command and returns the result."""
    with started(*command, **options) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        ask.process = process
        ask("enabled")
        yield ask


@contextlib.contextmanager
def attached(pid, *options, trace="r.fxt", prefix=()):
    """A recorder that has invited the process. Its last words are in `.said` afterwards."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(trace)
    command = [*prefix, UNSPOOL, "record", "-o", trace, *options, "-p", pid]
    with started(*command, stderr=subprocess.PIPE) as recorder:
        until(lambda: os.path.exists(trace) or recorder.poll() is not None)
        yield recorder
        recorder.send_signal(signal.SIGTERM)
        recorder.said = recorder.communicate(timeout=60)[1]
        assert recorder.returncode in (0, -signal.SIGKILL), recorder.said


def report(trace):
    return json.loads(run(UNSPOOL, "report", "--json", trace).stdout)


def events_in(trace):
    """What the programs emitted, without what the recorder adds."""
    events = (record for record in records(trace) if "category" in record)
    return [event for event in events if (event["category"], event.get("name")) != MEMORY]


def records(trace):
    result = run(UNSPOOL, "cat", "--json", trace)
    assert result.stderr == ""
    return json.loads("[" + ",".join(result.stdout.splitlines()) + "]")


def spans_in(events):
    """The beginnings, each with its "end" if it has one. An end must have a beginning."""
    spans, stacks = [], defaultdict(list)
    for event in sorted((e for e in events if "category" in e), key=lambda e: e["time_ns"]):
        stack = stacks[event["tid"]]
        if event["type"] == "begin":
            spans.append({**event, "parent": stack[-1]["name"] if stack else None})
            stack.append(spans[-1])
        elif event["type"] == "end":
            stack.pop()["end"] = event
    return spans


def finished(trace):
    """How many spans of each name began and ended."""
    return Counter(span["name"] for span in spans_in(records(trace)) if "end" in span)


def losses(events):
    total = Counter()
    for event in events:
        if event["type"] == "async_begin" and event["name"] == GAP:
            total[event["args"]["reason"]] += event["args"]["count"]
    return total


def ask_perfetto(trace, **queries):
    """Each query's rows, from one load of the trace, which must raise no import error."""
    queries["errors"] = "select name from stats where severity != 'info' and value > 0"
    union = " union all ".join(
        f"select '{key}', * from ({query})" for key, query in queries.items()
    )
    answers = {key: [] for key in queries}
    for key, row in perfetto(trace, " ".join(union.split())):
        answers[key].append(row)
    assert answers.pop("errors") == []
    return answers
