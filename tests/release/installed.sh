#!/usr/bin/env bash
# Usage: tests/release/installed.sh BUILD_FOLDER
# Installs a build, moves the prefix, and builds a user's program against it in both ways.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# By component, which leaves the manifest of a real installation alone.
for component in core mpi cuda; do
    DESTDIR=$work cmake --install "$1" --prefix /first --component "$component" >/dev/null
done
mv first moved
cp -R "$here/consumer" .

PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name reel.pc)")
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs reel)
"${CC:-cc}" consumer/train.c "${flags[@]}" -o train
"$here/resumes.sh" ./train
[[ $(ldd ./train) == *"libreel.so.0 => $work/moved/"* ]]

cmake -S consumer -B found -DCMAKE_PREFIX_PATH="$work/moved" >/dev/null
cmake --build found >/dev/null
"$here/resumes.sh" found/train

if command -v "${CXX:-c++}" >/dev/null; then
    read -ra linking <<<"${LDFLAGS:-}"
    "${CXX:-c++}" -std=c++17 "$here/../api/from_cpp.cpp" "${flags[@]}" "${linking[@]}" -o from_cpp
    ./from_cpp
fi

# Release 0.1 wrote this at step 37, with all the trainer's state. Never write it again.
cp "$here/trainer-0.1.h5" run.h5
[[ $(./train run.h5 100) == "from step 37 "*learnt ]]
[[ $(moved/bin/reel inspect run.h5) == *0.weight* ]]
