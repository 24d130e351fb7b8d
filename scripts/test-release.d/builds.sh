# shellcheck shell=bash disable=SC2154 # the parts of test-release share its variables
# The checks that build Reel in another way on this system.

# test_in NAME ARGUMENT...: scripts/test, in a folder of that name.
test_in() { REEL_BUILD_DIR=$work/$1 "$root/scripts/test" "${@:2}"; }
build_in() { REEL_BUILD_DIR=$work/$1 "$root/scripts/build" "${@:2}"; }

check_fetch() {
    rm -rf "$work/fetch"
    cmake -S "$root/tests/release/consumer" -B "$work/fetch" -DREEL_URL="file://$root" \
        -DREEL_COMMIT="$(git -C "$root" rev-parse HEAD)"
    cmake --build "$work/fetch" --parallel "$(getconf _NPROCESSORS_ONLN)"
    "$root/tests/release/resumes.sh" "$work/fetch/train"
}

# The first has neither oneDNN nor CUDA. The check in a clean root has CUDA alone off.
check_options() {
    test_in no-onednn -DREEL_WERROR=ON -DREEL_ONEDNN=OFF -DREEL_CUDA=OFF
    test_in no-mpi -DREEL_WERROR=ON -DREEL_MPI=OFF -DREEL_NCCL=OFF -E 'op_table|reference|cuda_real'
}

check_conda() {
    local prefix=$work/conda-libraries
    have micromamba || die "this check needs micromamba"
    [[ -d $prefix ]] || micromamba create --yes --prefix "$prefix" --channel conda-forge \
        'onednn>=3=omp*' 'hdf5>=2=nompi*' 'openblas=*=openmp*' sleef jansson libdeflate libzip zlib \
        libpng libjpeg-turbo pcre2 cmocka
    micromamba list --prefix "$prefix" | grep -E 'onednn|hdf5|openblas'
    # Its oneDNN needs its own libstdc++, which a C++ program must then link with.
    export LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib"
    PATH=$prefix/bin:$PATH test_in conda -DCMAKE_PREFIX_PATH="$prefix" -DREEL_CUDA=OFF
    grep -E "^(oneDNN|HDF5|OpenBLAS)_LIBRARY:" "$work/conda/CMakeCache.txt" | tee /dev/stderr |
        { ! grep -vF "$prefix"; }
}

# ThreadSanitizer cannot see libgomp's barriers, so each of the program's threads computes alone.
check_threads() {
    local suites=(concurrency errors data_resume sources checkpoint_series hdf5 io_numpy profile)
    build_in threads -DREEL_SANITIZE=thread -DREEL_CUDA=OFF -DREEL_MPI=OFF "${suites[@]/#/test_}"
    cd "$work/threads" || return
    OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 ctest --output-on-failure --no-tests=error \
        -R "^($(IFS='|' && echo "${suites[*]}"))\$"
}

check_coverage() {
    [[ ! -d $work/coverage ]] || find "$work/coverage" -name '*.gcda' -delete
    OMP_NUM_THREADS=2 test_in coverage -DREEL_CUDA=OFF -DCMAKE_C_FLAGS=--coverage \
        -DCMAKE_C_FLAGS_RELEASE=-O1
    cd "$root" || return
    gcovr "$work/coverage" -j 2 --exclude 'tests/|build/|.*\.md' --sort-uncovered --print-summary \
        --gcov-ignore-parse-errors --fail-under-line 90
}

check_large() {
    "$root/scripts/build" large_tensors
    "$build/tests/release/large_tensors"
}
