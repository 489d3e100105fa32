"""What the tests of `unspool dtrace` and libusdt share."""

import time
from pathlib import Path

from harness import need_root, started, tool


def trace_until_seen(program, script, expected):
    """Prompts the program with empty lines, under bpftrace, until bpftrace has printed each of the
    expected lines. Probes are attached one by one, so no single round is sure to show them all.
    Returns the program's answers."""
    need_root()
    answers, seen, deadline = set(), set(), time.monotonic() + 60
    command = [tool("bpftrace"), "-q", "-B", "line", "-p", program.pid, "-e", script]
    with open("trace", "w") as output, started(*command, stdout=output) as tracer:
        while not expected <= seen:
            assert tracer.poll() is None and time.monotonic() < deadline, seen
            print(file=program.stdin, flush=True)
            answers.add(program.stdout.readline())
            time.sleep(0.02)
            seen = set(Path("trace").read_text().splitlines())
    return answers
