/* What a bf16 step of the gpt2 benchmark's model asks of a GPU. The counts do not depend on the
 * sizes, so the model is small, and a block's share is the difference that a second block makes. */
#include "bench/models.h"
#include "tests/cuda/simulator/simulator.h"
#include "tests/support/support.h"

enum { WIDTH = 64, CONTEXT = 64, VOCABULARY = 256 };

typedef struct counts {
    int64_t kernels, bytes, products, graphs, copies, waits;
} counts;

static counts so_far(void) {
    simulator_counts all = simulator_count();
    return (counts){all.launches,
                    all.launch_bytes,
                    simulator_calls("cublasLtMatmul"),
                    simulator_calls("cudnnBackendExecute"),
                    simulator_calls("cudaMemcpyAsync") + simulator_calls("cudaMemsetAsync"),
                    simulator_calls("cudaStreamSynchronize")};
}

static counts less(counts a, counts b) {
    return (counts){a.kernels - b.kernels, a.bytes - b.bytes,   a.products - b.products,
                    a.graphs - b.graphs,   a.copies - b.copies, a.waits - b.waits};
}

static counts of_a_steady_step(int blocks, int64_t batch) {
    reel_scope run = reel_scope_open();
    reel_module net =
        transformer_model((workload_size){batch, blocks, WIDTH, 1, CONTEXT, VOCABULARY});
    reel_optim adamw = reel_adamw(reel_parameters(net), .clip_norm = 1);
    reel_amp amp = reel_amp_new(.dtype = REEL_BF16);
    reel_tensor x = reel_materialize(reel_randint(REEL_SHAPE(batch, CONTEXT), 0, VOCABULARY));
    reel_tensor y = reel_materialize(reel_randint(REEL_SHAPE(batch * CONTEXT), 0, VOCABULARY));
    counts before = {0};
    for (int i = 0; i < 2; i++) {
        before = so_far();
        reel_scope step = reel_scope_open();
        reel_autocast(amp);
        reel_tensor logits = reel_reshape(reel_forward(net, x), REEL_SHAPE(-1, VOCABULARY));
        reel_amp_backward(amp, reel_cross_entropy(logits, y));
        reel_amp_step(amp, adamw);
        reel_scope_close(step);
    }
    counts step = less(so_far(), before);
    assert_int_equal(reel_scope_close(run), REEL_OK);
    return step;
}

/* The figures in docs/cuda.md. A block has four linears, each with two products in backward. */
TEST(a_step_stays_within_its_counts) {
    counts one = of_a_steady_step(1, 2), block = less(of_a_steady_step(2, 2), one);
    assert_int_equal(block.products, 3 * 4);
    assert_int_equal(block.graphs, 2);
    assert_in_range(block.kernels, 1, 17);
    assert_int_equal(block.copies + block.waits, 0);

    counts rest = less(one, block);
    assert_int_equal(rest.products, 3);
    assert_in_range(rest.kernels, 1, 29);
    assert_in_range(rest.copies, 0, 2);
    assert_int_equal(rest.waits, 0);

    /* Two more sequences add no traffic of weights or workspaces. */
    counts of_four = less(of_a_steady_step(2, 4), of_a_steady_step(1, 4));
    assert_in_range((of_four.bytes - block.bytes) / (2 * (int64_t)CONTEXT * WIDTH), 1, 130);
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(a_step_stays_within_its_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
