#include "autograd/observer.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>

/* Writes "<op@path" before an op and ">" after it, with a ' for a rule. It skips nested ops. */
typedef struct diary {
    rl_observer observer;
    char text[512];
    int nested;
    reel_object last_module;
} diary;

static const rl_class diary_class = {"diary"};

static void before(rl_observer *observer, const rl_op_event *event) {
    diary *self = (diary *)observer;
    reel_exp(reel_ones(REEL_SHAPE(1), REEL_F32));
    self->nested += event->outer != NULL;
    if (event->outer) return;
    size_t length = strlen(self->text);
    snprintf(self->text + length, sizeof self->text - length, "<%s%s@%s", event->op->name,
             event->node ? "'" : "", event->site->path);
    self->last_module = event->site->module;
}

static void after(rl_observer *observer, const rl_op_event *event) {
    diary *self = (diary *)observer;
    size_t length = strlen(self->text);
    if (!event->outer) snprintf(self->text + length, sizeof self->text - length, ">");
}

static diary *new_diary(void) {
    diary *self = rl_object_new(&diary_class, sizeof *self);
    self->observer.before = before;
    self->observer.after = after;
    return self;
}

static reel_module two_levels(void) {
    return reel_sequential(reel_nn_linear(2, 2),
                           reel_sequential(reel_nn_tanh(), reel_nn_linear(2, 1)));
}

TEST(ops_and_rules_are_told_with_their_module) {
    reel_module net = two_levels();
    reel_tensor x = reel_ones(REEL_SHAPE(1, 2), REEL_F32);
    diary *seen = new_diary();
    rl_observe(&seen->observer);
    reel_tensor y = reel_forward(net, x);
    assert_string_equal(seen->text, "<linear@0><tanh@1.0><linear@1.1>");
    reel_backward(y);
    assert_non_null(strstr(seen->text, "<linear'@1.1><tanh'@1.0><linear'@0>"));
    assert_ptr_equal(seen->last_module, reel_submodule(net, "0"));
    assert_true(seen->nested > 0);
}

TEST(a_recomputed_module_keeps_its_path) {
    reel_module net = two_levels();
    reel_set_recompute(reel_submodule(net, "1"), true);
    diary *seen = new_diary();
    rl_observe(&seen->observer);
    reel_backward(reel_forward(net, reel_ones(REEL_SHAPE(1, 2), REEL_F32)));
    assert_non_null(strstr(seen->text, "<tanh@1.0><linear@1.1><linear'@1.1><tanh'@1.0>"));
}

TEST(observers_nest_and_end_with_their_scope) {
    reel_tensor x = VECTOR(1);
    diary *outer = new_diary(), *inner = new_diary();
    reel_scope first = reel_scope_open();
    rl_observe(&outer->observer);
    reel_scope second = reel_scope_open();
    rl_observe(&inner->observer);
    reel_scope_keep_only(second, NULL);
    reel_sin(x);
    reel_scope_close(second);
    reel_cos(x);
    reel_scope_close(first);
    reel_tanh(x);
    assert_string_equal(inner->text, "<sin@>");
    assert_string_equal(outer->text, "<sin@><cos@>");
}

TEST(an_op_that_fails_is_told_to_its_end) {
    reel_tensor a = VECTOR(1, 2), b = VECTOR(1, 2, 3);
    diary *seen = new_diary();
    rl_observe(&seen->observer);
    reel_add(a, b);
    assert_error(REEL_ERROR_SHAPE, "add");
    assert_string_equal(seen->text, "<add@>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(ops_and_rules_are_told_with_their_module),
        CASE(a_recomputed_module_keeps_its_path),
        CASE(observers_nest_and_end_with_their_scope),
        CASE(an_op_that_fails_is_told_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
