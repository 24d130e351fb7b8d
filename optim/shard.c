/* Keeping only a share of the state. The backend's moments become vectors of the owned elements. A
 * rule's state is whole on its owner, and elsewhere a constant, which has its shape and no memory.
 */
#include "base/place.h"
#include "optim/optimizer.h"

rl_array rl_unkept_state(const rl_optim *optim, const rl_array *like) {
    return rl_constant(optim->device, like->dtype, &like->layout, (rl_number){0});
}

static rl_array share_of(const rl_optim *optim, const rl_trained *trained, const rl_array *state) {
    if (!rl_is_fused(optim))
        return rl_owns_any(trained) ? rl_array_share(state) : rl_unkept_state(optim, state);
    rl_array part = rl_flat_range(state, trained->owned);
    if (state->storage->is_constant)
        return rl_constant(optim->device, part.dtype, &part.layout, state->storage->constant);
    rl_array copy = rl_defer(RL_CAST, part.dtype, NULL, &part, 1);
    rl_array_read(&copy);
    return copy;
}

void rl_shard_state(rl_optim *optim, const rl_range *owned) {
    optim->is_sharded = true;
    for (int i = 0; i < optim->trained.count; i++) {
        rl_trained *trained = &optim->trained.items[i];
        trained->owned = owned[i];
        for (int j = 0; j < REEL_RULE_MAX_STATE; j++) {
            if (!trained->state[j].storage) continue;
            rl_array share = share_of(optim, trained, &trained->state[j]);
            rl_array_drop(&trained->state[j]);
            rl_set_use(&share, RL_HOLDS_OPTIMIZER);
            trained->state[j] = share;
        }
    }
}

/* Every rank has the state of an empty parameter, and the file needs it once. */
static bool answers_for(const rl_trained *trained) {
    return rl_owns_any(trained) ||
           (rl_numel(&trained->tensor->array.layout.shape) == 0 && rl_this_process.rank == 0);
}

rl_share_of_entry rl_share_in_checkpoints(const rl_optim *optim, const rl_trained *trained,
                                          const rl_array *state) {
    const rl_layout *weight = &trained->tensor->array.layout;
    if (rl_is_fused(optim))
        return (rl_share_of_entry){true, rl_dense_like(&weight->shape, weight), trained->owned};
    rl_layout whole = rl_row_major(state ? &state->layout.shape : &REEL_NO_DIMS);
    return (rl_share_of_entry){true, whole, {0, answers_for(trained) ? rl_numel(&whole.shape) : 0}};
}

bool rl_check_whole(const rl_optim *optim) {
    return RL_REQUIRE(!optim->is_sharded, REEL_ERROR_ARGUMENT,
                      "the state of a sharded optimizer is whole only in a checkpoint");
}
