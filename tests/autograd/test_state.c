/* Parameter lists and the state visitor. */
#include "autograd/state.h"
#include "tests/support/support.h"

TEST(a_list_holds_each_tensor_once_and_in_order) {
    reel_params inner = reel_params_new(), outer = reel_params_new();
    reel_scope scope = reel_scope_open();
    reel_tensor weight = VECTOR(1), bias = VECTOR(2);
    reel_params_add(inner, "weight", weight);
    reel_params_add(inner, "tied", weight);
    reel_params_add(inner, "bias", bias);
    reel_scope_close(scope);
    reel_params_extend(outer, "fc", inner);
    assert_int_equal(reel_params_count(outer), 2);
    assert_string_equal(reel_params_name(outer, 1), "fc.bias");
    assert_values(reel_params_get(outer, "fc.weight"), 0, 1);
    assert_ptr_equal(reel_params_at(reel_params_matching(outer, "*.bias"), 0), bias);

    reel_params_add(inner, "bias", VECTOR(3));
    assert_error(REEL_ERROR_ARGUMENT, "already", "'bias'");
    reel_params_matching(outer, "*.gain");
    assert_error(REEL_ERROR_ARGUMENT, "'*.gain'");
    reel_params_get(outer, "bias");
    assert_error(REEL_ERROR_ARGUMENT, "'bias'");
    reel_params_at(outer, 2);
    assert_error(REEL_ERROR_ARGUMENT, "no parameter 2");
}

typedef struct progress {
    const char *name;
    int64_t epoch;
    double best;
    reel_tensor average;
    reel_object inner;
} progress;

static void list_progress(void *context, reel_visitor *visitor) {
    progress *self = context;
    reel_visit_i64(visitor, self->name, &self->epoch);
    reel_visit_f64(visitor, "best", &self->best);
    reel_visit_constant(visitor, "classes", 10);
    reel_visit_tensor(visitor, "average", self->average);
    reel_visit_object(visitor, "inner", self->inner);
}

TEST(state_is_listed_by_path_and_in_order) {
    progress self = {"epoch", .average = VECTOR(1), .inner = reel_rng_new(5)};
    rl_state listed;
    assert_true(rl_state_collect(reel_stateful_new(list_progress, &self), &listed));
    const char *names[] = {"epoch", "best", "classes", "average", "inner.seed", "inner.counter"};
    assert_int_equal(listed.count, RL_COUNT(names));
    const rl_state_entry *entry = listed.items;
    for (int i = 0; i < RL_COUNT(names); i++) assert_string_equal(entry[i].name, names[i]);
    assert_true(entry[0].kind == RL_ENTRY_I64 && entry[0].number == &self.epoch);
    assert_true(entry[1].kind == RL_ENTRY_F64 && entry[1].number == &self.best);
    assert_true(entry[2].kind == RL_ENTRY_CONSTANT && entry[2].constant == 10);
    assert_true(entry[3].kind == RL_ENTRY_TENSOR && entry[3].tensor == self.average);
    assert_int_equal(*(int64_t *)entry[4].number, 5);
    rl_state_free(&listed);
}

/* With no `inner`, the object lists itself. */
static void collect(const char *name, reel_object inner) {
    progress self = {name, .average = VECTOR(1)};
    reel_stateful object = reel_stateful_new(list_progress, &self);
    self.inner = inner ? inner : object;
    rl_state listed;
    rl_state_collect(object, &listed);
    rl_state_free(&listed);
}

TEST(bad_listings_are_refused) {
    collect("inner.seed", reel_rng_new(0));
    assert_error(REEL_ERROR_ARGUMENT, "two pieces", "'inner.seed'");
    collect("a/b", reel_rng_new(0));
    assert_error(REEL_ERROR_ARGUMENT, "'a/b'");
    collect("epoch", reel_slot_new());
    assert_error(REEL_ERROR_ARGUMENT, "slot has no state");
    collect("epoch", NULL);
    assert_error(REEL_ERROR_ARGUMENT, "list itself");
}

TEST(a_snapshot_takes_training_back_any_number_of_times) {
    reel_module model = reel_sequential(reel_nn_linear(2, 2), reel_nn_batch_norm(2));
    reel_optim adam = reel_adam(reel_parameters(model));
    reel_snapshot snapshot = reel_snapshot_new();
    reel_snapshot_add(snapshot, model);
    reel_snapshot_add(snapshot, adam);
    reel_snapshot_add(snapshot, reel_current_rng());
    reel_tensor ends[3];
    for (int attempt = 0; attempt < 3; attempt++) {
        for (int step = 0; step < 2; step++) {
            reel_tensor y = reel_forward(model, reel_randn(REEL_SHAPE(4, 2), REEL_F32));
            reel_backward(reel_sum(reel_exp(y), REEL_ALL_AXES, false));
            reel_optim_step(adam);
        }
        ends[attempt] = reel_add(reel_detach(reel_module_tensor(model, "0.weight")),
                                 reel_module_tensor(model, "1.running_mean"));
        reel_fail(REEL_ERROR_IO, "a standing error");
        reel_snapshot_restore(snapshot);
        assert_error(REEL_ERROR_IO, "a standing error");
        assert_int_equal(reel_optim_steps(adam), 0);
        assert_same_bits(ends[attempt], ends[0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_list_holds_each_tensor_once_and_in_order),
        CASE(state_is_listed_by_path_and_in_order),
        CASE(bad_listings_are_refused),
        CASE(a_snapshot_takes_training_back_any_number_of_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
