/* Gradients and step counts lie in flat buffers, in the order of the parameters. Each part is still
 * a storage of its own, with its own version. */
#include "optim/optimizer.h"

typedef enum content { GRADIENT, STEP_COUNT } content;

/* What the part for one parameter looks like. It has no storage. */
static rl_array part_for(const rl_trained *trained, content kind) {
    const rl_array *weight = &trained->tensor->array;
    if (kind == STEP_COUNT) return (rl_array){.dtype = REEL_I64};
    return (rl_array){.dtype = weight->dtype,
                      .layout = rl_dense_like(&weight->layout.shape, &weight->layout)};
}

static bool is_frozen(const rl_trained *trained) {
    return !rl_trained_leaf(trained)->requires_grad;
}

/* Frozen parameters get no place: they may be most of a model. */
static size_t bytes_for(const rl_trained *trained, content kind) {
    enum { ALIGNMENT = 256 };
    rl_array part = part_for(trained, kind);
    int64_t bytes = rl_numel(&part.layout.shape) * (int64_t)reel_dtype_size(part.dtype);
    return is_frozen(trained) ? 0 : (size_t)rl_round_up(bytes, kind == STEP_COUNT ? 8 : ALIGNMENT);
}

static rl_array zeroed_buffer(const rl_optim *optim, content kind) {
    size_t bytes = 0;
    for (int i = 0; i < optim->trained.count; i++)
        bytes += bytes_for(&optim->trained.items[i], kind);
    rl_layout layout = rl_row_major(&REEL_SHAPE((int64_t)(bytes / sizeof(int64_t))));
    return rl_constant(optim->device, REEL_I64, &layout, (rl_number){0});
}

typedef void (*part_taker)(rl_trained *trained, rl_array part, void *context);

/* A frozen parameter's part is a constant 0, which gets memory if it is ever written. */
static void deal_out(rl_optim *optim, content kind, part_taker take, void *context) {
    rl_array flat = zeroed_buffer(optim, kind);
    rl_set_use(&flat, kind == GRADIENT ? RL_HOLDS_GRADIENT : RL_HOLDS_OPTIMIZER);
    size_t offset = 0;
    for (int i = 0; i < optim->trained.count && reel_ok(); i++) {
        rl_trained *trained = &optim->trained.items[i];
        rl_array part = part_for(trained, kind);
        take(trained,
             is_frozen(trained)
                 ? rl_constant(optim->device, part.dtype, &part.layout, (rl_number){0})
                 : rl_array_carve(&flat, offset, part.dtype, &part.layout),
             context);
        offset += bytes_for(trained, kind);
    }
    rl_array_drop(&flat);
}

static void take_gradient(rl_trained *trained, rl_array part, void *tally) {
    rl_set_use(&trained->tensor->array, RL_HOLDS_PARAMETER);
    rl_leaf_rehouse(rl_trained_leaf(trained), part, tally);
}

static void take_step_count(rl_trained *trained, rl_array part, void *unused) {
    (void)unused;
    trained->device_steps = part;
}

void rl_pack(rl_optim *optim) {
    if (!reel_ok()) return;
    if (rl_is_fused(optim)) {
        optim->refusals = rl_constant(optim->device, REEL_I64, &(rl_layout){0}, (rl_number){0});
        optim->faults_seen = optim->device->faults;
        rl_set_use(&optim->refusals, RL_HOLDS_OPTIMIZER);
        rl_array_write(&optim->refusals);
        deal_out(optim, STEP_COUNT, take_step_count, NULL);
    }
    deal_out(optim, GRADIENT, take_gradient, rl_tally_new());
}

/* They get memory at the first step, so that sharding never needs room for all of them. */
void rl_pack_moments(rl_optim *optim, int count) {
    for (int i = 0; i < optim->trained.count && reel_ok(); i++) {
        rl_trained *trained = &optim->trained.items[i];
        rl_array like = part_for(trained, GRADIENT);
        if (optim->is_sharded) like = rl_flat_range(&like, trained->owned);
        for (int j = 0; j < count; j++) {
            if (!trained->state[j].storage)
                trained->state[j] = rl_constant(optim->device, rl_compute_dtype(like.dtype),
                                                &like.layout, (rl_number){0});
            rl_set_use(&trained->state[j], RL_HOLDS_OPTIMIZER);
        }
    }
}

void rl_listen_to_gradients(const rl_optim *optim, rl_leaf_listener *listener) {
    for (int i = 0; i < optim->trained.count; i++) {
        rl_leaf *leaf = rl_trained_leaf(&optim->trained.items[i]);
        leaf->listener = listener;
        leaf->place = i;
    }
}
