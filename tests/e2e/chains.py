"""Checks on a program that runs a known chain of calls."""

from harness import AS_USER, UNSPOOL, run, started
from recordings import await_work, has_run, is_whole


def assert_chain(recording, *chain):
    inner = recording.total(chain[-1])
    right = recording.count(lambda stack: is_whole(stack) and has_run(stack, *chain))
    assert inner > 50 and right >= 0.99 * inner, recording.stacks.most_common(5)


def record_attached(user, command, *options):
    """The command takes a number of seconds, and says when it is ready."""
    with started(*(AS_USER if user.prefix else []), *command, 60) as process:
        assert process.stdout.readline() == "ready\n"
        await_work(process.pid, 20)
        recording = user.record(*options, "-d", 1, "-p", process.pid)
        process.terminate()
        process.wait()
    assert "only if" not in recording.result.stderr
    return recording


def share_of_line(function, text):
    """Of the function's samples in the last recording, those in or under the line that has it."""
    heading, *rows = run(UNSPOOL, "report", "--lines", function).stdout.splitlines()
    (row,) = [row for row in rows if text in row]
    return int(row[8:17]) / int(heading.removeprefix(f"{function}: ").split()[0])


def lines_above(function, callee):
    """The text of each line of a function that the last recording shows over the callee."""
    rows = run(UNSPOOL, "report", "--lines", function, "--focus", callee).stdout.splitlines()[3:]
    return {row[24:].strip() for row in rows if row[8:17].strip()} - {""}
