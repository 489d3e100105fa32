"""Makes recordings and reads them back."""

import json
import shutil
import time
from collections import Counter
from pathlib import Path

from chance import Labels
from harness import AS_USER, PROGRAMS, UNSPOOL, run, started


class Recording:
    def __init__(self, path="unspool.fxt"):
        self.path = path
        self.report = json.loads(run(UNSPOOL, "report", path, "--json").stdout)
        self.samples = self.report["samples"]
        self.stacks = Counter()  # as far as the program's own frames go, whatever the engine
        self.stacks_with_kernel = Counter()
        self.stacks_as_shown = Counter()  # as exports have them, with namesakes told apart
        # Whether a namesake was sampled is often chance, so stacks have bare names.
        bare = {row["name"]: row["bare_name"] for row in self.report["functions"]}
        for line in run(UNSPOOL, "export", path, "--format", "folded").stdout.splitlines():
            frames, count = line.rsplit(" ", 1)
            stack = tuple(bare.get(frame, frame) for frame in frames.split(";"))
            self.stacks_as_shown[tuple(frames.split(";"))] += int(count)
            self.stacks_with_kernel[stack] += int(count)
            self.stacks[tuple(";".join(stack).split(";[kernel];")[0].split(";"))] += int(count)

    def count(self, condition):
        return sum(count for stack, count in self.stacks.items() if condition(stack))

    def total(self, function):
        return self.count(lambda stack: function in stack)

    def whole_stacks(self):
        return [stack for stack in self.stacks if is_whole(stack)]

    def calls(self):
        """Each (caller, callee), of incomplete stacks too."""
        known = (stack if is_whole(stack) else stack[1:] for stack in self.stacks)
        return {call for stack in known for call in zip(stack, stack[1:])}

    def callers(self, function):
        """None is among them if a whole stack begins with it."""
        callers = {caller for caller, callee in self.calls() if callee == function}
        return callers | {None for stack in self.stacks if stack[0] == function}

    def cut_for(self, reason):
        return self.report["incomplete"].get(reason, 0)

    def assert_bpf_sufficed(self):
        """A recorder that is kept from running cuts stacks, and then pauses, so this is a bound."""
        first, *helpers = self.report["engine"].split("+")
        assert first == "bpf" and len(helpers) < 1

    def assert_cut_only_for(self, *reasons):
        """Time that is known from a clock alone had no stack to be cut."""
        unwalked = {"thread ended between samples", "not caught running"}
        labels = Labels(self.report["incomplete"].keys() - unwalked)
        assert labels <= set(reasons), self.report["incomplete"]

    def assert_whole_after(self, seconds, reason, share=1):
        """The first stacks may be cut for that reason, while the recorder learns."""
        self.assert_cut_only_for(reason)
        late = json.loads(run(UNSPOOL, "report", self.path, "--json", "--from", seconds).stdout)
        assert late["whole"] >= share * late["samples"] > 100, late["incomplete"]

    def assert_callers(self, function, is_right, at_least=100):
        """Every whole stack that has the function is right, and 99% of its stacks are whole."""
        whole = self.count(lambda stack: function in stack and is_whole(stack))
        assert [s for s in self.whole_stacks() if function in s and not is_right(s)] == []
        assert whole >= max(at_least, 0.99 * self.total(function)), self.report["incomplete"]

    def assert_whole(self, share, at_least=100, unless=None):
        """`unless` is the reason of time that no walk was tried for, and which is left out."""
        assert self.samples >= at_least
        walked = self.samples - self.cut_for(unless)
        incomplete = Counter()
        for stack, count in self.stacks.items():
            incomplete[stack[:2]] += 0 if is_whole(stack) else count
        assert self.report["whole"] >= share * walked, (self.samples, +incomplete)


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


def as_user(*programs):
    """Copies programs to the working directory, where an ordinary user can run them."""
    return [shutil.copy(program, Path.cwd()) for program in programs]


def record_as_user(*arguments, program, denied=None, prefix=()):
    """Records `program` (a path and its arguments), with neither running as root."""
    unspool, deny, copy = as_user(UNSPOOL, PROGRAMS / "deny", program[0])
    prefix = [*prefix, *AS_USER, *([deny, denied] if denied else [])]
    return record(*arguments, "--", copy, *program[1:], prefix=prefix, unspool=unspool)


def assert_survives_garbling(*command, after=0):
    """A runtime's tables are untrusted: whatever they hold, the recording is made and opens."""
    shim = ["env", f"LD_PRELOAD={PROGRAMS / 'libgarbler.so'}", f"GARBLE_AFTER={after}"]
    with started(*command, 100) as program:
        wait_until(lambda: cpu_ticks(program.pid) > 50)
        recording = record("--engine", "pause", "-p", program.pid, prefix=shim, errors="replace")
        assert program.poll() is None and recording.samples > 0
        program.terminate()  # so that it removes its own files
        program.wait()
    return recording


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11])


def await_work(pid, ticks):
    goal = cpu_ticks(pid) + ticks
    wait_until(lambda: cpu_ticks(pid) > goal)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:  # not a bound that chance can miss
            raise TimeoutError(f"waited for {seconds} seconds")
        time.sleep(0.01)
    return result


def work_until_written(program, path="unspool.fxt"):
    """A script for a recorded shell, after which the recording has samples."""
    return f"until [ $(stat -c %s {path}) -gt 4000 ]; do {program} alternate 0.05; done"


def has_samples(path="unspool.fxt"):
    return run(UNSPOOL, "export", path, "--format", "folded", status=None).stdout != ""
