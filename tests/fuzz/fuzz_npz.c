#include "tests/fuzz/fuzz.h"

void fuzz_seeds(void) {
    fuzz_seed_fixtures("io/data/*.npz");
    for (int compress = 0; compress <= 1; compress++) {
        reel_write_tensors(reel_arange(5, REEL_F16), "seed.npz", .compress = compress);
        fuzz_seed_file("seed.npz");
    }
}

void fuzz_one(const uint8_t *data, size_t size) {
    fuzz_archive(fuzz_file("input.npz", data, size));
}
