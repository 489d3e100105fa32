# shellcheck shell=dash disable=SC2154
# Runs the command on an emulated machine, and turns the machine off.
[ $$ = 1 ] || exit 1

# shellcheck source=/dev/null
. /run/vm/job/job.sh
export PATH=/run/vm/build:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export HOME=/run/vm/home LANG=C.UTF-8
mkdir "$HOME"

# Through pipes, since a port can be opened only once, and /dev/stdout would open it again.
mkfifo -m 666 /run/vm/out /run/vm/err
cat /run/vm/out >"$(echo /dev/vport*p1)" &
out=$!
cat /run/vm/err >"$(echo /dev/vport*p2)" &
err=$!

(cd "$folder" && exec setsid "$@") </dev/null >/run/vm/out 2>/run/vm/err
status=$?

# What the command left running would hold the pipes open.
for process in /proc/[0-9]*; do
    case ${process#/proc/} in
    1 | "$$" | "$out" | "$err") ;;
    *) kill -KILL "${process#/proc/}" 2>/dev/null ;;
    esac
done
wait "$out" "$err"
sync
echo "$status" >/run/vm/job/status
exec /run/vm/busybox reboot -f
