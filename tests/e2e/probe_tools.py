"""Drives tests/programs/probe_host.c, and the real consumers of its probes."""

import contextlib
import fcntl
import json
import re
import struct
import subprocess
import time
from pathlib import Path

from harness import BUILD, PROGRAMS, ROOT, UNSPOOL, need_root, run, started, tool

LAZY, FILE, WIDE = 1, 2, 4
HOST = PROGRAMS / "probe_host"

EVERY_TYPE = (
    "const char *s, signed char, uint8_t, short, uint16_t, int, unsigned, long long, size_t, "
    "bool, float, double"
)
FLOAT_BITS = struct.unpack("I", struct.pack("f", 1.5))[0]
DOUBLE_BITS = struct.unpack("Q", struct.pack("d", -2.25))[0]
# What `fire-every-type` passes after its string.
EVERY_NUMBER = [-128, 255, -32768, 65535, -(2**31), 2**32 - 1, -(2**63), 2**64 - 1, 1]
EVERY_NUMBER += [FLOAT_BITS, DOUBLE_BITS]


class Host:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def ask(self, line):
        """The result of one command, and the library's message if it failed."""
        print(line, file=self.process.stdin, flush=True)
        result, message = self.process.stdout.readline().split(" ", 1)
        return int(result), message.strip()

    def do(self, *lines):
        for line in lines:
            result, message = self.ask(line)
            assert result >= 0, f"{line}: {message}"
        return result

    def open_shop(self, flags=0):
        self.do(f"provider shop {flags}", "probe sold char *item, int count", "load")

    def images(self):
        """The paths by which the process holds its images open."""
        links = sorted(Path(f"/proc/{self.pid}/fd").iterdir())
        return [
            link for link in links if re.search(r"unspool-(probes|.*\.so)", str(link.readlink()))
        ]

    def mappings(self):
        return Path(f"/proc/{self.pid}/maps").read_text().count("unspool-probes")


@contextlib.contextmanager
def hosting(*command, **options):
    """A host that must print nothing on its standard error."""
    with started(*(command or [HOST]), stderr=subprocess.PIPE, **options) as process:
        yield Host(process)
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0


def noted(*paths):
    """Each probe's arguments, as readelf shows them."""
    text = "".join(run(tool("readelf"), "-n", path).stdout for path in paths)
    notes = re.findall(r"Provider: (.*)\n *Name: (.*)\n.*\n *Arguments: ?(.*)", text)
    found = {f"{provider}:{name}": arguments for provider, name, arguments in notes}
    assert len(found) == len(notes)
    return found


def listed(*operands, prefix=()):
    """What `unspool probes --json` says of each probe."""
    probes = json.loads(run(*prefix, UNSPOOL, "probes", "--json", *operands).stdout)["probes"]
    return {f"{probe['provider']}:{probe['name']}": probe for probe in probes}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def bpftrace(pid, script):
    need_root()
    with started(tool("bpftrace"), "-q", "-p", pid, "-e", script, stderr=subprocess.PIPE) as tracer:
        yield tracer


def traced(pid, probe, printed, poke=lambda: None):
    """What bpftrace's printf(PRINTED) shows at the first hit. `poke` is to cause hits."""
    with bpftrace(pid, f'usdt:*:{probe} {{ printf({printed}); printf("\\n"); exit(); }}') as tracer:
        until(lambda: (poke(), tracer.poll() is not None)[1])
        output, errors = tracer.communicate()
        assert output.strip(), errors
        return output.splitlines()[0]


def assert_shop_is_traceable(host):
    printed = '"%s %d", str(arg0), arg1'
    assert traced(host.pid, "shop:sold", printed, lambda: host.do("fire sold tea -2")) == "tea -2"


def gdb(*operands, commands, program="gdb"):
    options = [word for command in commands for word in ("-ex", command)]
    return [
        tool(program),
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        *options,
        *operands,
    ]


def library_built_with(name, *options):
    """The folder of a build of the library alone, by the project's own build files."""
    folder = BUILD / "variants" / name
    settings = ["-DUNSPOOL_BUILD_TOOL=OFF", "-DUNSPOOL_WERROR=ON", "-DCMAKE_BUILD_TYPE=Debug"]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another worker may be building it
        run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *settings, *options)
        run("cmake", "--build", folder, timeout=600)
    return folder / "lib"


def compiled(compiler, program, library, *options):
    """One of tests/programs, in the working directory."""
    output = Path(program).resolve()
    source = ROOT / "tests" / "programs" / f"{program}.c"
    includes = [f"-I{ROOT}/include", f"-I{ROOT}/lib", "-D_GNU_SOURCE"]
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lunspool", "-pthread"]
    run(tool(compiler), "-g", *includes, source, "-o", output, *linking, *options)
    return output


def compiled_for_arm64(program):
    compiler = tool("aarch64-linux-gnu-gcc")
    system = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
    library = library_built_with("aarch64", f"-DCMAKE_C_COMPILER={compiler}", *system)
    libc = "/usr/aarch64-linux-gnu/lib"
    linking = f"-Wl,--dynamic-linker={libc}/ld-linux-aarch64.so.1,-rpath,{libc}"
    return compiled(compiler, program, library, linking)
