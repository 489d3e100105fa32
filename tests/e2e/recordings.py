"""Makes recordings and reads them back."""

import json
from collections import Counter

from harness import UNSPOOL, run


class Recording:
    def __init__(self, path="unspool.fxt"):
        self.path = path
        self.report = json.loads(run(UNSPOOL, "report", path, "--json").stdout)
        self.samples = self.report["samples"]
        self.stacks = Counter()
        for line in run(UNSPOOL, "export", path, "--format", "folded").stdout.splitlines():
            frames, count = line.rsplit(" ", 1)
            self.stacks[tuple(frames.split(";"))] = int(count)

    def count(self, condition):
        return sum(count for stack, count in self.stacks.items() if condition(stack))

    def total(self, function):
        return self.count(lambda stack: function in stack)

    def whole_stacks(self):
        return [stack for stack in self.stacks if is_whole(stack)]

    def assert_whole(self, share, at_least=100):
        assert self.samples >= at_least
        incomplete = {
            stack[-3:] + stack[:2]: n for stack, n in self.stacks.items() if not is_whole(stack)
        }
        assert self.report["whole"] >= share * self.samples, (self.samples, incomplete)


def is_whole(stack):
    return not stack[0].startswith("[incomplete: ")


def has_run(stack, *functions):
    """Whether the functions appear in the stack one directly after another."""
    return any(stack[i : i + len(functions)] == functions for i in range(len(stack)))


def record(*arguments, prefix=(), unspool=UNSPOOL, **options):
    """Runs `unspool record` in the working directory. What it printed is in `.result`."""
    result = run(*prefix, unspool, "record", *arguments, **options)
    recording = Recording()
    recording.result = result
    return recording
