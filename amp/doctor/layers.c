/* The model as a list of layers, and of the parameters that they own. */
#include "amp/doctor/doctor.h"
#include "nn/module.h"

static void add_parameter(rl_doctor *self, reel_tensor parameter, int layer, rl_index_map *listed) {
    if (!reel_requires_grad(parameter) || rl_index_find(listed, parameter) >= 0) return;
    if (rl_index_put(listed, parameter, 0) && RL_PUSH(self->owners, layer))
        (void)RL_PUSH(self->parameters, parameter);
}

/* Places are in depth-first order, so the last module before a child that lists it is the one by
 * whose path it is known. */
static void add_members(rl_doctor *self, int layer, rl_index_map *listed) {
    const rl_module *module = rl_module_use(self->plain->places.items[layer].module);
    if (!module || !rl_index_put(&self->layer_of, module->object.handle, layer)) return;
    for (int i = 0; i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        if (member->kind == RL_PARAMETER)
            add_parameter(self, member->object->handle, layer, listed);
        int child = rl_index_find(&self->plain->place_of, member->object->handle);
        if (child > layer) self->layers[child].parent = layer;
    }
}

void rl_find_layers(rl_doctor *self) {
    self->layers = rl_calloc((size_t)self->plain->places.count, sizeof(rl_layer));
    if (!self->layers) return;
    self->layer_count = self->plain->places.count;
    rl_index_map listed = {0};
    for (int layer = 1; layer < self->layer_count; layer++) add_members(self, layer, &listed);
    rl_index_free(&listed);
}

void rl_free_layers(rl_doctor *self) {
    for (int i = 0; i < self->layer_count; i++) {
        const rl_layer *layer = &self->layers[i];
        for (int j = 0; j < layer->series.count; j++) free(layer->series.items[j].spectra.items);
        free(layer->series.items);
    }
    free(self->layers);
    free(self->parameters.items);
    free(self->owners.items);
    free(self->products_of_loss.items);
    rl_index_free(&self->layer_of);
}

/* A module that is no part of the model counts as its caller, which only forward knows. */
int rl_layer_at(rl_doctor *self, const rl_op_event *event) {
    reel_object module = event->site->module;
    int layer = module ? rl_index_find(&self->layer_of, module) : 0;
    if (layer >= 0 || event->node) return RL_MAX(layer, 0);
    layer = rl_settings_now()->place < self->layer_count ? rl_settings_now()->place : 0;
    rl_index_put(&self->layer_of, module, layer);
    return layer;
}

bool rl_is_within(const rl_doctor *self, int layer, int ancestor) {
    while (layer > ancestor) layer = self->layers[layer].parent;
    return layer == ancestor;
}

bool rl_does_arithmetic(const reel_op *op) {
    return op->cast == REEL_CAST_LOW || !(op->uncast & REEL_IN(0));
}
