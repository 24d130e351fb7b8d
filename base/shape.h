/* Shapes, and layouts: how a shape's elements lie in memory. */
#ifndef RL_BASE_SHAPE_H
#define RL_BASE_SHAPE_H

#include <reel/types.h>

/* For messages: RL_SHAPE_TEXT(shape) is "[2, 3]" until the end of the statement. */
typedef struct rl_shape_string {
    char text[REEL_MAX_RANK * 22 + 3];
} rl_shape_string;
rl_shape_string rl_shape_format(const reel_shape *shape);
#define RL_SHAPE_TEXT(shape) (rl_shape_format(&(shape)).text)

/* Fails on a bad rank, a negative size, or a size in bytes that could overflow. */
bool rl_check_rank(int rank);
bool rl_check_shape(const reel_shape *shape);
int64_t rl_numel(const reel_shape *shape);
bool rl_same_shape(const reel_shape *a, const reel_shape *b);
/* NumPy's broadcasting. Both return false, with no error, if the shapes do not fit. */
bool rl_broadcast_shapes(const reel_shape *a, const reel_shape *b, reel_shape *result);
bool rl_broadcasts_to(const reel_shape *from, const reel_shape *to);
/* Makes a negative axis positive, or fails. A single value counts as having one axis. */
bool rl_resolve_axis(int64_t axis, int rank, int *resolved);

/* Element (i, j, ...) lies i * stride[0] + j * stride[1] + ... elements from the first. */
typedef struct rl_layout {
    reel_shape shape;
    int64_t stride[REEL_MAX_RANK];
} rl_layout;

/* Dense layouts: with the last axis innermost, with axis 1 innermost, or ordered as `model`,
 * which has the same rank. */
rl_layout rl_row_major(const reel_shape *shape);
rl_layout rl_channels_last(const reel_shape *shape);
rl_layout rl_dense_like(const reel_shape *shape, const rl_layout *model);
/* The axes from the largest stride to the smallest. */
void rl_memory_order(const rl_layout *layout, int order[REEL_MAX_RANK]);

/* Whether both place every element alike. The stride of an axis of size 1 does not matter. */
bool rl_same_layout(const rl_layout *a, const rl_layout *b);
/* No gaps and no repeats, in any order of the axes. */
bool rl_is_dense(const rl_layout *layout);
/* Whether an axis has stride 0, so that several elements share one place. */
bool rl_has_repeats(const rl_layout *layout);

/* `shape` must be one that the layout broadcasts to. */
rl_layout rl_broadcast_layout(const rl_layout *layout, const reel_shape *shape);
/* The same elements in row-major order under a new shape; false if no strides can do that. */
bool rl_reshape_layout(const rl_layout *layout, const reel_shape *shape, rl_layout *result);
void rl_swap_axes(rl_layout *layout, int a, int b);
void rl_remove_axis(rl_layout *layout, int axis);

#endif
