/* What stays in memory, and for how long. */
#include "tests/autograd/run.h"
#include "tests/support/support.h"

#include <malloc.h>

static size_t counted(reel_memory_count count) { return reel_memory(REEL_CPU, count); }

/* Sanitizers replace malloc, and then this is constant. */
static size_t heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static run small_run(void) {
    return new_run(reel_sequential(reel_nn_linear(4, 8), reel_nn_batch_norm(8), reel_nn_relu(),
                                   reel_nn_dropout(0.1), reel_nn_linear(8, 3)),
                   REEL_SHAPE(6, 4), REEL_F16);
}

static void forward_step(const run *self) {
    reel_scope scope = reel_scope_open();
    loss_of(self);
    reel_scope_close(scope);
}

static void check_flat(void (*step)(const run *), int steps) {
    run self = small_run();
    for (int i = 0; i < 100; i++) step(&self);
    size_t live = counted(REEL_MEMORY_LIVE), asked = counted(REEL_MEMORY_SYSTEM_ALLOCATIONS);
    size_t heap = heap_in_use();
    for (int i = 0; i < steps; i++) step(&self);
    assert_ok();
    assert_int_equal(counted(REEL_MEMORY_LIVE), live);
    assert_int_equal(counted(REEL_MEMORY_SYSTEM_ALLOCATIONS), asked);
    /* A leak would be 8 bytes a step or more; malloc's own caches settle within 4. */
    assert_in_range(heap_in_use(), 0, heap + 4 * (size_t)steps);
}

TEST(memory_is_flat_over_ten_thousand_steps) { check_flat(train_step, 10000); }
TEST(forward_without_backward_is_flat) { check_flat(forward_step, 3000); }

static size_t peak_of_forward(int depth) {
    reel_scope scope = reel_scope_open();
    reel_module layers[64];
    for (int i = 0; i < depth; i++)
        layers[i] = reel_sequential(reel_nn_linear(32, 32), reel_nn_gelu());
    reel_module net = reel_sequential_of(layers, depth);
    reel_tensor x = reel_randn(REEL_SHAPE(512, 32), REEL_F32);
    reel_reset_peak_memory(REEL_CPU);
    size_t before = counted(REEL_MEMORY_LIVE);
    reel_materialize(reel_forward(net, x));
    reel_scope_close(scope);
    return counted(REEL_MEMORY_PEAK) - before;
}

TEST(without_gradients_the_peak_does_not_grow_with_depth) {
    assert_true(peak_of_forward(64) > 8 * peak_of_forward(4));
    reel_no_grad();
    assert_int_equal(peak_of_forward(64), peak_of_forward(4));
}

TEST(backward_frees_what_the_tape_saved) {
    run self = small_run();
    train_step(&self);
    size_t before = counted(REEL_MEMORY_LIVE);
    reel_scope scope = reel_scope_open();
    reel_tensor loss = reel_materialize(reel_scope_return(scope, loss_of(&self)));
    assert_true(counted(REEL_MEMORY_LIVE) > before + 2048);
    reel_backward(loss);
    assert_int_equal(counted(REEL_MEMORY_LIVE), before + 512); /* the loss, in the smallest block */
}

static reel_tensor chain_of(reel_tensor x) {
    return reel_exp(reel_mul(reel_tanh(x), reel_sigmoid(reel_sin(x))));
}

static reel_tensor gradient_of_sum(reel_tensor y, reel_tensor x) {
    return reel_materialize(reel_gradient(reel_sum(y, REEL_ALL_AXES, false), x));
}

TEST(a_large_chain_keeps_its_input_and_not_its_steps) {
    reel_tensor x = reel_set_requires_grad(reel_rand(REEL_SHAPE(1 << 18), REEL_F32), true);
    reel_set_fusion(false);
    reel_tensor expected = gradient_of_sum(chain_of(x), x);
    reel_set_fusion(true);
    size_t before = counted(REEL_MEMORY_LIVE);
    reel_tensor y = reel_materialize(chain_of(x));
    assert_int_equal(counted(REEL_MEMORY_LIVE) - before, sizeof(float) << 18);
    assert_same_bits(gradient_of_sum(y, x), expected);
}

TEST(a_large_chain_is_differentiated_at_the_input_that_it_had) {
    reel_tensor x = reel_set_requires_grad(reel_rand(REEL_SHAPE(1 << 18), REEL_F32), true);
    reel_tensor shift = reel_rand(REEL_SHAPE(1), REEL_F32);
    reel_tensor expected = gradient_of_sum(chain_of(reel_add(x, shift)), x);
    reel_tensor y = reel_materialize(chain_of(reel_add(x, shift)));
    reel_assign(shift, reel_scalar(7));
    assert_same_bits(gradient_of_sum(y, x), expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(memory_is_flat_over_ten_thousand_steps),
        CASE(forward_without_backward_is_flat),
        CASE(without_gradients_the_peak_does_not_grow_with_depth),
        CASE(backward_frees_what_the_tape_saved),
        CASE(a_large_chain_keeps_its_input_and_not_its_steps),
        CASE(a_large_chain_is_differentiated_at_the_input_that_it_had),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
