"""Captures threads of a live runtime, for the replay tests and the fuzzers."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, TOOLS, missing, need_root, run, started, tool
from recordings import cpu_ticks, wait_until

REPLAY = BUILD / "tests/replay/replay"
WORKLOADS = ROOT / "tests/workloads"
DEBIAN_JDK = "/usr/lib/jvm/java-17-openjdk-amd64/bin"
DEBIAN_NODE = ["nodejs", "libnode108", "node-acorn", "node-cjs-module-lexer", "node-undici"]
GO = {"1.19": "/usr/lib/go-1.19/bin/go", "current": TOOLS / "go/bin/go"}


def jdk_tool(name, version):
    if version != 17:
        return tool(name, f"openjdk-{version}")
    return shutil.which(name, path=DEBIAN_JDK) or missing("OpenJDK 17")


def compile_java(*sources, folder="."):
    """For every version that is read."""
    options = ["-J-XX:TieredStopAtLevel=1", "--release", 8, "-encoding", "UTF-8", "-d", folder]
    run(jdk_tool("javac", 17), *options, *sources)


def built_by_go(version, source, *options, path="built/program"):
    go = GO[version] if os.path.exists(GO[version]) else missing(f"Go {version}")
    settings = {"GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "1", "CC": "gcc"}
    command = [go, "build", "-o", path, *options, WORKLOADS / source]
    run(*command, env={**os.environ, **settings}, timeout=300)
    return path


# The quick suite runs the last.
CPYTHONS = ["3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15", "3.11"]


def cpython(version="3.11"):
    python = "/usr/bin/python3" if version == "3.11" else tool("python", f"python-{version}")
    return [python, WORKLOADS / "chain.py"]


def cpython_frame_objects():
    return cpython("3.10")


def cpython_free_threaded():
    return cpython("3.14t")


def hotspot(version=17, mode="-Xmixed"):
    compile_java(WORKLOADS / "Chain.java")
    return [jdk_tool("java", version), "-XX:+UseG1GC", mode, "Chain"]


def dotnet_host(version):
    host = TOOLS / f"dotnet-{version}/lib/dotnet/dotnet"
    return host if host.exists() else missing(f".NET {version}")


def built_by_csc(source, debug="portable"):
    """Puts the assembly in the working directory. Each is compiled once."""
    host = dotnet_host(8)
    text = (WORKLOADS / source).read_bytes()
    folder = BUILD / "csc-cache" / f"{debug}-{hashlib.sha1(text + bytes(ROOT)).hexdigest()}"
    name = Path(source).stem
    if not folder.exists():
        (compiler,) = host.parent.glob("sdk/*/Roslyn/bincore/csc.dll")
        (libraries,) = host.parent.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*")
        folder.parent.mkdir(exist_ok=True)
        part = Path(tempfile.mkdtemp(dir=folder.parent))
        options = ["-optimize", f"-debug:{debug}", f"-out:{part}/{name}.dll"]
        options += [f"-r:{library}" for library in libraries.glob("*.dll")]
        settings = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_EnableDiagnostics": "0"}
        run(host, compiler, *options, WORKLOADS / source, env={**os.environ, **settings})
        with contextlib.suppress(OSError):  # another worker was quicker
            part.rename(folder)
    for file in folder.iterdir():
        shutil.copy(file, ".")
    shutil.copy(WORKLOADS / "chain.runtimeconfig.json", f"{name}.runtimeconfig.json")
    return f"{name}.dll"


def dotnet(version=10, source="chain.cs"):
    return [dotnet_host(version), built_by_csc(source)]


def node(version=24):
    """ "debian" is Debian's own build, which is stripped, and "path" whichever is on PATH."""
    if version != "debian":
        return [tool("node", None if version == "path" else f"node-{version}")]
    need_root()  # for it has its modules at fixed paths
    files = [TOOLS / folder / "usr" for folder in DEBIAN_NODE]
    if not all(folder.exists() for folder in files):
        missing("Debian's Node")
    shared = ":".join(f"{folder}/share" for folder in files)
    libraries = ":".join(f"{folder}/lib/x86_64-linux-gnu" for folder in files)
    script = f"mount -t overlay -o lowerdir={shared}:/usr/share overlay /usr/share && "
    script += f'LD_LIBRARY_PATH={libraries} exec {files[0]}/bin/node "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "-"]


def v8(version=24, *flags, mode="inlined"):
    return [*node(version), *flags, shutil.copy(WORKLOADS / "chain.js", "."), mode]


def wasm():
    return v8(mode="wasm")


def go(version="1.19"):
    return [built_by_go(version, "chain.go", "-ldflags=-s -w", path="./program")]


def unpacked(package, path):
    found = TOOLS / package / path
    return found if found.exists() else missing(package)


def php_options(version, mode):
    """`mode` is "plain", "opcache", or a kind of JIT: "tracing" or "function"."""
    if mode == "plain":
        return ["-n"]
    options = {"enable_cli": 1, "file_update_protection": 0, "jit_buffer_size": "16M"}
    options |= {"jit": "disable" if mode == "opcache" else mode, "memory_consumption": 16}
    words = ["-n", *(f"-dopcache.{key}={value}" for key, value in options.items())]
    if version == "8.2":
        library = unpacked("php-opcache", "usr/lib/php/20220829/opcache.so")
        return [*words, f"-dzend_extension={library}"]
    return words if version == "8.5" else [*words, "-dzend_extension=opcache"]


def php(version="8.2", mode="tracing", script="chain.php"):
    """8.2 is Debian's build, which is stripped."""
    debian = version == "8.2"
    program = unpacked("php-cli", "usr/bin/php8.2") if debian else tool("php", f"php-{version}")
    return [program, *php_options(version, mode), shutil.copy(WORKLOADS / script, Path.cwd())]


def luajit_command(build="debian"):
    """Debian's own, its OpenResty fork ("luajit2"), or one of conda-forge's."""
    if build == "luajit2":
        return tool("luajit", "luajit2/usr")
    return tool("luajit", None if build == "debian" else build)


def luajit(build="debian", mode="-jon"):
    return [luajit_command(build), mode, WORKLOADS / "chain.lua"]


def erlang_root(version=25):
    """25 is Debian's build, which is stripped."""
    root = TOOLS / ("erlang-base/usr" if version == 25 else f"erlang-{version}") / "lib/erlang"
    return root if root.exists() else missing(f"Erlang {version}")


def erl(version=25, programs=None):
    """Debian's script would look for its files where they are installed."""
    root = erlang_root(version)
    (own,) = root.glob("erts-*/bin")
    settings = [f"ROOTDIR={root}", f"BINDIR={programs or own}", "EMU=beam", "PROGNAME=erl"]
    return ["env", *settings, own / "erlexec", "-noinput"]


def beam(version=25, kind="plain", *flags, source="chain.erl", programs=None):
    """Puts the module in the working directory. Each is compiled once, by the oldest version."""
    text = (WORKLOADS / source).read_bytes()
    cached = BUILD / "erlc-cache" / hashlib.sha1(text + bytes(ROOT)).hexdigest()
    module = Path(source).with_suffix(".beam")
    if not cached.exists():
        run(*erl(), "-compile", WORKLOADS / source)
        cached.parent.mkdir(exist_ok=True)
        os.replace(shutil.copy(module, f"{cached}.{os.getpid()}"), cached)
    shutil.copy(cached, module)
    return [*erl(version, programs), *flags, "-run", module.stem, "main", kind]


def beam_in_c():
    return beam(kind="bif")


def ruby_program(version="debian"):
    """Debian's is 3.1, and stripped."""
    return tool("ruby3.1") if version == "debian" else tool("ruby", f"ruby-{version}")


def ruby(version="3.4", flags=("--yjit",)):
    return [ruby_program(version), "--disable-gems", *flags, WORKLOADS / "chain.rb"]


def capture(command, count):
    """Leaves the captures in the working directory, and the process dead."""
    with started(*command, 60) as process:
        wait_until(lambda: cpu_ticks(process.pid) > 50)
        run(REPLAY, "capture", process.pid, count)
        process.terminate()
        process.wait()
    return [Path(f"{number}.capture") for number in range(count)]


def with_tasks(runtime, version=None, *options):
    """A command that takes "waits", "many COUNT" or "restless", and prints a line when ready."""
    if runtime == "go":
        return [built_by_go(version or "1.19", "tasks.go", "-ldflags=-s -w", path="./tasks")]
    if runtime == "hotspot":
        quickly = "-J-XX:TieredStopAtLevel=1"
        run(jdk_tool("javac", version or 25), quickly, "-d", ".", WORKLOADS / "Tasks.java")
        return [jdk_tool("java", version or 25), "-XX:-UsePerfData", "-Xmx1g", *options, "Tasks"]
    if runtime == "julia":
        julia = tool("julia", f"julia-{version or 1.12}")
        return [julia, "--startup-file=no", *options, shutil.copy(WORKLOADS / "tasks.jl", ".")]
    return [cpython(version or "3.14")[0], shutil.copy(WORKLOADS / "tasks.py", ".")]


def capture_tasks(runtime):
    with started(*with_tasks(runtime), "waits") as process:
        assert process.stdout.readline() == "ready\n"
        run(REPLAY, "tasks", process.pid)
    return Path("0.capture")
