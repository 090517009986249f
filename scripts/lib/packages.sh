# shellcheck shell=bash
# need_packages NAME...: installs the Debian packages that are missing, and says so.

need_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian; going on as if these were installed: $*" >&2
        return 0
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing Debian packages: ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "That needs root, and there is no sudo. Install them and run this again." >&2
            return 1
        fi
        as_root=(sudo)
    fi
    local log
    # SYSTEMD_OFFLINE keeps the servers among them from being started as services.
    if ! log=$("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 sh -c \
        'apt-get update -qq; apt-get install -y -qq --no-install-recommends "$@"' \
        sh "${missing[@]}" 2>&1); then
        echo "$log" >&2
        return 1
    fi
}

# need_bun FOLDER: unpacks Bun's own npm package there, where this machine can run it.
need_bun() {
    local version=1.3.14
    [[ $(uname -m) == x86_64 && ! -x $1/bin/bun ]] && grep -qw avx2 /proc/cpuinfo || return 0
    command -v npm >/dev/null || need_packages npm
    echo "Fetching Bun $version from npm" >&2
    mkdir -p "$1"
    (cd "$1" && tar -xf "$(npm pack --silent "@oven/bun-linux-x64@$version")" --strip-components 1)
    rm "$1"/*.tgz
}

# need_conda FOLDER PACKAGE...: installs conda-forge's packages there, where micromamba is at hand.
need_conda() {
    local folder=$1
    shift
    [[ $(uname -m) == x86_64 && $(cat "$folder/installed" 2>/dev/null) != "$*" ]] &&
        command -v micromamba >/dev/null || return 0
    echo "Fetching from conda-forge: $*" >&2
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$(realpath -m "$folder")" --override-channels \
        --channel conda-forge "$@"
    echo "$*" >"$folder/installed"
}
