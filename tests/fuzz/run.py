"""run.py BUILD SECONDS [NAME...]: gives each fuzz target that much CPU time, one after another.

What it learns stays in BUILD/corpus for the next run. An input that fails goes to BUILD/findings;
once its fault is mended, it belongs in tests/fuzz/found/NAME, where every run starts with it.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
PLAIN_BUILD = HERE.parents[1] / "build"
PROGRAMS = PLAIN_BUILD / "tests/programs"

# These share one program, and each has captures of its own.
RUNTIMES = ["beam", "cpython", "dotnet", "go", "hotspot", "luajit", "php", "ruby", "v8", "wasm"]
RUNTIMES += ["beam_in_c", "cpython_frame_objects", "cpython_free_threaded"]
RUNTIMES += [f"{name}-tasks" for name in ("cpython", "go", "hotspot", "julia")]

# The time limit is by the clock, so it is wide enough for a busy machine.
LIMITS = ["-max_len=16384", "-malloc_limit_mb=300", "-rss_limit_mb=2000", "-timeout=60"]

COMPACT = "-shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, timeout=60).stdout


def write_traces(folder):
    (folder / "kinds").write_bytes(output_of(PROGRAMS / "fxt_examples"))
    output_of(PROGRAMS / "traced", f"start={folder}/spans", "everything", "nested=3", "stop")


def write_recordings(folder):
    write_traces(folder)
    record = [PLAIN_BUILD / "unspool", "record", "-F", "100", "-o", folder / "samples"]
    output_of(*record, "--", PROGRAMS / "known_jit", "gdb", "0.05", "100", "handler")
    sys.path.append(str(HERE.parent / "e2e"))
    import made_up

    made_up.odd_blocks().write(folder / "allocations")
    # A real recording's packets are behind a checksum, so these are the ones that can be changed.
    inlining = made_up.Frame("parse", made_up.JIT, "parse.jl", 3, (("peek", "peek.jl", 20),), 4)
    made_up.hostile().sample(["main", inlining]).write(folder / "lines")
    runs = made_up.MadeUp().wait("main nap", 40).wait("main rest", 3000, tid=2)
    line = [(1, "nap"), (2, "a.c")]
    for details in (1002, "(int)"), (1003, 1):
        address = made_up.message((1, 2), (2, made_up.message(*line, details)))
        runs.packet((61, made_up.message((3, address), (1000, 1))))
    runs.write(folder / "runs")


def copy_script(folder):
    shutil.copy(HERE.parents[1] / "scripts/macos/subject.d", folder)


def compile_objects(folder):
    for flags in ["-gdwarf-4", "-gdwarf-5 -gz"]:
        command = f"cc -c -O2 -DPLUGIN=plugin -DPADDING=200 {flags}".split()
        output_of(*command, HERE.parent / "programs/known_plugin.c", "-o", folder / flags)


def link_libraries(folder):
    for name, source, flags in [
        ("traps", "unit/unwind_cases_x86_64.S", ""),
        ("tables", "programs/jit_kit.c", "-O2"),
        ("no-tables", "programs/jit_kit.c", "-Os -fno-asynchronous-unwind-tables"),
        ("frame-pointers", "programs/jit_kit.c", "-O0 -fno-asynchronous-unwind-tables"),
    ]:
        output_of("cc", *f"{COMPACT} {flags}".split(), HERE.parent / source, "-o", folder / name)
        with (folder / name).open("ab") as library:
            library.write(random.Random(name).randbytes(128))


def join_split_units(folder):
    """Libraries that have the sections of their .dwo file or package too."""
    source, library = HERE.parent / "workloads/inlined.c", folder / "library"
    for version, packer, method in [
        (4, "dwp", "zlib-gnu"),
        (5, "llvm-dwp", "none"),
        (5, "", "zstd"),
    ]:
        flags = f"-O2 -fPIC -DSECOND -gsplit-dwarf -gdwarf-{version} -c".split()
        output_of("cc", *flags, source, "-o", folder / "unit.o")
        output_of("cc", *COMPACT.split(), folder / "unit.o", "-o", library)
        split = folder / ("unit.dwp" if packer else "unit.dwo")
        if packer:
            output_of(packer, folder / "unit.dwo", "-o", split)
        for name in set(re.findall(r"\.debug_[\w.]+", output_of("readelf", "-SW", split).decode())):
            section = f"{name}={folder}/unit.section"
            output_of("objcopy", "--dump-section", section, split, folder / "unit.copy")
            output_of("objcopy", "--add-section", section, library)
        output_of("objcopy", f"--compress-debug-sections={method}", library)
        library.rename(folder / method)
    for leftover in folder.glob("unit.*"):
        leftover.unlink()


# Beside those that a target makes for itself.
SEEDS = {
    "fxt": write_traces,
    "recording": write_recordings,
    "dscript": copy_script,
    "jit": compile_objects,
    "split_dwarf": join_split_units,
    "unwind": link_libraries,
}


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def prepare(build, name):
    """Returns the folders of inputs. New ones are added to the first."""
    corpus, seeds, found = build / "corpus" / name, build / "seeds" / name, HERE / "found" / name
    shutil.rmtree(seeds, ignore_errors=True)
    for folder in corpus, seeds, build / "findings":
        folder.mkdir(parents=True, exist_ok=True)
    if name in SEEDS:
        SEEDS[name](seeds)
    return [corpus, seeds, *([found] if found.exists() else [])]


def capture_runtime(name, folder):
    """False if that runtime is not installed."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    script = f"import captures; captures.capture(captures.{name}(), 4)"
    if name.endswith("-tasks"):
        script = f"import captures; captures.capture_tasks({name.removesuffix('-tasks')!r})"
    environment = {**os.environ, "PYTHONPATH": str(HERE.parent / "e2e")}
    command = [sys.executable, "-Bc", script]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode and "Skipped" not in result.stderr:
        sys.exit(result.stderr)
    return result.returncode == 0


def fuzz(build, name, seconds):
    folders = prepare(build, name)
    captures = build / "captures" / name
    if name in RUNTIMES and not capture_runtime(name, captures):
        print(f"{name:<10} skipped: it is not installed")
        return True
    program = "runtime" if name in RUNTIMES else name
    command = [build / f"tests/fuzz/{program}_fuzz", *LIMITS, "-seed=1", "-close_fd_mask=2"]
    command += ["-print_final_stats=1", f"-artifact_prefix={build}/findings/{name}-", *folders]
    environment = {**os.environ, "UNSPOOL_SEED_FOLDER": str(folders[1]), "G_SLICE": "always-malloc"}
    environment["UNSPOOL_CAPTURES"] = str(captures)
    environment.pop("DEBUGINFOD_URLS", None)
    log, used = build / f"{name}.log", 0.0
    with log.open("w") as out, subprocess.Popen(command, env=environment, stderr=out) as fuzzer:
        while fuzzer.poll() is None:
            used = cpu_seconds(fuzzer.pid)
            if used >= seconds and b"INITED" in log.read_bytes():
                fuzzer.send_signal(signal.SIGUSR1)  # libFuzzer's request to stop
            time.sleep(0.05)

    text = log.read_text(errors="replace")
    if fuzzer.returncode:
        print(*[line for line in text.splitlines() if not line.startswith("#")], sep="\n")
    inputs = re.findall(r"number_of_executed_units: (\d+)", text) or ["?"]
    edges = re.findall(r" cov: (\d+)", text) or ["?"]
    verdict = "FAILED" if fuzzer.returncode else "passed"
    print(f"{name:<10} {verdict}: {used:.0f} s, {inputs[-1]} inputs, {edges[-1]} edges", flush=True)
    return fuzzer.returncode == 0


def main(build, seconds, *names):
    programs = {path.name.removesuffix("_fuzz.c") for path in HERE.glob("*_fuzz.c")}
    known = sorted(programs - {"runtime"}) + RUNTIMES
    if unknown := set(names) - set(known):
        sys.exit(f"fuzz: no target {min(unknown)}; choose from {', '.join(known)}")
    passed = [fuzz(Path(build).resolve(), name, float(seconds)) for name in names or known]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
