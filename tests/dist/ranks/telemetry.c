/* Telemetry's lines are those of one process that saw all the samples. */
#include "tests/dist/ranks/ranks.h"

#include <jansson.h>

enum { SAMPLES = 3, EVERY = 3 };

/* Sample i of a step has the loss step * (i + 1) and the gradient i + 1. The ranks' shares differ,
 * and a fourth rank has none. */
static void take_step(reel_telemetry telemetry, reel_optim sgd, reel_tensor w) {
    double step = (double)reel_telemetry_steps(telemetry) + 1, sum = 0;
    int own = 0;
    for (int i = RANK; i < SAMPLES; i += RANKS, own++) sum += i + 1;
    if (own > 0) reel_backward(reel_mul(w, reel_scalar(sum / own)), .count = own);
    reel_optim_step(sgd);
    reel_telemetry_step(telemetry, .loss = VECTOR(own ? step * sum / own : NAN), .samples = own,
                        .flops = 1, .data_wait = RANK);
}

static double number_in(const json_t *line, const char *name) {
    assert_true(json_is_number(json_object_get(line, name)));
    return json_number_value(json_object_get(line, name));
}

static void expect_lines(const char *path) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    for (int step = EVERY; step <= 2 * EVERY; step += EVERY) {
        json_t *line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL);
        assert_true(number_in(line, "step") == step && number_in(line, "loss") == 2 * (step - 1));
        assert_float_equal(number_in(line, "grad_norm"), 2, 1e-6);
        assert_true(number_in(line, "data_wait_seconds") == RANKS - 1);
        double ratio = number_in(line, "flops_per_second") / number_in(line, "samples_per_second");
        assert_float_equal(ratio * SAMPLES, RANKS, 1e-6);
        json_decref(line);
    }
    assert_null(json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));
    assert_int_equal(fclose(file), 0);
}

TEST(the_figures_are_exact_across_ranks_and_a_rollback) {
    reel_params params = reel_params_new();
    reel_tensor w = reel_set_requires_grad(VECTOR(1), true);
    reel_params_add(params, "w", w);
    reel_optim sgd = reel_sgd(params);
    make_parallel(NULL, sgd);
    reel_telemetry telemetry = reel_telemetry_new(.jsonl = "run.jsonl", .progress = false,
                                                  .log_steps = EVERY, .optim = sgd);
    reel_checkpoint checkpoint = reel_checkpoint_new("telemetry.h5");
    reel_checkpoint_add_per_rank(checkpoint, "telemetry", telemetry);
    for (int i = 0; i < 2; i++) take_step(telemetry, sgd, w);
    reel_checkpoint_save(checkpoint);
    for (int i = 0; i < 2; i++) take_step(telemetry, sgd, w);
    reel_checkpoint_load(checkpoint);
    for (int i = 0; i < 4; i++) take_step(telemetry, sgd, w);
    assert_true(reel_telemetry_loss(telemetry) == 10);
    reel_barrier();
    expect_lines("run.jsonl");
}

static reel_checkpoint checkpoint_of(reel_telemetry telemetry, int ranks) {
    char path[32];
    snprintf(path, sizeof path, "telemetry-of-%d.h5", ranks);
    reel_checkpoint checkpoint = reel_checkpoint_new(path);
    reel_checkpoint_add_per_rank(checkpoint, "telemetry", telemetry);
    return checkpoint;
}

/* It resumes what one rank fewer saved: a loss of 1 from each. Now each adds one of 0. */
TEST(a_rank_that_the_checkpoint_lacks_has_seen_nothing) {
    reel_telemetry telemetry = reel_telemetry_new(.progress = false, .log_steps = 2);
    reel_telemetry_step(telemetry, .loss = VECTOR(1));
    reel_checkpoint_save(checkpoint_of(telemetry, RANKS));
    need_other_ranks();
    telemetry = reel_telemetry_new(.progress = false, .log_steps = 2);
    reel_checkpoint_load(checkpoint_of(telemetry, RANKS - 1));
    reel_telemetry_step(telemetry, .loss = VECTOR(0));
    assert_true(reel_telemetry_loss(telemetry) == (RANKS - 1.0) / (2 * RANKS - 1));
}

TEST(a_rank_in_trouble_keeps_count_and_fails_only_a_line) {
    need_other_ranks();
    reel_telemetry telemetry = reel_telemetry_new(.progress = false, .log_steps = 2);
    reel_tensor one = VECTOR(1);
    if (IS_LAST) reel_fail(REEL_ERROR_IO, "no luck");
    reel_telemetry_step(telemetry, .loss = one);
    assert_true(reel_ok() == !IS_LAST);
    reel_telemetry_step(telemetry, .loss = one);
    assert_last_rank_failed(REEL_ERROR_IO, "no luck");
    for (int i = 0; i < 2; i++) reel_telemetry_step(telemetry, .loss = one);
    assert_true(reel_telemetry_steps(telemetry) == 4 && reel_telemetry_loss(telemetry) == 1);
}

int run_telemetry(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(the_figures_are_exact_across_ranks_and_a_rollback),
        RANK_CASE(a_rank_that_the_checkpoint_lacks_has_seen_nothing),
        RANK_CASE(a_rank_in_trouble_keeps_count_and_fails_only_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
