# shellcheck shell=bash disable=SC2034 # the parts of gpu-check share its variables
# Subsets of Fashion-MNIST: the first samples of each IDX file, under a corrected count.

TRAIN_SAMPLES=6400 TEST_SAMPLES=2000

big_endian() {
    local shift
    for shift in 24 16 8 0; do printf '%b' "\\x$(printf %02x $(($1 >> shift & 255)))"; done
}

# first_bytes FILE COUNT, from the file or from FILE.gz
first_bytes() {
    if [[ -f $1 ]]; then head -c "$2" "$1"; else head -c "$2" < <(gzip -dc "$1.gz"); fi
}

# cut_file FROM TO HEADER_BYTES SAMPLE_BYTES COUNT
cut_file() {
    local size=$(($3 + $4 * $5))
    [[ -f $1 || -f $1.gz ]] || die "there is no $1, plain or .gz: name its folder with --data"
    {
        first_bytes "$1" 4
        big_endian "$5"
        first_bytes "$1" "$size" | tail -c +9
    } >"$2"
    (($(wc -c <"$2") == size)) || die "$1 holds fewer than $5 samples"
}

# cut_subset FROM TO TRAIN_COUNT TEST_COUNT
cut_subset() {
    local part count
    mkdir -p "$2"
    for part in "train:$3" "t10k:$4"; do
        count=${part#*:} part=${part%:*}
        cut_file {"$1","$2"}/"$part"-images-idx3-ubyte 16 $((28 * 28)) "$count"
        cut_file {"$1","$2"}/"$part"-labels-idx1-ubyte 8 1 "$count"
    done
}
