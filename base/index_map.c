#include "base/index_map.h"

#include "base/heap.h"

typedef struct rl_index_entry {
    const void *key;
    int index;
} entry;

/* Linear probing in a table whose size is a power of two, and which is at most half full. */
static entry *place_of(const rl_index_map *map, const void *key) {
    size_t at = (size_t)(((uintptr_t)key * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
    for (;; at++) {
        entry *candidate = &map->entries[at & (map->capacity - 1)];
        if (!candidate->key || candidate->key == key) return candidate;
    }
}

static bool grow(rl_index_map *map) {
    rl_index_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 64};
    grown.entries = rl_calloc(grown.capacity, sizeof(entry));
    if (!grown.entries) return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key) *place_of(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

int rl_index_find(const rl_index_map *map, const void *key) {
    if (!map->count) return -1;
    const entry *found = place_of(map, key);
    return found->key ? found->index : -1;
}

bool rl_index_put(rl_index_map *map, const void *key, int index) {
    if (2 * map->count >= map->capacity && !grow(map)) return false;
    entry *place = place_of(map, key);
    map->count += !place->key;
    *place = (entry){key, index};
    return true;
}

void rl_index_free(rl_index_map *map) {
    free(map->entries);
    *map = (rl_index_map){0};
}
