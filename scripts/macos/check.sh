#!/usr/bin/env bash
# For a person with a Mac: builds the library, and checks its probes against the real dtrace.
# Needs Xcode's command-line tools, CMake and sudo. It traces only a program that it starts.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
[[ $(uname) == Darwin ]] || { echo "$0: this is for macOS" >&2 && exit 2; }
command -v cmake >/dev/null || { echo "$0: CMake is missing; try 'brew install cmake'" >&2 && exit 2; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failures=0

# verdict WHAT COMMAND...
verdict() {
    if "${@:2}"; then echo "ok    $1"; else echo "FAIL  $1" && failures=$((failures + 1)); fi
}
printed() { grep -qxF "$1" "$work/trace"; }
lacks() { ! grep -qE "$1" "$2"; }

echo "macOS $(sw_vers -productVersion) on $(uname -m)"
csrutil status || true
cmake -S "$root" -B "$work/build" -DUNSPOOL_BUILD_TOOL=OFF >/dev/null
cmake --build "$work/build" >/dev/null
lib=$work/build/lib
cc -I"$root/include" -I"$root/lib" "$root/scripts/macos/subject.c" -o "$work/subject" \
    "$lib/libunspool.dylib" "$lib/compat/libusdt.dylib" -Wl,-rpath,"$lib" -Wl,-rpath,"$lib/compat"

nm -u "$lib/libunspool.dylib" >"$work/imports"
verdict "no cancellable function is imported" \
    lacks '^_(open|openat|close|read|write|fcntl|poll|nanosleep|pthread_join)$' "$work/imports"
verdict "the program runs untraced" "$work/subject" "$work/trace.fxt"
verdict "it wrote its spans" test -s "$work/trace.fxt"

# The program starts first, so that the kernel has deferred its first image. It then waits for dtrace.
sudo -v
"$work/subject" &
subject=$!
sleep 1
# shellcheck disable=SC2024 # the output is meant to be the user's
sudo dtrace -qZ -p "$subject" -s "$root/scripts/macos/subject.d" >"$work/trace" || true
verdict "the program survives being traced" wait "$subject"
verdict "is-enabled, and arguments" printed "sold tea -2 400c000000000000"
verdict "typed arguments" printed "typed -2"
# Apple silicon's kernel gives scripts only the first five arguments.
[[ $(uname -m) == arm64 ]] || verdict "arguments on the stack" printed "many 6 7 12"
verdict "a lazy provider appears when published, and not before" printed "lazy 1"
verdict "a provider that is loaded again fires once" printed "reloaded 1"
verdict "a provider of 10,000 probes" printed "big 10"
verdict "100 providers" printed "small 100"
verdict "libusdt" printed "usdt module function 42"

if ((failures)); then
    echo "$failures failed. dtrace printed:"
    cat "$work/trace"
    echo "If it printed nothing, System Integrity Protection may be the cause: see docs/macos.md."
    exit 1
fi
echo "All is well."
