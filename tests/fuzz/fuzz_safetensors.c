/* The input is a file, and then also a header with the length that it really has. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

void fuzz_seeds(void) {
    reel_write_tensors(fuzz_tensors(), "seed.safetensors");
    fuzz_seed_file("seed.safetensors");
    fuzz_seed_fixtures("io/data/*.safetensors");
}

void fuzz_one(const uint8_t *data, size_t size) {
    fuzz_archive(fuzz_file("input.safetensors", data, size));
    static uint8_t mended[1 << 16];
    const uint8_t *end =
        size > 8 && size <= sizeof mended ? memrchr(data + 8, '}', size - 8) : NULL;
    if (reel_ok() || !end) return;
    reel_clear_error();
    do end++;
    while (end < data + size && *end == ' ');
    memcpy(mended, data, size);
    memcpy(mended, &(int64_t){end - data - 8}, 8);
    fuzz_archive(fuzz_file("input.safetensors", mended, size));
}
