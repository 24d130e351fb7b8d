/* The rules of comparing, on traces that are written out by hand. */
#include "diff/compare/comparison.h"
#include "tests/support/support.h"

#include <math.h>
#include <pty.h>
#include <string.h>
#include <unistd.h>

typedef struct sides {
    rl_trace *a, *b;
} sides;

static sides new_step(int64_t step) { return (sides){rl_trace_new(step), rl_trace_new(step)}; }

static void put(rl_trace *trace, rl_trace_entry entry, reel_tensor value) {
    if (!value) return;
    entry.value = value;
    entry.shape = reel_shape_of(value);
    entry.dtype = reel_dtype_of(value);
    entry.loss_scale = 1;
    assert_true(rl_trace_add(trace, &entry));
}

static void add(sides step, rl_trace_entry entry, reel_tensor a, reel_tensor b) {
    put(step.a, entry, a);
    put(step.b, entry, b);
}

#define INPUT(module) ((rl_trace_entry){RL_FORWARD, RL_ROLE_INPUT, module, "0"})
#define OUTPUT(module) ((rl_trace_entry){RL_FORWARD, RL_ROLE_OUTPUT, module, "0"})
#define INPUT_GRAD(module) ((rl_trace_entry){RL_BACKWARD, RL_ROLE_INPUT_GRAD, module, "0"})
#define GRAD(module, name) ((rl_trace_entry){RL_BACKWARD, RL_ROLE_PARAMETER_GRAD, module, name})
#define INITIAL(module, name) ((rl_trace_entry){RL_START, RL_ROLE_PARAMETER, module, name})
#define UPDATED(module, name) ((rl_trace_entry){RL_UPDATE, RL_ROLE_PARAMETER, module, name})
#define MATRIX(...) TENSOR(REEL_F32, REEL_SHAPE(2, 2), __VA_ARGS__)

static reel_diff compare_steps(const sides *steps, int count, const reel_diff_options *options) {
    rl_diff *diff = rl_diff_new("a", "b", options);
    for (int i = 0; i < count; i++)
        rl_diff_step(diff, 0, (rl_diff_side){steps[i].a, i ? steps[i - 1].a : NULL},
                     (rl_diff_side){steps[i].b, i ? steps[i - 1].b : NULL});
    return rl_diff_finish(diff);
}
#define OPTIONS(...) REEL_OPTIONS_(reel_diff_options, REEL_DIFF_DEFAULTS_, __VA_ARGS__)
#define compare(...) \
    REEL_CALL2_(compare_steps, reel_diff_options, REEL_DIFF_DEFAULTS_, __VA_ARGS__, )

static reel_divergence compare_outputs(reel_tensor a, reel_tensor b, const reel_diff_options *o) {
    sides step = new_step(0);
    add(step, OUTPUT(""), a, b);
    reel_divergence first = reel_diff_first(compare_steps(&step, 1, o), REEL_DIFF_ANY_PHASE);
    assert_ok();
    return first;
}
#define outputs(...) \
    REEL_CALL2_(compare_outputs, reel_diff_options, REEL_DIFF_DEFAULTS_, __VA_ARGS__, )

static void assert_first(reel_diff diff, reel_diff_phase phase, const char *module,
                         const char *what) {
    assert_ok();
    reel_divergence first = reel_diff_first(diff, REEL_DIFF_ANY_PHASE);
    assert_false(reel_diff_equal(diff));
    assert_int_equal(first.phase, phase);
    assert_string_equal(first.module, module);
    assert_string_equal(first.what, what);
}

static void assert_reported(reel_diff diff, reel_diff_format format, const char *words) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_int_equal(reel_diff_print(diff, stream, format), REEL_OK);
    fclose(stream);
    if (!strstr(text, words)) fail_msg("no \"%s\" in:\n%s", words, text);
    free(text);
}

TEST(gives_the_size_and_place_of_the_error) {
    reel_divergence found = outputs(MATRIX(3, 4, 0, 0), MATRIX(3.25, 4, -0.5, 0), .rtol = 0.01);
    assert_int_equal(found.cause, REEL_CAUSE_VALUES);
    assert_int_equal(found.count, 2);
    assert_true(found.index.rank == 2 && found.index.dim[0] == 1 && found.index.dim[1] == 0);
    assert_true(found.a == 0 && found.b == -0.5 && found.error == 0.5);
    assert_true(fabs(found.allowed - 0.01 * sqrt(12.5)) < 1e-15);
    assert_true(fabs(found.relative_error - sqrt(0.3125) / 5) < 1e-15);

    reel_tensor a = reel_ones(REEL_SHAPE(3, 100000), REEL_F32), b = reel_full_like(a, 1);
    reel_assign(reel_select(reel_select(b, 0, 2), 0, 99998), reel_scalar(2));
    found = outputs(a, b);
    assert_true(found.count == 1 && found.index.dim[0] == 2 && found.index.dim[1] == 99998);
}

TEST(scales_the_tolerance_to_the_tensor) {
    assert_true(outputs(VECTOR(1e-12, 2e-12), VECTOR(1e-12, 2.002e-12)).cause);
    assert_false(outputs(VECTOR(1e6, 0), VECTOR(1e6, 1)).cause);
    assert_true(outputs(VECTOR(0, 0), VECTOR(0, 1e-30)).cause);
    assert_false(outputs(VECTOR(0, 0), VECTOR(0, 1e-30), .atol = 1e-29).cause);
    assert_true(outputs(VECTOR(1, -1e9, -1e9), VECTOR(1.01, -1e9, -1e9)).cause);
    assert_true(outputs(VECTOR(1), VECTOR(1 + 0x1p-23), .rtol = 0).cause);
}

TEST(lets_the_coarser_side_decide) {
    reel_tensor exact = VECTOR(1.003, 2), rounded = VECTOR(1, 2);
    assert_true(outputs(exact, rounded).cause);
    assert_false(outputs(exact, reel_cast(rounded, REEL_BF16)).cause);
    assert_false(outputs(exact, rounded, .precision = REEL_F16).cause);
    assert_true(
        outputs(TENSOR(REEL_F64, REEL_NO_DIMS, 1), TENSOR(REEL_F64, REEL_NO_DIMS, 1 + 1e-8)).cause);

    sides step = new_step(0);
    add(step, OUTPUT("half"), rounded, reel_cast(rounded, REEL_F16));
    add(step, OUTPUT("after"), exact, rounded);
    assert_true(reel_diff_equal(compare(&step, 1)));

    step = new_step(0);
    step.b->precision = REEL_TF32;
    add(step, OUTPUT("fc"), exact, rounded);
    assert_true(reel_diff_equal(compare(&step, 1)));
    add(step, INITIAL("fc", "bias"), exact, rounded);
    assert_first(compare(&step, 1), REEL_DIFF_START, "fc", "initial fc.bias");
}

TEST(compares_integers_exactly) {
    reel_tensor a = reel_from_array((int64_t[]){INT64_MAX, INT64_MIN}, REEL_SHAPE(2), REEL_I64);
    reel_tensor b = reel_from_array((int64_t[]){INT64_MAX - 1, INT64_MIN}, REEL_SHAPE(2), REEL_I64);
    assert_true(outputs(a, b, .rtol = 0.1, .atol = 5).error == 1);
    assert_int_equal(outputs(a, reel_flip(a, REEL_AXES(0))).count, 2);
}

TEST(matches_nan_and_infinity_only_with_themselves) {
    reel_tensor odd = VECTOR(NAN, INFINITY, 1);
    assert_false(outputs(odd, odd).cause);
    assert_int_equal(outputs(odd, VECTOR(NAN, INFINITY, 1.1)).cause, REEL_CAUSE_VALUES);
    for (reel_diff_mode mode = REEL_DIFF_ELEMENTS; mode <= REEL_DIFF_ABS_MEAN; mode++) {
        reel_divergence found = outputs(odd, VECTOR(NAN, -INFINITY, 9), .mode = mode);
        assert_int_equal(found.cause, REEL_CAUSE_NOT_FINITE);
        assert_int_equal(found.index.dim[0], 1);
        assert_int_equal(outputs(VECTOR(0), VECTOR(NAN), .mode = mode).cause,
                         REEL_CAUSE_NOT_FINITE);
    }
}

TEST(compares_means) {
    reel_tensor a = VECTOR(1, -3), swapped = VECTOR(-3, 1), negated = VECTOR(-1, 3);
    assert_false(outputs(a, swapped, .mode = REEL_DIFF_MEAN).cause);
    assert_true(outputs(a, negated, .mode = REEL_DIFF_MEAN).error == 2);
    assert_false(outputs(a, negated, .mode = REEL_DIFF_ABS_MEAN).cause);
    assert_true(outputs(a, VECTOR(2, -4), .mode = REEL_DIFF_ABS_MEAN).b == 3);
}

TEST(blames_the_first_and_innermost) {
    reel_tensor one = VECTOR(1), two = VECTOR(2);
    sides step = new_step(0);
    add(step, OUTPUT("z.first"), one, one);
    add(step, OUTPUT("z.second"), one, two);
    add(step, OUTPUT("z"), one, two);
    add(step, OUTPUT("a"), one, VECTOR(100));
    add(step, INPUT_GRAD("a"), one, one);
    add(step, GRAD("z.second", "weight"), one, two);
    add(step, INPUT_GRAD("z"), one, two);
    reel_diff diff = compare(&step, 1);
    assert_first(diff, REEL_DIFF_FORWARD, "z.second", "output");
    assert_string_equal(reel_diff_first(diff, REEL_DIFF_BACKWARD).what,
                        "gradient of z.second.weight");
    assert_false(reel_diff_first(diff, REEL_DIFF_UPDATE).cause);
    assert_reported(diff, REEL_DIFF_TEXT, "    second  <- first forward  <- first backward\n");
    assert_first(compare(&step, 1, .exclude = "z"), REEL_DIFF_FORWARD, "a", "output");
    assert_true(reel_diff_equal(compare(&step, 1, .include = "*.first")));
    assert_first(compare(&step, 1, .include = "z", .exclude = "z.s*"), REEL_DIFF_FORWARD, "z",
                 "output");
}

TEST(blames_an_input_on_the_caller_or_the_data) {
    reel_tensor one = VECTOR(1), two = VECTOR(2);
    sides step = new_step(0);
    add(step, INPUT("block.list.0"), one, two);
    add(step, OUTPUT("block.list.0"), one, two);
    add(step, OUTPUT("block"), one, two);
    assert_first(compare(&step, 1), REEL_DIFF_FORWARD, "block", "input of block.list.0");

    step = new_step(0);
    add(step, INPUT(""), one, two);
    add(step, OUTPUT(""), one, two);
    assert_first(compare(&step, 1), REEL_DIFF_START, "", "input of the model");
    assert_reported(compare(&step, 1), REEL_DIFF_TEXT, "not given the same inputs");

    step = new_step(0);
    add(step, (rl_trace_entry){RL_BACKWARD, RL_ROLE_OUTPUT_GRAD, "", "0"}, one, two);
    assert_reported(compare(&step, 1), REEL_DIFF_TEXT, "first in the gradient of the loss");
}

TEST(shows_what_only_one_side_has) {
    reel_tensor one = VECTOR(1);
    sides step = new_step(0);
    add(step, INPUT(""), one, one);
    add(step, OUTPUT("drop"), one, NULL);
    add(step, OUTPUT("act"), NULL, one);
    assert_false(reel_diff_equal(compare(&step, 1)));
    assert_error(REEL_ERROR_FORMAT, "nothing in common", "module drop", "module act");

    add(step, OUTPUT(""), one, one);
    add(step, GRAD("fc", "weight"), one, NULL);
    reel_diff diff = compare(&step, 1);
    assert_true(reel_diff_equal(diff));
    assert_reported(diff, REEL_DIFF_TEXT, "A, and not compared:\n  module drop\n  all gradients");
    assert_reported(diff, REEL_DIFF_TEXT, "Equal in what both sides have");
    assert_reported(diff, REEL_DIFF_HTML, "<li>module act");

    add(step, GRAD("fc", "bias"), one, one);
    assert_first(compare(&step, 1), REEL_DIFF_BACKWARD, "fc", "gradient of fc.weight");
    compare(&step, 1, .exclude = "*");
    assert_error(REEL_ERROR_FORMAT, "the patterns leave nothing");
    compare(&step, 1, .include = "fc fx");
    assert_error(REEL_ERROR_ARGUMENT, "\"fx\" to include matches nothing");

    add(step, INITIAL("fc", "bias"), one, one);
    add(step, INITIAL("extra", "bias"), NULL, one);
    assert_first(compare(&step, 1), REEL_DIFF_START, "extra", "initial extra.bias");
    assert_reported(compare(&step, 1), REEL_DIFF_TEXT, "extra  [only in B]  <- first start");
}

static void assert_renamed(const char *rules, const char *name, const char *expected) {
    char *found = rl_diff_name_in_b(rl_diff_new("a", "b", OPTIONS(.rename = rules)), name);
    assert_ok();
    assert_string_equal(found ? found : "(none)", expected);
    free(found);
}

TEST(renames_whole_parts) {
    assert_renamed("fc=dense", "fc.fc2.myfc.fc", "dense.fc2.myfc.dense");
    assert_renamed("blocks.*=layer* fc1=mlp.c_fc", "blocks.12.fc1.bias", "layer12.mlp.c_fc.bias");
    assert_renamed("s*_b*=stages.*.*", "s2_b10.conv", "stages.2.10.conv");
    assert_renamed("0=1 1=2", "0.1.2", "1.2.2");
    assert_renamed("^=model ^h=blocks", "h.h.weight", "model.blocks.h.weight");
    assert_renamed("^=model", "", "");
    assert_renamed("^module= mlp=", "module.0.mlp.fc", "0.fc");
    assert_renamed("mlp=", "0.mlp", "(none)");
    const char *const wrong[] = {"fc", "=fc", "a=b=c", "a.=b", "a=b*", "**=a"};
    for (int i = 0; i < RL_COUNT(wrong); i++) {
        assert_null(rl_diff_new("a", "b", OPTIONS(.rename = wrong[i])));
        assert_error(REEL_ERROR_ARGUMENT, wrong[i], "no rule");
    }
}

TEST(maps_names_and_transposes) {
    sides step = new_step(0);
    put(step.a, INITIAL("fc", "weight"), MATRIX(1, 2, 3, 4));
    put(step.b, INITIAL("net.dense", "kernel"), MATRIX(1, 3, 2, 4));
    const char *rules = "fc=net.dense weight=kernel";
    assert_first(compare(&step, 1, .rename = rules), REEL_DIFF_START, "fc", "initial fc.weight");
    assert_true(reel_diff_equal(compare(&step, 1, .rename = rules, .transpose = "*.kernel")));
    compare(&step, 1, .rename = rules, .transpose = "fd.weight");
    assert_error(REEL_ERROR_ARGUMENT, "\"fd.weight\" to transpose");
    put(step.a, INITIAL("net.dense", "kernel"), MATRIX(1, 3, 2, 4));
    compare(&step, 1, .rename = rules);
    assert_error(REEL_ERROR_ARGUMENT, "fc.weight and net.dense.kernel the same name");
}

TEST(tells_shapes_apart) {
    assert_false(outputs(MATRIX(1, 2, 3, 4), VECTOR(1, 2, 3, 4)).cause);
    assert_int_equal(outputs(MATRIX(1, 2, 3, 4), VECTOR(1, 3, 2, 4)).cause, REEL_CAUSE_SHAPE);
    assert_int_equal(outputs(VECTOR(1, 1), VECTOR(1)).shape_in_b.dim[0], 1);
    sides step = new_step(0);
    reel_tensor wide = reel_ones(REEL_SHAPE(2, 3), REEL_F32);
    add(step, INITIAL("fc", "weight"), wide, reel_transpose(wide, 0, 1));
    compare(&step, 1);
    assert_error(REEL_ERROR_SHAPE, "fc.weight has the shape [2, 3] in a but [3, 2] in b",
                 "to transpose");
}

static reel_diff compare_bias_gradients(reel_tensor a, reel_tensor b) {
    sides step = new_step(0);
    add(step, GRAD("other", "weight"), MATRIX(1e6, 1e6, 1e6, 1e6), MATRIX(1e6, 1e6, 1e6, 1e6));
    add(step, GRAD("key", "bias"), a, b);
    add(step, GRAD("key", "weight"), MATRIX(1, -1, 1, -1), MATRIX(1, -1, 1, -1));
    return compare(&step, 1);
}

TEST(excuses_a_sum_that_cancels_and_no_more) {
    reel_diff noise = compare_bias_gradients(VECTOR(1e-7, -2e-7), VECTOR(-3e-7, 0));
    assert_true(reel_diff_equal(noise));
    assert_reported(noise, REEL_DIFF_TEXT, "1 tensor passed as a sum that cancels");
    assert_first(compare_bias_gradients(VECTOR(1e-4, 1e-4), VECTOR(1e-4, 2e-4)), REEL_DIFF_BACKWARD,
                 "key", "gradient of key.bias");
}

/* The second element's gradient is all rounding, and Adam moves it by the full rate. */
static sides adam_step(double first_in_b) {
    sides step = new_step(0);
    add(step, INITIAL("fc", "bias"), VECTOR(1, 1), VECTOR(1, 1));
    add(step, GRAD("fc", "bias"), VECTOR(1, 1e-7), VECTOR(1, -1e-7));
    add(step, UPDATED("fc", "bias"), VECTOR(0.999, 0.999), VECTOR(first_in_b, 1.001));
    return step;
}

TEST(excuses_adam_only_where_a_gradient_is_rounding) {
    sides step = adam_step(0.999);
    assert_true(reel_diff_equal(compare(&step, 1)));
    assert_reported(compare(&step, 1), REEL_DIFF_TEXT, "within rounding of 0");
    step = adam_step(0.999 - 1e-5); /* a decay of 0.01 */
    assert_first(compare(&step, 1), REEL_DIFF_UPDATE, "fc", "change of fc.bias");
    assert_int_equal(reel_diff_first(compare(&step, 1), REEL_DIFF_UPDATE).index.dim[0], 0);
}

static reel_diff compare_after_adam(double shift, double after_norm) {
    sides steps[] = {adam_step(0.999), new_step(1)};
    add(steps[1], OUTPUT("fc"), VECTOR(1, 1), VECTOR(1, 1 + shift));
    add(steps[1], OUTPUT("norm"), VECTOR(1, 1), VECTOR(1, 1));
    add(steps[1], OUTPUT("head"), VECTOR(1, 1), VECTOR(1, after_norm));
    add(steps[1], UPDATED("fc", "bias"), VECTOR(0.999, 0.999), VECTOR(0.999, 1.001));
    return compare(steps, 2);
}

TEST(excuses_the_shift_of_such_a_bias_until_it_is_normalised) {
    assert_true(reel_diff_equal(compare_after_adam(0.002, 1)));
    assert_first(compare_after_adam(0.003, 1), REEL_DIFF_FORWARD, "fc", "output");
    assert_first(compare_after_adam(0.002, 1.001), REEL_DIFF_FORWARD, "head", "output");
    assert_int_equal(reel_diff_first(compare_after_adam(0.003, 1), REEL_DIFF_FORWARD).step, 1);
}

static reel_diff compare_after_drift(double in_b) {
    sides steps[] = {new_step(0), new_step(1)};
    reel_tensor a = MATRIX(1, 1, 1, 0.999), b = MATRIX(1, 1, 1, 1.001);
    add(steps[0], INITIAL("fc", "weight"), MATRIX(1, 1, 1, 1), MATRIX(1, 1, 1, 1));
    add(steps[0], GRAD("fc", "weight"), MATRIX(1, 1, 1, 1e-7), MATRIX(1, 1, 1, -1e-7));
    add(steps[0], UPDATED("fc", "weight"), a, b);
    add(steps[1], OUTPUT("fc"), VECTOR(2, 1.999), VECTOR(2, in_b));
    add(steps[1], UPDATED("fc", "weight"), a, b);
    return compare(steps, 2);
}

/* 8 x 0.002 / sqrt(2) is 0.011. */
TEST(widens_later_steps_by_the_drift_and_says_so) {
    assert_true(reel_diff_equal(compare_after_drift(2.001)));
    assert_reported(compare_after_drift(2.001), REEL_DIFF_TEXT, "added up to 0.011 to rtol");
    assert_first(compare_after_drift(2.1), REEL_DIFF_FORWARD, "fc", "output");
}

TEST(shows_the_tree_up_to_the_step_that_parts) {
    sides steps[] = {new_step(0), new_step(1)};
    for (int i = 0; i < 2; i++) {
        add(steps[i], OUTPUT("early"), VECTOR(1), VECTOR(1 + i));
        add(steps[i], OUTPUT("late"), VECTOR(1), VECTOR(1.5));
    }
    reel_diff diff = compare(steps, 2);
    assert_first(diff, REEL_DIFF_FORWARD, "late", "output");
    assert_reported(diff, REEL_DIFF_TEXT,
                    "       0         -         -    early\n       -   5.0e-01!");
}

TEST(colours_only_a_terminal_that_allows_it) {
    sides step = new_step(0);
    add(step, OUTPUT(""), VECTOR(1), VECTOR(1));
    setenv("TERM", "xterm", 1);
    for (int refused = 0; refused < 2; refused++) {
        int screen = -1, keyboard = -1;
        char text[1024] = "";
        assert_int_equal(openpty(&screen, &keyboard, NULL, NULL, NULL), 0);
        setenv("NO_COLOR", refused ? "1" : "", 1);
        FILE *terminal = fdopen(keyboard, "w");
        reel_diff_print(compare(&step, 1), terminal, REEL_DIFF_TEXT);
        for (size_t got = 0; !strstr(text, "Equal"); got = strlen(text))
            assert_true(read(screen, text + got, sizeof text - 1 - got) > 0);
        fclose(terminal);
        close(screen);
        assert_int_equal(strchr(text, '\x1b') == NULL, refused);
    }
}

TEST(names_a_skipped_update) {
    sides step = new_step(0);
    add(step, UPDATED("fc", "bias"), VECTOR(1), VECTOR(1));
    step.b->skipped = true;
    assert_reported(compare(&step, 1), REEL_DIFF_TEXT, "overflow made one side skip");
    assert_int_equal(reel_diff_first(compare(&step, 1), REEL_DIFF_UPDATE).cause,
                     REEL_CAUSE_ONLY_IN_A);
}

TEST(points_to_a_kink) {
    sides step = new_step(0);
    add(step, OUTPUT("relu"), VECTOR(1, 1e-8), VECTOR(1, 0));
    add(step, INPUT_GRAD("relu"), VECTOR(1, 1), VECTOR(1, 0));
    assert_reported(compare(&step, 1), REEL_DIFF_TEXT, "output of relu is 0 on one side only");
}

TEST(counts_magnitudes_against_the_format) {
    sides step = new_step(0);
    reel_tensor a = VECTOR(1e-9, 1, 1e5, 0x1p-24);
    add(step, OUTPUT(""), a, reel_cast(a, REEL_F16));
    assert_reported(compare(&step, 1), REEL_DIFF_HTML,
                    "A: 0% zero, 25% below f16's range, 25% above it, 0% not finite<br>"
                    "B: 25% zero, 0% below f16's range, 0% above it, 25% not finite");
}

TEST(refuses_wrong_options) {
    rl_diff_new("a", "b", OPTIONS(.rtol = NAN));
    assert_error(REEL_ERROR_ARGUMENT, "rtol");
    rl_diff_new("a", "b", OPTIONS(.precision = REEL_I8));
    assert_error(REEL_ERROR_ARGUMENT, "not i8");
    rl_diff_new("a", "b", OPTIONS(.steps = 0));
    assert_error(REEL_ERROR_ARGUMENT, "steps");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(gives_the_size_and_place_of_the_error),
        CASE(scales_the_tolerance_to_the_tensor),
        CASE(lets_the_coarser_side_decide),
        CASE(compares_integers_exactly),
        CASE(matches_nan_and_infinity_only_with_themselves),
        CASE(compares_means),
        CASE(blames_the_first_and_innermost),
        CASE(blames_an_input_on_the_caller_or_the_data),
        CASE(shows_what_only_one_side_has),
        CASE(renames_whole_parts),
        CASE(maps_names_and_transposes),
        CASE(tells_shapes_apart),
        CASE(excuses_a_sum_that_cancels_and_no_more),
        CASE(excuses_adam_only_where_a_gradient_is_rounding),
        CASE(excuses_the_shift_of_such_a_bias_until_it_is_normalised),
        CASE(widens_later_steps_by_the_drift_and_says_so),
        CASE(shows_the_tree_up_to_the_step_that_parts),
        CASE(colours_only_a_terminal_that_allows_it),
        CASE(names_a_skipped_update),
        CASE(points_to_a_kink),
        CASE(counts_magnitudes_against_the_format),
        CASE(refuses_wrong_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
