#!/usr/bin/env bash
# Runs the README's commands, or COMMAND, in a new clone of HEAD on a Debian 12 that has nothing but
# sudo, as an ordinary user. The system is made in FOLDER the first time, and takes about 6 GB.
# It has its own mounts and processes, which end with it, and cannot change the kernel's settings.
set -euo pipefail

if (($# < 1 || $# > 2 || UID != 0)); then
    echo "usage: sudo [MIRROR=URL] $0 FOLDER [COMMAND]" >&2
    exit 2
fi
if (($$ != 1)); then
    exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
root=$(realpath -m "$1")
command=${2:-./dev demo && ./dev test}
checkout=$(realpath "$(dirname "$0")/..")

make_system() {
    debootstrap --variant=minbase --include=sudo bookworm "$root" ${MIRROR:+"$MIRROR"}
    chroot "$root" useradd --create-home user
    echo 'user ALL=NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
    # No package may start a service.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
    # A proxy's certificate, if this machine trusts one.
    cp -r /usr/local/share/ca-certificates "$root/usr/local/share/"
    cp /etc/hosts "$root/etc/"
}

clone_checkout() {
    rm -rf "$root/home/user/unspool"
    git clone --quiet --depth 1 "file://$checkout" "$root/home/user/unspool"
    chroot "$root" chown -R user: /home/user
}

# With pivot_root, because the kernel refuses user namespaces to a process in a chroot.
enter_system() {
    mount --rbind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
    mount -t sysfs -o ro sysfs "$root/sys"
    mount -t tmpfs tmpfs "$root/dev/shm"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
    cd "$root"
    pivot_root . mnt
    umount --lazy mnt
}

[[ -e $root/etc/sudoers.d/user ]] || make_system
clone_checkout
enter_system
runuser --login user --shell /bin/bash --command "cd unspool && $command"
