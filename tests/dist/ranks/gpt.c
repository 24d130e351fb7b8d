/* A small GPT with tied weights, on sequences of unequal length. */
#include "tests/dist/ranks/problems.h"

#include <sched.h>

enum { VOCABULARY = 11, WIDTH = 8, CONTEXT = 5, BATCH = 10, BUCKET = 1024, PADDING = -100 };
static const double clip_norm = 0.2;

static reel_tensor add_positions(void *self, reel_tensor x) {
    return reel_add(x, *(reel_tensor *)self);
}

static reel_module new_block(void) {
    return reel_nn_transformer_encoder_layer(WIDTH, 2, .dim_feedforward = 16, .dropout = 0,
                                             .causal = true, .batch_first = true,
                                             .norm_first = true, .activation = reel_gelu);
}

static reel_module new_gpt(void) {
    reel_tensor table = reel_normal(REEL_SHAPE(VOCABULARY, WIDTH), 0, 0.5, REEL_F32);
    reel_tensor places = reel_normal(REEL_SHAPE(CONTEXT, WIDTH), 0, 0.5, REEL_F32);
    reel_module positions =
        reel_module_new("Positions", &places, sizeof places, .forward = add_positions);
    reel_add_parameter(positions, "weight", places);
    return reel_sequential(reel_nn_embedding(VOCABULARY, WIDTH, .weight = table), positions,
                           new_block(), new_block(), reel_nn_layer_norm(WIDTH),
                           reel_nn_linear(WIDTH, VOCABULARY, .weight = table, .bias = false));
}

static reel_optim new_sgd(reel_module gpt) {
    return reel_sgd(reel_parameters(gpt), .lr = 0.1, .momentum = 0.9, .weight_decay = 0.01,
                    .clip_norm = clip_norm);
}

/* One of the `passes` into which this rank cuts its share of a step's batch. */
static void run_pass(reel_module gpt, int step, int pass, int passes) {
    int64_t first = first_row(BATCH, RANK), rows = first_row(BATCH, RANK + 1) - first;
    int64_t begin = first + rows * pass / passes, end = first + rows * (pass + 1) / passes;
    int64_t tokens[BATCH * CONTEXT], targets[BATCH * CONTEXT], size = 0, counted = 0;
    for (int64_t row = begin; row < end; row++) {
        for (int place = 0; place < CONTEXT; place++, size++) {
            bool is_real = place <= (3 * row + step) % CONTEXT;
            tokens[size] = (row * row + 7 * step + place * (row + 1)) % VOCABULARY;
            targets[size] = is_real ? (3 * tokens[size] + place) % VOCABULARY : PADDING;
            counted += is_real;
        }
    }
    reel_scope scope = reel_scope_open();
    reel_tensor logits =
        reel_forward(gpt, reel_from_array(tokens, REEL_SHAPE(end - begin, CONTEXT), REEL_I64));
    reel_backward(reel_cross_entropy(reel_reshape(logits, REEL_SHAPE(size, VOCABULARY)),
                                     reel_from_array(targets, REEL_SHAPE(size), REEL_I64)),
                  .count = counted);
    reel_scope_close(scope);
    assert_ok();
}

static void train(reel_module gpt, reel_optim optim, int steps) {
    for (int step = 0; step < steps; step++) {
        run_pass(gpt, step, 0, 1);
        assert_true(reel_optim_step(optim) || report_error());
    }
}

TEST(twenty_steps_with_accumulation_and_clipping_match_one_process) {
    reel_module gpt = new_gpt();
    reel_optim sgd = new_sgd(gpt);
    make_parallel(gpt, sgd, .bucket_bytes = BUCKET);
    reel_tensor start = weights_of(gpt);
    int64_t buckets = reel_buckets(sgd, REEL_BUCKETS);
    assert_true(RANKS == 1 ? buckets == 0 : buckets >= 3);
    int passes = recording() ? 1 : 2;
    for (int step = 0; step < 20; step++) {
        for (int pass = 0; pass < passes; pass++) {
            assert_int_equal(reel_buckets(sgd, REEL_BUCKETS_SENT), step * buckets);
            run_pass(gpt, step, pass, passes);
        }
        assert_int_equal(reel_buckets(sgd, REEL_BUCKETS_SENT_EARLY), step * buckets);
        if (recording()) assert_true(reel_item(reel_optim_grad_norm(sgd)) > clip_norm);
        assert_true(reel_optim_step(sgd) || report_error());
    }
    assert_as_alone(weights_of(gpt), 1e-5);
    reel_tensor moved = reel_abs(reel_sub(weights_of(gpt), start));
    assert_true(reel_item(reel_mean(moved, REEL_ALL_AXES, false)) > 1e-2);
}

typedef struct watch {
    reel_optim optim;
    int64_t sent; /* when the hook ran */
} watch;

/* If no bucket could complete without the rest of backward, this would not return. */
static reel_tensor wait_for_a_bucket(void *context, reel_tensor gradient) {
    (void)gradient;
    watch *self = context;
    self->sent = reel_buckets(self->optim, REEL_BUCKETS_SENT_EARLY);
    assert_true(self->sent > 0);
    while (reel_ok() && reel_buckets(self->optim, REEL_BUCKETS_ARRIVED) == 0) sched_yield();
    return NULL;
}

static void watch_output(void *context, reel_module_call *call) {
    reel_on_grad(call->out[0], wait_for_a_bucket, context);
}

TEST(a_bucket_completes_before_backward_ends) {
    need_other_ranks();
    reel_module gpt = new_gpt();
    watch seen = {new_sgd(gpt)};
    make_parallel(gpt, seen.optim, .bucket_bytes = BUCKET);
    train(gpt, seen.optim, 1);
    assert_int_equal(reel_buckets(seen.optim, REEL_BUCKETS_ARRIVED), 0);
    reel_on_forward(reel_submodule(gpt, "2"), watch_output, &seen);
    train(gpt, seen.optim, 1);
    assert_in_range(seen.sent, 1, reel_buckets(seen.optim, REEL_BUCKETS) - 1);
}

TEST(the_number_of_passes_may_differ_between_steps_and_ranks) {
    static const int cycle[] = {1, 1, 2, 1, 3, 2};
    for (int sharded = 0; sharded < 2; sharded++) {
        reel_seed(0);
        reel_module gpt = new_gpt();
        reel_optim sgd = new_sgd(gpt);
        make_parallel(gpt, sgd, .bucket_bytes = BUCKET, .shard_optimizer = sharded);
        for (int step = 0; step < 5; step++) {
            int passes = recording() ? 1 : cycle[(step + 2 * RANK) % 6];
            for (int pass = 0; pass < passes; pass++) run_pass(gpt, step, pass, passes);
            assert_true(reel_optim_step(sgd) || report_error());
        }
        assert_as_alone(weights_of(gpt), 1e-5);
    }
}

TEST(recomputed_blocks_send_each_bucket_once) {
    reel_module gpt = new_gpt();
    reel_set_recompute(reel_submodule(gpt, "2"), !recording());
    reel_set_recompute(reel_submodule(gpt, "3"), !recording());
    reel_set_recompute(reel_submodule(gpt, "5"), !recording());
    reel_optim sgd = new_sgd(gpt);
    make_parallel(gpt, sgd, .bucket_bytes = BUCKET);
    train(gpt, sgd, 3);
    assert_as_alone(weights_of(gpt), 1e-5);
    assert_int_equal(reel_buckets(sgd, REEL_BUCKETS_SENT), 3 * reel_buckets(sgd, REEL_BUCKETS));
}

int run_gpt(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(twenty_steps_with_accumulation_and_clipping_match_one_process),
        RANK_CASE(a_bucket_completes_before_backward_ends),
        RANK_CASE(the_number_of_passes_may_differ_between_steps_and_ranks),
        RANK_CASE(recomputed_blocks_send_each_bucket_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
