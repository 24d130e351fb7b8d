/* Which calls of the linear op run in fp8: those whose weight is one of the model's matrices, or a
 * view of one. Choosing at the op reaches the projections of attention, and a user's own layers. */
#include "amp/amp.h"
#include "amp/fp8_linear.h"
#include "autograd/ops/registry.h"

#include <string.h>

static bool is_linear(const reel_op *op) {
    return (strcmp(op->name, "linear") == 0 || strcmp(op->name, "linear_relu") == 0) &&
           rl_is_builtin(op);
}

static bool is_castable(reel_tensor x) {
    return reel_is_live(x) && rl_compute_dtype(reel_dtype_of(x)) == REEL_F32 && reel_numel(x) > 0;
}

/* What does not fit is left to the plain op, which says what is wrong. */
static bool fits(reel_tensor x, reel_tensor weight, reel_tensor bias) {
    if (!is_castable(x) || !is_castable(weight) || (bias && !is_castable(bias))) return false;
    return reel_rank(x) > 0 && reel_rank(weight) == 2 && reel_size(x, -1) == reel_size(weight, 1) &&
           (!bias || (reel_rank(bias) == 1 && reel_size(bias, 0) == reel_size(weight, 0)));
}

static bool holds(const rl_fp8_layer *layer, const rl_storage *storage) {
    return reel_is_live(layer->weight) && rl_array_of(layer->weight)->storage == storage;
}

/* The running module's own, or else the first that has this weight. -1 if there is none. */
static int find_layer(const rl_fp8 *self, int place, const rl_storage *storage) {
    for (int i = 0; i < self->layers.count; i++)
        if (self->layers.items[i].place == place && holds(&self->layers.items[i], storage))
            return i;
    for (int i = 0; i < self->layers.count; i++)
        if (holds(&self->layers.items[i], storage)) return i;
    return -1;
}

static bool is_training(void) {
    reel_module running = reel_running_module();
    return reel_is_grad_enabled() && (!running || reel_is_training(running));
}

bool rl_fp8_stand_in(const rl_cast_policy *hooks, const reel_op *op, const reel_op_call *call) {
    if (op->cast != REEL_CAST_LOW || !reel_ok() || !is_linear(op)) return false;
    const rl_amp *amp = (const rl_amp *)hooks;
    const reel_tensor *in = call->in;
    int place = rl_settings_now()->place;
    if (rl_linear_format(amp, &amp->places.items[place]) != REEL_F8_E4M3 ||
        !fits(in[0], in[1], in[2]) || rl_decide(amp, op, call).plan.cast != REEL_BF16)
        return false;
    const rl_storage *storage = rl_array_of(in[1])->storage;
    rl_fp8_use use = {rl_handle_of(amp->fp8.table), find_layer(&amp->fp8, place, storage),
                      is_training(), *(const bool *)call->attrs};
    if (use.layer < 0) return false;
    const rl_device *home = amp->fp8.table->array.storage->device;
    call->out[0] = RL_REQUIRE(storage->device == home, REEL_ERROR_DEVICE,
                              "the weight is on %s, but the amp's fp8 scales are on %s: put the "
                              "model on one device before reel_amp_new",
                              storage->device->name, home->name)
                       ? rl_fp8_linear(in[0], in[1], in[2], use)
                       : rl_invalid;
    return true;
}
