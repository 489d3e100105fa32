"""What it costs to profile real programs, beside perf, samply and each runtime's usual profiler.

UNSPOOL_JOBS chooses among the jobs, and UNSPOOL_ROUNDS says how often each runs.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import profilers
from interpreter import AS_NOBODY, works
from jobs import JOBS, Job
from measuring import UNSPOOL, Figure
from profilers import Profiler

ROUNDS = int(os.environ.get("UNSPOOL_ROUNDS", 9))
PATIENCE = 12  # times our own CPU time
HUNG = 10  # times the job's own time
# The job is timed from inside, so that no recorder's start or end counts as the job's.
TIMED = """
start=$EPOCHREALTIME
(echo $BASHPID >out/pid; exec "$@" &>out/log)
status=$? end=$EPOCHREALTIME
{ echo $status $start $end; times; } >out/times
"""


@dataclass
class Usage:
    ended: float
    cpu: float  # with its children's
    own_peak: int  # bytes, of the first process alone
    peak: int  # of the largest


@dataclass
class Run:
    seconds: float
    job_cpu: float
    job_ended: float
    usage: Usage


@dataclass
class Result:
    samples: int
    whole: int
    size: int
    report_cpu: float
    delay: float  # from the job's exit to the end of the report


def own_peak(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def run(command: list[object], folder: Path, output: str, limit: float = 600) -> Usage:
    """A process's peak goes with it, so it is read while the process runs."""
    words = [str(word) for word in command]
    with open(folder / "out" / output, "w") as file, open(folder / "errors", "w") as errors:
        process = subprocess.Popen(words, cwd=folder, stdout=file, stderr=errors, process_group=0)
    peak, deadline = 0, time.time() + limit
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, own_peak(process.pid))
        time.sleep(0.02)
        if time.time() > deadline:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise TimeoutError(" ".join(words))
    process.returncode, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
    if process.returncode:
        raise SystemExit(f"bench: {' '.join(words)} failed:\n{(folder / 'errors').read_text()}")
    return Usage(time.time(), usage.ru_utime + usage.ru_stime, peak, usage.ru_maxrss * 1024)


def empty_out(folder: Path) -> Path:
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    out.chmod(0o777)
    return out


def run_job(
    job: Job, profiler: Profiler | None, user: list[object], folder: Path, limit: float = 600
) -> Run:
    out = empty_out(folder)
    before, options = (profiler.before, profiler.options) if profiler else ([], [])
    command = [*user, *before, "bash", "timed.sh", *job.program, *options, *job.arguments]
    usage = run(command, folder, "recorder", limit)
    status, start, end, *times = (out / "times").read_text().split()
    if status != "0":
        raise SystemExit(f"bench: {job.name} failed:\n{(out / 'log').read_text()[-2000:]}")
    cpu = sum(int(each.split("m")[0]) * 60 + float(each.split("m")[1][:-1]) for each in times)
    return Run(float(end) - float(start), cpu, float(end), usage)


def read_result(profiler: Profiler, last: Run, user: list[object], folder: Path) -> Result:
    report = run([*user, *profiler.report], folder, "report") if profiler.report else None
    stacks = list(profiler.read(folder / "out"))
    return Result(
        sum(count for _, count in stacks),
        sum(count for is_whole, count in stacks if is_whole),
        (folder / profiler.file).stat().st_size,
        report.cpu if report else 0,
        (report or last.usage).ended - last.job_ended,
    )


class Trial:
    """One profiler's runs of one job, each beside the plain run of the same round."""

    def __init__(self, profiler: Profiler, rounds: int, reports: int = 1):
        self.profiler, self.rounds, self.reports = profiler, rounds, reports
        self.hangs = 0
        self.runs: list[Run] = []
        self.plain_runs: list[Run] = []
        self.results: list[Result] = []

    def take_turn(self, job: Job, plain: Run, user: list[object], folder: Path) -> None:
        if len(self.runs) == self.rounds:
            return
        try:
            self.runs.append(run_job(job, self.profiler, user, folder, HUNG * plain.seconds))
        except TimeoutError:
            if self.profiler.before:
                raise
            self.hangs += 1  # Julia's own profiler can deadlock it
            return
        except SystemExit:
            if self.profiler is not profilers.PY_SPY:
                raise
            return  # it looks for Python only once, which may be too early
        self.plain_runs.append(plain)
        if len(self.results) < self.reports:
            self.results.append(read_result(self.profiler, self.runs[-1], user, folder))
        Path(f"/tmp/perf-{int((folder / 'out/pid').read_text())}.map").unlink(missing_ok=True)

    def pairs(self) -> Iterator[tuple[Run, Run]]:
        return zip(self.runs, self.plain_runs)

    def slowdown(self) -> float:
        return median(one.seconds / plain.seconds for one, plain in self.pairs())

    def cpu(self) -> float:
        """For a profiler inside the program, this and the memory are what the program gains."""
        if self.profiler.before:
            return median(one.usage.cpu - one.job_cpu for one in self.runs)
        return median(one.job_cpu - plain.job_cpu for one, plain in self.pairs())

    def cpu_with_report(self) -> float:
        return self.cpu() + median(result.report_cpu for result in self.results)

    def megabytes(self) -> float:
        if self.profiler.before:
            return median(one.usage.own_peak for one in self.runs) / 1e6
        return median(one.usage.peak - plain.usage.peak for one, plain in self.pairs()) / 1e6

    def bytes_a_sample(self) -> float:
        return median(result.size / max(result.samples, 1) for result in self.results)

    def whole(self) -> float:
        return median(100 * result.whole / max(result.samples, 1) for result in self.results)

    def delay(self) -> float:
        return median(result.delay for result in self.results)

    def __str__(self) -> str:
        hangs = f"  hung the program in {self.hangs} more" * bool(self.hangs)
        if not self.runs:
            return f"    {self.profiler.name} failed, or hung the program, each time"
        return (
            f"    {self.profiler.name:<12}{self.slowdown():>9.3f}{self.cpu():>8.2f}"
            f"{self.cpu_with_report():>13.2f}{self.megabytes():>7.0f}{self.bytes_a_sample():>14.0f}"
            f"{self.whole():>9.1f}{self.delay():>12.2f}{hangs}"
        )


HEADING = (
    "                 slowdown   CPU s  with report     MB  bytes/sample  whole %  s to report"
)


def over_perf(ours: Trial, copies: Trial, script: list[object], folder: Path) -> Figure:
    """Left to itself, `perf script` finds inlined frames as we do, which can take it minutes."""
    cpu = ours.cpu_with_report()
    limit, start = PATIENCE * cpu, time.time()
    usage = run(["sh", "-c", 'timeout "$@" || [ $? = 124 ]', "-", limit, *script], folder, "report")
    is_cut = usage.ended - start >= limit
    theirs = copies.cpu() + (limit if is_cut else usage.cpu)
    detail = f"with --no-inline: {cpu / copies.cpu_with_report():.2f}"
    detail += f"; perf was stopped after {limit:.0f} s" * is_cut
    return Figure("our CPU, over perf's with dwarf and script", cpu / theirs, detail, at_most=0.1)


def judge(job: Job, ours: Trial, pointers: Trial, usual: Trial) -> Iterator[Figure]:
    ratios = sorted(one.seconds / other.seconds for one, other in zip(ours.runs, pointers.runs))
    spread = f"rounds: {ratios[0]:.2f} to {ratios[-1]:.2f}"
    yield Figure("its time, over that under perf with fp", median(ratios), spread, at_most=1)
    cpu = ours.cpu_with_report()
    if usual.profiler is profilers.PY_SPY and usual.runs:
        yield Figure("our CPU, over py-spy's", cpu / usual.cpu_with_report(), at_most=1 / 3)
    if job.most_megabytes:
        yield Figure("megabytes", ours.megabytes(), at_most=job.most_megabytes)
    yield Figure("bytes a sample", ours.bytes_a_sample(), at_most=60)
    yield Figure("percent whole", ours.whole(), at_least=99)
    yield Figure("seconds from exit to the report", ours.delay(), at_most=0.5)


def compare(job: Job, become: list[object], unspool: Path, folder: Path) -> Iterator[Figure]:
    """Only the two that are close need every round."""
    is_root, few = os.geteuid() == 0 and not become, (ROUNDS + 3) // 4
    user = [*become, "env", f"HOME={folder}/out"]
    trials = [
        Trial(profilers.unspool(unspool), ROUNDS, reports=ROUNDS),
        Trial(profilers.perf("fp", job.for_perf, is_root), ROUNDS),
        Trial(profilers.perf("dwarf", job.for_perf, is_root), few),
    ]
    samply = profilers.samply(job.for_perf)
    # At the usual perf_event_paranoid it refuses a user, and without hardware counters root too.
    has_samply = works(*user, "env", "-C", empty_out(folder).parent, *samply.before, "true")
    if has_samply:
        trials.append(Trial(samply, few))
    if job.usual_profiler:
        trials.append(Trial(job.usual_profiler, few))
    for number in range(ROUNDS):
        plain = run_job(job, None, user, folder)
        for trial in trials[:: -1 if number % 2 else 1]:
            trial.take_turn(job, plain, user, folder)
            if trial is trials[2] and number == 0:
                (folder / trial.profiler.file).rename(folder / "dwarf.data")
    alone = median(plain.seconds for plain in trials[0].plain_runs)
    print(f"\n  {job.name}, as {'root' if is_root else 'a user'}: {alone:.1f} s alone")
    print(HEADING, *trials, *([] if has_samply else ["    samply cannot run here"]), sep="\n")
    yield from judge(job, trials[0], trials[1], trials[-1])
    yield over_perf(trials[0], trials[2], ["perf", "script", "-fi", folder / "dwarf.data"], folder)


def measure() -> Iterator[Figure]:
    chosen = os.environ.get("UNSPOOL_JOBS", "").split()
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        unspool = Path(shutil.copy(UNSPOOL, name))
        for prepare in JOBS:
            if chosen and prepare.__name__ not in chosen:
                continue
            folder = Path(name, prepare.__name__)
            folder.mkdir()
            folder.chmod(0o777)
            (folder / "timed.sh").write_text(TIMED)
            job = prepare(folder)
            yield from compare(job, [], unspool, folder)
            if os.geteuid() == 0:
                yield from compare(job, [*AS_NOBODY], unspool, folder)
