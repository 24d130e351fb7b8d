/* The HDF5 library with its own file driver stands in for other programs. */
#include "io/hdf5.h"
#include "io/replace.h"
#include "tests/io/scratch.h"

#include <hdf5.h>
#include <math.h>
#include <pthread.h>

static bool write_tensor(const char *path, reel_tensor x) {
    rl_replacement replacement;
    rl_replace_begin(&replacement, path);
    rl_hdf5 *hdf5 = rl_hdf5_create(&replacement.file, 512);
    rl_hdf5_add_tensor(hdf5, "x", x);
    rl_hdf5_close(hdf5);
    return rl_replace_end(&replacement);
}

static reel_tensor read_tensor(const char *path, const char *name) {
    rl_file file;
    rl_file_open_regular(&file, path);
    rl_hdf5 *hdf5 = rl_hdf5_open(&file);
    reel_tensor x = rl_hdf5_read_tensor(hdf5, name);
    rl_hdf5_close(hdf5);
    rl_file_close(&file);
    return x;
}

/* HDF5 converts the values to doubles, from its own understanding of their type. */
static reel_tensor read_as_others_do(const char *path) {
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t set = H5Dopen2(file, "x", H5P_DEFAULT), space = H5Dget_space(set);
    hsize_t sizes[REEL_MAX_RANK] = {0};
    reel_shape shape = {H5Sget_simple_extent_dims(space, sizes, NULL)};
    for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = (int64_t)sizes[axis];
    bytes values = new_bytes((size_t)H5Sget_simple_extent_npoints(space) * sizeof(double));
    assert_true(H5Dread(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data) >= 0);
    assert_true(H5Sclose(space) >= 0 && H5Dclose(set) >= 0 && H5Fclose(file) >= 0);
    return reel_from_array(values.data, shape, REEL_F64);
}

static void expect_round_trip(reel_tensor x) {
    assert_true(write_tensor("x.h5", x));
    assert_same_bits(read_as_others_do("x.h5"), reel_cast(x, REEL_F64));
    assert_same_bits(read_tensor("x.h5", "x"), x);
}

TEST(every_dtype_means_the_same_to_others) {
    reel_shape four = REEL_SHAPE(4);
    expect_round_trip(TENSOR(REEL_F64, four, 0.1, -1e300, 0x1p-1074, INFINITY));
    expect_round_trip(TENSOR(REEL_F32, four, 0.1, -3e38, 0x1p-149, INFINITY));
    expect_round_trip(TENSOR(REEL_F16, four, 0.1, -65504, 0x1p-24, INFINITY));
    expect_round_trip(TENSOR(REEL_BF16, four, 0.1, -3e38, 0x1p-126, INFINITY));
    expect_round_trip(TENSOR(REEL_I64, four, 0, -1, 0x1p62, -0x1p63));
    expect_round_trip(TENSOR(REEL_I32, four, 0, -1, INT32_MAX, INT32_MIN));
    expect_round_trip(TENSOR(REEL_I8, four, 0, -1, 127, -128));
    expect_round_trip(TENSOR(REEL_U8, four, 0, 1, 128, 255));
    expect_round_trip(TENSOR(REEL_BOOL, four, 0, 1, 1, 0));
}

TEST(every_half_keeps_its_value) {
    static uint16_t patterns[1 << 16], back[1 << 16];
    for (int i = 0; i < RL_COUNT(patterns); i++) patterns[i] = (uint16_t)i;
    for (reel_dtype dtype = REEL_F16; dtype <= REEL_BF16; dtype++) {
        assert_true(write_tensor("x.h5", reel_from_array(patterns, REEL_SHAPE(1 << 16), dtype)));
        reel_copy_out(read_tensor("x.h5", "x"), back, dtype, NULL);
        int infinity = dtype == REEL_F16 ? 0x7C00 : 0x7F80;
        for (int i = 0; i < RL_COUNT(patterns); i++) {
            bool both_nan = (i & 0x7FFF) > infinity && (back[i] & 0x7FFF) > infinity;
            assert_true(back[i] == i || both_nan);
        }
    }
}

TEST(any_true_is_stored_as_one) {
    write_tensor("x.h5", reel_from_array((uint8_t[]){0, 1, 2, 255}, REEL_SHAPE(4), REEL_BOOL));
    assert_values(read_as_others_do("x.h5"), 0, 0, 1, 1, 1);
}

TEST(any_layout_is_stored_in_row_major_order) {
    write_tensor("x.h5",
                 reel_transpose(TENSOR(REEL_F32, REEL_SHAPE(2, 3), 1, 2, 3, 4, 5, 6), 0, 1));
    assert_values(read_as_others_do("x.h5"), 0, 1, 4, 2, 5, 3, 6);
    expect_round_trip(reel_expand(VECTOR(1, 2), REEL_SHAPE(3, 2)));
    expect_round_trip(reel_full(REEL_NO_DIMS, 7, REEL_F32));
    expect_round_trip(reel_zeros(REEL_SHAPE(3, 0, 2), REEL_F32));
    expect_round_trip(reel_randn(REEL_SHAPE(2, 1, 2, 1, 2, 1, 2, 3), REEL_F32));
}

/* A piece is 2^17 doubles, so these are cut along the first, the middle and the last axis. */
TEST(large_tensors_cross_in_pieces) {
    const reel_shape shapes[] = {{3, {1031, 3, 101}}, {3, {2, 1031, 151}}, {3, {2, 1, 140001}}};
    for (int i = 0; i < RL_COUNT(shapes); i++) {
        int64_t count = shapes[i].dim[0] * shapes[i].dim[1] * shapes[i].dim[2];
        reel_tensor x = reel_reshape(reel_arange(count, REEL_F64), shapes[i]);
        expect_round_trip(x);
        expect_round_trip(reel_transpose(x, 0, 2));
    }
}

TEST(long_lists_of_names_come_whole) {
    enum { GROUPS = 2048 }; /* exactly two turns at the lock */
    rl_replacement replacement;
    rl_replace_begin(&replacement, "x.h5");
    rl_hdf5 *hdf5 = rl_hdf5_create(&replacement.file, 512);
    for (int i = 0; i < GROUPS; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        rl_hdf5_add_group(hdf5, name);
    }
    rl_hdf5_close(hdf5);

    hdf5 = rl_hdf5_open(&replacement.file);
    rl_names names = {0};
    assert_true(rl_hdf5_list(hdf5, "/", &names));
    int seen[GROUPS] = {0};
    for (int i = 0; i < names.count; i++) seen[strtol(names.items[i], NULL, 10)]++;
    for (int i = 0; i < GROUPS; i++) assert_int_equal(seen[i], 1);
    rl_names_free(&names);
    rl_hdf5_close(hdf5);
    assert_true(rl_replace_end(&replacement));
}

static void add_dataset(hid_t file, const char *name, hid_t type, int rank, hid_t creation) {
    hid_t space = H5Screate_simple(rank, (hsize_t[]){1, 1, 1, 1, 1, 1, 1, 1, 1}, NULL);
    assert_true(H5Dclose(H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT)) >=
                0);
    H5Sclose(space);
}

TEST(what_is_no_tensor_of_this_file_is_refused) {
    write_tensor("other.h5", VECTOR(1));
    hid_t file = H5Fcreate("x.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    hid_t outside = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_external(outside, "other.h5", 0, 4);
    add_dataset(file, "outside", H5T_NATIVE_FLOAT, 1, outside);
    add_dataset(file, "short", H5T_NATIVE_SHORT, 1, H5P_DEFAULT);
    add_dataset(file, "deep", H5T_NATIVE_FLOAT, 9, H5P_DEFAULT);
    H5Lcreate_external("other.h5", "x", file, "link", H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Pclose(outside) >= 0 && H5Fclose(file) >= 0);

    read_tensor("x.h5", "outside");
    assert_error(REEL_ERROR_FORMAT, "outside in x.h5", "another file");
    read_tensor("x.h5", "short");
    assert_error(REEL_ERROR_FORMAT, "short in x.h5", "element type");
    read_tensor("x.h5", "deep");
    assert_error(REEL_ERROR_FORMAT, "deep in x.h5", "shape");
    read_tensor("x.h5", "link");
    assert_error(REEL_ERROR_FORMAT, "link in x.h5");
    read_tensor("x.h5", "absent");
    assert_error(REEL_ERROR_FORMAT, "absent in x.h5");
}

static herr_t count_call(hid_t stack, void *calls) {
    (void)stack;
    ++*(int *)calls;
    return 0;
}

/* HDF5 prints only through its handler, so this also shows that it prints nothing. */
TEST(the_hosts_error_handler_is_neither_called_nor_lost) {
    H5E_auto2_t before = NULL;
    void *context = NULL;
    int calls = 0;
    H5Eget_auto2(H5E_DEFAULT, &before, &context);
    H5Eset_auto2(H5E_DEFAULT, count_call, &calls);
    write_file("x.h5", text_bytes("not HDF5 at all"));
    read_tensor("x.h5", "x");
    int calls_for_reel = calls;
    H5Dclose(H5I_INVALID_HID);
    H5Eset_auto2(H5E_DEFAULT, before, context);
    assert_error(REEL_ERROR_FORMAT, "x.h5", "signature");
    assert_int_equal(calls_for_reel, 0);
    assert_int_equal(calls, 1);
}

TEST(the_host_may_shut_hdf5_down_between_files) {
    assert_true(write_tensor("x.h5", VECTOR(1, 2)));
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
    assert_true(H5close() >= 0);
    assert_values(read_tensor("x.h5", "x"), 0, 1, 2);
}

typedef struct worker {
    pthread_t thread;
    char path[2];
    int correct;
} worker;

enum { WORKERS = 3, ROUNDS = 20 };

static void *write_and_read(void *context) {
    worker *self = context;
    for (int round = 0; round < ROUNDS; round++) {
        reel_scope scope = reel_scope_open();
        double value = 100.0 * self->path[0] + round;
        write_tensor(self->path, reel_full(REEL_SHAPE(1), value, REEL_F32));
        self->correct += reel_item(read_tensor(self->path, "x")) == value;
        reel_scope_close(scope);
    }
    return NULL;
}

TEST(threads_take_turns) {
    worker workers[WORKERS] = {{.path = "a"}, {.path = "b"}, {.path = "c"}};
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, write_and_read, &workers[i]), 0);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < WORKERS; i++) assert_int_equal(workers[i].correct, ROUNDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(every_dtype_means_the_same_to_others),
        FILE_CASE(every_half_keeps_its_value),
        FILE_CASE(any_true_is_stored_as_one),
        FILE_CASE(any_layout_is_stored_in_row_major_order),
        FILE_CASE(large_tensors_cross_in_pieces),
        FILE_CASE(long_lists_of_names_come_whole),
        FILE_CASE(what_is_no_tensor_of_this_file_is_refused),
        FILE_CASE(the_hosts_error_handler_is_neither_called_nor_lost),
        FILE_CASE(the_host_may_shut_hdf5_down_between_files),
        FILE_CASE(threads_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
