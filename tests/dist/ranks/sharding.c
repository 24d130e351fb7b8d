/* Optimizers whose state is divided among the ranks. */
#include "tests/dist/ranks/problems.h"
#include "tests/optim/kinds.h"

/* The ranks' gradients have an exact sum, so that no sign or bf16 value depends on its order. */
static reel_tensor train_matrices(int kind, bool sharded) {
    reel_scope scope = reel_scope_open();
    const reel_shape shapes[] = {REEL_SHAPE(7, 5), REEL_SHAPE(1, 2), REEL_SHAPE(3, 11)};
    reel_params w = reel_params_new();
    for (int i = 0; i < 3; i++)
        reel_params_add(w, (char[]){(char)('a' + i), 0},
                        reel_set_requires_grad(noise(shapes[i], i), true));
    reel_optim optim = optimizer_of_kind(kind, w);
    reel_optim_group(optim, reel_params_matching(w, "c"), .lr = 0.02, .weight_decay = 0.1);
    make_parallel(NULL, optim, .bucket_bytes = SMALL_BUCKETS, .shard_optimizer = sharded);
    for (int step = 0; step < 3; step++) {
        for (int i = step == 1; i < 3; i++) {
            reel_tensor mean = reel_sub(integers(shapes[i], 64, 3 * step + i), reel_scalar(31.5));
            reel_backward(reel_params_at(w, i),
                          .gradient = reel_add(mean, reel_scalar(2 * RANK + 1 - RANKS)));
        }
        assert_true(reel_optim_step(optim) || report_error());
    }
    return reel_scope_return(scope, flat(w));
}

TEST(every_optimizer_gives_the_same_weights_sharded) {
    for (int kind = 0; kind < KINDS; kind++) {
        reel_tensor whole = train_matrices(kind, false);
        assert_as_alone(whole, 1e-5);
        if (recording()) continue;
        reel_tensor sharded = train_matrices(kind, true);
        assert_close(sharded, whole, 1e-6);
        assert_same_on_all_ranks(sharded);
    }
}

static reel_optim convnet_optimizer(int kind, reel_params w) {
    if (kind == 0) return reel_sgd(w, .lr = 0.1, .momentum = 0.9, .clip_norm = 0.5);
    if (kind == 1) return reel_adamw(w, .lr = 0.01, .eps = 1e-3, .clip_norm = 0.5);
    return kind == 2 ? reel_nadam(w, .eps = 1e-3, .clip_norm = 0.5) : reel_adafactor(w);
}

TEST(channels_last_weights_are_sharded_too) {
    for (int kind = 0; kind < 4; kind++) {
        reel_module net = new_convnet();
        assert_int_equal(reel_stride(reel_module_tensor(net, "3.weight"), 1), 1);
        reel_optim optim = convnet_optimizer(kind, reel_parameters(net));
        make_parallel(net, optim, .bucket_bytes = 300, .shard_optimizer = true);
        for (int step = 0; step < 3; step++) {
            classify(net, REEL_SHAPE(7, 2, 4, 4), step);
            reel_optim_step(optim);
        }
        assert_as_alone(state_of(net), 1e-5);
    }
}

TEST(autocast_sees_the_weights_that_other_ranks_updated) {
    reel_module layer = reel_nn_linear(8, 8, .bias = false);
    reel_assign(reel_detach(reel_module_tensor(layer, "weight")), reel_scalar(0));
    reel_optim sgd = reel_sgd(reel_parameters(layer), .lr = 1, .momentum = 0.5);
    make_parallel(layer, sgd, .shard_optimizer = true);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    static const double expected[] = {0, -8, -20};
    for (int step = 0; step < 3; step++) {
        reel_tensor y = reel_forward(layer, reel_ones(REEL_SHAPE(1, 8), REEL_F32));
        assert_all(y, 0, expected[step]);
        reel_backward(total(y));
        reel_optim_step(sgd);
    }
}

/* The shares begin at odd places, and each element must still meet the noise that it has alone. */
TEST(stochastic_rounding_is_the_same_on_any_number_of_ranks) {
    for (int kind = 0; kind < 4; kind++) {
        reel_module layer =
            reel_nn_linear(101, 37, .weight = noise(REEL_SHAPE(37, 101), 1), .bias = false);
        reel_amp_new(.model = layer, .master_weights = false);
        reel_params w = reel_parameters(layer);
        reel_optim optim = kind % 2 ? reel_lion(w, .lr = 1e-3) : reel_sgd(w, .lr = 1e-3);
        make_parallel(layer, optim, .shard_optimizer = kind >= 2);
        for (int step = 0; step < 3; step++) {
            pull(w, 1, 1);
            reel_optim_step(optim);
        }
        assert_as_alone(flat(w), 0);
    }
}

TEST(momentum_that_comes_after_sharding_is_sharded_too) {
    for (int kind = 0; kind < 2; kind++) {
        reel_module mlp = new_mlp();
        reel_params w = reel_parameters(mlp);
        reel_optim optim = kind ? reel_rmsprop(w, .eps = 1e-2) : reel_sgd(w, .lr = 0.2);
        make_parallel(mlp, optim, .shard_optimizer = true);
        reel_optim_group(optim, reel_params_matching(w, "*.weight"), .momentum = 0.8);
        for (int step = 0; step < 3; step++) {
            classify(mlp, REEL_SHAPE(9, FEATURES), step);
            reel_optim_step(optim);
        }
        assert_as_alone(weights_of(mlp), 1e-5);
    }
}

enum { LENGTH = 3 << 13 };

/* What an optimizer of eight vectors holds after two steps, its gradients and buckets included. */
static double bytes_held(reel_optim (*new_optimizer)(reel_params), bool sharded) {
    reel_scope scope = reel_scope_open();
    reel_params w = zero_vectors(8, LENGTH);
    for (int i = 0; i < 8; i++) reel_materialize(reel_params_at(w, i));
    reel_barrier(); /* which frees the last optimizer's buckets */
    size_t before = reel_memory(test_device(), REEL_MEMORY_LIVE);
    reel_optim optim = new_optimizer(w);
    make_parallel(NULL, optim, .shard_optimizer = sharded);
    for (int step = 0; step < 2; step++) {
        pull(w, 1, 1);
        reel_optim_step(optim);
    }
    size_t after = reel_memory(test_device(), REEL_MEMORY_LIVE);
    reel_scope_close(scope);
    return (double)(after - before);
}

static reel_optim stateless(reel_params w) { return reel_sgd(w); }
static reel_optim adamw(reel_params w) { return reel_adamw(w); }
static reel_optim lamb(reel_params w) { return reel_lamb(w); }

TEST(a_rank_keeps_its_share_of_the_state) {
    need_other_ranks();
    double bare = bytes_held(stateless, false), whole = bytes_held(adamw, false) - bare;
    assert_true(whole >= 2 * 8 * LENGTH * sizeof(float));
    double share = bytes_held(adamw, true) - bare;
    print_message("beside %.0f bytes of gradients and buckets: %.0f of state, %.0f sharded\n", bare,
                  whole, share);
    assert_true(share < 1.05 * whole / RANKS);
    int most_tensors = (8 + RANKS - 1) / RANKS;
    assert_true(bytes_held(lamb, true) - bare < 1.05 * whole * most_tensors / 8);
}

int run_sharding(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(every_optimizer_gives_the_same_weights_sharded),
        RANK_CASE(channels_last_weights_are_sharded_too),
        RANK_CASE(autocast_sees_the_weights_that_other_ranks_updated),
        RANK_CASE(stochastic_rounding_is_the_same_on_any_number_of_ranks),
        RANK_CASE(momentum_that_comes_after_sharding_is_sharded_too),
        RANK_CASE(a_rank_keeps_its_share_of_the_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
