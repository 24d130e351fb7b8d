#include "amp/doctor/twins.h"

void rl_twins_add(rl_twins *self, rl_twin twin) {
    if (!twin.low || !twin.exact) return;
    const rl_storage *storage = twin.low->array.storage;
    twin.version = storage->version;
    twin.older = rl_index_find(&self->newest_in, storage);
    if (!RL_PUSH(self->all, twin)) return;
    rl_hold(twin.low);
    rl_hold(twin.exact);
    if (RL_PUSH(self->open, self->all.count - 1))
        rl_index_put(&self->newest_in, storage, self->all.count - 1);
}

rl_twin *rl_twin_of(const rl_twins *self, reel_tensor low) {
    const rl_array *array = low ? rl_array_of(low) : NULL;
    int index = array && array->storage ? rl_index_find(&self->newest_in, array->storage) : -1;
    for (; index >= 0; index = self->all.items[index].older) {
        rl_twin *twin = &self->all.items[index];
        const rl_array *known = &twin->low->array;
        if (twin->version == array->storage->version && known->offset == array->offset &&
            rl_same_layout(&known->layout, &array->layout))
            return twin;
    }
    return NULL;
}

void rl_twins_close(rl_twins *self, const rl_doctor *doctor, int layer) {
    while (self->open.count > 0) {
        rl_twin *twin = &self->all.items[self->open.items[self->open.count - 1]];
        if (rl_is_within(doctor, layer, twin->layer)) return;
        rl_drop(twin->exact);
        twin->exact = NULL;
        self->open.count--;
    }
}

void rl_twins_free(rl_twins *self) {
    for (int i = 0; i < self->all.count; i++) {
        rl_drop(self->all.items[i].low);
        rl_drop(self->all.items[i].exact);
    }
    free(self->all.items);
    free(self->open.items);
    rl_index_free(&self->newest_in);
}
