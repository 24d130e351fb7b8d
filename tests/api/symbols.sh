#!/usr/bin/env bash
# Usage: tests/api/symbols.sh LIBRARY
# The library exports exactly the names in symbols.txt. Add a new function there. Never remove one:
# programs are linked against it.
set -euo pipefail
nm --dynamic --defined-only "$1" | awk '{ print $3 }' | LC_ALL=C sort |
    diff --unified=0 "$(dirname "${BASH_SOURCE[0]}")/symbols.txt" -
