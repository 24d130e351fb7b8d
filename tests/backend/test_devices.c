/* Naming devices, and working across them. The GPUs here are stand-ins that run the CPU's kernels:
 * cuda:0 and cuda:1 have 1 MiB each, and the others cannot be opened. */
#include "backend/device.h"
#include "tests/support/support.h"

enum { STAND_INS = 2, CAPACITY = 1 << 20 };

static size_t used[STAND_INS];

static void *allocate(rl_device *device, size_t bytes) {
    if (used[device->id.index] + bytes > CAPACITY) return NULL;
    used[device->id.index] += bytes;
    return rl_cpu()->backend->allocate(device, bytes);
}

static void release(rl_device *device, void *memory, size_t bytes) {
    used[device->id.index] -= bytes;
    rl_cpu()->backend->release(device, memory, bytes);
}

static rl_backend stand_in;

static bool open_stand_in(rl_device *device) {
    bool present = device->id.index < STAND_INS;
    snprintf(device->description, sizeof device->description, present ? "stand-in" : "unplugged");
    device->backend = &stand_in;
    device->best_precision = REEL_BF16;
    return present;
}

static int register_stand_in(void **state) {
    (void)state;
    stand_in = *rl_cpu()->backend;
    stand_in.allocate = allocate;
    stand_in.release = release;
    rl_register_backend(REEL_DEVICE_CUDA, open_stand_in);
    return 0;
}

#define assert_on(x, name) assert_string_equal(reel_device_name(reel_device_of(x)), name)

TEST(device_names_are_parsed) {
    const char *good[][2] = {
        {"cpu", "cpu"}, {"auto", "cuda:0"}, {"cuda", "cuda:0"}, {"cuda:1", "cuda:1"}};
    for (int i = 0; i < 4; i++)
        assert_string_equal(reel_device_name(reel_parse_device(good[i][0])), good[i][1]);
    const char *bad[] = {
        NULL, "", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999999999999"};
    for (int i = 0; i < 7; i++) {
        reel_parse_device(bad[i]);
        assert_error(REEL_ERROR_DEVICE, "unknown device", "cuda:N");
    }
    reel_parse_device("cuda:2");
    assert_error(REEL_ERROR_DEVICE, "cannot use cuda:2", "unplugged");
    reel_use_device(REEL_CUDA(-1));
    assert_error(REEL_ERROR_DEVICE, "no device");
}

TEST(the_default_device_lasts_for_its_scope) {
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CUDA(1));
    assert_on(reel_arange(3, REEL_F32), "cuda:1");
    assert_on(reel_from_array((float[]){1}, REEL_SHAPE(1), REEL_F32), "cuda:1");
    assert_int_equal(reel_amp_dtype(reel_amp_new(.dtype = REEL_AUTO)), REEL_BF16);
    reel_tensor drawn = reel_scope_return(scope, reel_randn(REEL_SHAPE(5), REEL_F32));
    assert_on(drawn, "cuda:1");
    assert_on(VECTOR(1), "cpu");
    reel_seed(0);
    assert_same_bits(drawn, reel_randn(REEL_SHAPE(5), REEL_F32));
}

TEST(an_op_refuses_mixed_devices_but_takes_any_number) {
    reel_tensor here = VECTOR(1, 2), there = reel_to_device(here, REEL_CUDA(0));
    reel_add(here, there);
    assert_error(REEL_ERROR_DEVICE, "add: ", "on cpu and on cuda:0", "reel_to_device");
    reel_tensor doubled = reel_mul(reel_scalar(2), there);
    assert_on(doubled, "cuda:0");
    assert_values(doubled, 0, 2, 4);
}

TEST(views_and_writes_cross_devices) {
    reel_tensor x = reel_to_device(VECTOR(1, 2, 3, 4), REEL_CUDA(0));
    reel_tensor odd = reel_to_device(reel_slice(x, 0, 1, 4, 2), REEL_CUDA(1));
    assert_values(odd, 0, 2, 4);
    reel_assign(reel_slice(x, 0, 0, 2, 1), odd);
    assert_values(x, 0, 2, 4, 3, 4);
}

TEST(a_gradient_returns_to_its_leafs_device) {
    reel_tensor x = reel_set_requires_grad(VECTOR(1, 2), true);
    reel_tensor far = reel_to_device(reel_square(reel_to_device(x, REEL_CUDA(0))), REEL_CUDA(1));
    reel_backward(far, .gradient = VECTOR(1, 10));
    assert_on(reel_grad(x), "cpu");
    assert_values(reel_grad(x), 0, 2, 40);
}

static reel_tensor trained_on(reel_device device) {
    reel_seed(0);
    reel_module net = reel_sequential(reel_nn_linear(3, 4), reel_nn_batch_norm(4), reel_nn_relu(),
                                      reel_nn_dropout(0.25), reel_nn_linear(4, 2));
    reel_tensor weight = reel_module_tensor(net, "0.weight");
    reel_module_to_device(net, device);
    reel_optim adam = reel_adam(reel_parameters(net), .clip_norm = 1);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 8);
    for (int step = 0; step < 3; step++) {
        reel_scope scope = reel_scope_open();
        reel_autocast(amp);
        reel_tensor x = reel_to_device(reel_randn(REEL_SHAPE(8, 3), REEL_F32), device);
        reel_tensor y = reel_to_device(reel_randint(REEL_SHAPE(8), 0, 2), device);
        reel_amp_backward(amp, reel_cross_entropy(reel_forward(net, x), y));
        assert_true(reel_amp_step(amp, adam));
        reel_scope_close(scope);
    }
    assert_on(reel_module_tensor(net, "1.num_batches_tracked"), reel_device_name(device));
    return weight;
}

TEST(a_moved_module_trains_as_on_the_cpu) {
    reel_scope scope = reel_scope_open();
    reel_tensor weight = trained_on(REEL_CUDA(0));
    assert_on(weight, "cuda:0");
    assert_same_bits(weight, trained_on(REEL_CPU));
    reel_scope_close(scope);
    assert_int_equal(reel_memory(REEL_CUDA(0), REEL_MEMORY_LIVE), 0);
}

TEST(a_move_that_does_not_fit_moves_nothing) {
    reel_module net = reel_sequential(reel_nn_linear(2, 600), reel_nn_linear(600, 600));
    reel_module_to_device(net, REEL_CUDA(0));
    assert_error(REEL_ERROR_MEMORY, "out of memory on cuda:0");
    assert_on(reel_module_tensor(net, "0.weight"), "cpu");
    assert_int_equal(reel_memory(REEL_CUDA(0), REEL_MEMORY_LIVE), 0);
}

TEST(a_full_device_frees_its_cache_and_tries_again) {
    rl_device *device = rl_device_for(REEL_CUDA(1));
    rl_block_give(rl_block_take(device, CAPACITY / 2));
    rl_block *all = rl_block_take(device, CAPACITY);
    assert_non_null(all);
    rl_block_give(all);
}

TEST(an_optimizer_needs_its_parameters_to_stay_on_one_device) {
    reel_module net = reel_sequential(reel_nn_linear(2, 2), reel_nn_linear(2, 2));
    reel_optim early = reel_sgd(reel_parameters(net));
    reel_module_to_device(reel_submodule(net, "1"), REEL_CUDA(0));
    assert_false(reel_optim_step(early));
    assert_error(REEL_ERROR_ARGUMENT, "'1.weight' was moved");
    reel_sgd(reel_parameters(net));
    assert_error(REEL_ERROR_DEVICE, "'1.weight' is on cuda:0", "cpu");
    reel_forward(net, VECTOR(1, 2));
    assert_error(REEL_ERROR_DEVICE, "linear: ", "(in module 1)");
}

TEST(amp_finds_the_device_of_a_model_that_has_only_buffers) {
    reel_device gpu = reel_parse_device("cuda:1");
    reel_module model = reel_nn_quantized_linear(32, 2, .bias = false);
    reel_module_to_device(model, gpu);
    rl_device_for(gpu)->best_precision = REEL_F16; /* which is no CPU's */
    reel_amp amp = reel_amp_new(.model = model);
    rl_device_for(gpu)->best_precision = REEL_BF16;
    assert_int_equal(reel_amp_dtype(amp), REEL_F16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(device_names_are_parsed),
        CASE(the_default_device_lasts_for_its_scope),
        CASE(an_op_refuses_mixed_devices_but_takes_any_number),
        CASE(views_and_writes_cross_devices),
        CASE(a_gradient_returns_to_its_leafs_device),
        CASE(a_moved_module_trains_as_on_the_cpu),
        CASE(a_move_that_does_not_fit_moves_nothing),
        CASE(a_full_device_frees_its_cache_and_tries_again),
        CASE(an_optimizer_needs_its_parameters_to_stay_on_one_device),
        CASE(amp_finds_the_device_of_a_model_that_has_only_buffers),
    };
    return cmocka_run_group_tests(tests, register_stand_in, NULL);
}
