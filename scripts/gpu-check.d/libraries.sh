# shellcheck shell=bash disable=SC2034,SC2154 # the parts of gpu-check share its variables
# Where the programs' libraries come from. A program starts as
#     env LD_LIBRARY_PATH="$library_path" "${own_loader[@]}" PROGRAM

host_loader=/lib64/ld-linux-x86-64.so.2
library_path=${LD_LIBRARY_PATH:-} own_loader=()

# trace FILE [LIBRARY]: what the loader would load for the file, and for that library besides.
trace() {
    LD_LIBRARY_PATH=${own_loader[0]:+$root/lib/glibc:}$library_path \
        LD_PRELOAD=${2:-} LD_TRACE_LOADED_OBJECTS=1 \
        "${own_loader[0]:-$host_loader}" "$1" 2>&1 || true
}

# Prints the library's path if the loader finds it.
on_loader_path() {
    local name path
    while read -r name _ path; do
        if [[ $name == "$1" && $path == /* ]]; then printf '%s\n' "${path% (*}"; fi
    done < <(trace "$module" "$1")
}

programs_load() {
    local report
    report=$(trace "$fashion" && trace "$op_table")
    [[ $report != *'not found'* && $report != *error* ]] &&
        [[ $(trace "$module") != *version*'not found'* ]]
}

# The driver is known to work with the host's C and C++ libraries, so ours replace them only where
# they are too old. Our glibc needs our loader, whose path the host's programs must not inherit.
choose_runtime() {
    local inherited=${library_path:+:$library_path}
    library_path=$build:$root/lib$inherited runtime="the host's"
    if programs_load; then return; fi
    library_path=$build:$root/lib:$root/lib/c++$inherited runtime="the host's C, the bundle's C++"
    if programs_load; then return; fi
    own_loader=("$root/lib/glibc/${host_loader##*/}") runtime="the bundle's"
}

list_nvidia_folders() {
    local packages
    nvidia_folders=(/usr/local/cuda{,-*}/lib{64,} /usr/local/nvidia/lib{64,})
    while read -r packages; do
        nvidia_folders+=("$packages"/nvidia/*/lib)
    done < <(timeout 10 "$python" -c 'import sys; print(*sys.path, sep="\n")' 2>/dev/null)
}

add_folder() { library_path+=${library_path:+:}$1; }

# Puts the library within the loader's reach, if it is anywhere.
reach() {
    local folder
    [[ -z $(on_loader_path "$1") ]] || return 0
    for folder in "${nvidia_folders[@]}"; do
        [[ -f $folder/$1 ]] && add_folder "$folder" && return
    done
    return 1
}

other_cuda_version() {
    local major
    for major in {10..20}; do
        ((major != cuda_major)) && (reach "libcudart.so.$major") && echo "$major" && return
    done
    return 1
}

# Sets `lacking` to what keeps the module from loading, or to nothing.
find_nvidia_libraries() {
    local name other nvrtc missing=()
    list_nvidia_folders
    for name in lib{cudart,cublasLt,nvrtc}.so."$cuda_major" libcudnn.so.9; do
        reach "$name" || missing+=("$name")
    done
    for name in libcuda.so.1 libnccl.so.2; do reach "$name" || true; done
    nvrtc=$(on_loader_path "libnvrtc.so.$cuda_major")
    # NVRTC opens its builtins by name, and does not look beside itself.
    [[ -z $nvrtc ]] || add_folder "${nvrtc%/*}"

    if [[ ${missing[0]:-} == libcudart* ]] && other=$(other_cuda_version); then
        lacking="this host has only CUDA $other, and these programs need CUDA $cuda_major"
    elif ((${#missing[@]})); then
        lacking="found no ${missing[*]} on the loader's path, in /usr/local/cuda or with $python"
    fi
}

log_libraries() {
    log "C and C++ libraries: $runtime" "$(trace "$fashion")"
    [[ $cuda_major ]] || return 0
    log "The CUDA module's libraries" "$(trace "$module")
	libcuda.so.1 => $(on_loader_path libcuda.so.1)
	libnccl.so.2 => $(on_loader_path libnccl.so.2)"
}

choose_libraries() {
    runtime="the host's" cuda_major='' lacking=''
    in_checkout || choose_runtime
    module=${REEL_CUDA_MODULE:-$module}
    if [[ $(trace "$module") =~ libcudart\.so\.([0-9]+) ]]; then
        cuda_major=${BASH_REMATCH[1]}
        find_nvidia_libraries
    fi
    ((${#own_loader[@]} == 0)) || own_loader+=(--library-path "$root/lib/glibc:$library_path")
    log_libraries
}
