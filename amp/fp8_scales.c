/* Delayed scaling, as in NVIDIA's Transformer Engine. A tensor's scale comes from its largest
 * magnitude, its amax, in earlier steps, so one pass can both round it and measure it.
 *
 * Scales move only between steps, so micro-batches and recomputed modules round alike. Everything
 * is on the device, in one table, and the host never reads it. */
#include "amp/amp.h"
#include "amp/fp8_linear.h"
#include "autograd/leaf.h"
#include "autograd/ranks.h"
#include "autograd/state.h"
#include "base/fp8.h"
#include "nn/module.h"

#include <reel/ops.h>

enum { HISTORY = 16, FIRST_PAST = RL_FP8_AMAX + 1, ROWS = FIRST_PAST + HISTORY };
enum { HEADROOM = 2 }; /* a tensor may outgrow its history by this factor before it saturates */

static void add_layers(rl_fp8 *self, const rl_place *place, int index) {
    const rl_module *module = rl_module_use(place->module);
    bool is_root = strcmp(place->path, ".") == 0;
    for (int i = 0; module && i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        reel_tensor weight = member->object->handle;
        if (member->kind != RL_PARAMETER || reel_rank(weight) != 2) continue;
        char *name =
            is_root ? rl_format("%s", member->name) : rl_format("%s.%s", place->path, member->name);
        if (name && !RL_PUSH(self->layers, (rl_fp8_layer){name, index, weight})) free(name);
    }
}

static bool has_matrix(reel_module model) {
    reel_params all = reel_parameters(model);
    for (int i = 0; i < reel_params_count(all); i++)
        if (reel_rank(reel_params_at(all, i)) == 2) return true;
    return false;
}

void rl_fp8_start(rl_amp *amp) {
    rl_fp8 *self = &amp->fp8;
    if (rl_asks_for(amp, REEL_F8_E4M3) &&
        !RL_REQUIRE(has_matrix(amp->options.model), REEL_ERROR_ARGUMENT,
                    "fp8 is for linear layers that are not quantized, and the model has none: "
                    "use bf16"))
        return;
    for (int i = 1; i < amp->places.count; i++)
        if (rl_linear_format(amp, &amp->places.items[i]) == REEL_F8_E4M3)
            add_layers(self, &amp->places.items[i], i);
    if (!reel_ok() || self->layers.count == 0) return;
    reel_scope scope =
        rl_scope_enter_plain(rl_array_of(self->layers.items[0].weight)->storage->device);
    reel_tensor table =
        rl_empty(REEL_F32, rl_row_major(&REEL_SHAPE(ROWS, self->layers.count, RL_FP8_ROLES)));
    reel_assign(table, reel_scalar(0));
    self->table = rl_hold(rl_tensor_use(table));
    amp->hooks.stand_in = rl_fp8_stand_in;
    rl_scope_leave(scope);
}

void rl_fp8_free(rl_fp8 *self) {
    for (int i = 0; i < self->layers.count; i++) free(self->layers.items[i].name);
    free(self->layers.items);
    rl_drop(self->table);
}

static reel_tensor rows_of(const rl_fp8 *self, int first, int end) {
    return reel_slice(rl_handle_of(self->table), 0, first, end, 1);
}

static reel_tensor scales_of(const rl_fp8 *self, int layer) {
    return reel_select(reel_select(rl_handle_of(self->table), 0, RL_FP8_SCALES), 0, layer);
}

static void list_entry(reel_visitor *visitor, const char *layer, const char *what, reel_tensor x) {
    char *name = rl_format("fp8.%s.%s", layer, what);
    if (name) reel_visit_tensor(visitor, name, x);
    free(name);
}

/* Zeros are how every layer starts, so a run may resume with other layers in fp8, or with none. */
void rl_fp8_list_state(const rl_fp8 *self, reel_visitor *visitor) {
    rl_visit_optional(visitor, "fp8");
    for (int i = 0; i < self->layers.count && reel_ok(); i++) {
        const char *name = self->layers.items[i].name;
        list_entry(visitor, name, "scale", scales_of(self, i));
        list_entry(visitor, name, "amax", reel_select(rows_of(self, RL_FP8_AMAX, ROWS), 1, i));
    }
}

/* Each rank fills its own row of a sum, which then has them all. */
static reel_tensor largest_among_ranks(reel_tensor amax) {
    reel_tensor rows =
        reel_zeros(REEL_SHAPE(rl_other_ranks->size, reel_size(amax, 1), RL_FP8_ROLES), REEL_F32);
    reel_assign(reel_slice(rows, 0, rl_other_ranks->rank, rl_other_ranks->rank + 1, 1), amax);
    return reel_max(rl_other_ranks->sum_tensor("the scales of fp8", rows), REEL_AXES(0), true);
}

/* A history of zeros gives no scale. */
static reel_tensor scales_for(reel_tensor history) {
    float targets[RL_FP8_ROLES];
    for (int role = 0; role < RL_FP8_ROLES; role++)
        targets[role] = rl_fp8_largest(rl_fp8_format_of(role)) / HEADROOM;
    reel_tensor amax = reel_max(history, REEL_AXES(0), true), zero = reel_scalar(0),
                scale =
                    reel_div(reel_from_array(targets, REEL_SHAPE(RL_FP8_ROLES), REEL_F32), amax);
    return reel_where(reel_gt(amax, zero), reel_minimum(scale, reel_scalar(RL_FP8_MAX_SCALE)),
                      zero);
}

void rl_fp8_advance(rl_fp8 *self, bool overflowed, bool among_ranks) {
    if (!self->table) return;
    reel_scope scope = rl_scope_enter_plain(self->table->array.storage->device);
    reel_tensor amax = rows_of(self, RL_FP8_AMAX, FIRST_PAST), zeros = reel_full_like(amax, 0),
                newest = among_ranks && rl_other_ranks ? largest_among_ranks(amax) : amax;
    if (overflowed) {
        reel_assign(amax, zeros);
    } else {
        reel_tensor history =
            reel_cat((reel_tensor[]){newest, rows_of(self, FIRST_PAST, ROWS - 1)}, 2, 0);
        reel_assign(rl_handle_of(self->table),
                    reel_cat((reel_tensor[]){scales_for(history), zeros, history}, 3, 0));
    }
    rl_scope_leave(scope);
}

reel_tensor reel_amp_fp8_scales(reel_amp amp, const char *weight) {
    const rl_amp *self = rl_use(amp, &rl_amp_class);
    for (int i = 0; self && weight && i < self->fp8.layers.count; i++) {
        if (strcmp(self->fp8.layers.items[i].name, weight) != 0) continue;
        reel_scope scope = rl_scope_enter_plain(NULL);
        return rl_scope_leave_returning(scope, reel_materialize(rl_copy(scales_of(&self->fp8, i))));
    }
    reel_fail(REEL_ERROR_ARGUMENT, "'%s' is not the path of a weight that this amp has in fp8",
              weight ? weight : "");
    return rl_invalid;
}

reel_status reel_amp_to_device(reel_amp amp, reel_device device) {
    const rl_amp *self = rl_use(amp, &rl_amp_class);
    rl_device *target = self ? rl_device_for(device) : NULL;
    if (!target || !self->fp8.table) return reel_error_status();
    reel_scope scope = rl_scope_enter_plain(NULL);
    reel_tensor table = rl_handle_of(self->fp8.table), moved = rl_on_device(table, target);
    if (moved != table) rl_replace(table, rl_replacement_for(table, moved));
    return rl_scope_leave(scope);
}
