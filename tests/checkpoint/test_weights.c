#include "tests/io/scratch.h"

#include <string.h>

#define PATH "w.safetensors"
#define MATRIX(rows, columns, ...) TENSOR(REEL_F32, REEL_SHAPE(rows, columns), __VA_ARGS__)

typedef struct named {
    const char *name;
    reel_tensor value;
} named;

#define LIST(...) list_of((const named[]){__VA_ARGS__, {NULL}})
static reel_params list_of(const named *each) {
    reel_params list = reel_params_new();
    for (; each->name; each++) reel_params_add(list, each->name, each->value);
    return list;
}

#define STORE(...) reel_write_tensors(LIST(__VA_ARGS__), PATH)

static reel_tensor zeros(int64_t count) { return reel_zeros(REEL_SHAPE(count), REEL_F32); }

static char logged[4096];
static void log_to_buffer(void *context, reel_log_level level, const char *message) {
    (void)context;
    if (level == REEL_LOG_WARNING) snprintf(logged, sizeof logged, "%s", message);
}

TEST(fills_parameters_and_buffers_and_an_optimizer_goes_on) {
    reel_module net = reel_sequential(reel_nn_linear(2, 1), reel_nn_batch_norm(1, .affine = false));
    reel_optim sgd = reel_sgd(reel_parameters(net), .lr = 0.5);
    STORE({"0.weight", TENSOR(REEL_F16, REEL_SHAPE(1, 2), 1, 2)}, {"0.bias", VECTOR(3)},
          {"1.running_mean", TENSOR(REEL_F64, REEL_SHAPE(1), 4)}, {"1.running_var", VECTOR(5)},
          {"1.num_batches_tracked", TENSOR(REEL_I32, REEL_NO_DIMS, 6)});
    assert_int_equal(reel_load_weights(net, PATH), REEL_OK);
    assert_values(reel_module_tensor(net, "1.running_mean"), 0, 4);
    assert_values(reel_module_tensor(net, "1.num_batches_tracked"), 0, 6);

    reel_tensor y = reel_forward(reel_submodule(net, "0"), MATRIX(1, 2, 10, 100));
    assert_values(y, 0, 213);
    reel_backward(reel_sum(y, REEL_ALL_AXES, false));
    reel_optim_step(sgd);
    assert_values(reel_module_tensor(net, "0.weight"), 0, -4, -48);
    assert_int_equal(reel_dtype_of(reel_module_tensor(net, "0.weight")), REEL_F32);
}

TEST(one_error_lists_all_differences_and_nothing_is_loaded) {
    reel_tensor fits = zeros(1);
    reel_params here = LIST({"fits", fits}, {"absent", zeros(1)}, {"longer", zeros(1)});
    STORE({"fits", VECTOR(1)}, {"longer", VECTOR(1, 2)}, {"extra\033[m", VECTOR(1)});
    reel_load_weights(here, PATH);
    assert_error(REEL_ERROR_FORMAT, "missing: absent\n", "unexpected: extra\\x1",
                 "misshapen: longer ([2] in the file, [1] here)");
    assert_values(fits, 0, 0);

    reel_load_weights(here, PATH, .ignore = "absent ext* longer");
    assert_values(fits, 0, 1);
    reel_load_weights(here, PATH, .ignore = "*");
    assert_error(REEL_ERROR_FORMAT, "no tensor of " PATH);
    reel_load_weights(here, "none.safetensors");
    assert_error(REEL_ERROR_IO, "none.safetensors");
}

TEST(without_strictness_differences_are_logged) {
    reel_tensor fits = zeros(1), longer = zeros(1);
    STORE({"fits", VECTOR(1)}, {"longer", VECTOR(1, 2)}, {"extra", VECTOR(1)});
    reel_set_logger(log_to_buffer, NULL);
    reel_load_weights(LIST({"fits", fits}, {"absent", zeros(1)}, {"longer", longer}), PATH,
                      .strict = false);
    assert_values(fits, 0, 1);
    assert_values(longer, 0, 0);
    assert_non_null(strstr(logged, "missing: absent\n  unexpected: extra\n  misshapen: longer"));
    reel_load_weights(LIST({"longer", longer}), PATH, .strict = false);
    assert_error(REEL_ERROR_FORMAT, "nothing was loaded", "misshapen: longer");
}

#define THEIRS \
    .prefix = "net", .rename = "wrap= h=blocks mlp.fc=up blocks=never", .transpose = "h.*"

TEST(names_and_layouts_are_translated_both_ways) {
    reel_tensor up = reel_zeros(REEL_SHAPE(3, 2), REEL_F32), bias = zeros(1);
    reel_tensor head = reel_zeros(REEL_SHAPE(1, 2), REEL_F32);
    reel_params here = LIST({"blocks.0.up.weight", up}, {"blocks.0.up.bias", bias}, {"head", head});
    STORE({"net.h.0.mlp.fc.weight", MATRIX(2, 3, 1, 2, 3, 4, 5, 6)},
          {"net.h.0.wrap.mlp.fc.bias", VECTOR(7)}, {"net.head", MATRIX(1, 2, 8, 9)},
          {"network.head", VECTOR(0)});
    reel_load_weights(here, PATH, THEIRS);
    assert_values(up, 0, 1, 4, 2, 5, 3, 6);
    assert_values(bias, 0, 7);
    assert_values(head, 0, 8, 9);

    reel_params exported = reel_export_weights(here, THEIRS, .ignore = "head");
    assert_int_equal(reel_params_count(exported), 2);
    assert_same_bits(reel_params_get(exported, "net.h.0.mlp.fc.weight"),
                     MATRIX(2, 3, 1, 2, 3, 4, 5, 6));
    assert_values(reel_params_get(exported, "net.h.0.mlp.fc.bias"), 0, 7);

    reel_load_weights(here, PATH, THEIRS, .rename = "h=layers");
    assert_error(REEL_ERROR_FORMAT, "net.h.0.mlp.fc.weight (as layers.0.mlp.fc.weight)");
    reel_load_weights(here, PATH, THEIRS, .prefix = "ne");
    assert_error(REEL_ERROR_FORMAT, "no name under \"ne\"");
    reel_load_weights(here, PATH, THEIRS, .transpose = "blocks.* haed");
    assert_error(REEL_ERROR_ARGUMENT, "\"haed\" of .transpose matches no matrix");
    const char *wrong[] = {"h", "=h", "h.=blocks", "h=blocks.", "a=b=c", "h=blocks.*"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        reel_load_weights(here, PATH, .rename = wrong[i]);
        assert_error(REEL_ERROR_ARGUMENT, wrong[i], "THEIRS=OURS");
    }
}

TEST(a_value_that_does_not_fit_is_refused) {
    reel_tensor first = zeros(1), half = reel_zeros(REEL_SHAPE(2), REEL_F16);
    reel_params here = LIST({"a", first}, {"b", half});
    STORE({"a", VECTOR(1)}, {"b", VECTOR(1, 65520)});
    reel_load_weights(here, PATH);
    assert_error(REEL_ERROR_DTYPE, "b in " PATH, "does not fit in f16");
    assert_values(first, 0, 0);
    STORE({"a", VECTOR(1)}, {"b", VECTOR(-INFINITY, 65519)});
    reel_load_weights(here, PATH);
    assert_same_bits(half, TENSOR(REEL_F16, REEL_SHAPE(2), -INFINITY, 65504));

    reel_params whole = LIST({"a", reel_zeros(REEL_SHAPE(1), REEL_U8)});
    reel_tensor wrong[] = {VECTOR(0.5), VECTOR(NAN), TENSOR(REEL_I64, REEL_SHAPE(1), 256)};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        STORE({"a", wrong[i]});
        reel_load_weights(whole, PATH);
        assert_error(REEL_ERROR_DTYPE, "does not fit in u8");
    }
}

TEST(a_tied_weight_comes_under_either_name_or_both) {
    reel_module in = reel_nn_embedding(1, 2);
    reel_tensor weight = reel_module_tensor(in, "weight");
    reel_module net = reel_sequential(in, reel_nn_linear(2, 1, .weight = weight, .bias = false));
    STORE({"0.weight", MATRIX(1, 2, 1, 2)});
    reel_load_weights(net, PATH);
    assert_values(reel_module_tensor(net, "1.weight"), 0, 1, 2);
    STORE({"1.weight", MATRIX(1, 2, 3, 4)});
    reel_load_weights(net, PATH);
    assert_values(reel_module_tensor(net, "0.weight"), 0, 3, 4);
    STORE({"0.weight", MATRIX(1, 2, 5, NAN)}, {"1.weight", MATRIX(1, 2, 5, NAN)});
    reel_load_weights(net, PATH);
    assert_values(weight, 0, 5, NAN);

    STORE({"0.weight", MATRIX(1, 2, 6, 7)}, {"1.weight", MATRIX(1, 2, 6, 8)});
    reel_load_weights(net, PATH);
    assert_error(REEL_ERROR_FORMAT, "0.weight and 1.weight differ");
    assert_values(weight, 0, 5, NAN);
    reel_load_weights(net, PATH, .ignore = "0.weight");
    assert_values(weight, 0, 6, 8);
    assert_ptr_equal(reel_module_tensor(net, "1.weight"), reel_module_tensor(net, "0.weight"));
    assert_int_equal(reel_params_count(reel_export_weights(net)), 1);
}

typedef struct counters {
    int64_t step, size;
    double best;
} counters;

static void list_counters(void *context, reel_visitor *visitor) {
    counters *self = context;
    reel_visit_i64(visitor, "step", &self->step);
    reel_visit_f64(visitor, "best", &self->best);
    reel_visit_constant(visitor, "size", self->size);
}

TEST(a_checkpoint_gives_its_model_or_the_group_named) {
    reel_module saved = reel_sequential(reel_nn_linear(2, 2), reel_nn_linear(2, 3));
    reel_checkpoint run = reel_checkpoint_new("run.h5", .model = saved);
    counters before = {7, 10, 0.25}, after = {.size = 11};
    reel_checkpoint_add(run, "counters", reel_stateful_new(list_counters, &before));
    assert_int_equal(reel_checkpoint_save(run), REEL_OK);

    reel_module last = reel_nn_linear(2, 3);
    reel_load_weights(last, "run.h5", .prefix = "1.");
    assert_same_bits(reel_module_tensor(last, "weight"), reel_module_tensor(saved, "1.weight"));

    reel_stateful numbers = reel_stateful_new(list_counters, &after);
    reel_load_weights(numbers, "run.h5", .group = "counters");
    assert_error(REEL_ERROR_FORMAT, "counters/size is 10 in run.h5, but 11 here");
    assert_int_equal(after.step, 0);
    after.size = 10;
    reel_load_weights(numbers, "run.h5", .group = "counters");
    assert_memory_equal(&after, &before, sizeof before);
}

TEST(a_pattern_for_a_module_covers_all_within_it) {
    reel_tensor weight = reel_zeros(REEL_SHAPE(2, 2), REEL_F32), heading = zeros(1);
    reel_params here =
        LIST({"blocks.0.fc.weight", weight}, {"head.bias", zeros(1)}, {"heading", heading});
    STORE({"blocks.0.fc.weight", MATRIX(2, 2, 1, 2, 3, 4)}, {"head.fc.weight", VECTOR(5)},
          {"heading", VECTOR(6)});
    assert_int_equal(reel_load_weights(here, PATH, .transpose = "blocks.0", .ignore = "head"),
                     REEL_OK);
    assert_values(weight, 0, 1, 3, 2, 4);
    assert_values(heading, 0, 6);
    reel_params exported = reel_export_weights(here, .transpose = "blocks.0", .ignore = "head");
    assert_int_equal(reel_params_count(exported), 2);
    assert_values(reel_params_get(exported, "blocks.0.fc.weight"), 0, 1, 2, 3, 4);
}

static void assert_loads_as(const char *rules, const char *theirs, const char *ours) {
    reel_tensor target = zeros(1);
    STORE({theirs, VECTOR(1)});
    assert_int_equal(reel_load_weights(LIST({ours, target}), PATH, .rename = rules), REEL_OK);
    assert_values(target, 0, 1);
}

static void assert_both_ways(const char *rules, const char *theirs, const char *ours) {
    assert_loads_as(rules, theirs, ours);
    reel_params exported = reel_export_weights(LIST({ours, zeros(1)}), .rename = rules);
    assert_string_equal(reel_params_name(exported, 0), theirs);
}

TEST(stars_and_anchors_work_both_ways) {
    assert_both_ways("layer*=blocks.*", "layer12.fc.bias", "blocks.12.fc.bias");
    assert_both_ways("s*_b*=stages.*.*", "s2_b10.conv", "stages.2.10.conv");
    assert_both_ways("^h=blocks", "h.0.h.blocks", "blocks.0.h.blocks");
    assert_both_ways("^=net ^h=blocks", "h.0.bias", "net.blocks.0.bias");
    assert_loads_as("^module=", "module.0.module.bias", "0.module.bias");
    assert_loads_as("value= dense_*=fc*", "dense_1.kernel.value", "fc1.kernel");
}

TEST(exporting_refuses_what_cannot_be_reversed) {
    const char *lossy[][2] = {{"layer*_*=block*", "block1.bias"},
                              {"layer*_2=*", "1.bias"},
                              {"layer*_*=block**", "block12.bias"}};
    for (size_t i = 0; i < sizeof lossy / sizeof *lossy; i++) {
        assert_loads_as(lossy[i][0], "layer1_2.bias", lossy[i][1]);
        reel_export_weights(LIST({lossy[i][1], zeros(1)}), .rename = lossy[i][0]);
        assert_error(REEL_ERROR_ARGUMENT, lossy[i][0], "cannot be reversed");
    }
    reel_params here = LIST({"body.bias", zeros(1)}, {"head", zeros(1)});
    reel_export_weights(here, .rename = "^=body");
    assert_error(REEL_ERROR_ARGUMENT, "for head", "would load as body.head");
    reel_params exported = reel_export_weights(here, .rename = "^=body", .ignore = "head");
    assert_int_equal(reel_params_count(exported), 1);
    assert_string_equal(reel_params_name(exported, 0), "bias");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(fills_parameters_and_buffers_and_an_optimizer_goes_on),
        FILE_CASE(one_error_lists_all_differences_and_nothing_is_loaded),
        FILE_CASE(without_strictness_differences_are_logged),
        FILE_CASE(names_and_layouts_are_translated_both_ways),
        FILE_CASE(a_value_that_does_not_fit_is_refused),
        FILE_CASE(a_tied_weight_comes_under_either_name_or_both),
        FILE_CASE(a_checkpoint_gives_its_model_or_the_group_named),
        FILE_CASE(a_pattern_for_a_module_covers_all_within_it),
        FILE_CASE(stars_and_anchors_work_both_ways),
        FILE_CASE(exporting_refuses_what_cannot_be_reversed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
