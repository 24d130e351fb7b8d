/* Restoring a tensor by giving it another's memory, which spares a pass over both. */
#include "autograd/state.h"
#include "autograd/tensor.h"

/* Only where nobody knows the target's address, and nobody else will read the value. */
static bool can_hand_over(const rl_array *target, const rl_array *value) {
    const rl_storage *to = target->storage, *from = value->storage;
    return to && from && to->device == rl_cpu() && from->device == rl_cpu() &&
           (to->block || to->pending) && !to->is_shared && !to->is_read_only && from->block &&
           from->references == 1 && to->bytes == from->bytes && target->dtype == value->dtype &&
           target->offset == 0 && value->offset == 0 &&
           rl_same_layout(&target->layout, &value->layout);
}

/* An optimizer's moments are such zeros before its first step. They need not be made. */
static bool is_unread_constant(const rl_storage *storage) {
    return storage->pending && storage->is_constant && !storage->readers;
}

reel_tensor rl_prepare_handover(reel_tensor target, reel_tensor value) {
    const rl_array *array = rl_array_of(target);
    if (can_hand_over(array, rl_array_of(value)) && is_unread_constant(array->storage))
        return value;
    return rl_prepare_restore(target, value);
}

void rl_hand_over(reel_tensor target, reel_tensor prepared) {
    const rl_array *array = rl_array_of(target), *value = rl_array_of(prepared);
    if (!can_hand_over(array, value)) {
        rl_restore(target, prepared);
        return;
    }
    rl_storage *to = array->storage, *from = value->storage;
    if (to->pending) rl_abandon(to->pending);
    to->pending = NULL;
    rl_block_give(to->block);
    rl_house(to, from->block);
    from->block = NULL;
    from->data = NULL;
    rl_array_write(array);
}
