#include "tests/amp/patients.h"

#include <math.h>

enum { BATCH = 8, LENGTH = 4, FEATURES = 4, WIDTH = 16, DEPTH = 4 };

static reel_tensor times(double factor, reel_tensor x) { return reel_mul(x, reel_scalar(factor)); }

typedef struct attention {
    reel_module q, k, v, out;
} attention;

static reel_tensor attend(void *self, reel_tensor x) {
    const attention *it = self;
    reel_tensor scores =
        reel_matmul(reel_forward(it->q, x), reel_transpose(reel_forward(it->k, x), 1, 2));
    reel_tensor weights = reel_softmax(times(1 / sqrt(WIDTH), scores), -1);
    return reel_forward(it->out, reel_matmul(weights, reel_forward(it->v, x)));
}

static reel_module new_attention(void) {
    reel_module parts[4];
    for (int i = 0; i < 4; i++) parts[i] = reel_nn_linear(WIDTH, WIDTH);
    attention it = {parts[0], parts[1], parts[2], parts[3]};
    reel_module module = reel_module_new("Attention", &it, sizeof it, .forward = attend);
    static const char *const names[] = {"q", "k", "v", "out"};
    for (int i = 0; i < 4; i++) reel_add_module(module, names[i], parts[i]);
    return module;
}

static reel_module new_mlp(void) {
    reel_module up = reel_nn_linear(WIDTH, 2 * WIDTH), down = reel_nn_linear(2 * WIDTH, WIDTH);
    return reel_sequential(up, reel_nn_gelu(), down);
}

typedef struct block {
    reel_module norm, branch;
    double gain;
} block;

static reel_tensor add_branch(void *self, reel_tensor x) {
    const block *it = self;
    return reel_add(x, times(it->gain, reel_forward(it->branch, reel_forward(it->norm, x))));
}

static reel_module new_block(const char *name, reel_module branch, double gain) {
    block it = {reel_nn_layer_norm(WIDTH), branch, gain};
    reel_module module = reel_module_new("Block", &it, sizeof it, .forward = add_branch);
    reel_add_module(module, "norm", it.norm);
    reel_add_module(module, name, branch);
    return module;
}

/* Attention and feed-forward blocks in turn. The branch of block i is multiplied by gain growth^i.
 */
static patient transformer(reel_module first_norm, double gain, double growth) {
    reel_module layers[DEPTH + 4] = {reel_nn_linear(FEATURES, WIDTH), first_norm};
    for (int i = 0; i < DEPTH; i++)
        layers[2 + i] = i % 2 ? new_block("mlp", new_mlp(), gain * pow(growth, i))
                              : new_block("attn", new_attention(), gain * pow(growth, i));
    layers[DEPTH + 2] = reel_nn_layer_norm(WIDTH);
    layers[DEPTH + 3] = reel_nn_linear(WIDTH, 1);
    patient made = {reel_sequential_of(layers, DEPTH + 4), NULL, 1, 1};
    made.teacher = reel_randn(REEL_SHAPE(FEATURES, 1), REEL_F32);
    draw_batch(&made);
    return made;
}

patient healthy_transformer(void) { return transformer(NULL, 1, 1); }

patient large_logits(void) {
    patient made = healthy_transformer();
    reel_assign(reel_detach(reel_module_tensor(made.model, "4.attn.q.bias")), reel_scalar(2));
    reel_assign(reel_detach(reel_module_tensor(made.model, "4.attn.k.bias")), reel_scalar(2500));
    return made;
}

static reel_tensor rms_norm(reel_tensor x) {
    reel_tensor mean_square = reel_mean(reel_mul(x, x), REEL_AXES(-1), true);
    return reel_div(reel_mul(x, reel_sqrt(mean_square)), mean_square);
}

patient large_variance(void) {
    patient made = transformer(reel_nn_function(rms_norm), 1, 1);
    made.input_unit = 400;
    draw_batch(&made);
    return made;
}

patient growing_stream(void) {
    patient made = transformer(NULL, 6000, 3);
    made.input_unit = 3000;
    draw_batch(&made);
    return made;
}

patient tiny_targets(void) {
    patient made = healthy_transformer();
    made.target_unit = 1e-4;
    draw_batch(&made);
    return made;
}

/* The noise gives the loss a floor of 0.04 target_unit^2. */
void draw_batch(patient *self) {
    reel_scope scope = reel_scope_open();
    reel_autocast(NULL);
    reel_tensor x = reel_randn(REEL_SHAPE(BATCH, LENGTH, FEATURES), REEL_F32);
    reel_tensor own = reel_tanh(reel_matmul(x, self->teacher));
    reel_tensor noise = times(0.2, reel_randn(reel_shape_of(own), REEL_F32));
    reel_tensor y = reel_add(reel_add(own, reel_mean(own, REEL_AXES(1), true)), noise);
    reel_tensor both = reel_scope_return(scope, reel_cat((reel_tensor[]){y, x}, 2, -1));
    self->x = times(self->input_unit, reel_slice(both, -1, 1, 1 + FEATURES, 1));
    self->y = times(self->target_unit, reel_slice(both, -1, 0, 1, 1));
}

reel_tensor patient_loss(void *self) {
    const patient *it = self;
    reel_tensor y = reel_cast(reel_forward(it->model, it->x), REEL_F32);
    return reel_mse_loss(times(it->target_unit, y), it->y);
}
