#include "tests/fuzz/fuzz.h"

void fuzz_seeds(void) {
    reel_write_tensors(fuzz_tensors(), "model.safetensors", .shard_bytes = 32);
    fuzz_seed_file("model.safetensors.index.json");
}

void fuzz_one(const uint8_t *data, size_t size) {
    fuzz_archive(fuzz_file("input.safetensors.index.json", data, size));
}
