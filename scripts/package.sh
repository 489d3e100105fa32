#!/usr/bin/env bash
# package.sh FOLDER [arm64]: makes a source archive of HEAD there, and from that alone, a .deb
# and the command as a single file.
# The maintainer is $DEBFULLNAME <$DEBEMAIL>, or else the last committer.
set -euo pipefail
umask 022
mkdir -p "$1"
folder=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")/.."

git diff --quiet HEAD || echo "package.sh: uncommitted changes are left out" >&2
name=unspool-$(git show HEAD:CMakeLists.txt | grep -oP 'project\(unspool VERSION \K\S+')
git archive --prefix="$name/" -o "$folder/$name.tar.gz" HEAD
tar -xf "$folder/$name.tar.gz" -C "$work"

cross=()
if [[ ${2-} == arm64 ]]; then
    cross=(--toolchain "$work/$name/cmake/debian-arm64.cmake")
    export DEB_HOST_ARCH=arm64
fi

# Debian's hardening, and neither this machine's paths nor its time.
eval "$(DEB_BUILD_PATH=$work DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --export=sh)"
CFLAGS+=" $CPPFLAGS"
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH

maintainer=$(git log -1 --format='%cn <%ce>')
[[ -z ${DEBEMAIL-} ]] || maintainer="${DEBFULLNAME-} <$DEBEMAIL>"
cmake -S "$work/$name" -B "$work/build" -G Ninja "${cross[@]}" \
    -DCPACK_PACKAGE_CONTACT="$maintainer" >/dev/null
cmake --build "$work/build" --target package standalone
standalone=("$work"/build/standalone/unspool-*)
"$work/$name/scripts/licences.sh" "$work/build/standalone/link.map" >"${standalone[0]}.licences.txt"
mv "$work"/build/*.deb "${standalone[0]}"{,.licences.txt} "$folder"
ls "$folder"/*
