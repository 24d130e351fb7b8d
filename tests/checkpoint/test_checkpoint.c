#include "base/heap.h"
#include "tests/io/scratch.h"

#include <fcntl.h>
#include <hdf5.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static reel_checkpoint holding(const char *name, reel_object object) {
    reel_checkpoint checkpoint = reel_checkpoint_new("run.h5");
    reel_checkpoint_add(checkpoint, name, object);
    return checkpoint;
}

static void save(reel_checkpoint checkpoint) {
    assert_int_equal(reel_checkpoint_save(checkpoint), REEL_OK);
}

static reel_tensor copy_of(reel_tensor x) { return reel_materialize(reel_clone(reel_detach(x))); }

TEST(tensors_of_every_dtype_come_back) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++) {
        reel_tensor saved = TENSOR(dtype, REEL_SHAPE(2, 3), 0, 1, 2, 0, 100, 5);
        save(holding("x", saved));
        reel_tensor in_columns = reel_transpose(reel_ones(REEL_SHAPE(3, 2), dtype), 0, 1);
        assert_int_equal(reel_checkpoint_load(holding("x", in_columns)), REEL_OK);
        assert_same_bits(in_columns, saved);
    }
}

typedef struct progress {
    int64_t tokens, vocabulary;
    double best_loss;
    reel_tensor history;
    reel_rng noise;
} progress;

static void list_progress(void *context, reel_visitor *visitor) {
    progress *self = context;
    reel_visit_i64(visitor, "tokens", &self->tokens);
    reel_visit_constant(visitor, "vocabulary", self->vocabulary);
    reel_visit_f64(visitor, "best loss", &self->best_loss);
    reel_visit_tensor(visitor, "history", self->history);
    reel_visit_object(visitor, "noise", self->noise);
}

static reel_tensor draw_from(reel_rng rng) {
    reel_scope scope = reel_scope_open();
    reel_use_rng(rng);
    return reel_scope_return(scope, reel_rand(REEL_SHAPE(4), REEL_F32));
}

TEST(a_users_values_come_back) {
    progress saved = {INT64_MAX - 1, 65, -INFINITY, VECTOR(3, 2), reel_rng_new(5)};
    draw_from(saved.noise);
    save(holding("progress", reel_stateful_new(list_progress, &saved)));

    progress loaded = {0, 65, 0, VECTOR(0, 0), reel_rng_new(6)};
    assert_true(
        reel_checkpoint_resume(holding("progress", reel_stateful_new(list_progress, &loaded))));
    assert_true(loaded.tokens == INT64_MAX - 1 && loaded.best_loss == -INFINITY);
    assert_values(loaded.history, 0, 3, 2);
    assert_same_bits(draw_from(loaded.noise), draw_from(saved.noise));
}

TEST(a_constant_must_be_the_same) {
    progress values = {10, 65, 1, VECTOR(3), reel_rng_new(5)};
    reel_checkpoint checkpoint = holding("progress", reel_stateful_new(list_progress, &values));
    save(checkpoint);
    values.tokens = 20;
    values.vocabulary = 66;
    assert_false(reel_checkpoint_resume(checkpoint));
    assert_error(REEL_ERROR_FORMAT, "different: progress/vocabulary (65 in the file, 66 here)");
    assert_int_equal(values.tokens, 20);
}

static reel_dataset numbers(int64_t count) {
    return reel_dataset_of(reel_arange(count, REEL_I64), NULL);
}

TEST(a_loader_resumes_with_another_batch_size_but_not_other_data) {
    reel_loader saved = reel_loader_new(numbers(10), .batch_size = 4, .shuffle = true, .seed = 1);
    reel_loader_next(saved);
    save(holding("data", saved));
    reel_loader loaded = reel_loader_new(numbers(10), .batch_size = 6, .shuffle = true, .seed = 2);
    reel_checkpoint_load(holding("data", loaded));
    reel_tensor rest = reel_loader_next(loaded).x;
    assert_same_bits(reel_slice(rest, 0, 0, 4, 1), reel_loader_next(saved).x);
    assert_same_bits(reel_slice(rest, 0, 4, 6, 1), reel_loader_next(saved).x);

    reel_checkpoint_load(holding("data", reel_loader_new(numbers(11))));
    assert_error(REEL_ERROR_FORMAT, "data/dataset_size (10 in the file, 11 here)",
                 "data/shuffle (1 in the file, 0 here)");
}

TEST(the_random_stream_is_always_saved) {
    reel_checkpoint checkpoint = reel_checkpoint_new_with("run.h5", NULL);
    reel_seed(42);
    reel_rand(REEL_SHAPE(3), REEL_F32);
    save(checkpoint);
    reel_tensor next = reel_rand(REEL_SHAPE(3), REEL_F32);
    reel_seed(43);
    reel_checkpoint_load(checkpoint);
    assert_same_bits(reel_rand(REEL_SHAPE(3), REEL_F32), next);
}

TEST(a_tied_layer_comes_back_for_both_its_uses) {
    reel_module layer = reel_nn_linear(2, 2), other = reel_nn_linear(2, 2);
    reel_module saved = reel_sequential(layer, layer), loaded = reel_sequential(other, other);
    save(holding("model", saved));
    reel_checkpoint_load(holding("model", loaded));
    assert_same_bits(reel_forward(loaded, VECTOR(1, 2)), reel_forward(saved, VECTOR(1, 2)));
}

TEST(an_expression_keeps_the_value_from_before_a_load) {
    reel_tensor x = VECTOR(1, 2);
    reel_checkpoint checkpoint = holding("x", x);
    save(checkpoint);
    reel_assign(x, VECTOR(10, 20));
    reel_tensor pending = reel_neg(x);
    reel_checkpoint_load(checkpoint);
    assert_values(pending, 0, -10, -20);
    assert_values(x, 0, 1, 2);
}

TEST(another_models_checkpoint_is_refused_with_every_difference) {
    reel_checkpoint theirs = reel_checkpoint_new(
        "run.h5", .model = reel_sequential(reel_nn_linear(2, 3), reel_nn_linear(3, 4),
                                           reel_nn_linear(4, 1, .bias = false)));
    reel_checkpoint_add(theirs, "average", VECTOR(1));
    reel_checkpoint_add(theirs, "mask", VECTOR(1));
    reel_checkpoint_add(theirs, "\033[2J", VECTOR(1));
    save(theirs);

    reel_module model = reel_sequential(reel_nn_linear(2, 3), reel_nn_linear(3, 5, .bias = false),
                                        reel_nn_linear(4, 1));
    reel_tensor fitting = reel_module_tensor(model, "0.weight"), before = copy_of(fitting);
    reel_checkpoint ours = reel_checkpoint_new("run.h5", .model = model);
    reel_checkpoint_add(ours, "mask", reel_ones(REEL_SHAPE(1), REEL_BOOL));
    reel_checkpoint_add(ours, "teacher", reel_nn_linear(1, 1));
    assert_int_equal(reel_checkpoint_load(ours), REEL_ERROR_FORMAT);
    assert_error(REEL_ERROR_FORMAT, "run.h5", "missing: model/2.bias, teacher/*\n",
                 "unexpected: model/1.bias, \\x1b[2J/*, average/*\n",
                 "misshapen: model/1.weight (f32 [4, 3] in the file, f32 [5, 3] here), ",
                 "mask/value (f32 [1] in the file, bool [1] here)");
    assert_same_bits(fitting, before);
}

TEST(only_the_named_objects_are_loaded) {
    reel_checkpoint theirs = holding("a", VECTOR(1));
    reel_checkpoint_add(theirs, "b", VECTOR(2));
    reel_checkpoint_add(theirs, "only theirs", VECTOR(3));
    save(theirs);
    reel_tensor a = VECTOR(0), b = VECTOR(0);
    reel_checkpoint ours = holding("a", a);
    reel_checkpoint_add(ours, "b", b);
    reel_checkpoint_add(ours, "only ours", VECTOR(0));
    assert_int_equal(reel_checkpoint_load_only(ours, "b", "rng"), REEL_OK);
    assert_values(b, 0, 2);
    reel_checkpoint_load_only(ours, "a", "only ours");
    assert_error(REEL_ERROR_FORMAT, "missing: only ours/*");
    reel_checkpoint_load_only(ours, "a", "only theirs");
    assert_error(REEL_ERROR_ARGUMENT, "no object named \"only theirs\"");
    reel_checkpoint_load_named(ours, NULL, 0);
    assert_error(REEL_ERROR_ARGUMENT, "no object was named");
    assert_values(a, 0, 0);
}

static reel_params many(const char *prefix, int64_t size) {
    reel_params params = reel_params_new();
    for (int i = 0; i < 500; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s.%d", i % 2 ? prefix : "shared", i);
        reel_params_add(params, name, reel_zeros(REEL_SHAPE(size), REEL_F32));
    }
    return params;
}

TEST(long_lists_of_differences_leave_room_for_each_other) {
    save(holding("p", many("old", 1)));
    reel_checkpoint_load(holding("p", many("new", 2)));
    assert_error(REEL_ERROR_FORMAT, "missing: p/new.1, ", " more\n  unexpected: p/old.1, ",
                 " more\n  misshapen: p/shared.0 (");
}

TEST(running_out_of_memory_loads_nothing) {
    enum { COUNT = 1 << 16 };
    reel_tensor small = VECTOR(1), large = reel_randn(REEL_SHAPE(COUNT), REEL_F32);
    reel_checkpoint checkpoint = holding("small", small);
    reel_checkpoint_add(checkpoint, "large", large);
    save(checkpoint);
    reel_assign(small, reel_scalar(2));
    reel_empty_cache(REEL_CPU);
    reel_set_memory_limit(REEL_CPU, reel_memory(REEL_CPU, REEL_MEMORY_LIVE) + COUNT);
    reel_checkpoint_load(checkpoint);
    assert_error(REEL_ERROR_MEMORY, "memory");
    assert_values(small, 0, 2);
}

/* A load may replace a tensor's memory, which must not show. */
TEST(views_waiting_readers_and_wrapped_memory_see_a_load_as_a_write) {
    float own[] = {5, 6};
    reel_tensor x = VECTOR(1, 2), lazy = reel_zeros(REEL_SHAPE(2), REEL_F32);
    reel_checkpoint checkpoint = holding("x", x);
    reel_checkpoint_add(checkpoint, "lazy", VECTOR(3, 4));
    reel_checkpoint_add(checkpoint, "own", VECTOR(7, 8));
    save(checkpoint);

    reel_assign(x, reel_scalar(9));
    reel_tensor view = reel_select(x, 0, 1), waiting = reel_add(x, lazy);
    checkpoint = holding("x", x);
    reel_checkpoint_add(checkpoint, "lazy", lazy);
    reel_checkpoint_add(checkpoint, "own", reel_wrap(own, REEL_SHAPE(2), REEL_F32));
    assert_int_equal(reel_checkpoint_load(checkpoint), REEL_OK);
    assert_values(view, 0, 2);
    assert_values(waiting, 0, 9, 9);
    assert_values(reel_add(x, lazy), 0, 4, 6);
    assert_true(own[0] == 7 && own[1] == 8);
}

TEST(saving_makes_no_second_copy) {
    reel_tensor x = reel_materialize(reel_randn(REEL_SHAPE(2048, 1024), REEL_F32));
    reel_checkpoint checkpoint = holding("x", reel_transpose(x, 0, 1));
    reel_reset_peak_memory(REEL_CPU);
    size_t before = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    save(checkpoint);
    assert_in_range(reel_memory(REEL_CPU, REEL_MEMORY_PEAK) - before, 0, 2 << 20);
}

TEST(other_programs_find_weights_by_name) {
    reel_module model = reel_sequential(reel_nn_linear(2, 2));
    reel_copy_in(reel_detach(reel_module_tensor(model, "0.weight")), (float[]){1, 2, 3, 4},
                 REEL_F32, NULL);
    save(reel_checkpoint_new("run.h5", .model = model));
    hid_t file = H5Fopen("run.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t weight = H5Dopen2(file, "/model/0.weight", H5P_DEFAULT);
    hid_t attribute = H5Aopen(file, "reel_format", H5P_DEFAULT);
    double values[4] = {0};
    int format = 0;
    H5Dread(weight, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    H5Aread(attribute, H5T_NATIVE_INT, &format);
    assert_true(H5Aclose(attribute) >= 0 && H5Dclose(weight) >= 0 && H5Fclose(file) >= 0);
    assert_memory_equal(values, ((double[]){1, 2, 3, 4}), sizeof values);
    assert_int_equal(format, 1);
}

TEST(a_reader_or_a_lock_on_the_file_stops_nothing) {
    reel_tensor x = VECTOR(1);
    reel_checkpoint checkpoint = holding("x", x);
    save(checkpoint);
    hid_t reader = H5Fopen("run.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_true(reel_checkpoint_resume(checkpoint));
    reel_assign(x, reel_scalar(2));
    save(checkpoint);

    int locker = open("run.h5", O_RDONLY);
    assert_int_equal(flock(locker, LOCK_EX), 0);
    reel_assign(x, reel_scalar(3));
    assert_true(reel_checkpoint_resume(checkpoint));
    assert_values(x, 0, 2);
    save(checkpoint);
    close(locker);

    float seen_by_reader = 0;
    hid_t set = H5Dopen2(reader, "/x/value", H5P_DEFAULT);
    H5Dread(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &seen_by_reader);
    assert_true(H5Dclose(set) >= 0 && H5Fclose(reader) >= 0);
    assert_true(seen_by_reader == 1);
}

TEST(only_an_absent_file_is_a_fresh_start) {
    reel_checkpoint checkpoint = reel_checkpoint_new("run.h5");
    assert_false(reel_checkpoint_resume(checkpoint));
    assert_ok();
    assert_int_equal(count_files("."), 0);
    reel_checkpoint_load(checkpoint);
    assert_error(REEL_ERROR_IO, "run.h5", "No such file");

    assert_int_equal(mkdir("run.h5", 0700), 0);
    assert_false(reel_checkpoint_resume(checkpoint));
    assert_error(REEL_ERROR_IO, "run.h5", "Is a directory");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_false(reel_checkpoint_resume(reel_checkpoint_new("pipe")));
    assert_error(REEL_ERROR_IO, "pipe", "not a regular file");
}

TEST(nothing_changes_while_an_error_stands) {
    reel_tensor x = VECTOR(1);
    reel_checkpoint checkpoint = holding("x", x);
    save(checkpoint);
    bytes before = read_file("run.h5");
    reel_assign(x, reel_scalar(2));
    reel_fail(REEL_ERROR_NUMERIC, "earlier trouble");
    assert_int_equal(reel_checkpoint_save(checkpoint), REEL_ERROR_NUMERIC);
    assert_false(reel_checkpoint_resume(checkpoint));
    assert_error(REEL_ERROR_NUMERIC, "earlier trouble");
    assert_true(file_holds("run.h5", before));
    assert_values(x, 0, 2);
}

TEST(bad_names_and_objects_are_refused) {
    const char *const names[] = {NULL, "", ".", "a/b"};
    for (int i = 0; i < RL_COUNT(names); i++) {
        holding(names[i], VECTOR(1));
        assert_error(REEL_ERROR_ARGUMENT, "cannot name an object");
    }
    holding("rng", VECTOR(1));
    assert_error(REEL_ERROR_ARGUMENT, "already has", "rng");
    holding("data", numbers(3));
    assert_error(REEL_ERROR_ARGUMENT, "dataset", "state");
    reel_checkpoint_new("");
    assert_error(REEL_ERROR_ARGUMENT, "path is empty");
    reel_checkpoint_new("run.h5", .keep = 0);
    assert_error(REEL_ERROR_ARGUMENT, "keep must be at least 1");
}

TEST(a_checkpoint_holds_its_objects) {
    reel_checkpoint checkpoint = reel_checkpoint_new("run.h5");
    reel_scope scope = reel_scope_open();
    reel_checkpoint_add(checkpoint, "x", VECTOR(4));
    reel_scope_close(scope);
    save(checkpoint);
    reel_tensor loaded = VECTOR(0);
    reel_checkpoint_load(holding("x", loaded));
    assert_values(loaded, 0, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(tensors_of_every_dtype_come_back),
        FILE_CASE(a_users_values_come_back),
        FILE_CASE(a_constant_must_be_the_same),
        FILE_CASE(a_loader_resumes_with_another_batch_size_but_not_other_data),
        FILE_CASE(the_random_stream_is_always_saved),
        FILE_CASE(a_tied_layer_comes_back_for_both_its_uses),
        FILE_CASE(an_expression_keeps_the_value_from_before_a_load),
        FILE_CASE(another_models_checkpoint_is_refused_with_every_difference),
        FILE_CASE(only_the_named_objects_are_loaded),
        FILE_CASE(long_lists_of_differences_leave_room_for_each_other),
        FILE_CASE(running_out_of_memory_loads_nothing),
        FILE_CASE(views_waiting_readers_and_wrapped_memory_see_a_load_as_a_write),
        FILE_CASE(saving_makes_no_second_copy),
        FILE_CASE(other_programs_find_weights_by_name),
        FILE_CASE(a_reader_or_a_lock_on_the_file_stops_nothing),
        FILE_CASE(only_an_absent_file_is_a_fresh_start),
        FILE_CASE(nothing_changes_while_an_error_stands),
        FILE_CASE(bad_names_and_objects_are_refused),
        FILE_CASE(a_checkpoint_holds_its_objects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
