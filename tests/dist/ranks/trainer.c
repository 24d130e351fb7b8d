/* reel_fit, whose ranks must decide everything together. */
#include "tests/dist/ranks/problems.h"

/* A batch of 3 leaves one of 4 ranks with nothing, and 11 and 7 samples divide by no number. */
static reel_loader loader_of(reel_tensor x, uint64_t seed) {
    reel_tensor y = integers(REEL_SHAPE(reel_size(x, 0)), CLASSES, seed);
    return reel_loader_new(reel_dataset_of(x, y), .batch_size = 3);
}

static reel_fit_options new_run(reel_tensor x) {
    reel_module net = new_mlp();
    reel_optim sgd = reel_sgd(reel_parameters(net), .lr = 0.1, .momentum = 0.9);
    reel_loader train = loader_of(x, 1), test = loader_of(noise(REEL_SHAPE(7, FEATURES), 2), 3);
    return reel_fit_plan(.model = net, .loss = reel_fit_class_loss, .optim = sgd, .loader = train,
                         .validation = test, .epochs = 2, .progress = false);
}

static reel_tensor samples(void) { return noise(REEL_SHAPE(11, FEATURES), 0); }

static void assert_metrics_as_alone(reel_metrics metrics) {
    for (int i = 0; i < reel_metrics_count(metrics); i++) {
        double value = reel_metrics_value(metrics, reel_metrics_name(metrics, i));
        assert_as_alone(reel_full(REEL_NO_DIMS, value, REEL_F64), 1e-5);
    }
}

static void remove_checkpoint(void) {
    if (RANK == 0) assert_int_equal(remove("fit.h5"), 0);
    reel_barrier();
}

TEST(the_trainer_and_its_metrics_are_those_of_one_process) {
    reel_fit_options how = new_run(samples());
    how.accumulate = 3;
    how.metrics = reel_metrics_new(.accuracy = true, .top_k = 2, .perplexity = true);
    how.train_metrics = reel_metrics_new(.accuracy = true);
    assert_int_equal(reel_fit_with(&how).step, 4);
    assert_as_alone(weights_of(how.model), 1e-5);
    assert_metrics_as_alone(how.metrics);
    assert_metrics_as_alone(how.train_metrics);
}

/* A large sample gives a large loss on one rank, and spoils no weight. */
static reel_tensor loss_with_spike(void *model, reel_batch batch, reel_loss_details *details) {
    reel_tensor spike = reel_cast(total(reel_gt(batch.x, reel_scalar(100))), REEL_F32);
    return reel_add(reel_fit_class_loss(model, batch, details), reel_mul(spike, reel_scalar(100)));
}

TEST(all_roll_back_when_one_diverges) {
    reel_tensor x = samples();
    reel_assign(reel_select(x, 0, 7), reel_scalar(1000));
    reel_fit_options how = new_run(x);
    how.loss = loss_with_spike;
    how.epochs = how.rollbacks = 1;
    how.max_loss = 50;
    how.checkpoint = "fit.h5";
    reel_fit_result result = reel_fit_with(&how);
    assert_true(result.end == REEL_FIT_FINISHED && result.rollbacks == 1);
    assert_as_alone(weights_of(how.model), 1e-5);
    remove_checkpoint();
}

static void stop_on_last_rank(void *context, reel_fit_event *event) {
    (void)context;
    event->stop = IS_LAST && event->step == 2;
}

static void fail_on_last_rank(void *context, reel_fit_event *event) {
    (void)context;
    if (IS_LAST && event->step == 4) reel_fail(REEL_ERROR_IO, "no callback today");
}

static reel_tensor fail_on_first_rank(void *model, reel_batch batch, reel_loss_details *details) {
    if (RANK == 0) reel_fail(REEL_ERROR_SHAPE, "no validation today");
    return reel_fit_class_loss(model, batch, details);
}

TEST(one_rank_stops_all_saves_for_all_and_fails_all) {
    reel_fit_options how = new_run(samples());
    how.on_step = stop_on_last_rank;
    how.checkpoint = "fit.h5";
    reel_fit_result result = reel_fit_with(&how);
    assert_true(result.end == REEL_FIT_STOPPED && result.step == 2);

    how = new_run(samples());
    how.checkpoint = "fit.h5";
    how.save_minutes = IS_LAST ? 1e-12 : 1e12; /* as if only that one's clock ran */
    how.on_step = fail_on_last_rank;
    assert_int_equal(reel_fit_with(&how).end, REEL_FIT_FAILED);
    assert_last_rank_failed(REEL_ERROR_IO, "no callback today");

    how.on_step = NULL;
    how.validation_loss = fail_on_first_rank;
    result = reel_fit_with(&how);
    assert_true(result.end == REEL_FIT_FAILED && result.first_step == 3);
    assert_error(RANK == 0 ? REEL_ERROR_SHAPE : REEL_ERROR_RANKS, "no validation today");

    how.validation_loss = NULL;
    assert_int_equal(reel_fit_with(&how).first_step, 4);
    assert_as_alone(weights_of(how.model), 1e-5);
    remove_checkpoint();
}

int run_trainer(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(the_trainer_and_its_metrics_are_those_of_one_process),
        RANK_CASE(all_roll_back_when_one_diverges),
        RANK_CASE(one_rank_stops_all_saves_for_all_and_fails_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
