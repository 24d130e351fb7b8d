#include "passes.h"

static reel_tensor ten_ops(reel_tensor x) {
    reel_tensor y = reel_tanh(reel_add(reel_mul(x, reel_scalar(1.5)), reel_scalar(0.25)));
    y = reel_mul(y, reel_sigmoid(x));
    y = reel_relu(reel_sub(y, reel_scalar(0.1)));
    return reel_exp(reel_neg(reel_square(y)));
}

reel_module chain_model(workload_size size) {
    (void)size;
    return reel_nn_function(ten_ops);
}

reel_batch chain_operands(workload_size size) {
    reel_shape shape = REEL_SHAPE(size.batch, size.width);
    reel_batch batch = {.x = reel_set_requires_grad(reel_randn(shape, REEL_F32), true),
                        .size = size.batch};
    batch.y = reel_randn(shape, REEL_F32);
    return batch;
}

/* Both results are asked for, since one that nothing reads might never be computed. */
void forward_and_backward(reel_module model, reel_batch batch) {
    reel_tensor y = reel_materialize(reel_forward(model, batch.x));
    reel_materialize(reel_gradient(y, batch.x, .gradient = batch.y));
}

void infer_one_sample(reel_module model, reel_batch batch) {
    (void)batch;
    float state[TINY_INPUTS], result = 0;
    for (int i = 0; i < TINY_INPUTS; i++) state[i] = (float)(i + 1) / TINY_INPUTS;
    reel_no_grad();
    reel_tensor x = reel_from_array(state, REEL_SHAPE(1, TINY_INPUTS), REEL_F32);
    reel_copy_out(reel_forward(model, x), &result, REEL_F32, NULL);
}
