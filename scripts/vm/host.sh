# shellcheck shell=bash
# Runs a command on an emulated machine. Sourced by ./dev.
#
# The machine has no disk. Its root is this machine's, read-only through 9p, so every program here
# runs there too. The current folder is a second, writable share. A third, the job, carries the
# command in and its exit status out. Output leaves through virtio ports, apart from the console,
# which is shown only if the machine fails. boot.sh and guest.sh are the other side.
#
# The arm64 machine cannot run this one's programs. Its /usr and /etc are Debian's arm64 packages,
# and of this machine it sees only the checkout, the tools and the current folder.

# Sets everything that differs between machines.
choose_machine() {
    vm_processors=2
    case $1 in
    6.1 | 6.12)
        [[ $(uname -m) == x86_64 ]] || die "the $1 machine runs this one's programs, so it needs x86-64"
        vm_kernel=$UNSPOOL_TOOLS/linux-$1
        vm_busybox=$UNSPOOL_TOOLS/busybox/bin/busybox
        vm_system=
        vm_build=$(pwd -P)/build
        vm_console=ttyS0
        # Never KVM: inside another virtual machine, /dev/kvm may open and then fail to run a kernel.
        # Five-level page tables are slow to emulate, and few real machines have them.
        vm_emulator=(qemu-system-x86_64 -machine q35 -accel tcg -cpu "max,la57=off")
        ;;
    arm64 | arm64-16k | arm64-steady)
        vm_kernel=$UNSPOOL_TOOLS/linux-6.1-arm64
        [[ $1 != arm64-16k ]] || vm_kernel=$UNSPOOL_TOOLS/linux-6.12-$1
        vm_system=$(realpath -m "$UNSPOOL_TOOLS/arm64")
        vm_busybox=$vm_system/bin/busybox
        vm_build=$(pwd -P)/build/arm64
        vm_console=ttyAMA0
        # Return addresses are signed, by a quicker cipher than the architecture's.
        vm_emulator=(qemu-system-aarch64 -machine virt -accel tcg -cpu "max,pauth-impdef=on,sve=off")
        # Otherwise, time for which this machine keeps the emulator waiting counts there as CPU time
        # in which no timer fired. Two processors would take turns, and keep each other waiting.
        if [[ $1 == arm64-steady ]]; then
            vm_emulator+=(-icount shift=1)
            vm_processors=1
        fi
        ;;
    *) die "there is no machine '$1': choose 6.1, 6.12, arm64, arm64-16k or arm64-steady" ;;
    esac
}

write_initramfs() {
    local job=$1
    mkdir "$job/initramfs"
    cp -r "$vm_busybox" "$vm_kernel/modules" scripts/vm/modules.txt "$job/initramfs"
    cp scripts/vm/boot.sh "$job/initramfs/init"
    (cd "$job/initramfs" && find . | cpio --quiet -o -H newc -R 0:0) >"$job/initramfs.cpio"
}

# Prints its arguments as words that any POSIX shell reads back.
quoted() {
    local word
    for word; do printf "'%s' " "${word//\'/\'\\\'\'}"; done
}

write_job() {
    local job=$1 folder=$2 name settings=()
    shift 2
    for name in CI TERM "${!UNSPOOL_@}"; do
        [[ -z ${!name-} ]] || settings+=("$name=${!name}")
    done
    cat >"$job/job.sh" <<END
folder=$(quoted "$folder")
checkout=$(quoted "$(pwd -P)")
build=$(quoted "$vm_build")
system=$(quoted "$vm_system")
tools=$(quoted "$(realpath "$UNSPOOL_TOOLS")")
export $(quoted "${settings[@]}")
set -- $(quoted "$@")
END
    cp scripts/vm/guest.sh "$job"
}

# These two add to the emulator's options, in which a comma is written twice.
add_share() {
    vm_emulator+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3-}")
}

add_port() {
    mkfifo "$2"
    vm_emulator+=(-chardev "file,id=port$1,path=${2//,/,,}" -device "virtserialport,nr=$1,chardev=port$1")
}

end_machine() {
    # shellcheck disable=SC2046
    { kill -KILL $(jobs -p) && wait; } 2>/dev/null || true
    rm -rf "$vm_job"
}

# Runs a command in a folder, and exits with its status.
run_machine() {
    [[ -z $vm_system || ! $1 =~ ^/($|(usr|etc)(/|$)) ]] ||
        die "the arm64 machine has a $1 of its own: run this from another folder"
    vm_job=$(mktemp -d -t unspool-vm-XXXXXX)
    trap end_machine EXIT
    write_initramfs "$vm_job"
    write_job "$vm_job" "$@"
    add_share root / ,readonly=on
    add_share folder "$1"
    add_share job "$vm_job"
    vm_emulator+=(-device virtio-serial-pci)
    add_port 1 "$vm_job/out"
    add_port 2 "$vm_job/err"
    # None may outlive this script, and the machine would wait for ever for a reader that has left.
    local bound=(setpriv --pdeathsig KILL) relay="cat || kill -PIPE $$"
    "${bound[@]}" sh -c "$relay" <"$vm_job/out" &
    "${bound[@]}" sh -c "$relay" <"$vm_job/err" >&2 &
    "${bound[@]}" "${vm_emulator[@]}" -smp "$vm_processors" -m 4G -nodefaults -nic none \
        -display none -no-reboot -serial "file:$vm_job/console" -kernel "$vm_kernel/vmlinuz" \
        -initrd "$vm_job/initramfs.cpio" -append "console=$vm_console quiet panic=-1" &
    wait $! || die "the emulator failed"
    wait
    # QEMU now and then runs a breakpoint that the kernel has already patched over.
    if grep -aqE '(Oops: |\] )int3: 0000' "$vm_job/console"; then
        say "the emulator ran stale kernel code; try again"
        exit 75
    fi
    [[ -s $vm_job/status ]] ||
        die "the machine stopped before the command ended. Its console:"$'\n'"$(tail -n 60 "$vm_job/console")"
    exit "$(<"$vm_job/status")"
}
