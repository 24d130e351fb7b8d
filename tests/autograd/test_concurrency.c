/* Reel in the caller's threads. Workers only compute; the main thread asserts. */
#include "tests/support/support.h"

#include <pthread.h>

enum { WORKERS = 4, OUTPUTS = 8 * 3 };

typedef struct worker {
    reel_module net;
    reel_amp amp;
    reel_tensor x;
    uint64_t seed;
    reel_status status;
    float result[OUTPUTS];
} worker;

static reel_module new_net(void) {
    return reel_sequential(reel_nn_linear(4, 16), reel_nn_batch_norm(16), reel_nn_relu(),
                           reel_nn_dropout(0.2), reel_nn_linear(16, 3));
}

/* Runs the workers at once, then each alone, and compares. */
static void check_as_if_alone(void *(*work)(void *), worker *workers) {
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < WORKERS; i++) {
        worker alone = workers[i];
        work(&alone);
        assert_int_equal(workers[i].status, REEL_OK);
        assert_memory_equal(workers[i].result, alone.result, sizeof alone.result);
    }
}

/* What it makes outside a scope ends with its thread. */
static void *train(void *context) {
    worker *self = context;
    reel_seed(self->seed);
    reel_module net = new_net();
    reel_optim adam = reel_adam(reel_parameters(net));
    for (int step = 0; step < 100; step++) {
        reel_scope scope = reel_scope_open();
        reel_tensor logits = reel_forward(net, reel_randn(REEL_SHAPE(8, 4), REEL_F32));
        reel_backward(reel_cross_entropy(logits, reel_randint(REEL_SHAPE(8), 0, 3)));
        reel_optim_step(adam);
        reel_copy_out(logits, self->result, REEL_F32, NULL);
        self->status = reel_scope_close(scope);
    }
    return NULL;
}

TEST(independent_models_train_in_threads) {
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) workers[i] = (worker){.seed = (uint64_t)i};
    check_as_if_alone(train, workers);
    assert_memory_not_equal(workers[0].result, workers[1].result, sizeof workers[0].result);
}

static void *infer(void *context) {
    worker *self = context;
    for (int step = 0; step < 100; step++) {
        reel_scope scope = reel_scope_open();
        if (step % 2) reel_no_grad();
        reel_autocast(self->amp);
        reel_copy_out(reel_forward(self->net, self->x), self->result, REEL_F32, NULL);
        self->status = reel_scope_close(scope);
    }
    return NULL;
}

/* They share a deferred input too, and ask for the weights in different precisions. */
TEST(many_threads_run_one_model_in_eval_under_autocast) {
    reel_module net = new_net();
    reel_eval(net);
    reel_tensor x = reel_tanh(reel_randn(REEL_SHAPE(8, 4), REEL_F32));
    reel_amp amps[] = {reel_amp_new(.dtype = REEL_F16), reel_amp_new(.dtype = REEL_BF16)};
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) workers[i] = (worker){net, amps[i % 2], x};
    check_as_if_alone(infer, workers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(independent_models_train_in_threads),
        CASE(many_threads_run_one_model_in_eval_under_autocast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
