"""Cross-compiles for macOS, and looks into the result."""

import os
import re
from pathlib import Path

from harness import TOOLS, run, tool

# Apple's name for each architecture, and zig's.
ARCHITECTURES = {"arm64": "aarch64", "x86_64": "x86_64"}


def zig():
    os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(
        TOOLS / "zig/cache"
    )
    return tool("zig", "zig")


def zig_libc():
    """zig carries macOS's C headers, and the list of libSystem's symbols."""
    return Path(zig()).parents[1] / "lib/zig/libc"


def libsystem():
    (path,) = (zig_libc() / "darwin").glob("libSystem*.tbd")
    return path


def clang(architecture, *arguments):
    headers = zig_libc() / "include/any-macos-any"
    target = f"--target={architecture}-apple-macos11"
    return run(tool("clang"), target, "-nostdlibinc", "-isystem", headers, *arguments)


def ld64(architecture, *arguments):
    platform = ["-arch", architecture, "-platform_version", "macos", "11.0", "11.0"]
    return run(tool("ld64.lld-19"), "-fatal_warnings", *platform, libsystem(), *arguments)


def imports(path):
    return set(run(tool("llvm-nm"), "--undefined-only", "--just-symbol-name", path).stdout.split())


def exports(path):
    listing = run(tool("llvm-nm"), "--defined-only", "--extern-only", "--just-symbol-name", path)
    return set(listing.stdout.split())


def machine_code(path, function):
    """The function's bytes in hex, in the order in which they lie in memory."""
    listing = run(tool("llvm-objdump"), f"--disassemble-symbols={function}", path).stdout
    instructions = re.findall(r"^ *[0-9a-f]+: ((?:[0-9a-f]{2,8} )+)", listing, re.MULTILINE)
    words = " ".join(instructions).split()
    return "".join(bytes.fromhex(word)[::-1].hex() for word in words)
