#!/busybox sh
# shellcheck shell=dash disable=SC2154
# The first process of an emulated machine: puts its file systems together, and hands over to
# guest.sh. host.sh writes job.sh, which sets the variables.
set -eu

attach() {
    mkdir -p "$3"
    mount -t "$1" -o "${4:-rw}" "$2" "$3"
}

share() { attach 9p "$1" "$2" "trans=virtio,version=9p2000.L,msize=512000,$3"; }

# Shows a folder of the host's again, if one of the machine's own has covered it.
uncover() { [ -e "/new$1" ] || attach none "/host$1" "/new$1" bind; }

# Of unpacked packages, with the little that their scripts would have added.
make_root() {
    attach tmpfs tmpfs /new mode=755
    attach none "/host$system/usr" /new/usr bind
    attach none "/host$system/etc" /new/etc bind
    for name in bin sbin lib; do ln -s "usr/$name" "/new/$name"; done
    attach tmpfs tmpfs /new/usr/local mode=755
    mkdir /new/usr/local/bin
    for program in /new/usr/lib/jvm/java-*/bin/*; do ln -sf "${program#/new}" /new/usr/local/bin; done
}

# Busybox finds its own commands through /proc.
/busybox mkdir /proc
/busybox mount -t proc proc /proc
while read -r module; do
    [ ! -e "/modules/$module.ko" ] || insmod "/modules/$module.ko"
done </modules.txt

share job /job cache=none
# shellcheck source=/dev/null
. /job/job.sh
share root /host ro,cache=loose
if [ "$system" ]; then
    make_root
elif [ "$folder" = / ]; then
    share folder /new cache=mmap
else
    attach none /host /new bind
fi

attach proc proc /new/proc
attach sysfs sysfs /new/sys
attach cgroup2 cgroup2 /new/sys/fs/cgroup
attach tracefs tracefs /new/sys/kernel/tracing
attach devtmpfs devtmpfs /new/dev
attach devpts devpts /new/dev/pts gid=5,mode=620,ptmxmode=666
attach tmpfs tmpfs /new/run mode=755
for path in /tmp /var/tmp /dev/shm; do attach tmpfs tmpfs "/new$path"; done
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr

uncover "$checkout"
uncover "$tools"
[ "$folder" = / ] || share folder "/new$folder" cache=mmap
attach none /job /new/run/vm/job bind
# Here an ordinary user can reach it, wherever the checkout is.
attach none "/host$build" /new/run/vm/build bind
cp /busybox /new/run/vm

ip link set lo up
hostname vm
exec switch_root /new /bin/sh /run/vm/job/guest.sh
