/* format-1.h5 was written when format 1 was new, and every later Reel must resume from it. Never
 * write it again: `test_checkpoint_frozen FILE` is how it was made, and how to freeze a later one.
 */
#include "tests/io/scratch.h"

enum { STEPS = 4 };

typedef struct training {
    reel_module model;
    reel_optim optim;
    reel_amp amp;
    reel_loader loader;
    reel_params dtypes;
    reel_checkpoint checkpoint;
} training;

static reel_tensor sample_of(reel_dtype dtype) {
    return TENSOR(dtype, REEL_SHAPE(2, 3), 0, 1, 2, 0, 100, 5);
}

/* Sample i has the inputs i and 1 - i, and the target i % 3. */
static training new_training(const char *path, uint64_t seed) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(6, 2), 0, 1, 1, 0, 2, -1, 3, -2, 4, -3, 5, -4);
    reel_tensor y = TENSOR(REEL_F32, REEL_SHAPE(6, 1), 0, 1, 2, 0, 1, 2);
    reel_seed(seed);
    training run = {reel_nn_linear(2, 1), .dtypes = reel_params_new()};
    run.optim = reel_adamw(reel_parameters(run.model), .lr = 0.1);
    reel_cosine_lr(run.optim, 10);
    run.amp = reel_amp_new(.dtype = REEL_F32, .scaling = REEL_SCALING_DYNAMIC, .init_scale = 4,
                           .growth_interval = STEPS + 1);
    run.loader =
        reel_loader_new(reel_dataset_of(x, y), .batch_size = 2, .shuffle = true, .seed = seed);
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++)
        reel_params_add(run.dtypes, reel_dtype_name(dtype), reel_ones(REEL_SHAPE(2, 3), dtype));
    run.checkpoint = reel_checkpoint_new(path, .model = run.model, .optim = run.optim,
                                         .amp = run.amp, .loader = run.loader);
    reel_checkpoint_add(run.checkpoint, "dtypes", run.dtypes);
    return run;
}

static reel_batch take_step(const training *run) {
    reel_batch batch = reel_loader_next(run->loader);
    reel_amp_backward(run->amp, reel_mse_loss(reel_forward(run->model, batch.x), batch.y));
    reel_amp_step(run->amp, run->optim);
    return batch;
}

static int freeze(const char *path) {
    reel_scope all = reel_scope_open();
    training run = new_training(path, 1);
    for (int i = 0; i < STEPS; i++) take_step(&run);
    for (int i = 0; i < reel_params_count(run.dtypes); i++) {
        reel_tensor x = reel_params_at(run.dtypes, i);
        reel_assign(x, sample_of(reel_dtype_of(x)));
    }
    bool saved = reel_checkpoint_save_scored(run.checkpoint, 0.25) == REEL_OK;
    reel_print(reel_rand(REEL_SHAPE(2), REEL_F64));
    reel_print(take_step(&run).x);
    return reel_scope_close(all) != REEL_OK || !saved;
}

/* The stored values are as h5py reads them, and the next step is PyTorch's from those. The draws
 * and the batch are those that the run which wrote the file went on to. */
TEST(a_run_resumes_from_format_1) {
    training run = new_training(FROZEN_FILE, 2);
    assert_true(reel_checkpoint_resume(run.checkpoint));
    reel_tensor weight = reel_module_tensor(run.model, "weight");
    reel_tensor bias = reel_module_tensor(run.model, "bias");
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++)
        assert_same_bits(reel_params_at(run.dtypes, (int)(dtype - REEL_F64)), sample_of(dtype));
    assert_int_equal(reel_optim_steps(run.optim), STEPS);
    assert_int_equal(reel_loader_epoch(run.loader), 1);
    assert_true(reel_amp_scale(run.amp) == 4);
    assert_values(weight, 0, 0.6694020628929138, 0.4344700574874878);
    assert_values(bias, 0, 0.3583716154098511);
    assert_values(reel_rand(REEL_SHAPE(2), REEL_F64), 1e-10, 0.2474014723, 0.7131296729);

    assert_values(take_step(&run).x, 0, 3, -2, 4, -3);
    assert_values(weight, 1e-6, 0.6320658326148987, 0.4709543287754059);
    assert_values(bias, 1e-6, 0.3213369846343994);
    assert_true(reel_amp_scale(run.amp) == 8);
}

int main(int argc, char **argv) {
    if (argc == 2) return freeze(argv[1]);
    const struct CMUnitTest tests[] = {CASE(a_run_resumes_from_format_1)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
