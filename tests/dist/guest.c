/* A program of four processes that uses MPI itself, and trains in two worlds of two. */
#include "tests/support/support.h"

#include <mpi.h>
#include <pthread.h>
#include <reel/dist.h>
#include <stdlib.h>

static int process;

/* The gradient on each process is its number. */
static void expect_world(MPI_Comm communicator, int size, int rank, double mean) {
    reel_scope scope = reel_scope_open();
    reel_join_world(.communicator = &communicator);
    assert_ok();
    assert_int_equal(reel_world_size(), size);
    assert_int_equal(reel_world_rank(), rank);
    reel_use_device(test_device());
    reel_params params = reel_params_new();
    reel_tensor w = reel_set_requires_grad(VECTOR(0), true);
    reel_params_add(params, "w", w);
    reel_optim sgd = reel_sgd(params, .lr = 1);
    reel_data_parallel(NULL, sgd);
    for (int step = 0; step < 3; step++) {
        reel_backward(w, .gradient = VECTOR(process));
        /* The program's own traffic does not mix with a bucket in flight. */
        int sum = 0;
        MPI_Allreduce(&process, &sum, 1, MPI_INT, MPI_SUM, communicator);
        assert_true(sum == mean * size);
        reel_optim_step(sgd);
    }
    assert_values(w, 1e-6, -3 * mean);
    assert_int_equal(reel_scope_close(scope), REEL_OK);
    assert_int_equal(reel_world_size(), 1);
}

static void two_worlds_train_side_by_side(void **state) {
    (void)state;
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, process % 2, -process, &half);
    expect_world(half, 2, process < 2, 1 + process % 2);
    assert_int_equal(MPI_Comm_free(&half), MPI_SUCCESS);
}

static void another_world_may_follow(void **state) {
    (void)state;
    expect_world(MPI_COMM_WORLD, 4, process, 1.5);
    expect_world(MPI_COMM_SELF, 1, 0, process);
}

static reel_world join_and_retain(MPI_Comm communicator) {
    reel_scope init = reel_scope_open();
    reel_world world = reel_join_world(.communicator = &communicator);
    reel_retain(world);
    reel_scope_close(init);
    return world;
}

static void a_world_lasts_until_its_last_holder_lets_go(void **state) {
    (void)state;
    reel_world first = join_and_retain(MPI_COMM_WORLD), second = join_and_retain(MPI_COMM_WORLD);
    assert_ptr_equal(first, second);
    join_and_retain(MPI_COMM_SELF);
    assert_error(REEL_ERROR_ARGUMENT, "joined a world already, of other ranks");
    reel_release(first);
    assert_true(reel_sum_over_ranks(process) == 6);
    reel_release(second);
    assert_int_equal(reel_world_size(), 1);
    assert_ok();
}

static void *release(void *world) {
    reel_release(world);
    return reel_error_status() == REEL_ERROR_RANKS ? world : NULL;
}

/* The process can join no other world afterwards, so this comes last. */
static void only_its_thread_can_leave_a_world(void **state) {
    (void)state;
    pthread_t other;
    void *refused = NULL;
    assert_int_equal(pthread_create(&other, NULL, release, join_and_retain(MPI_COMM_WORLD)), 0);
    pthread_join(other, &refused);
    assert_non_null(refused);
    assert_int_equal(reel_world_size(), 4);
}

/* Only process 0 sends the bucket early, so the others start it as the world breaks. */
static void a_broken_world_leaves_nothing_in_flight(void **state) {
    (void)state;
    const reel_shape shape = REEL_SHAPE(1 << 20);
    reel_scope all = reel_scope_open(), scope = reel_scope_open();
    reel_join_world();
    reel_params params = reel_params_new();
    reel_tensor w = reel_set_requires_grad(reel_zeros(shape, REEL_F32), true);
    reel_params_add(params, "w", w);
    reel_optim sgd = reel_sgd(params);
    reel_data_parallel(NULL, sgd);
    reel_backward(w, .gradient = reel_full_like(w, 2));
    reel_optim_step(sgd);
    if (process == 0) reel_backward(w, .gradient = reel_full_like(w, 2));
    if (process == 0) reel_barrier();
    reel_optim_step(sgd);
    assert_error(REEL_ERROR_RANKS, "barrier");
    reel_barrier();
    assert_error(REEL_ERROR_RANKS, "out of step");
    reel_scope_close(scope);

    reel_tensor reusing[4];
    for (int i = 0; i < 4; i++) reusing[i] = reel_materialize(reel_ones(shape, REEL_F32));
    for (int i = 0; i < 200; i++) MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 4; i++) assert_same_bits(reusing[i], reel_ones(shape, REEL_F32));
    assert_int_equal(reel_scope_close(all), REEL_OK);
}

static void a_null_communicator_is_refused(void **state) {
    (void)state;
    MPI_Comm none = MPI_COMM_NULL;
    reel_scope scope = reel_scope_open();
    reel_join_world(.communicator = &none);
    assert_error(REEL_ERROR_ARGUMENT, "communicator");
    reel_scope_close(scope);
}

static void mpi_that_the_program_started_is_left_running(void **state) {
    (void)state;
    reel_scope scope = reel_scope_open();
    assert_true(reel_is_live(reel_join_world()));
    assert_true(reel_sum_over_ranks(process) == 6);
    reel_scope_close(scope);
    int finalized = 1, sum = 0;
    MPI_Finalized(&finalized);
    assert_false(finalized);
    MPI_Allreduce(&process, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    assert_int_equal(sum, 6);
    if (process == 0) fputs("MPI still works\n", stderr);
}

int main(int argc, char **argv) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &process);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_worlds_train_side_by_side),
        cmocka_unit_test(another_world_may_follow),
        cmocka_unit_test(a_world_lasts_until_its_last_holder_lets_go),
        cmocka_unit_test(a_broken_world_leaves_nothing_in_flight),
        cmocka_unit_test(a_null_communicator_is_refused),
        cmocka_unit_test(mpi_that_the_program_started_is_left_running),
        cmocka_unit_test(only_its_thread_can_leave_a_world),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return MPI_Finalize() != MPI_SUCCESS || failures > 0;
}
