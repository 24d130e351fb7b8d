/* The profiler on a GPU: its times are the device's, and NVTX hears of modules and ops. */
#include "tests/cuda/small_run.h"
#include "tests/profile/trace.h"

#include <dlfcn.h>
#include <unistd.h>

static void take_steps(const small_run *run, int count) {
    reel_scope scope = reel_scope_open();
    for (int step = 0; step < count; step++) reel_scope_keep_only(scope, small_run_step(run, 0));
    reel_scope_close(scope);
}

/* The listener stays on the machine that built it. */
TEST(modules_and_ops_are_nvtx_ranges) {
    void *listener = dlopen(NVTX_LISTENER, RTLD_NOW);
    if (!listener) skip();
    small_run run = small_run_new(test_device(), REEL_F32, 4);
    reel_profile_start(.steps = 1);
    take_steps(&run, 2);
    const char *lines = dlsym(listener, "nvtx_lines");
    assert_int_equal(count_lines(lines, "(model)>10>linear"), 1);
    assert_int_equal(count_lines(lines, "backward>(model)>10>linear"), 1);
    assert_int_equal(count_lines(lines, "sgd"), 1);
    assert_int_equal(*(int *)dlsym(listener, "nvtx_depth"), 0);
}

static void sleep_on_the_host(reel_op_call *call) {
    usleep(20000);
    call->out[0] = call->in[0];
}

/* There are more kernels than the profiler keeps marks for. */
TEST(times_are_the_devices) {
    enum { PRODUCTS = 2500 };
    reel_tensor x = reel_materialize(reel_randn(REEL_SHAPE(2, 2), REEL_F32));
    reel_profile profile = reel_profile_start();
    reel_apply(&(reel_op){sizeof(reel_op), "sleep", sleep_on_the_host}, NULL, &x, 1);
    for (int i = 0; i < PRODUCTS; i++) reel_matmul(x, x);
    reel_cost sleep = reel_profile_find(profile, REEL_BY_OP, "sleep", REEL_PHASE_FORWARD)->self,
              matmul = reel_profile_find(profile, REEL_BY_OP, "matmul", REEL_PHASE_FORWARD)->self;
    assert_true(sleep.host_seconds >= 0.02 && sleep.seconds == 0 && matmul.seconds > 0);
    assert_int_equal(matmul.flops, PRODUCTS * 2 * 2 * 2 * 2);
    /* The simulator's clock counts 10 us for each entry of a stream: a product, and its mark. */
    if (is_simulated()) assert_float_equal(matmul.seconds, PRODUCTS * 2e-5, 1e-7);
    reel_profile_save_trace(profile, "trace.json");
    const char *on_gpu = strstr(read_trace("trace.json")->lines, "[cuda:");
    assert_non_null(on_gpu);
    assert_int_equal(count_lines(on_gpu, "matmul"), PRODUCTS);
}

TEST(no_bit_changes_and_the_peak_is_the_gpus) {
    small_run plain = small_run_new(test_device(), REEL_BF16, 4);
    take_steps(&plain, 2);
    small_run run = small_run_new(test_device(), REEL_BF16, 4);
    reel_reset_peak_memory(test_device());
    reel_profile profile = reel_profile_start();
    take_steps(&run, 2);
    assert_int_equal(reel_profile_peak(profile, test_device())->bytes,
                     reel_memory(test_device(), REEL_MEMORY_PEAK));
    assert_same_bits(small_run_weights(&run), small_run_weights(&plain));
}

int main(void) {
    setenv("NVTX_INJECTION64_PATH", NVTX_LISTENER, 1);
    const struct CMUnitTest tests[] = {
        CASE(modules_and_ops_are_nvtx_ranges),
        FILE_CASE(times_are_the_devices),
        CASE(no_bit_changes_and_the_peak_is_the_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
