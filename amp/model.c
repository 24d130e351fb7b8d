/* What a configuration changes in its model. */
#include "amp/amp.h"
#include "autograd/leaf.h"
#include "nn/targets.h"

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

/* A weight that is tied to another kind of layer, such as an embedding, stays plain. */
static int choose_frozen(const rl_amp *self, rl_targets *targets, reel_dtype format) {
    int chosen = 0;
    for (int i = 0; i < targets->count; i++) {
        rl_target *target = &targets->items[i];
        int place = rl_index_find(&self->place_of, target->module->object.handle);
        target->is_chosen = rl_linear_format(self, &self->places.items[place]) == format &&
                            !target->tied_to && !reel_requires_grad(target->projection->weight);
        chosen += target->is_chosen;
    }
    return chosen;
}

/* Both formats are checked before either is applied. */
static void quantize_frozen(const rl_amp *self, reel_module model) {
    static const reel_dtype formats[] = {REEL_I8, REEL_I4};
    if (!rl_asks_for(self, REEL_I8) && !rl_asks_for(self, REEL_I4)) return;
    rl_targets targets;
    rl_find_targets(model, &targets);
    for (int i = 0; i < RL_COUNT(formats) && reel_ok(); i++)
        if (rl_asks_for(self, formats[i]) &&
            RL_REQUIRE(choose_frozen(self, &targets, formats[i]) > 0, REEL_ERROR_ARGUMENT,
                       "%s is for frozen linears, and it covers none: call reel_freeze or "
                       "reel_add_lora first, and give the op 'linear' no override",
                       rl_format_name(formats[i])))
            rl_check_chosen_quantizable(&targets, formats[i]);
    for (int i = 0; i < RL_COUNT(formats) && reel_ok(); i++)
        if (choose_frozen(self, &targets, formats[i]) > 0) rl_quantize_chosen(&targets, formats[i]);
    rl_targets_free(&targets);
}

void rl_prepare_model(const rl_amp *self, reel_module model) {
    if (rl_settings_now()->rehearsing) return; /* a trial takes the model as it is */
    quantize_frozen(self, model);
    if (!self->options.master_weights) drop_masters(self, model);
}
