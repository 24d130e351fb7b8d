/* What a new process finds: no driver, no GPU, or a cache of kernels in any condition. */
#include "tests/cuda/simulator/simulator.h"
#include "tests/io/scratch.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRONG = 100 };

/* The child's status is how many kernels it compiled. */
static int compute(void) {
    reel_use_device(REEL_CUDA(0));
    reel_tensor x = reel_from_array((float[]){3}, REEL_SHAPE(1), REEL_F32);
    return reel_item(reel_fma(x, x, x)) == 12 ? (int)simulator_count().compilations : WRONG;
}

static int be_refused(const char *variable, const char *value, const char *reason) {
    setenv(variable, value, 1);
    bool falls_to_cpu = reel_best_device().kind == REEL_DEVICE_CPU && reel_ok();
    reel_parse_device("cuda");
    return falls_to_cpu && reel_error_status() == REEL_ERROR_DEVICE &&
                   strstr(reel_error_message(), reason)
               ? 0
               : WRONG;
}

static int ask_for_fp8(const char *capability) {
    setenv("REEL_SIMULATOR_CAPABILITY", capability, 1);
    reel_use_device(REEL_CUDA(0));
    reel_amp_new(.dtype = REEL_F8_E4M3, .model = reel_nn_linear(1, 1));
    if (reel_ok()) return 0;
    return strstr(reel_error_message(), "fp8: tensor cores have it from sm_89") ? 1 : WRONG;
}

TEST(fp8_is_refused_before_sm_89) {
    assert_int_equal(WEXITSTATUS(RUN_SELF("fp8", "80")), 1);
    assert_int_equal(RUN_SELF("fp8", "89"), 0);
}

TEST(asking_for_cuda_says_what_is_missing) {
    assert_int_equal(RUN_SELF("REEL_SIMULATOR_DRIVER", "0", "no NVIDIA driver"), 0);
    assert_int_equal(RUN_SELF("REEL_SIMULATOR_DRIVER", "11040", "driver supports CUDA 11.4"), 0);
    assert_int_equal(RUN_SELF("REEL_SIMULATOR_DEVICES", "0", "there is no GPU"), 0);
    assert_int_equal(RUN_SELF("REEL_SIMULATOR_CAPABILITY", "75", "sm_75, and Reel needs sm_80"), 0);
    assert_int_equal(RUN_SELF("REEL_CUDA_MODULE", "/absent.so", "cannot be loaded: /absent.so"), 0);
}

static int compilations_of_a_run(void) {
    int status = RUN_SELF("compute");
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static const char *the_one_entry(void) {
    glob_t found;
    assert_int_equal(glob("cache/kernels/*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = (const char *)text_bytes(found.gl_pathv[0]).data;
    globfree(&found);
    return path;
}

TEST(a_second_run_compiles_nothing) {
    setenv("REEL_CACHE_DIR", "cache/kernels", 1);
    assert_int_equal(compilations_of_a_run(), 1);
    assert_int_equal(compilations_of_a_run(), 0);
}

TEST(a_damaged_entry_is_compiled_again_and_replaced) {
    setenv("REEL_CACHE_DIR", "cache/kernels", 1);
    assert_int_equal(compilations_of_a_run(), 1);
    const char *path = the_one_entry();
    bytes sound = read_file(path);
    const size_t places[] = {0, 7, 8, 16, 40, sound.size / 2, sound.size - 1};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        sound.data[places[i]] ^= 0x10;
        write_file(path, sound);
        sound.data[places[i]] ^= 0x10;
        assert_int_equal(compilations_of_a_run(), 1);
        write_file(path, (bytes){sound.data, places[i]});
        assert_int_equal(compilations_of_a_run(), 1);
    }
    assert_int_equal(compilations_of_a_run(), 0);
}

TEST(ranks_that_start_together_leave_one_sound_entry) {
    enum { RANKS = 6 };
    setenv("REEL_CACHE_DIR", "cache/kernels", 1);
    pid_t ranks[RANKS];
    for (int i = 0; i < RANKS; i++)
        if ((ranks[i] = fork()) == 0) _exit(compute());
    for (int i = 0, status = 0; i < RANKS; i++) {
        assert_int_equal(waitpid(ranks[i], &status, 0), ranks[i]);
        assert_true(WIFEXITED(status) && WEXITSTATUS(status) <= 1);
    }
    the_one_entry();
    assert_int_equal(compilations_of_a_run(), 0);
}

TEST(a_cache_that_cannot_be_written_only_costs_time) {
    write_file("cache", text_bytes("a file where the folder should be"));
    setenv("REEL_CACHE_DIR", "cache/kernels", 1);
    assert_int_equal(compilations_of_a_run(), 1);
    assert_int_equal(compilations_of_a_run(), 1);
}

int main(int argc, char **argv) {
    if (argc == 2) return compute();
    if (argc == 3) return ask_for_fp8(argv[2]);
    if (argc == 4) return be_refused(argv[1], argv[2], argv[3]);
    const struct CMUnitTest tests[] = {
        FILE_CASE(asking_for_cuda_says_what_is_missing),
        FILE_CASE(fp8_is_refused_before_sm_89),
        FILE_CASE(a_second_run_compiles_nothing),
        FILE_CASE(a_damaged_entry_is_compiled_again_and_replaced),
        FILE_CASE(ranks_that_start_together_leave_one_sound_entry),
        FILE_CASE(a_cache_that_cannot_be_written_only_costs_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
