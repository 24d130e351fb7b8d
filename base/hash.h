/* FNV-1a. */
#ifndef RL_BASE_HASH_H
#define RL_BASE_HASH_H

#include <stdint.h>

#define RL_HASH_START UINT64_C(0xCBF29CE484222325)

/* These go on from `hash`. */
static inline uint64_t rl_hash_number(uint64_t hash, uint64_t number) {
    return (hash ^ number) * 0x100000001B3;
}

static inline uint64_t rl_hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = rl_hash_number(hash, (uint8_t)*text);
    return hash;
}

#endif
