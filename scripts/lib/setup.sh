# shellcheck shell=bash disable=SC2034  # Its variables are for the scripts that source it.
# What the scripts share: installing missing packages, and finding or fetching a server.
# Nothing here creates, starts or changes a cluster of the system's.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${PG_HAUL_CACHE:-/var/tmp/pg_haul-$UID}
MAJORS=(15 16 17 18 19)
# A newer major than this is used only when it is asked for.
NEWEST_RELEASED=18

# Debian's Python packages belong to this interpreter, which need not be the first on PATH.
PYTHON=${PYTHON:-/usr/bin/python3}
export PYTHONPATH=$ROOT/test

# Needed to build pg_haul, and then also to start a throwaway server.
BUILD_PACKAGES=(gcc g++ make libc6-dev libfast-float-dev libzstd-dev liblz4-dev zlib1g-dev
    libssl-dev libkrb5-dev libicu-dev libcurl4-openssl-dev libarchive-dev libexpat1-dev
    liblzma-dev libxlsxwriter-dev)
BASE_PACKAGES=("${BUILD_PACKAGES[@]}" python3 python3-psycopg)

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

# Sets PG_CONFIG to a server of the given major that is already on this machine, or fails.
find_server() {
    local candidate
    for candidate in "/usr/lib/postgresql/$1/bin/pg_config" "$(command -v pg_config)" \
        "$CACHE/deb$1/usr/lib/postgresql/$1/bin/pg_config" "$CACHE/pg$1/bin/pg_config"; do
        if is_complete "$candidate" && [[ $(major_of "$candidate") == "$1" ]]; then
            export PG_CONFIG=$candidate
            return 0
        fi
    done
    return 1
}

# Prints the supported majors that apt offers, oldest first.
packaged_majors() {
    local major
    command -v apt-cache >/dev/null || return 0
    for major in "${MAJORS[@]}"; do
        if apt-cache show "postgresql-server-dev-$major" 2>/dev/null | grep '^Filename:' >/dev/null
        then
            echo "$major"
        fi
    done
}

# unpack_packages FOLDER APT_ARGUMENT...: downloads packages and unpacks them, installing nothing.
unpack_packages() {
    local folder=$1 work package
    shift
    work=$(mktemp -d "$CACHE/unpack.XXXXXX")
    (cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@") >&2 || {
        rm -rf "$work"
        return 1
    }
    for package in "$work"/*.deb; do
        dpkg-deb -x "$package" "$work/tree" || return 1
    done
    rm -rf "$folder" && mv "$work/tree" "$folder" && rm -rf "$work"
}

# Sets APT_OPTIONS so that apt keeps its lists in the given folder and leaves the system's alone.
private_apt() {
    mkdir -p "$1/lists/partial"
    APT_OPTIONS=(-o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o Dir::State::status=/dev/null
        -o "APT::Sandbox::User=$(id -un)")
}

# The distribution's server is unpacked, not installed: installing it would create and start a
# cluster, and might upgrade and restart one that the user has.
unpack_server() {
    local libraries packages=(postgresql-{,client-,server-dev-}"$1" libpq5 libpq-dev)
    mapfile -t libraries < <(apt-cache depends "postgresql-$1" "postgresql-client-$1" |
        awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 !~ /^libllvm/ { print $2 }' | sort -u)
    # The tests of hook order use pgaudit where there is one.
    ! apt-cache show "postgresql-$1-pgaudit" &>/dev/null || packages+=("postgresql-$1-pgaudit")
    need_packages tzdata "${libraries[@]}"
    say "Unpacking the distribution's PostgreSQL $1 into $CACHE/deb$1"
    unpack_packages "$CACHE/deb$1" "${packages[@]}" ||
        { apt_update && unpack_packages "$CACHE/deb$1" "${packages[@]}"; }
}

# Prints the mirror from which apt gets Debian itself, if it does.
debian_mirror() {
    # shellcheck disable=SC2016  # apt expands it.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p
}

# A major that is not yet released comes from Debian's experimental suite, whose programs need the
# libraries of sid. Those are unpacked beside the programs, which are then pointed at them and at
# their loader. Whatever is built here runs on this machine's libraries, so it gets this machine's
# libpq.
unpack_experimental_server() {
    local folder=$CACHE/deb$1 work=$CACHE/experimental$1 suite libraries loader program
    local packages=(postgresql-{,client-,server-dev-}"$1"/experimental)
    need_packages tzdata patchelf debian-archive-keyring
    say "Unpacking PostgreSQL $1 from Debian's experimental suite into $folder"
    private_apt "$work"
    for suite in sid experimental; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
            "$(debian_mirror) $suite main"
    done >"$work/sources.list"
    APT_OPTIONS+=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null)
    apt-get update -qq "${APT_OPTIONS[@]}" >&2 || return 1

    mapfile -t libraries < <(apt-cache depends "${APT_OPTIONS[@]}" "${packages[@]:0:2}" |
        awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 != "libpq5" { print $2 }')
    mapfile -t libraries < <(apt-get install -s --no-install-recommends "${APT_OPTIONS[@]}" \
        "${libraries[@]}" | awk '$1 == "Inst" && $2 ~ /^(lib|zlib)/ { print $2 }')
    ! apt-cache show "${APT_OPTIONS[@]}" "postgresql-$1-pgaudit" &>/dev/null ||
        packages+=("postgresql-$1-pgaudit")
    unpack_packages "$work/server" "${APT_OPTIONS[@]}" "${packages[@]}" &&
        unpack_packages "$work/server/sid" "${APT_OPTIONS[@]}" \
            libpq5/experimental "${libraries[@]}" &&
        unpack_packages "$work/libpq" libpq5 libpq-dev &&
        cp -a "$work/libpq/usr" "$work/server" || return 1

    # The development files count on three functions that an older C library lacks.
    sed -i -E 's/(HAVE_DECL_STRL(CPY|CAT)) 1/\1 0/' \
        "$work/server/usr/include/postgresql/$1/server/pg_config.h"
    objcopy --redefine-sym __isoc23_strtol=strtol \
        "$work/server/usr/lib/postgresql/$1/lib/libpgcommon.a"
    loader=$(cd "$work/server" && echo sid/usr/lib/*/ld-linux*.so.?)
    for program in "$work/server/usr/lib/postgresql/$1"/bin/*; do
        patchelf --print-interpreter "$program" &>/dev/null || continue
        patchelf --set-interpreter "$folder/$loader" "$program" &&
            patchelf --force-rpath --set-rpath "$folder/${loader%/*}" "$program" || return 1
    done
    rm -rf "$folder" && mv "$work/server" "$folder" && rm -rf "$work"
}

# apt knows nothing until its lists have been fetched once.
need_apt_lists() {
    ! command -v apt-get >/dev/null || [[ -n $(packaged_majors) ]] || apt_update
}

fetch_server() {
    need_apt_lists
    if [[ $(packaged_majors) == *$1* ]]; then
        unpack_server "$1"
    elif (($1 > NEWEST_RELEASED)) && [[ -n $(debian_mirror) ]]; then
        unpack_experimental_server "$1" || { apt_update && unpack_experimental_server "$1"; }
    elif command -v micromamba >/dev/null; then
        say "Fetching PostgreSQL $1 from conda-forge into $CACHE/pg$1"
        micromamba create -q -y -p "$CACHE/pg$1" --override-channels -c conda-forge \
            "postgresql=$1" >&2
    else
        die "PostgreSQL $1 is not installed, and apt does not offer it. Either add PostgreSQL's" \
            "own apt repository, or put micromamba on PATH so that it can be fetched from" \
            "conda-forge, or set PG_CONFIG to the pg_config of a server that you have."
    fi
}

# Sets PG_CONFIG to a server of the given major. Without one it keeps the caller's PG_CONFIG, or
# takes the newest released server on this machine, or fetches the distribution's.
use_server() {
    local major=${1:-}
    make_cache
    if [[ -n $major ]]; then
        [[ " ${MAJORS[*]} " == *" $major "* ]] || die "--pg takes one of: ${MAJORS[*]}"
        find_server "$major" && return
        fetch_server "$major"
        find_server "$major" || die "could not set up PostgreSQL $major"
    elif [[ -n ${PG_CONFIG:-} ]]; then
        is_complete "$(command -v "$PG_CONFIG")" ||
            die "$PG_CONFIG does not name a PostgreSQL ${MAJORS[0]} to ${MAJORS[-1]} server" \
                "with its development files"
    else
        for ((major = NEWEST_RELEASED; major >= MAJORS[0]; major--)); do
            find_server "$major" && return
        done
        need_apt_lists
        major=$(packaged_majors | awk -v newest="$NEWEST_RELEASED" '$1 <= newest' | tail -n 1)
        use_server "${major:-$NEWEST_RELEASED}"
    fi
}

# Adds pgvector and PostGIS to the server that $PG_CONFIG names, if that is the newest released
# major and was fetched from conda-forge. Any other server is left as it is. The versions are those
# that src/core/value/types.c lists as tested, and no package that is already there is replaced.
need_extensions() {
    local prefix=$CACHE/pg$NEWEST_RELEASED folder
    [[ $PG_CONFIG == "$prefix/bin/pg_config" ]] || return 0
    folder=$("$PG_CONFIG" --sharedir)/extension
    [[ ! -f $folder/vector.control || ! -f $folder/postgis.control ]] || return 0
    say "Fetching pgvector and PostGIS from conda-forge into $prefix"
    micromamba install -q -y -p "$prefix" --override-channels -c conda-forge --freeze-installed \
        pgvector=0.8 postgis=3.6 >&2 || die "could not fetch pgvector and PostGIS"
}

# Puts SeaweedFS, the S3 server of the tests and benchmarks, on PATH if it can be fetched.
need_s3_server() {
    export PATH=$PATH:$CACHE/tools/bin
    ! command -v weed >/dev/null && command -v micromamba >/dev/null || return 0
    say "Fetching SeaweedFS from conda-forge into $CACHE/tools"
    micromamba create -q -y -p "$CACHE/tools" --override-channels -c conda-forge seaweedfs >&2 ||
        die "could not fetch SeaweedFS"
}

# prepare [--pg N] [ARGUMENT]...: gets ready to build and start a server, and sets ARGUMENTS.
prepare() {
    local major=
    if [[ ${1:-} == --pg ]]; then
        major=${2:?--pg needs a major version}
        shift 2
    fi
    ARGUMENTS=("$@")
    need_packages "${BASE_PACKAGES[@]}"
    use_server "$major"
}
