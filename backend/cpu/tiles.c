#include "backend/cpu/tiles.h"

#include <string.h>

static int64_t locate(const rl_layout *walk, int64_t position, int64_t *coordinates) {
    int64_t offset = 0;
    for (int axis = walk->shape.rank - 1; axis > 0; axis--) {
        coordinates[axis] = position % walk->shape.dim[axis];
        position /= walk->shape.dim[axis];
        offset += coordinates[axis] * walk->stride[axis];
    }
    coordinates[0] = position;
    return offset + position * walk->stride[0];
}

int64_t rl_offset_at(const rl_layout *walk, int64_t position) {
    int64_t coordinates[REEL_MAX_RANK];
    return locate(walk, position, coordinates);
}

#define DEFINE_COPY(name, type)                                                                   \
    static void name(void *to, int64_t to_step, const void *from, int64_t from_step,              \
                     int64_t count) {                                                             \
        typedef type element __attribute__((may_alias)); /* NOLINT(bugprone-macro-parentheses) */ \
        element *out = to;                                                                        \
        const element *in = from;                                                                 \
        if (to_step == 1 && from_step == 1) {                                                     \
            memcpy(to, from, (size_t)count * sizeof(element));                                    \
        } else if (to_step == 1 && from_step == 0) {                                              \
            element value = *in;                                                                  \
            for (int64_t i = 0; i < count; i++) out[i] = value;                                   \
        } else {                                                                                  \
            for (int64_t i = 0; i < count; i++) out[i * to_step] = in[i * from_step];             \
        }                                                                                         \
    }

DEFINE_COPY(copy_1, uint8_t)
DEFINE_COPY(copy_2, uint16_t)
DEFINE_COPY(copy_4, uint32_t)
DEFINE_COPY(copy_8, uint64_t)

/* Copies between a view and dense memory, one stretch of the innermost axis at a time. */
static void exchange(const rl_view *view, int64_t first, int64_t count, char *dense,
                     bool into_view) {
    const rl_layout *walk = &view->layout;
    int64_t size = (int64_t)reel_dtype_size(view->dtype), at[REEL_MAX_RANK] = {0};
    __typeof__(&copy_1) copy = size == 4   ? copy_4
                               : size == 2 ? copy_2
                               : size == 8 ? copy_8
                                           : copy_1;
    int inner = walk->shape.rank - 1;
    int64_t offset = locate(walk, first, at), step = walk->stride[inner];
    while (count > 0) {
        int64_t run = RL_MIN(count, walk->shape.dim[inner] - at[inner]);
        char *place = (char *)view->data + offset * size;
        if (into_view)
            copy(place, step, dense, 1, run);
        else
            copy(dense, 1, place, step, run);
        dense += run * size;
        count -= run;
        offset += run * step;
        at[inner] += run;
        for (int axis = inner; axis > 0 && at[axis] == walk->shape.dim[axis]; axis--) {
            offset += walk->stride[axis - 1] - at[axis] * walk->stride[axis];
            at[axis] = 0;
            at[axis - 1]++;
        }
    }
}

void rl_copy_tile(const rl_view *to, const rl_view *from, int64_t first, int64_t count) {
    rl_tile raw;
    exchange(from, first, count, (char *)&raw, false);
    exchange(to, first, count, (char *)&raw, true);
}

static const void *load_raw(const rl_view *walk, int64_t first, int64_t count, void *buffer) {
    if (rl_is_one_run(&walk->layout)) return rl_element(walk->data, walk->dtype, first);
    exchange(walk, first, count, buffer, false);
    return buffer;
}

const void *rl_load_tile(const rl_view *walk, int64_t first, int64_t count, void *buffer) {
    reel_dtype compute = rl_compute_dtype(walk->dtype);
    if (compute == walk->dtype) return load_raw(walk, first, count, buffer);
    rl_tile raw;
    rl_this_cpu.narrow->convert(buffer, compute, load_raw(walk, first, count, &raw), walk->dtype,
                                count);
    return buffer;
}

void rl_store_tile(const rl_view *walk, int64_t first, int64_t count, const void *values) {
    reel_dtype compute = rl_compute_dtype(walk->dtype);
    if (rl_is_one_run(&walk->layout)) {
        rl_this_cpu.narrow->convert(rl_element(walk->data, walk->dtype, first), walk->dtype, values,
                                    compute, count);
        return;
    }
    rl_tile raw;
    if (compute != walk->dtype)
        rl_this_cpu.narrow->convert(&raw, walk->dtype, values, compute, count);
    exchange(walk, first, count, compute == walk->dtype ? (char *)values : (char *)&raw, true);
}
