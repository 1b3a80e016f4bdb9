# shellcheck shell=bash
# What the scripts share: installing missing packages, and finding or fetching a server.
# Nothing here creates, starts or changes a cluster of the system's.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${PG_HAUL_CACHE:-/var/tmp/pg_haul-$UID}
MAJORS=(15 16 17 18)

# Debian's Python packages belong to this interpreter, which need not be the first on PATH.
PYTHON=${PYTHON:-/usr/bin/python3}
export PYTHONPATH=$ROOT/test

# Needed to build pg_haul and to start a throwaway server.
BASE_PACKAGES=(gcc g++ make libc6-dev libfast-float-dev libzstd-dev liblz4-dev zlib1g-dev
    libssl-dev libkrb5-dev libicu-dev python3 python3-psycopg)

umask 022

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "${0##*/}: $*"
    exit 1
}

as_root() {
    if ((UID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo here; run this as root, then try again: $*"
    fi
}

apt_update() {
    [[ -n ${apt_updated:-} ]] || as_root apt-get update -qq >&2
    apt_updated=yes
}

# Installs those of the named packages that are missing, and says so first.
need_packages() {
    local installed package missing=()
    command -v dpkg-query >/dev/null || return 0
    installed=$(dpkg-query -W -f '${db:Status-Status}:${Package}\n' "$@" 2>/dev/null || true)
    for package in "$@"; do
        [[ $'\n'$installed$'\n' == *$'\n'"installed:$package"$'\n'* ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    say "Installing with apt-get: ${missing[*]}"
    apt_update
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y -o Dpkg::Use-Pty=0 --no-install-recommends "${missing[@]}" >&2
}

make_cache() {
    mkdir -p "$CACHE"
    [[ -O $CACHE && ! -L $CACHE ]] ||
        die "$CACHE belongs to another user; set PG_HAUL_CACHE to another folder"
}

# Succeeds if this pg_config belongs to a supported server that has its development files.
is_complete() {
    [[ -x $1 && -x $("$1" --bindir)/postgres && -f $("$1" --includedir-server)/postgres.h &&
        " ${MAJORS[*]} " == *" $(major_of "$1") "* ]] 2>/dev/null
}

major_of() {
    "$1" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# Sets PG_CONFIG to an installed server of the given major, or fails.
find_server() {
    local candidate
    for candidate in "/usr/lib/postgresql/$1/bin/pg_config" "$CACHE/pg$1/bin/pg_config" \
        "$(command -v pg_config)"; do
        if is_complete "$candidate" && [[ $(major_of "$candidate") == "$1" ]]; then
            export PG_CONFIG=$candidate
            return 0
        fi
    done
    return 1
}

fetch_server() {
    command -v micromamba >/dev/null ||
        die "PostgreSQL $1 is not installed. Install postgresql-$1 and postgresql-server-dev-$1," \
            "or put micromamba on PATH so that it can be fetched from conda-forge," \
            "or set PG_CONFIG to the pg_config of a server you have."
    say "Fetching PostgreSQL $1 from conda-forge into $CACHE/pg$1"
    micromamba create -q -y -p "$CACHE/pg$1" --override-channels -c conda-forge "postgresql=$1" >&2
}

# Sets PG_CONFIG to a server of the given major. Without one it keeps the caller's PG_CONFIG, or
# takes the newest server that is installed, or installs the distribution's.
use_server() {
    local major=${1:-} index
    make_cache
    if [[ -n $major ]]; then
        [[ " ${MAJORS[*]} " == *" $major "* ]] || die "--pg takes one of: ${MAJORS[*]}"
        find_server "$major" || { fetch_server "$major" && find_server "$major"; } ||
            die "could not install PostgreSQL $major"
    elif [[ -n ${PG_CONFIG:-} ]]; then
        is_complete "$(command -v "$PG_CONFIG")" ||
            die "$PG_CONFIG does not name a PostgreSQL ${MAJORS[0]} to ${MAJORS[-1]} server" \
                "with its development files"
    else
        for ((index = ${#MAJORS[@]} - 1; index >= 0; index--)); do
            find_server "${MAJORS[index]}" && return
        done
        use_server "${MAJORS[-1]}"
    fi
}
