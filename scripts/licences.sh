#!/usr/bin/env bash
# licences.sh MAP: prints the notices that must accompany the command as a single file, for each
# archive that the linker's map shows it to hold a part of.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."

# Prints a line of an archive's source package, that package's version and its copyright file.
describe() {
    local name package
    name=$(basename "$1" .a)
    case $name in
    libunspool*) ;;
    libzydis | libmicrohttpd)
        [[ $name == libmicrohttpd ]] || name=zydis
        local source=$UNSPOOL_TOOLS/sources/$name
        echo "$name $(cat "$source/.installed") $source/debian/copyright"
        ;;
    *)
        if [[ $1 == "$UNSPOOL_TOOLS"/arm64/* ]]; then
            # dpkg knows nothing of that root, but has the same packages for this machine.
            package=$(dpkg-query -S "/usr/lib/$(gcc -print-multiarch)/$name.a" | cut -d: -f1)
            name=$(awk '$1 == "Package:" || $1 == "Source:" { name = $2 }
                        $1 == "Version:" && !version { version = $2 }
                        $1 == "Source:" && $3 { version = $3; gsub(/[()]/, "", version) }
                        END { print name, version }' "$UNSPOOL_TOOLS/arm64/.control/$package/control")
        else
            package=$(dpkg-query -S "$(realpath "$1")" | cut -d: -f1)
            name=$(dpkg-query -Wf '${source:Package} ${source:Version}' "$package")
        fi
        echo "$name /usr/share/doc/$package/copyright"
        ;;
    esac
}

heading() { printf '\n======== %s\n\n' "$*"; }

parts=$(grep -oP '^\S+\.a(?=\()' "$1" | sort -u | while read -r archive; do describe "$archive"; done)
parts=$(sort -u -k1,1 <<<"$parts")
echo "Beside unspool's own code, this program holds parts of these Debian source packages."
echo "\`apt-get source NAME=VERSION\` gets each."
echo
awk '{ print "    " $1 "=" $2 }' <<<"$parts"
heading unspool
cat LICENSE
while read -r name _ copyright; do
    heading "$name"
    cat "$copyright"
done <<<"$parts"
cut -d' ' -f3- <<<"$parts" | xargs -d'\n' grep -ohP '/usr/share/common-licenses/[\w.-]*\w' |
    xargs realpath | sort -u | while read -r licence; do
    heading "$licence"
    cat "$licence"
done
