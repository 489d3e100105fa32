from collections.abc import Iterator
from pathlib import Path

from measuring import TOOLS, output
from runtimes import WORKLOADS, Runtime

CHAIN = ["level1", "level2", "level3", "level4"]
JIT = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M"]
# Opcache is a library of its own before 8.5.
BUILDS: dict[str, list[str]] = {
    "php-cli/usr/bin/php8.2": [f"{TOOLS}/php-opcache/usr/lib/php/20220829/opcache.so"],
    "php-8.0/bin/php": ["opcache"],
    "php-8.1/bin/php": ["opcache"],
    "php-8.5/bin/php": [],
}


def runtimes(folder: Path) -> Iterator[Runtime]:
    for path, extensions in BUILDS.items():
        for php in TOOLS.glob(path):
            version = output(php, "-n", "--version").split()[1]
            jit = [*JIT, *(f"-dzend_extension={each}" for each in extensions)]
            modes: dict[str, list[str]] = {"": []}
            for kind in ("tracing", "function"):
                modes[f", {kind} JIT"] = [*jit, f"-dopcache.jit={kind}"]
            for mode, flags in modes.items():
                command = [php, "-n", *flags, WORKLOADS / "chain.php"]
                yield Runtime(f"PHP {version}{mode}", command, CHAIN, warm_up=0.2)
