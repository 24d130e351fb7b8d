#include "tests/api/checksum.h"

#include "autograd/state.h"

#include <reel/tensor.h>
#include <string.h>
#include <zlib.h>

static uint32_t add_bytes(uint32_t sum, const void *data, size_t bytes) {
    return (uint32_t)crc32_z(sum, data, bytes);
}

static uint32_t add_entry(uint32_t sum, const rl_state_entry *entry) {
    reel_tensor value = rl_entry_value(entry);
    size_t bytes = (size_t)reel_numel(value) * reel_dtype_size(reel_dtype_of(value));
    void *data = rl_calloc(bytes, 1);
    if (reel_copy_out(value, data, reel_dtype_of(value), NULL) == REEL_OK)
        sum = add_bytes(add_bytes(sum, entry->name, strlen(entry->name)), data, bytes);
    free(data);
    return sum;
}

uint32_t add_to_checksum(uint32_t sum, reel_object object) {
    rl_stashed_error standing;
    rl_stash_error(&standing);
    reel_scope scope = reel_scope_open();
    rl_state state;
    rl_state_collect(object, &state);
    for (int i = 0; i < state.count; i++) sum = add_entry(sum, &state.items[i]);
    rl_state_free(&state);
    if (reel_scope_close(scope) != REEL_OK) sum = 0;
    reel_clear_error();
    rl_restore_error(&standing);
    return sum;
}
