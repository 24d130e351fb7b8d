#include "tests/fuzz/fuzz.h"

void fuzz_seeds(void) {
    static const uint32_t llmc[256 + 4] = {20240520, 1, 8};
    fuzz_seed(llmc, sizeof llmc);
    reel_write_tensors(reel_arange(9, REEL_I32), "seed.npy");
    fuzz_seed_file("seed.npy");
}

void fuzz_one(const uint8_t *data, size_t size) {
    static const char *const types[] = {NULL, "i8", "u32", "u64"};
    fuzz_file("a.bin", data, size);
    fuzz_file("b.bin", data, size);
    for (int i = 0; i < 4; i++) {
        reel_clear_error();
        reel_dataset tokens = reel_dataset_tokens("?.bin", .context = 3, .type = types[i]);
        reel_loader_next(reel_loader_new(tokens, .batch_size = 64, .shuffle = true));
    }
}
