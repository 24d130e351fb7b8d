/* Usage: dist_ranks record|compare [SUITE]..., in a folder that all of a test's launches share. */
#include "tests/dist/ranks/ranks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_recording;
static const char *test_name;
static reel_scope test_scope;
static FILE *record; /* opened when the test first needs it */

bool recording(void) { return is_recording; }

bool report_error(void) {
    print_error("rank %d: %s\n", RANK, reel_error_message());
    return false;
}

int rank_begin(void **state) {
    test_name = *state;
    if (test_begin(state) != 0) _exit(1);
    test_scope = reel_scope_open();
    reel_use_rng(reel_rng_new(0)); /* a stream that has not been divided among the ranks */
    return 0;
}

int rank_end(void **state) {
    bool record_is_done = !record || ((is_recording || fgetc(record) == EOF) && !fclose(record));
    record = NULL;
    reel_scope_close(test_scope);
    reel_barrier(); /* an optimizer's buckets may outlast it until the ranks next meet */
    if (test_end(state) == 0 && record_is_done) return 0;
    print_error("rank %d did not end %s cleanly\n", RANK, test_name);
    _exit(1);
}

void need_other_ranks(void) {
    if (RANKS == 1) skip();
}

static double *values_of(reel_tensor x) {
    double *values = calloc((size_t)reel_numel(x) + 1, sizeof *values);
    assert_non_null(values);
    reel_copy_out(x, values, REEL_F64, NULL);
    return values;
}

void check_close(reel_tensor a, reel_tensor b, double tolerance, const char *file, int line) {
    double *expected = values_of(b);
    check_values(a, tolerance, expected, (int)reel_numel(b), file, line);
    free(expected);
}

void check_same_on_all_ranks(reel_tensor x, const char *file, int line) {
    if (is_recording) return;
    reel_scope scope = reel_scope_open();
    reel_tensor own = reel_to_device(reel_detach(x), REEL_CPU), all = reel_all_gather(own);
    for (int rank = 0; rank < RANKS; rank++)
        check_same_bits(reel_select(all, 0, rank), own, file, line);
    reel_scope_close(scope);
}

void check_as_alone(reel_tensor x, double tolerance, const char *file, int line) {
    check_error(REEL_OK, (const char *const[]){NULL}, file, line);
    if (!record) record = fopen(test_name, is_recording ? "wb" : "rb");
    size_t count = (size_t)reel_numel(x);
    double *values = values_of(x);
    for (size_t i = 0; i < count; i++) _assert_true(isfinite(values[i]), "finite", file, line);
    assert_true(record && count == (is_recording ? fwrite(values, sizeof *values, count, record)
                                                 : fread(values, sizeof *values, count, record)));
    check_values(x, tolerance, values, (int)count, file, line);
    free(values);
    check_same_on_all_ranks(x, file, line);
}

void check_last_rank_failed(reel_status status, const char *words, const char *file, int line) {
    char name[32];
    snprintf(name, sizeof name, "rank %d", RANKS - 1);
    check_error(IS_LAST ? status : REEL_ERROR_RANKS,
                (const char *const[]){words, IS_LAST ? NULL : name, NULL}, file, line);
}

static const struct {
    const char *name;
    int (*run)(void);
} suites[] = {
    {"collectives", run_collectives}, {"start", run_start},     {"gradients", run_gradients},
    {"buckets", run_buckets},         {"gpt", run_gpt},         {"batch_norm", run_batch_norm},
    {"sharding", run_sharding},       {"loaders", run_loaders}, {"errors", run_errors},
    {"resume", run_resume},           {"trainer", run_trainer}, {"recorder", run_recorder},
    {"telemetry", run_telemetry},
};

static bool is_chosen(const char *name, int argc, char **argv) {
    for (int i = 2; i < argc; i++)
        if (strcmp(argv[i], name) == 0) return true;
    return argc == 2;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    /* A rank that went on to its next test would leave the others waiting. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    is_recording = strcmp(argv[1], "record") == 0;
    reel_scope all = reel_scope_open();
    if (!is_recording) reel_join_world(.timeout = 120);
    if (!reel_ok()) return 1;
    if (RANK > 0 && !freopen("/dev/null", "w", stdout)) return 1;
    int failures = 0, chosen = 0;
    for (size_t i = 0; i < sizeof suites / sizeof *suites; i++) {
        if (!is_chosen(suites[i].name, argc, argv)) continue;
        failures += suites[i].run();
        chosen++;
    }
    if (RANK == 0) fprintf(stderr, "%d ranks ran the suites\n", RANKS);
    return reel_scope_close(all) != REEL_OK || failures > 0 || chosen < argc - 2;
}
