/* A machine or a build that cannot use a GPU still runs on the CPU, and says what it lacks. */
#include "backend/module.h"
#include "tests/support/support.h"

#include <stdlib.h>

TEST(auto_is_the_cpu_and_cuda_names_what_is_missing) {
    unsetenv("REEL_CUDA_MODULE");
    if (BUILT_WITH_CUDA && rl_expects_gpu()) skip();
    assert_int_equal(reel_parse_device("auto").kind, REEL_DEVICE_CPU);
    assert_ok();
    reel_parse_device("cuda");
    assert_error(REEL_ERROR_DEVICE, "cannot use cuda:0",
                 BUILT_WITH_CUDA ? "no NVIDIA driver" : "no CUDA toolkit");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(auto_is_the_cpu_and_cuda_names_what_is_missing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
