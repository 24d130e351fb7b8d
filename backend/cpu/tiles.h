/* Reading and writing a strided view in tiles: runs of consecutive elements, small enough to stay
 * in the first-level cache, and converted to the dtype that arithmetic is done in. */
#ifndef RL_BACKEND_CPU_TILES_H
#define RL_BACKEND_CPU_TILES_H

#include "backend/cpu/cpu.h"
#include "backend/views.h"

#include <stdalign.h>

enum { RL_TILE = 512 };

typedef struct rl_tile {
    alignas(64) int64_t room[RL_TILE];
} rl_tile;

/* Where the element at this row-major position lies. */
int64_t rl_offset_at(const rl_layout *walk, int64_t position);

static inline bool rl_is_one_run(const rl_layout *walk) {
    return walk->shape.rank == 1 && walk->stride[0] == 1;
}

/* Up to a tile of elements from position `first`, in the view's compute dtype. Returns where they
 * are: in `buffer`, or in the view itself. */
const void *rl_load_tile(const rl_view *walk, int64_t first, int64_t count, void *buffer);
/* The reverse, which rounds. */
void rl_store_tile(const rl_view *walk, int64_t first, int64_t count, const void *values);
/* Between two views of one dtype, bit for bit. */
void rl_copy_tile(const rl_view *to, const rl_view *from, int64_t first, int64_t count);

#endif
