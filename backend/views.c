#include "backend/views.h"

rl_layout rl_walk_of(const rl_layout *layout, const int *axes, int count) {
    rl_layout walk = {{1, {1}}, {1}};
    for (int i = 0; i < count; i++) {
        int64_t size = layout->shape.dim[axes[i]], stride = layout->stride[axes[i]];
        int last = walk.shape.rank - 1;
        if (size == 1) continue;
        if (walk.shape.dim[last] == 1 || walk.stride[last] == size * stride)
            size *= walk.shape.dim[last];
        else
            last = walk.shape.rank++;
        walk.shape.dim[last] = size;
        walk.stride[last] = stride;
    }
    return walk;
}

void rl_merge_axes(rl_view *views, int count) {
    for (int axis = views->layout.shape.rank - 1; axis > 0; axis--) {
        const int64_t outer = views->layout.shape.dim[axis - 1],
                      inner = views->layout.shape.dim[axis];
        bool joined = true;
        for (int i = 0; i < count; i++)
            joined &= views[i].layout.stride[axis - 1] == inner * views[i].layout.stride[axis];
        if (!joined && outer != 1 && inner != 1) continue;
        for (int i = 0; i < count; i++) {
            views[i].layout.shape.dim[inner == 1 ? axis - 1 : axis] = outer * inner;
            rl_remove_axis(&views[i].layout, inner == 1 ? axis : axis - 1);
        }
    }
}

void rl_split_reduction(const rl_view *x, const rl_view *out, rl_view *firsts, rl_layout *terms,
                        rl_view *results) {
    int order[REEL_MAX_RANK], kept[REEL_MAX_RANK], reduced[REEL_MAX_RANK];
    int kept_count = 0, reduced_count = 0;
    rl_memory_order(&x->layout, order);
    for (int i = 0; i < x->layout.shape.rank; i++) {
        if (x->layout.shape.dim[order[i]] == out->layout.shape.dim[order[i]])
            kept[kept_count++] = order[i];
        else
            reduced[reduced_count++] = order[i];
    }
    *firsts = (rl_view){x->data, x->dtype, rl_walk_of(&x->layout, kept, kept_count)};
    *results = (rl_view){out->data, out->dtype, rl_walk_of(&out->layout, kept, kept_count)};
    *terms = rl_walk_of(&x->layout, reduced, reduced_count);
}
