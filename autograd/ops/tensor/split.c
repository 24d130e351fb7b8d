/* Cutting a tensor into views. */
#include "autograd/ops/tensor/join.h"

typedef struct cutting {
    rl_seam at;
    int64_t size[RL_FAN];
    rl_layout whole;
} cutting;

static void split_forward(reel_op_call *call) {
    const cutting *self = call->attrs;
    int64_t start = 0;
    for (int i = 0; i < call->outputs; start += self->size[i++])
        call->out[i] = rl_part_at(call->in[0], self->at, start, self->size[i]);
}

/* Whether the parts already lie as they would in a whole of this layout. */
static bool lie_joined(const reel_tensor *parts, int count, rl_seam at, rl_layout layout) {
    const rl_array *first = rl_array_of(parts[0]);
    int64_t offset = first->offset;
    for (int i = 0; i < count; i++) {
        const rl_array *part = rl_array_of(parts[i]);
        layout.shape.dim[at.axis] = part->layout.shape.dim[at.axis];
        if (at.stacked || part->storage != first->storage || part->offset != offset ||
            !rl_same_layout(&part->layout, &layout))
            return false;
        offset += layout.shape.dim[at.axis] * layout.stride[at.axis];
    }
    return true;
}

/* In the input's memory order, so that a reshape in front of the cut stays a view. */
static void split_backward(reel_op_call *call) {
    const cutting *self = call->attrs;
    rl_layout layout = rl_ordered_as(&self->whole.shape, &self->whole);
    call->grad_in[0] =
        !reel_is_grad_enabled() && lie_joined(call->grad_out, call->outputs, self->at, layout)
            ? rl_restride(call->grad_out[0], layout, 0)
            : rl_join(call->grad_out, call->outputs, self->at, layout);
}

RL_OP(split, RL_UNCAST, .forward = split_forward, .backward = split_backward,
      .attrs_size = sizeof(cutting));

/* Without `sizes`, each part takes `most` of what is left. */
static void cut(reel_tensor x, rl_seam at, const int64_t *sizes, int64_t most, int count,
                reel_tensor *parts) {
    cutting self = {{at.axis, at.stacked && count <= RL_FAN}, .whole = rl_layout_of(x)};
    int64_t left = self.whole.shape.dim[at.axis];
    for (int i = 0, part = 0; part < count; i++)
        for (; part < rl_branch_start(i + 1, count); part++) {
            int64_t size = sizes ? sizes[part] : RL_MIN(most, left);
            self.size[i] += size;
            left -= size;
        }
    reel_tensor branches[RL_FAN];
    reel_apply_many(&split_op, &self, &x, 1, count <= RL_FAN ? parts : branches,
                    RL_MIN(count, RL_FAN));
    for (int i = 0; count > RL_FAN && i < RL_FAN && reel_ok(); i++) {
        int first = rl_branch_start(i, count);
        cut(branches[i], at, sizes ? sizes + first : NULL, most,
            rl_branch_start(i + 1, count) - first, parts + first);
    }
}

static bool check_sizes(const int64_t *sizes, int count, int64_t size) {
    int64_t left = size;
    for (int i = 0; sizes && i < count; left -= sizes[i++])
        if (!RL_REQUIRE(sizes[i] >= 0 && sizes[i] <= left, REEL_ERROR_SHAPE,
                        "sizes[%d] is %" PRId64 ", with %" PRId64 " of the axis's %" PRId64 " left",
                        i, sizes[i], left, size))
            return false;
    return RL_REQUIRE(sizes, REEL_ERROR_ARGUMENT, "sizes is NULL") &&
           RL_REQUIRE(left == 0, REEL_ERROR_SHAPE,
                      "the sizes add up to %" PRId64 ", but the axis has %" PRId64, size - left,
                      size);
}

typedef enum cut_kind { SPLIT, CHUNK, UNBIND } cut_kind;

static reel_status checked_cut(cut_kind kind, reel_tensor x, int axis, const int64_t *sizes,
                               int count, reel_tensor *parts) {
    static const char *const names[] = {"split", "chunk", "unbind"};
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, names[kind]);
    rl_seam at = {.stacked = kind == UNBIND};
    if (RL_REQUIRE(count >= (kind == CHUNK), REEL_ERROR_ARGUMENT, "count cannot be %d", count) &&
        RL_REQUIRE(parts || !count, REEL_ERROR_ARGUMENT, "parts is NULL") &&
        rl_resolve_real_axis(axis, reel_rank(x), &at.axis)) {
        int64_t size = reel_size(x, at.axis);
        if (kind == SPLIT) check_sizes(sizes, count, size);
        if (RL_REQUIRE(kind != UNBIND || count == size, REEL_ERROR_SHAPE,
                       "count is %d, but the axis has size %" PRId64, count, size) &&
            count > 0)
            cut(x, at, sizes, rl_ceil_div(size, count), count, parts);
    }
    rl_frame_leave(&frame);
    for (int i = 0; parts && i < count && !reel_ok(); i++) parts[i] = rl_invalid;
    return reel_error_status();
}

reel_status reel_split(reel_tensor x, int axis, const int64_t *sizes, int count,
                       reel_tensor *parts) {
    return checked_cut(SPLIT, x, axis, sizes, count, parts);
}

reel_status reel_chunk(reel_tensor x, int axis, int count, reel_tensor *parts) {
    return checked_cut(CHUNK, x, axis, NULL, count, parts);
}

reel_status reel_unbind(reel_tensor x, int axis, int count, reel_tensor *parts) {
    return checked_cut(UNBIND, x, axis, NULL, count, parts);
}
