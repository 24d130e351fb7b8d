#include "nn/projection.h"

#include "autograd/ops/autocast.h"
#include "autograd/ops/op.h"

void rl_declare_projections(reel_module module, size_t offset, int count) {
    rl_module *self = rl_module_use(module);
    if (!self) return;
    self->projections = (rl_projection *)(self->self + offset);
    self->projection_count = count;
}

/* The op knows only how many blocks the weight has. */
static reel_tensor packed_product(const rl_projection *self, reel_tensor x) {
    reel_shape shape = reel_shape_of(x);
    return RL_REQUIRE(shape.rank > 0 && shape.dim[shape.rank - 1] == self->in_features,
                      REEL_ERROR_SHAPE,
                      "an input of shape %s does not fit a quantized weight of %" PRId64 " inputs",
                      RL_SHAPE_TEXT(shape), self->in_features)
               ? reel_quantized_linear(x, self->weight, self->bias)
               : rl_invalid;
}

/* An adapter stays f32 over a half-precision base, and the sum is rounded once. */
static reel_tensor adapted(const rl_adapter *adapter, reel_tensor x, reel_tensor base) {
    if (rl_autocast_dtype(REEL_CAST_LOW) == REEL_AUTO || reel_dtype_of(x) == REEL_F64)
        x = rl_in_dtype(x, reel_dtype_of(adapter->down));
    if (adapter->dropout > 0 && reel_is_training(reel_running_module()))
        x = reel_dropout(x, adapter->dropout);
    reel_tensor change = reel_linear(reel_linear(x, adapter->down, NULL), adapter->up, NULL);
    reel_tensor scaling = reel_scalar(adapter->alpha / (double)reel_size(adapter->down, 0));
    return rl_in_dtype(reel_fma(change, scaling, base), reel_dtype_of(base));
}

reel_tensor rl_project(const rl_projection *projection, reel_tensor x) {
    reel_tensor base = rl_is_packed(projection)
                           ? packed_product(projection, x)
                           : reel_linear(x, projection->weight, projection->bias);
    return projection->adapter.down ? adapted(&projection->adapter, x, base) : base;
}

reel_tensor rl_project_with_relu(const rl_projection *projection, reel_tensor x) {
    if (rl_is_packed(projection) || projection->adapter.down)
        return reel_relu(rl_project(projection, x));
    return reel_linear_relu(x, projection->weight, projection->bias);
}

void rl_split_projection(const rl_projection *whole, const int64_t *sizes, int count,
                         rl_projection *parts) {
    reel_tensor weights[REEL_OP_MAX_OUTPUTS] = {0}, biases[REEL_OP_MAX_OUTPUTS] = {0},
                ups[REEL_OP_MAX_OUTPUTS] = {0};
    reel_split(whole->weight, 0, sizes, count, weights);
    if (whole->bias) reel_split(whole->bias, 0, sizes, count, biases);
    if (whole->adapter.up) reel_split(whole->adapter.up, 0, sizes, count, ups);
    for (int i = 0; i < count; i++) {
        parts[i] = *whole;
        parts[i].weight = weights[i];
        parts[i].bias = biases[i];
        parts[i].adapter.up = ups[i];
    }
}
