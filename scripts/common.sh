# shellcheck shell=bash
# What the scripts share: where things are, and how to tell the user.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Everything that the scripts make goes here.
build=${REEL_BUILD_DIR:-$root/build}
[[ $build == /* ]] || build=$PWD/$build

have() { command -v "$1" >/dev/null; }

say() { printf '%s\n' "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 1
}
