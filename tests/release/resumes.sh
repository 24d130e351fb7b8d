#!/usr/bin/env bash
# Usage: tests/release/resumes.sh PROGRAM
# A build of consumer/train.c learns, and ends with the same bits if it is stopped and run again.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

unbroken=$("$1" "$folder/unbroken.h5" 100)
"$1" "$folder/broken.h5" 37 >/dev/null
resumed=$("$1" "$folder/broken.h5" 100)
printf '%s\n' "$unbroken" "$resumed"
[[ $unbroken == *learnt && $resumed == "${unbroken/step 0/step 37}" && $resumed != "$unbroken" ]]
