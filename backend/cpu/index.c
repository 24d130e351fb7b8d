/* Gather and scatter. With the table's indexed axis given stride 0, the table, the index and the
 * values are three layouts of one shape, and an element's place in the table is its offset there
 * plus index * stride. */
#include "backend/cpu/tiles.h"
#include "backend/views.h"

#include <inttypes.h>

enum { TABLE, INDEX, VALUES, OPERANDS };

typedef struct row {
    char *table, *values;
    const int64_t *index;
    int64_t length, step[OPERANDS];
    int64_t stride; /* of the table's indexed axis */
} row;

typedef struct job {
    rl_view view[OPERANDS];
    int64_t stride, rows;
    void (*run_row)(const row *);
} job;

static bool indices_are_valid(const rl_view *index, int64_t size) {
    rl_layout distinct = index->layout;
    int order[REEL_MAX_RANK];
    for (int axis = 0; axis < distinct.shape.rank; axis++)
        if (distinct.stride[axis] == 0) distinct.shape.dim[axis] = 1;
    rl_memory_order(&distinct, order);
    rl_view walk = {index->data, REEL_I64, rl_walk_of(&distinct, order, distinct.shape.rank)};
    for (int64_t first = 0, total = rl_numel(&distinct.shape); first < total; first += RL_TILE) {
        rl_tile buffer;
        int64_t count = RL_MIN(total - first, RL_TILE);
        const int64_t *values = rl_load_tile(&walk, first, count, &buffer);
        for (int64_t i = 0; i < count; i++)
            if (values[i] < 0 || values[i] >= size) {
                reel_fail(REEL_ERROR_ARGUMENT,
                          "index %" PRId64 " is out of range for size %" PRId64, values[i], size);
                return false;
            }
    }
    return true;
}

static void run_rows(const void *context, int part, int parts) {
    const job *self = context;
    int inner = self->view[INDEX].layout.shape.rank - 1;
    row one = {.length = self->view[INDEX].layout.shape.dim[inner], .stride = self->stride};
    rl_span span = rl_share(self->rows, 1, part, parts);
    for (int64_t r = span.begin; r < span.end; r++) {
        void *start[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) {
            const rl_view *view = &self->view[i];
            start[i] =
                rl_element(view->data, view->dtype, rl_offset_at(&view->layout, r * one.length));
            one.step[i] = view->layout.stride[inner];
        }
        one.table = start[TABLE];
        one.index = start[INDEX];
        one.values = start[VALUES];
        self->run_row(&one);
    }
}

static void run(const rl_view *table, int axis, const rl_view *index, const rl_view *values,
                void (*run_row)(const row *), bool in_parallel) {
    int64_t count = rl_numel(&index->layout.shape);
    if (count == 0 || !indices_are_valid(index, table->layout.shape.dim[axis])) return;
    job self = {{*table, *index, *values}, table->layout.stride[axis], 0, run_row};
    self.view[TABLE].layout.shape = index->layout.shape;
    self.view[TABLE].layout.stride[axis] = 0;
    rl_merge_axes(self.view, OPERANDS);
    const reel_shape *shape = &self.view[INDEX].layout.shape;
    self.rows = count / shape->dim[shape->rank - 1];
    bool whole_rows =
        self.view[INDEX].layout.stride[shape->rank - 1] == 0; /* these move as vectors */
    rl_parallel(in_parallel ? rl_parts_for(whole_rows ? count / 8 : count) : 1, run_rows, &self);
}

/* `table` and `values` are pointers to `type` in OPERATION. A row with one index is a plain loop.
 */
#define DEFINE_ROW(name, type, OPERATION)                                                         \
    static void name(const row *r) {                                                              \
        typedef type element __attribute__((may_alias)); /* NOLINT(bugprone-macro-parentheses) */ \
        element *restrict tables = (element *)r->table, *restrict all_values =                    \
                                                            (element *)r->values;                 \
        int64_t length = r->length;                                                               \
        if (r->step[INDEX] == 0 && r->step[TABLE] == 1 && r->step[VALUES] == 1) {                 \
            element *table = tables + *r->index * r->stride, *values = all_values;                \
            for (int64_t i = 0; i < length; i++, table++, values++) (OPERATION);                  \
            return;                                                                               \
        }                                                                                         \
        for (int64_t i = 0; i < length; i++) {                                                    \
            element *table =                                                                      \
                tables + i * r->step[TABLE] + r->index[i * r->step[INDEX]] * r->stride;           \
            element *values = all_values + i * r->step[VALUES];                                   \
            (OPERATION);                                                                          \
        }                                                                                         \
    }

DEFINE_ROW(gather_1, uint8_t, *values = *table)
DEFINE_ROW(gather_2, uint16_t, *values = *table)
DEFINE_ROW(gather_4, uint32_t, *values = *table)
DEFINE_ROW(gather_8, uint64_t, *values = *table)
DEFINE_ROW(add_f64, double, *table += *values)
DEFINE_ROW(add_f32, float, *table += *values)
DEFINE_ROW(add_i64, uint64_t, *table += *values)
DEFINE_ROW(add_i32, uint32_t, *table += *values)

void rl_cpu_gather(rl_device *device, const rl_view *table, int axis, const rl_view *index,
                   const rl_view *values) {
    static void (*const by_size[])(const row *) = {
        [1] = gather_1, [2] = gather_2, [4] = gather_4, [8] = gather_8};
    (void)device;
    run(table, axis, index, values, by_size[reel_dtype_size(table->dtype)], true);
}

/* On one thread, because two rows may add to one place. */
void rl_cpu_scatter_add(rl_device *device, const rl_view *table, int axis, const rl_view *index,
                        const rl_view *values) {
    static void (*const by_dtype[])(const row *) = {
        [REEL_F64] = add_f64, [REEL_F32] = add_f32, [REEL_I64] = add_i64, [REEL_I32] = add_i32};
    (void)device;
    run(table, axis, index, values, by_dtype[table->dtype], false);
}
