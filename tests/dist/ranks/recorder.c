/* Each rank records into a file of its own. */
#include "diff/recording.h"
#include "io/paths.h"
#include "tests/dist/ranks/problems.h"

static reel_tensor train(const char *path, bool sharded) {
    reel_seed(0);
    reel_module model = new_mlp();
    reel_optim adam = reel_adam(reel_parameters(model));
    make_parallel(model, adam, .bucket_bytes = SMALL_BUCKETS, .shard_optimizer = sharded);
    reel_recorder recorder = path ? reel_record(model, path, .optim = adam) : NULL;
    for (uint64_t step = 0; step < 2; step++) {
        classify(model, REEL_SHAPE(20, FEATURES), step);
        reel_optim_step(adam);
        if (recorder) assert_int_equal(reel_record_step(recorder), REEL_OK);
    }
    return weights_of(model);
}

TEST(each_rank_records_its_own_share_and_no_bit_changes) {
    need_other_ranks();
    assert_same_bits(train("whole.h5", false), train(NULL, false));
    assert_same_bits(train("sharded.h5", true), train(NULL, true));
    char *own = rl_path_of_rank("whole.h5", RANK);
    assert_same_bits(reel_recorded_input(own, 1, 0, 0),
                     share_of(noise(REEL_SHAPE(20, FEATURES), 1)));
    const rl_recording *file = rl_recording_open(own);
    assert_true(file && file->rank == RANK && file->ranks == RANKS && file->steps == 2);
    free(own);

    reel_barrier();
    if (RANK == 0) assert_true(reel_diff_equal(reel_diff_files("whole.h5", "sharded.h5")));
}

int run_recorder(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(each_rank_records_its_own_share_and_no_bit_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
