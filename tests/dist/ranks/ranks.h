/* Suites that every rank of a job runs. They are run once in a process that has no world, which
 * records what it gets, and then under mpirun, where the ranks must get the same. */
#ifndef TESTS_DIST_RANKS_RANKS_H
#define TESTS_DIST_RANKS_RANKS_H

#include "tests/support/support.h"

#include <reel/dist.h>

#define RANK reel_world_rank()
#define RANKS reel_world_size()
#define IS_LAST (RANK == RANKS - 1)

/* Whether this is the process that has no world. */
bool recording(void);

#define RANK_CASE(name) cmocka_unit_test_prestate_setup_teardown(name, rank_begin, rank_end, #name)
int rank_begin(void **state);
int rank_end(void **state);

/* Skips the rest of a test that means nothing on one rank. */
void need_other_ranks(void);

#define make_parallel(...) \
    assert_true(recording() || reel_data_parallel(__VA_ARGS__) == REEL_OK || report_error())
bool report_error(void); /* prints the standing one, and returns false */

/* Every rank has the same bits, within an absolute tolerance of what was recorded at this point. */
#define assert_as_alone(x, tolerance) check_as_alone(x, tolerance, __FILE__, __LINE__)
#define assert_same_on_all_ranks(x) check_same_on_all_ranks(x, __FILE__, __LINE__)
#define assert_close(a, b, tolerance) check_close(a, b, tolerance, __FILE__, __LINE__)
/* The last rank has an error of this status, and the others one that names it. All hold `words`,
 * and are cleared. */
#define assert_last_rank_failed(status, words) \
    check_last_rank_failed(status, words, __FILE__, __LINE__)

void check_as_alone(reel_tensor x, double tolerance, const char *file, int line);
void check_same_on_all_ranks(reel_tensor x, const char *file, int line);
void check_close(reel_tensor a, reel_tensor b, double tolerance, const char *file, int line);
void check_last_rank_failed(reel_status status, const char *words, const char *file, int line);

int run_collectives(void);
int run_start(void);
int run_gradients(void);
int run_buckets(void);
int run_gpt(void);
int run_batch_norm(void);
int run_sharding(void);
int run_loaders(void);
int run_errors(void);
int run_resume(void);
int run_trainer(void);
int run_recorder(void);
int run_telemetry(void);

#endif
