/* What a configuration changes in its model. */
#include "amp/amp.h"
#include "autograd/leaf.h"
#include "nn/module.h"

static bool holds(const rl_place *place, reel_tensor parameter) {
    const rl_module *module = rl_module_use(place->module);
    for (int i = 0; module && i < module->members.count; i++)
        if (module->members.items[i].object->handle == parameter) return true;
    return false;
}

/* A tied weight keeps its master if any of its modules has another format. */
static bool needs_master(const rl_amp *self, reel_tensor parameter) {
    for (int i = 1; i < self->places.count; i++)
        if (self->places.items[i].format != REEL_BF16 && holds(&self->places.items[i], parameter))
            return true;
    return false;
}

/* Every bf16 weight is made before any old one is replaced. */
static void drop_masters(const rl_amp *self, reel_module model) {
    reel_params all = reel_parameters(model);
    int count = reel_params_count(all);
    reel_tensor *fresh = rl_calloc((size_t)count, sizeof(reel_tensor));
    for (int i = 0; fresh && i < count; i++) {
        reel_tensor old = reel_params_at(all, i);
        if (needs_master(self, old)) continue;
        reel_tensor value = rl_in_dtype(old, REEL_BF16);
        fresh[i] = value == old ? old : rl_replacement_for(old, value);
    }
    for (int i = 0; fresh && i < count && reel_ok(); i++) {
        reel_tensor parameter = reel_params_at(all, i);
        if (!fresh[i]) continue;
        if (fresh[i] != parameter) rl_replace(parameter, fresh[i]);
        rl_leaf_of(rl_tensor_use(parameter))->has_no_master = true;
    }
    free(fresh);
}

void rl_prepare_model(const rl_amp *self, reel_module model) {
    for (int i = 1; i < self->places.count; i++) {
        reel_dtype format = rl_linear_format(self, &self->places.items[i]);
        RL_REQUIRE(!rl_is_quantised(format), REEL_ERROR_DTYPE, "%s is not built yet",
                   rl_format_name(format));
    }
    if (!self->options.master_weights) drop_masters(self, model);
}
