# shellcheck shell=bash disable=SC2154 # the parts of gpu-check share its variables
# Packs the check with all that it needs but NVIDIA's libraries, which are gigabytes.

bundle_name=reel-gpu-check
BUNDLE_LIMIT=50000000

# The folder of the bundle that a library belongs in, or nothing if it is not to be packed there.
folder_for() {
    case $1 in
    libreel.so.* | libcuda* | libcublas* | libcudnn* | libnvrtc* | libnvJitLink* | libnccl*) ;;
    lib[cm].so.* | libdl.so.* | libpthread.so.* | librt.so.* | libresolv.so.* | libutil.so.* | \
        libmvec.so.*) echo lib/glibc ;;
    libstdc++.so.* | libgcc_s.so.*) echo lib/c++ ;;
    *) echo lib ;;
    esac
}

# copy_libraries TO FILE...
copy_libraries() {
    local to=$1 file name path folder
    mkdir -p "$to"/lib/{glibc,c++}
    for file in "${@:2}"; do
        while read -r name _ path; do
            folder=$(folder_for "$name")
            [[ $folder && ! -e $to/$folder/$name ]] || continue
            [[ $path == /* ]] || die "$file needs $name, which is not found"
            cp -L "${path% (*}" "$to/$folder/$name"
        done < <(trace "$file" | grep ' => ')
    done
}

# The parts of glibc work only with their own version, and the driver asks for more than we do.
copy_glibc() {
    local libc
    libc=$(on_loader_path libc.so.6)
    cp -L "$host_loader" "${libc%/*}"/lib{dl.so.2,pthread.so.0,rt.so.1,util.so.1} "$1/lib/glibc"
}

# copy_stripped TO FILE...
copy_stripped() {
    local file copy
    for file in "${@:2}"; do
        copy=$1/build/${file#"$build"/}
        mkdir -p "${copy%/*}"
        strip -o "$copy" "$file"
    done
}

pack_bundle() {
    local to=$work/$bundle_name archive=$1/$bundle_name.tar.xz size
    local binaries=("$build/libreel.so.0" "$module" "$bench" "$fashion" "$op_table" "$reference"
        "${op_suites[@]}" "${cuda_suites[@]}")
    [[ -f $module ]] || die "this build has no CUDA backend to pack"
    mkdir -p "$1"
    copy_stripped "$to" "${binaries[@]}"
    copy_libraries "$to" "${binaries[@]}"
    copy_glibc "$to"
    cut_subset "$data" "$to/data" "$TRAIN_SAMPLES" "$TEST_SAMPLES"
    (cd "$root" && cp -R --parents LICENSE scripts/{common.sh,gpu-check,gpu-check.d} \
        bench/peers/*.py tests/reference/data "$to")

    # Many suites hold a copy of Reel. This window spans one, and gzip's does not.
    tar -C "$work" --owner=0 --group=0 -c "$bundle_name" |
        xz --threads=2 --lzma2=preset=0,dict=4MiB >"$archive"
    size=$(wc -c <"$archive")
    ((size < BUNDLE_LIMIT)) ||
        die "$archive has $size bytes, over $BUNDLE_LIMIT: first scripts/build -DREEL_ONEDNN=OFF"
    echo "$archive: $(numfmt --to=si --suffix=B "$size")"
}
