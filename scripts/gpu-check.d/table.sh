# shellcheck shell=bash disable=SC2154 # the parts of gpu-check share its variables
# The table of results. Jobs add their rows in any order, so each row has its number.

row_number=0

# record NAME RESULT SECONDS DETAIL
record() { printf '%s\t%s\t%s\t%s\t%s\n' "$row_number" "$@" >>"$work/rows"; }

# judge NAME FUNCTION [ARGUMENT]...: the function sets `detail`, and returns 0, SKIPPED or failure.
judge() {
    local started=$SECONDS verdict=0 result=passed detail=''
    "${@:2}" || verdict=$?
    [[ $mode != simulated ]] || result=simulated
    ((verdict == 0)) || result=FAILED
    ((verdict != SKIPPED)) || result=skipped
    record "$1" "$result" "$((SECONDS - started)) s" "$detail"
}

# skip NAME REASON
skip() {
    row_number=$((row_number + 1))
    record "$1" skipped - "$2"
}

# check NAME FUNCTION [ARGUMENT]...: a check that needs the GPU, beside the others of its stage.
check() {
    [[ $mode != absent ]] || { skip "$1" "$absence" && return; }
    row_number=$((row_number + 1))
    launch judge "$@"
}

anything_failed() { [[ $(cut -f 3 "$work/rows") == *FAILED* ]]; }

print_row() {
    local seconds
    [[ $mode != hardware ]] || printf -v seconds '%6s  ' "$3"
    printf '%-26s %-10s %s%s\n' "$1" "$2" "${seconds:-}" "${4:0:200}"
}

print_table() {
    local name result seconds detail
    case $mode in
    hardware) echo "On $description, in $SECONDS s" ;;
    simulated) echo "SIMULATED on the CPU, as $description. Nothing ran on a GPU." ;;
    absent) echo "Nothing ran on a GPU: $absence" ;;
    esac
    echo
    print_row CHECK RESULT TIME DETAIL
    sort -sn -k 1,1 "$work/rows" | while IFS=$'\t' read -r _ name result seconds detail; do
        print_row "$name" "$result" "$seconds" "$detail"
    done
}
