# shellcheck shell=bash
# Installs what scripts/packages.txt lists for a step. Sourced by ./dev.

# Outside the home folder, because the tests also run these programs as another user.
export UNSPOOL_TOOLS=${UNSPOOL_TOOLS:-/var/tmp/unspool-tools-$UID}

listed() { awk -v step="$1" -v from="$2" '$1 == step && $2 == from { $1 = $2 = ""; print }' scripts/packages.txt; }

install_debian() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        say "not a Debian system: make sure that you have the equivalents of ${*%|*}"
        return
    fi
    for package; do
        if [[ $package == *'|'* ]] && command -v "${package#*|}" >/dev/null; then continue; fi
        package=${package%|*}
        [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((UID == 0)) || as_root=(sudo)
    command -v "${as_root[0]-apt-get}" >/dev/null ||
        die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    say "installing ${missing[*]}${as_root[*]:+ through sudo}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}" >/dev/null
}

make_tools_folder() {
    mkdir -p "$UNSPOOL_TOOLS"
    [[ -O $UNSPOOL_TOOLS ]] || die "$UNSPOOL_TOOLS is someone else's: set UNSPOOL_TOOLS to a folder of yours"
}

install_conda() {
    local folder=$UNSPOOL_TOOLS/$1
    shift
    [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is missing, so the tests that need $* will be skipped"
        return
    fi
    say "installing $* from conda-forge into $folder"
    make_tools_folder
    rm -rf "$folder"
    micromamba create -qy -r "$UNSPOOL_TOOLS/.mamba" -p "$folder" -c conda-forge "$@" </dev/null
    echo "$*" >"$folder/.installed"
}

# Debian's files without its scripts, for a package that would start a service.
install_unpacked() {
    local folder=$UNSPOOL_TOOLS/$1 package=$2
    [[ $(cat "$folder/.installed" 2>/dev/null) != "$package" ]] || return 0
    command -v dpkg-deb >/dev/null || return 0
    say "unpacking $package into $folder"
    make_tools_folder
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "$package" && dpkg-deb -x ./*.deb . && rm ./*.deb)
    echo "$package" >"$folder/.installed"
}

# With lists of its own, since most machines' apt has none for sources.
install_source() {
    local name version part
    command -v dpkg-query >/dev/null || return 0
    read -r name version < <(dpkg-query -Wf '${source:Package} ${source:Version}\n' "$1")
    local folder=$UNSPOOL_TOOLS/sources/$name
    [[ $(cat "$folder/.installed" 2>/dev/null) != "$version" ]] || return 0
    say "unpacking the source of $1 into $folder"
    make_tools_folder
    mkdir -p "$UNSPOOL_TOOLS/sources"
    part=$(mktemp -d "$folder.XXXXXX")
    mkdir -p "$part/lists/partial"
    local apt=(-qq -o Dir::Etc::SourceList="$part/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o Dir::State::Lists="$part/lists" -o Dir::Cache="$part" -o APT::Sandbox::User="$(id -un)")
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
        sort -u >"$part/sources.list"
    apt-get "${apt[@]}" update
    (cd "$part" && apt-get "${apt[@]}" source --download-only "$name=$version")
    rm -rf "$folder"
    dpkg-source --no-check --no-copy -x "$part"/*.dsc "$folder" >/dev/null # apt has checked it
    rm -r "$part"
    echo "$version" >"$folder/.installed"
}

# Sets `apt` to the options that make apt see an arm64 machine with nothing installed. Its lists are
# its own, so this machine's apt and dpkg never hear of the architecture. Given a release, they are
# that release's, from this machine's mirror.
use_arm64_lists() {
    local release=${1-} state=$UNSPOOL_TOOLS/.apt-arm64${1:+-$1}
    apt=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache"
        -o Acquire::Languages=none)
    [[ -z $release ]] || apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-)
    [[ -z $(find "$state/status" -mmin -60 2>/dev/null) ]] || return 0
    make_tools_folder
    mkdir -p "$state"/{lists,cache/archives}/partial
    touch -d 2000-01-01 "$state/status"
    [[ -z $release ]] || apt-get indextargets --format "deb \$(REPO_URI) $release main" 'Label: Debian' |
        sed -n 1p >"$state/sources.list"
    apt-get "${apt[@]}" update -qq
    touch "$state/status"
}

# Adds Debian's arm64 packages, and all that they depend on, to a root. None of their scripts is run.
install_arm64() {
    local root=$UNSPOOL_TOOLS/$1 apt plan part file packages link release=
    [[ $1 != arm64-* ]] || release=${1#arm64-}
    shift
    ! grep -qsxF "$*" "$root/.installed" || return 0
    say "unpacking $* for arm64 into $root"
    use_arm64_lists "$release"
    mkdir -p "$root"/{etc,usr/{bin,sbin,lib,local}}
    for link in bin sbin lib; do ln -sfT "usr/$link" "$root/$link"; done
    touch "$root/.packages"
    plan=$(apt-get "${apt[@]}" install -sqq --no-install-recommends "$@") || die "apt has no $* for arm64"
    mapfile -t packages < <(awk '$1 == "Inst" { print $2 }' <<<"$plan" | grep -vxFf "$root/.packages")
    part=$(mktemp -d "$root.XXXXXX")
    ((${#packages[@]} == 0)) || (cd "$part" && apt-get "${apt[@]}" download -qq "${packages[@]}")
    for file in "$part"/*.deb; do
        [[ -e $file ]] || continue
        dpkg-deb --fsys-tarfile "$file" | tar -x -C "$root" --keep-directory-symlink --no-same-owner \
            --exclude=./usr/share/{doc,man,locale} --exclude='*.jmod'
        # For dpkg-shlibdeps, which finds a library's package in dpkg's records.
        dpkg-deb -e "$file" "$part/control"
        file=${file##*/}
        mkdir -p "$root/.control" && rm -rf "$root/.control/${file%%_*}"
        mv "$part/control" "$root/.control/${file%%_*}"
    done
    rm -r "$part"
    # The cross-compiler follows these links from outside.
    find "$root/usr/lib" -name '*.so' -lname '/*' | while read -r link; do
        ln -sfr "$root$(readlink "$link")" "$link"
    done
    printf '%s\n' "${packages[@]}" >>"$root/.packages"
    echo "$*" >>"$root/.installed"
}

# Not through dpkg, which would make it this machine's kernel. Other checkouts may be booting from
# the folder, so it appears all at once.
install_kernel() {
    local folder=$UNSPOOL_TOOLS/$1 package part apt=() version=${1#linux-}
    [[ ! -e $folder ]] || return 0
    [[ $2 != *-arm64* ]] || use_arm64_lists
    package=$(apt-cache "${apt[@]}" depends "$2" 2>/dev/null |
        awk '$1 == "Depends:" { print $2; exit }') || true
    [[ $package == linux-image-${version%%-*}.* ]] ||
        die "apt has no ${1/-/ } as $2: this needs the package lists of Debian 12 (apt-get update)"
    say "unpacking $package into $folder"
    make_tools_folder
    part=$(mktemp -d "$folder.XXXXXX")
    chmod 755 "$part"
    (
        cd "$part" || exit
        apt-get "${apt[@]}" download -qq -o APT::Sandbox::User="$(id -un)" "$package"
        dpkg-deb -x ./*.deb all
        mv all/boot/vmlinuz-* vmlinuz
        mkdir modules
        grep -v '^#' "$OLDPWD/scripts/vm/modules.txt" | while read -r module; do
            find all -name "$module.ko*" -exec mv {} modules \;
        done
        find modules -name '*.xz' -exec unxz {} +
        rm -r all ./*.deb
    )
    mv -T "$part" "$folder" 2>/dev/null || rm -r "$part"
}

install_npm() {
    local folder=$UNSPOOL_TOOLS/npm-$1
    shift
    [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
    say "installing $* from npm into $folder"
    make_tools_folder
    npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$folder" "$@"
    echo "$*" >"$folder/.installed"
}

install_for() {
    local step names
    for step; do
        read -rd '' -a names < <(listed "$step" debian) || true
        ((${#names[@]} == 0)) || install_debian "${names[@]}"
        read -rd '' -a names < <(listed "$step" npm) || true
        ((${#names[@]} == 0)) || install_npm "$step" "${names[@]}"
        while read -ra names; do install_conda "${names[@]}"; done < <(listed "$step" conda)
        while read -ra names; do install_unpacked "${names[@]}"; done < <(listed "$step" unpack)
        while read -ra names; do install_source "${names[@]}"; done < <(listed "$step" source)
        while read -ra names; do install_arm64 "${names[@]}"; done < <(listed "$step" arm64)
        while read -ra names; do install_kernel "${names[@]}"; done < <(listed "$step" kernel)
    done
}
