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

# Not through dpkg, which would make it this machine's kernel. Other checkouts may be booting from
# the folder, so it appears all at once.
install_kernel() {
    local folder=$UNSPOOL_TOOLS/$1 package part
    [[ ! -e $folder ]] || return 0
    package=$(apt-cache depends "$2" 2>/dev/null | awk '$1 == "Depends:" { print $2; exit }') || true
    [[ $package == linux-image-${1#linux-}.* ]] ||
        die "apt has no ${1/-/ } as $2: this needs the package lists of Debian 12 (apt-get update)"
    say "unpacking $package into $folder"
    make_tools_folder
    part=$(mktemp -d "$folder.XXXXXX")
    chmod 755 "$part"
    (
        cd "$part" || exit
        apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package"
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
        while read -ra names; do install_kernel "${names[@]}"; done < <(listed "$step" kernel)
    done
}
