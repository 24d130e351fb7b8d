/* A hash map from pointers to positions in a list. Empty when zeroed. */
#ifndef RL_BASE_INDEX_MAP_H
#define RL_BASE_INDEX_MAP_H

#include <reel/api.h>

typedef struct rl_index_map {
    struct rl_index_entry *entries;
    size_t count, capacity;
} rl_index_map;

/* -1 if the key is absent. */
int rl_index_find(const rl_index_map *map, const void *key);
/* Adds a key or replaces its position. */
bool rl_index_put(rl_index_map *map, const void *key, int index);
void rl_index_free(rl_index_map *map);

#endif
