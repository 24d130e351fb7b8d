/* Other programs' HDF5 files, written here with HDF5's own calls, and read as archives. */
#include "io/archive.h"
#include "tests/io/scratch.h"

#include <hdf5.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define SIZES(...) ((const hsize_t[]){__VA_ARGS__})

/* In the earliest format, which has no checksums to refuse the damage that a test does. */
static hid_t new_file(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST);
    hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Pclose(access);
    return file;
}

static reel_archive finish(hid_t file) {
    assert_true(H5Fclose(file) >= 0);
    return reel_archive_open("a.h5");
}

static hid_t create(hid_t file, const char *name, hid_t type, reel_shape shape, hid_t creation) {
    hid_t space = H5Screate_simple(shape.rank, (const hsize_t *)shape.dim, NULL);
    hid_t set = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    assert_true(set >= 0 && H5Sclose(space) >= 0);
    if (creation != H5P_DEFAULT) H5Pclose(creation);
    return set;
}

/* HDF5 converts the values from doubles. */
static void add(hid_t file, const char *name, hid_t type, reel_tensor x, hid_t creation) {
    bytes values = new_bytes((size_t)reel_numel(x) * sizeof(double));
    reel_copy_out(x, values.data, REEL_F64, NULL);
    hid_t set = create(file, name, type, reel_shape_of(x), creation);
    assert_true(H5Dwrite(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data) >= 0);
    H5Dclose(set);
}

/* Each letter adds a filter, or an option. */
static hid_t chunked(int rank, const hsize_t *sizes, const char *filters) {
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, rank, sizes);
    for (; *filters; filters++) {
        if (*filters == 's') H5Pset_shuffle(creation);
        if (*filters == 'z') H5Pset_deflate(creation, 1);
        if (*filters == 'f') H5Pset_fletcher32(creation);
        if (*filters == 'o') H5Pset_scaleoffset(creation, H5Z_SO_INT, H5Z_SO_INT_MINBITS_DEFAULT);
        if (*filters == 'e') H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
    }
    return creation;
}

static reel_tensor scattered(reel_archive archive, const char *name, rl_rows rows) {
    rl_archive *self = rl_use(archive, &rl_archive_class);
    return rl_archive_read(self, rl_archive_entry_named(self, name), rows);
}

static void expect_names(reel_archive archive, const char *expected) {
    char names[256] = "";
    for (int i = 0; i < reel_archive_count(archive); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? " " : "",
                 reel_archive_at(archive, i).name);
    assert_ok();
    assert_string_equal(names, expected);
}

static void expect_refusal(reel_archive archive, const char *name, const char *cause) {
    reel_archive_read(archive, name);
    assert_error(REEL_ERROR_FORMAT, "a.h5", name, cause);
}

static void expect_type(hid_t type, const char *stored, reel_tensor x) {
    for (H5T_order_t order = H5T_ORDER_LE; order <= H5T_ORDER_BE; order++) {
        reel_scope scope = reel_scope_open();
        hid_t file = new_file(), ordered = H5Tcopy(type);
        H5Tset_order(ordered, order);
        add(file, "plain", ordered, x, H5P_DEFAULT);
        add(file, "packed", ordered, x, chunked(1, SIZES(3), "szf"));
        H5Tclose(ordered);
        reel_archive archive = finish(file);
        assert_same_bits(reel_archive_read(archive, "plain"), x);
        assert_same_bits(reel_archive_read(archive, "packed"), x);
        assert_string_equal(reel_archive_at(archive, 0).stored_type, stored);
        reel_scope_close(scope);
    }
}

TEST(reads_every_number_type_in_both_byte_orders) {
    reel_shape four = REEL_SHAPE(4);
    expect_type(H5T_IEEE_F64LE, "f64", TENSOR(REEL_F64, four, 0.1, -1e300, 0, 7));
    expect_type(H5T_IEEE_F32LE, "f32", TENSOR(REEL_F32, four, 0.1, -3e38, 0, 7));
    expect_type(H5T_STD_I64LE, "i64", TENSOR(REEL_I64, four, 1, -2, 0x1p62, -0x1p63));
    expect_type(H5T_STD_I32LE, "i32", TENSOR(REEL_I32, four, 1, -2, INT32_MAX, INT32_MIN));
    expect_type(H5T_STD_I16LE, "i16", TENSOR(REEL_I32, four, 1, -2, 32767, -32768));
    expect_type(H5T_STD_I8LE, "i8", TENSOR(REEL_I8, four, 1, -2, 127, -128));
    expect_type(H5T_STD_U64LE, "u64", TENSOR(REEL_I64, four, 0, 1, 258, 0x1p62));
    expect_type(H5T_STD_U32LE, "u32", TENSOR(REEL_I64, four, 0, 1, 258, UINT32_MAX));
    expect_type(H5T_STD_U16LE, "u16", TENSOR(REEL_I32, four, 0, 1, 258, 65535));
    expect_type(H5T_STD_U8LE, "u8", TENSOR(REEL_U8, four, 0, 1, 128, 255));
    hid_t half = H5Tcopy(H5T_IEEE_F32LE);
    H5Tset_fields(half, 15, 10, 5, 0, 10);
    H5Tset_size(half, 2);
    H5Tset_ebias(half, 15);
    expect_type(half, "f16", TENSOR(REEL_F16, four, 0.1, -65504, 0, 7));
    H5Tclose(half);
}

TEST(reads_any_rows_of_any_layout) {
    static const hsize_t chunks[][4] = {{4, 5, 6, 3}, {1, 5, 6, 3},  {4, 2, 6, 3},
                                        {5, 5, 4, 3}, {23, 2, 4, 2}, {3, 1, 1, 1}};
    static const char *const filters[] = {"", "z", "sz", "szf", "fsz", "f", "o", "sze"};
    static const int64_t list[] = {22, 3, 4, 5, 0, 22, 13, 12, 3};
    reel_tensor x = reel_cast(reel_randint(REEL_SHAPE(23, 5, 6, 3), -1000, 1000), REEL_I32);
    hid_t file = new_file(), compact = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_layout(compact, H5D_COMPACT);
    add(file, "compact", H5T_STD_I16BE, x, compact);
    add(file, "contiguous", H5T_STD_I16BE, x, H5P_DEFAULT);
    for (int i = 0; i < 2 * RL_COUNT(chunks) * RL_COUNT(filters); i++) { /* more than stay open */
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        add(file, name, i % 2 ? H5T_STD_I16BE : H5T_STD_I32LE, x,
            chunked(4, chunks[i / 2 % RL_COUNT(chunks)], filters[i / 2 / RL_COUNT(chunks)]));
    }
    reel_archive archive = finish(file);
    reel_tensor chosen = reel_index_select(x, 0, reel_from_array(list, REEL_SHAPE(9), REEL_I64));
    assert_int_equal(reel_archive_count(archive), 98);
    for (int i = 0; i < 2 * 98; i++) { /* the second time, from the cache */
        const char *name = reel_archive_at(archive, i % 98).name;
        assert_same_bits(scattered(archive, name, (rl_rows){list, .count = 9}), chosen);
        assert_same_bits(reel_archive_read_rows(archive, name, 6, 17), reel_slice(x, 0, 6, 17, 1));
        assert_same_bits(reel_archive_read(archive, name), x);
    }
}

TEST(reads_more_chunks_than_the_cache_holds) {
    enum { ROWS = 96, WIDTH = 1 << 17 }; /* 48 chunks of 1 MiB */
    hid_t file = new_file();
    hid_t set =
        create(file, "x", H5T_STD_I32LE, REEL_SHAPE(ROWS, WIDTH), chunked(2, SIZES(2, WIDTH), "z"));
    bytes chunk = new_bytes(2 * WIDTH * sizeof(int32_t));
    for (int row = 0; row < ROWS; row += 2) {
        chunk.data[0] = (unsigned char)row;
        assert_true(H5Dwrite_chunk(set, H5P_DEFAULT, 1 /* gzip was skipped */, SIZES(row, 0),
                                   chunk.size, chunk.data) >= 0);
    }
    H5Dclose(set);
    reel_archive archive = finish(file);
    for (int i = 0; i < ROWS; i++) {
        reel_scope scope = reel_scope_open();
        int row = i * 14 % ROWS;
        assert_values(reel_slice(reel_archive_read_rows(archive, "x", row, row + 1), 1, 0, 1, 1), 0,
                      row);
        reel_scope_close(scope);
    }
}

TEST(fills_in_what_was_never_written) {
    hid_t file = new_file(), creation = chunked(1, SIZES(2), "z");
    H5Pset_fill_value(creation, H5T_NATIVE_INT, &(int){7});
    hid_t set = create(file, "sparse", H5T_STD_I16LE, REEL_SHAPE(5), creation);
    H5Dwrite_chunk(set, H5P_DEFAULT, 1, SIZES(2), 4, (int16_t[]){1, 2});
    H5Dclose(set);
    H5Dclose(create(file, "blank", H5T_IEEE_F32LE, REEL_SHAPE(3), H5P_DEFAULT));
    H5Dclose(create(file, "single", H5T_IEEE_F32LE, REEL_NO_DIMS, H5P_DEFAULT));
    reel_archive archive = finish(file);
    assert_values(reel_archive_read(archive, "sparse"), 0, 7, 7, 1, 2, 7);
    assert_values(reel_archive_read(archive, "blank"), 0, 0, 0, 0);
    assert_values(reel_archive_read(archive, "single"), 0, 0);
}

TEST(lists_by_creation_where_that_is_tracked_and_else_by_name) {
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, 1024);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED);
    hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, creation, H5P_DEFAULT);
    H5Pclose(creation);
    add(file, "z", H5T_IEEE_F32LE, VECTOR(1, 2), H5P_DEFAULT);
    H5Gclose(H5Gcreate2(file, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Lcreate_hard(file, "z", file, "g/b", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/z", file, "g/a", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_hard(file, "/", file, "g/root", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_hard(file, "g", file, "g/self", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/g", file, "alias", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/loop", file, "loop", H5P_DEFAULT, H5P_DEFAULT);
    reel_archive archive = finish(file);
    expect_names(archive, "z g/a g/b loop");
    assert_string_equal(reel_archive_format(archive), "hdf5");
    assert_values(reel_archive_read(archive, "g/a"), 0, 1, 2);
    expect_refusal(archive, "loop", "to nothing");
}

TEST(refuses_groups_nested_too_deeply) {
    hid_t file = new_file(), group = H5Gopen2(file, "/", H5P_DEFAULT);
    for (int i = 0; i < 300; i++) {
        hid_t inner = H5Gcreate2(group, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        H5Gclose(group);
        group = inner;
    }
    H5Gclose(group);
    finish(file);
    assert_error(REEL_ERROR_FORMAT, "a.h5", "limit of 256");
}

TEST(never_leaves_the_file) {
    reel_write_tensors(VECTOR(1, 2), "other.h5");
    hid_t file = new_file(), space = H5Screate_simple(1, SIZES(2), NULL);
    hid_t virtual = H5Pcreate(H5P_DATASET_CREATE), outside = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_virtual(virtual, space, "other.h5", "value", space);
    H5Pset_external(outside, "other.h5", 0, 8);
    H5Sclose(space);
    H5Dclose(create(file, "virtual", H5T_IEEE_F32LE, REEL_SHAPE(2), virtual));
    H5Dclose(create(file, "outside", H5T_IEEE_F32LE, REEL_SHAPE(2), outside));
    H5Lcreate_external("other.h5", "/", file, "link", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/link/value", file, "soft", H5P_DEFAULT, H5P_DEFAULT);
    reel_archive archive = finish(file);
    expect_names(archive, "link outside soft virtual");
    for (int i = 0; i < 4; i++)
        expect_refusal(archive, reel_archive_at(archive, i).name, "other file");
}

/* "/b" would be examined in the root, and read as the far larger "g//b". */
TEST(refuses_a_name_that_is_a_path) {
    hid_t file = new_file();
    H5Gclose(H5Gcreate2(file, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    reel_tensor x = reel_ones(REEL_SHAPE(1000), REEL_F32);
    add(file, "b", H5T_NATIVE_INT8, x, chunked(1, SIZES(10), ""));
    add(file, "g/b", H5T_NATIVE_DOUBLE, x, chunked(1, SIZES(10), ""));
    add(file, "g/#b", H5T_NATIVE_INT8, x, H5P_DEFAULT);
    assert_true(H5Fclose(file) >= 0);
    bytes contents = read_file("a.h5");
    char *name = memmem(contents.data, contents.size, "#b", sizeof "#b");
    assert_non_null(name);
    *name = '/';
    write_file("a.h5", contents);
    reel_archive_open("a.h5");
    assert_error(REEL_ERROR_FORMAT, "a.h5", "damaged", "/b");
}

TEST(names_what_it_cannot_read_and_reads_the_rest) {
    hid_t file = new_file(), lzf = chunked(1, SIZES(2), ""), pair = H5Tcreate(H5T_COMPOUND, 4);
    H5Tinsert(pair, "a", 0, H5T_NATIVE_FLOAT);
    H5Pset_filter(lzf, 32000, H5Z_FLAG_OPTIONAL, 0, NULL);
    H5Dclose(create(file, "text", H5T_C_S1, REEL_SHAPE(2), H5P_DEFAULT));
    H5Dclose(create(file, "pairs", pair, REEL_SHAPE(2), H5P_DEFAULT));
    H5Dclose(create(file, "plugin", H5T_IEEE_F32LE, REEL_SHAPE(2), lzf));
    H5Dclose(
        create(file, "vast", H5T_IEEE_F32LE, REEL_SHAPE(1 << 27), chunked(1, SIZES(1 << 27), "z")));
    H5Tclose(pair);
    add(file, "wide", H5T_STD_U64LE, TENSOR(REEL_F64, REEL_SHAPE(2), 5, 0x1.8p63),
        chunked(1, SIZES(2), "z"));
    reel_archive archive = finish(file);
    expect_refusal(archive, "text", "string");
    expect_refusal(archive, "pairs", "compound");
    expect_refusal(archive, "plugin", "filter 32000");
    expect_refusal(archive, "vast", "256 MiB");
    expect_refusal(archive, "wide", "too large for i64");
    assert_values(reel_archive_read_rows(archive, "wide", 0, 1), 0, 5);
}

static void add_chunk(hid_t file, const char *name, const char *filters, bytes stored) {
    hid_t set = create(file, name, H5T_STD_U8LE, REEL_SHAPE(8), chunked(1, SIZES(8), filters));
    assert_true(H5Dwrite_chunk(set, H5P_DEFAULT, 0, SIZES(0), stored.size, stored.data) >= 0);
    H5Dclose(set);
}

static bytes packed_zeros(size_t count) {
    bytes packed = new_bytes(compressBound(count));
    compress(packed.data, &packed.size, new_bytes(count).data, count);
    return packed;
}

TEST(refuses_damaged_chunks) {
    hid_t file = new_file();
    add_chunk(file, "short", "z", packed_zeros(7));
    add_chunk(file, "expands", "z", packed_zeros(100000));
    add_chunk(file, "long", "z", new_bytes(1000));
    add_chunk(file, "noise", "z", BYTES(1, 2, 3, 4, 5));
    add_chunk(file, "flipped", "f", BYTES(0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0));
    reel_archive archive = finish(file);
    expect_refusal(archive, "short", "wrong size");
    expect_refusal(archive, "expands", "does not decompress");
    expect_refusal(archive, "long", "too long");
    expect_refusal(archive, "noise", "does not decompress");
    expect_refusal(archive, "flipped", "checksum");
}

TEST(reports_a_file_that_shrinks_or_is_not_hdf5) {
    hid_t file = new_file();
    add(file, "plain", H5T_IEEE_F32LE, VECTOR(1, 2), H5P_DEFAULT);
    add(file, "packed", H5T_IEEE_F32LE, VECTOR(1, 2), chunked(1, SIZES(2), "z"));
    reel_archive archive = finish(file);
    assert_int_equal(truncate("a.h5", 100), 0);
    for (int i = 0; i < 2; i++) {
        reel_archive_read(archive, reel_archive_at(archive, i).name);
        assert_error(REEL_ERROR_IO, "a.h5");
    }
    reel_archive_open("a.h5");
    assert_error(REEL_ERROR_FORMAT, "a.h5", "truncated");
    write_file("b.h5", text_bytes("<html>Not found</html>"));
    reel_archive_open("b.h5");
    assert_error(REEL_ERROR_FORMAT, "b.h5", "not an HDF5 file");
}

TEST(writes_every_dtype_or_leaves_the_old_file) {
    reel_params all = reel_params_new();
    for (reel_dtype dtype = REEL_BOOL; dtype >= REEL_F64; dtype--)
        reel_params_add(all, reel_dtype_name(dtype), TENSOR(dtype, REEL_SHAPE(3), 0, 1, 100.5));
    assert_int_equal(reel_write_tensors(all, "a.h5"), REEL_OK);
    reel_write_tensors(all, "half.h5", .dtype = REEL_F16);
    assert_same_bits(reel_archive_read(reel_archive_open("half.h5"), "f64"),
                     reel_params_get(all, "f16"));
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
    reel_write_tensors(VECTOR(1), "a.h5");
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_error(REEL_ERROR_IO, "cannot write a.h5");
    assert_int_equal(count_files("."), 2);
    reel_archive archive = reel_archive_open("a.h5");
    assert_int_equal(reel_archive_count(archive), 9);
    for (int i = 0; i < 9; i++) {
        assert_string_equal(reel_archive_at(archive, i).name, reel_params_name(all, i));
        assert_same_bits(reel_archive_read(archive, reel_params_name(all, i)),
                         reel_params_at(all, i));
    }
    assert_memory_equal(read_file("a.h5").data, "\x89HDF", 4);
}

TEST(a_damaged_checkpoint_is_not_taken_for_plain_hdf5) {
    reel_module net = reel_nn_linear(3, 2);
    reel_checkpoint_save(reel_checkpoint_new("run.h5", .model = net));
    reel_archive archive = reel_archive_open("run.h5");
    assert_string_equal(reel_archive_format(archive), "checkpoint");
    assert_same_bits(reel_archive_read(archive, "model/weight"),
                     reel_params_get(reel_parameters(net), "weight"));
    for (size_t wiped = 1; wiped <= 512; wiped *= 2) {
        bytes file = read_file("run.h5");
        memset(file.data, 0, wiped);
        write_file("damaged.h5", file);
        reel_archive_open("damaged.h5");
        assert_error(REEL_ERROR_FORMAT, "damaged.h5", "header");
    }
    bytes file = read_file("run.h5");
    file.data[file.size - 1] ^= 1;
    write_file("damaged.h5", file);
    reel_archive_open("damaged.h5");
    assert_error(REEL_ERROR_FORMAT, "damaged.h5", "checksum");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(reads_every_number_type_in_both_byte_orders),
        FILE_CASE(reads_any_rows_of_any_layout),
        FILE_CASE(reads_more_chunks_than_the_cache_holds),
        FILE_CASE(fills_in_what_was_never_written),
        FILE_CASE(lists_by_creation_where_that_is_tracked_and_else_by_name),
        FILE_CASE(refuses_groups_nested_too_deeply),
        FILE_CASE(never_leaves_the_file),
        FILE_CASE(refuses_a_name_that_is_a_path),
        FILE_CASE(names_what_it_cannot_read_and_reads_the_rest),
        FILE_CASE(refuses_damaged_chunks),
        FILE_CASE(reports_a_file_that_shrinks_or_is_not_hdf5),
        FILE_CASE(writes_every_dtype_or_leaves_the_old_file),
        FILE_CASE(a_damaged_checkpoint_is_not_taken_for_plain_hdf5),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
