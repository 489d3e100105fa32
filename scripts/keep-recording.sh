#!/usr/bin/env bash
# keep-recording.sh [NAME]: adds this release's recording to tests/recordings/, with what this release
# reads from it. NAME is its version by default.
# The programs are built and run in /opt of a namespace, so that it names nothing of this machine.
set -euo pipefail
cd "$(dirname "$0")/.."
unspool=$PWD/build/unspool
kept=$PWD/tests/recordings/${1:-$("$unspool" --version | cut -d' ' -f2)}
[[ ! -e $kept.fxt ]] || { echo "$kept.fxt is kept already; give another name" >&2 && exit 1; }

# shellcheck disable=SC2016 # for the inner shell
unshare --map-root-user --mount bash -ec '
    mount -t tmpfs tmpfs /opt
    [[ ! -d /usr/lib/debug ]] || mount -t tmpfs tmpfs /usr/lib/debug
    cp -r include build/lib/libunspool.a examples/tinyjit.c tests/recordings/shop.c "$1" /opt
    cd /opt
    strip --strip-debug libunspool.a
    for program in shop tinyjit; do
        cc -O2 -g -D_GNU_SOURCE -Iinclude $program.c libunspool.a -o $program
    done
    env -i ./unspool record -o kept.fxt --probe "shop:*" -- /bin/sh -c "./shop && ./tinyjit 0.1"
    install -m644 kept.fxt "$2.fxt"' - "$unspool" "$kept"

"$unspool" report "$kept.fxt" --json --lines add_tax | python3 -m json.tool --indent 1 >"$kept.json"
"$unspool" export "$kept.fxt" -o "$kept.folded"
"$unspool" cat --json "$kept.fxt" | grep -oP '^.*?"type": ?"\K\w+' | sort | uniq -c >"$kept.records"
