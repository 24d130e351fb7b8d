/* Datasets that stay in their files. */
#include "autograd/ranks.h"
#include "tests/io/scratch.h"

#include <hdf5.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLES = 50, WIDTH = 3 };

static void add_counting(hid_t file, const char *name, int rank, hsize_t rows, bool packed) {
    static int numbers[SAMPLES * WIDTH];
    for (int i = 0; i < SAMPLES * WIDTH; i++) numbers[i] = i;
    hid_t space = H5Screate_simple(rank, (hsize_t[]){rows, WIDTH}, NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, true);
    if (packed) H5Pset_chunk(creation, rank, (hsize_t[]){1, 2});
    if (packed) H5Pset_deflate(creation, 1);
    hid_t set = H5Dcreate2(file, name, H5T_STD_U16BE, space, links, creation, H5P_DEFAULT);
    assert_true(H5Dwrite(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers) >= 0);
    assert_true(H5Dclose(set) + H5Pclose(creation) + H5Pclose(links) + H5Sclose(space) >= 0);
}

/* Training sample i has the image [3i, 3i + 1, 3i + 2] and the label i. */
static void write_hdf5(void) {
    hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    add_counting(file, "train/images", 2, SAMPLES, true);
    add_counting(file, "train/labels", 1, SAMPLES, false);
    add_counting(file, "train/weights[0]", 1, SAMPLES, false);
    add_counting(file, "test/labels", 1, 7, false);
    add_counting(file, "version", 0, 0, false);
    assert_true(H5Fclose(file) >= 0);
}

static reel_dataset training_set(void) {
    return reel_dataset_open("a.h5", .x = "train/images", .y = "train/labels");
}

static reel_batch first_batch(reel_dataset dataset, int64_t size) {
    return reel_loader_next(reel_loader_new(dataset, .batch_size = size));
}

static void check_images_match_labels(reel_batch batch) {
    reel_tensor first = reel_unsqueeze(reel_mul(batch.y, reel_full(REEL_NO_DIMS, 3, REEL_I32)), 1);
    assert_same_bits(batch.x, reel_add(first, reel_arange(WIDTH, REEL_I32)));
}

TEST(options_choose_the_fields) {
    write_hdf5();
    reel_batch batch = first_batch(reel_dataset_open("a.h5", .fields = {"train/*"}), 2);
    assert_int_equal(reel_params_count(batch.fields), 3);
    assert_values(reel_batch_field(batch, "train.images"), 0, 0, 1, 2, 3, 4, 5);
    assert_ptr_equal(batch.y, reel_batch_field(batch, "train.labels"));
    batch = first_batch(
        reel_dataset_open("a.h5", .y = "train/images", .fields = {"train/weights[0]", "*/i*"}), 1);
    assert_int_equal(reel_params_count(batch.fields), 2);
    assert_values(batch.y, 0, 0, 1, 2);
    assert_ptr_equal(batch.x, reel_batch_field(batch, "train.weights[0]"));
    assert_int_equal(reel_dataset_size(reel_dataset_open("a.h5", .x = "test/labels")), 7);
}

TEST(a_wrong_choice_lists_what_there_is) {
    write_hdf5();
    reel_dataset_open("a.h5");
    assert_error(REEL_ERROR_SHAPE, "a.h5", "test/labels [7]", "train/images [50, 3]", "version []");
    reel_dataset_open("a.h5", .x = "version");
    assert_error(REEL_ERROR_SHAPE, "version []");
    reel_dataset_open("a.h5", .fields = {"valid/*"});
    assert_error(REEL_ERROR_FORMAT, "valid/*", "train/images");
    reel_dataset_open("absent.h5");
    assert_error(REEL_ERROR_IO, "absent.h5");
}

static void negate(void *context, int64_t index, reel_sample sample) {
    (void)context, (void)index;
    reel_sample_set(sample, "labels", reel_neg(reel_sample_get(sample, "labels")));
}

TEST(files_join_side_by_side) {
    reel_write_tensors(TENSOR(REEL_F32, REEL_SHAPE(3, 2), 1, 2, 3, 4, 5, 6), "inputs.npy");
    write_file("labels.idx", BYTES(0, 0, 0x09, 1, 0, 0, 0, 3, 7, 8, 9));
    reel_dataset inputs = reel_dataset_open("./inputs.npy"),
                 labels = reel_dataset_open("labels.idx");
    reel_dataset negated = reel_dataset_map(labels, negate, NULL);
    reel_batch batch = first_batch(reel_dataset_zip(inputs, labels), 2);
    assert_values(batch.x, 0, 1, 2, 3, 4);
    assert_values(reel_batch_field(batch, "labels"), 0, 7, 8);
    batch = first_batch(reel_dataset_zip(inputs, negated), 2);
    assert_values(reel_batch_field(batch, "inputs"), 0, 1, 2, 3, 4);
    assert_values(batch.y, 0, -7, -8);

    first_batch(reel_dataset_zip(labels, labels), 2);
    assert_error(REEL_ERROR_ARGUMENT, "both", "'labels'");
    first_batch(reel_dataset_zip(labels, negated), 2);
    assert_error(REEL_ERROR_ARGUMENT, "both", "'labels'");
    reel_dataset_zip(inputs, reel_dataset_range(labels, 0, 2));
    assert_error(REEL_ERROR_SHAPE, "first has 3", "second 2");
}

TEST(workers_read_hdf5_while_checkpoints_are_saved) {
    write_hdf5();
    reel_loader data = reel_loader_new(training_set(), .batch_size = 10, .shuffle = true,
                                       .prefetch = 8, .workers = 2);
    reel_checkpoint run =
        reel_checkpoint_new("run.h5", .model = reel_nn_linear(256, 256), .loader = data);
    reel_tensor seen = reel_zeros(REEL_SHAPE(SAMPLES), REEL_I64);
    while (reel_ok() && reel_loader_epoch(data) < 3) {
        reel_batch batch = reel_loader_next(data);
        assert_int_equal(reel_checkpoint_save(run), REEL_OK);
        check_images_match_labels(batch);
        seen = reel_add(seen, reel_sum(reel_one_hot(reel_cast(batch.y, REEL_I64), SAMPLES),
                                       REEL_AXES(0), false));
    }
    assert_same_bits(seen, reel_full(REEL_SHAPE(SAMPLES), 3, REEL_I64));
}

/* The tokens `first`, `first + 1` ..., little-endian, after a header of zeros. */
static bytes counting(int header, int width, int64_t first, int count) {
    bytes file = new_bytes((size_t)header + (size_t)width * count);
    for (int i = 0; i < count; i++)
        memcpy(file.data + header + (size_t)i * width, &(int64_t){first + i}, (size_t)width);
    return file;
}

static reel_dataset counting_tokens(int count, int64_t context, int64_t lanes) {
    write_file("t.bin", counting(0, 2, 0, count));
    return reel_dataset_tokens("t.bin", .context = context, .type = "u16", .lanes = lanes);
}

static void expect_resume(reel_dataset dataset, int64_t batch, bool shuffle) {
    reel_loader unbroken =
        reel_loader_new(dataset, .batch_size = batch, .shuffle = shuffle, .seed = 5);
    for (int stop = 0; stop < 8; stop++) {
        reel_checkpoint_save(reel_checkpoint_new("run.h5", .loader = unbroken));
        reel_loader resumed =
            reel_loader_new(dataset, .batch_size = batch, .shuffle = shuffle, .prefetch = stop % 2);
        assert_true(reel_checkpoint_resume(reel_checkpoint_new("run.h5", .loader = resumed)));
        reel_batch expected = reel_loader_next(unbroken), found = reel_loader_next(resumed);
        assert_same_bits(found.x, expected.x);
        assert_same_bits(found.y, expected.y);
    }
    assert_true(reel_loader_epoch(unbroken) > 0);
}

TEST(a_run_resumes_exactly) {
    write_hdf5();
    expect_resume(training_set(), 16, true);
    expect_resume(counting_tokens(100, 4, 0), 5, true);
    expect_resume(counting_tokens(100, 4, 5), 5, false);
}

TEST(tokens_come_in_every_width) {
    static const struct {
        const char *type;
        int width;
        double first;
    } cases[] = {{"u8", 1, 250}, {"u16", 2, 65530}, {"u32", 4, 4294967290}, {"i32", 4, -2}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double n = cases[i].first;
        write_file("t[1]", counting(3, cases[i].width, (int64_t)n, 6));
        reel_batch batch = first_batch(
            reel_dataset_tokens("t[1]", .context = 2, .type = cases[i].type, .skip = 3), 9);
        assert_same_bits(batch.x, TENSOR(REEL_I64, REEL_SHAPE(2, 2), n, n + 1, n + 2, n + 3));
        assert_same_bits(batch.y, TENSOR(REEL_I64, REEL_SHAPE(2, 2), n + 1, n + 2, n + 3, n + 4));
    }
}

static bytes llmc_file(uint32_t magic, int width, int first, int count) {
    bytes file = counting(1024, width, first, count);
    memcpy(file.data, (uint32_t[]){magic, 1, (uint32_t)count}, 12);
    return file;
}

TEST(token_files_make_one_stream_in_the_order_of_their_bytes) {
    assert_int_equal(mkdir("all", 0700), 0);
    write_file("all/B.bin", llmc_file(20240520, 2, 0, 3));
    write_file("all/a10.bin", llmc_file(20240801, 4, 3, 1));
    write_file("all/a11.bin", llmc_file(20240520, 2, 0, 0));
    reel_write_tensors(TENSOR(REEL_I32, REEL_SHAPE(2, 3), 4, 5, 6, 7, 8, 9), "all/a2.npy");
    write_file("all/README", text_bytes("no tokens"));
    reel_dataset folder = reel_dataset_tokens("all", .context = 3);
    reel_dataset pattern = reel_dataset_tokens("a*/a*.*", .context = 3);
    assert_int_equal(chdir("all"), 0);
    reel_batch from_folder = first_batch(folder, 9), from_pattern = first_batch(pattern, 9);
    assert_int_equal(chdir(".."), 0);
    assert_values(from_folder.y, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    assert_values(from_pattern.x, 0, 3, 4, 5, 6, 7, 8);
}

TEST(there_may_be_more_token_files_than_descriptors) {
    enum { FILES = 300 };
    for (int i = 0; i < FILES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%03d.bin", i);
        write_file(name, counting(0, 2, 3 * i, 3));
    }
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, limit.rlim_max});
    reel_batch batch = first_batch(reel_dataset_tokens(".", .context = 29, .type = "u16"), FILES);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_same_bits(batch.x, reel_reshape(reel_arange(899, REEL_I64), REEL_SHAPE(31, 29)));
}

/* A table of this order would take 32 GiB. */
TEST(billions_of_windows_are_shuffled_and_sought) {
    const int64_t count = INT64_C(1) << 33;
    write_file("a.bin", new_bytes(0));
    assert_int_equal(truncate("a.bin", count), 0);
    write_file("b.bin", BYTES(7, 8, 9));
    reel_dataset all = reel_dataset_tokens("?.bin", .context = 2, .type = "u8");
    assert_int_equal(reel_dataset_size(all), count / 2 + 1);
    assert_values(reel_loader_next(reel_loader_new(all, .shuffle = true)).x, 0, 0, 0);
    assert_values(first_batch(reel_dataset_range(all, count / 2 - 1, count / 2 + 1), 2).y, 0, 0, 7,
                  8, 9);
}

TEST(each_row_continues_its_lane) {
    reel_loader data = reel_loader_new(counting_tokens(16, 2, 3), .batch_size = 3);
    for (int epoch = 0; epoch < 2; epoch++) {
        assert_values(reel_loader_next(data).x, 0, 0, 1, 4, 5, 8, 9);
        assert_values(reel_loader_next(data).y, 0, 3, 4, 7, 8, 11, 12);
    }
    assert_int_equal(reel_loader_epoch(data), 2);
}

/* Stands in for ranks that all give the same numbers. */
static bool agree(const char *what, double *numbers, int count) {
    (void)what, (void)numbers, (void)count;
    return true;
}

TEST(each_rank_keeps_its_own_lanes) {
    reel_dataset lanes = counting_tokens(16, 2, 3);
    reel_loader loaders[2];
    for (int rank = 0; rank < 2; rank++) {
        rl_other_ranks = &(rl_ranks){rank, 2, agree, agree};
        loaders[rank] = reel_loader_new(lanes, .batch_size = 3);
        rl_other_ranks = NULL;
    }
    assert_values(reel_loader_next(loaders[0]).x, 0, 0, 1, 4, 5);
    assert_values(reel_loader_next(loaders[0]).x, 0, 2, 3, 6, 7);
    assert_values(reel_loader_next(loaders[1]).x, 0, 8, 9);
    assert_values(reel_loader_next(loaders[1]).x, 0, 10, 11);
}

TEST(an_order_that_breaks_lanes_is_refused) {
    reel_dataset lanes = reel_dataset_map(counting_tokens(16, 2, 3), negate, NULL);
    reel_loader_new(lanes, .batch_size = 2);
    assert_error(REEL_ERROR_ARGUMENT, "3 lanes", "not 2");
    reel_loader_new(lanes, .batch_size = 3, .shuffle = true);
    assert_error(REEL_ERROR_ARGUMENT, "lanes", "shuffled");
    reel_loader_new(lanes, .batch_size = 3, .weights = reel_ones(REEL_SHAPE(6), REEL_F32));
    assert_error(REEL_ERROR_ARGUMENT, "lanes", "weighted");
    reel_dataset_split(lanes, 0.5, 0);
    assert_error(REEL_ERROR_ARGUMENT, "lanes", "split");
}

TEST(bad_token_files_are_named) {
    reel_dataset tokens = counting_tokens(9, 2, 0);
    reel_dataset_tokens("t.bin", .type = "u16");
    assert_error(REEL_ERROR_ARGUMENT, ".context");
    reel_dataset_tokens("t.bin", .context = 2);
    assert_error(REEL_ERROR_ARGUMENT, "t.bin", ".type");
    reel_dataset_tokens("t.bin", .context = 2, .type = "f16");
    assert_error(REEL_ERROR_ARGUMENT, "integer", "f16");
    reel_dataset_tokens("t.bin", .context = 2, .type = "u32");
    assert_error(REEL_ERROR_FORMAT, "t.bin has 18 bytes", "u32");
    reel_dataset_tokens("t.bin", .context = 3, .type = "u16", .lanes = 3);
    assert_error(REEL_ERROR_ARGUMENT, "9 tokens", "too few");
    reel_dataset_tokens("*.tok", .context = 2);
    assert_error(REEL_ERROR_IO, "no file matches *.tok");
    write_file("\033cut.bin", (bytes){llmc_file(20240520, 2, 0, 9).data, 1024 + 8});
    reel_dataset_tokens(".", .context = 2);
    assert_error(REEL_ERROR_FORMAT, "\\x1bcut.bin holds 4", "says 9");
    reel_write_tensors(VECTOR(1, 2, 3), "floats.npy");
    reel_dataset_tokens("floats.npy", .context = 1);
    assert_error(REEL_ERROR_FORMAT, "floats.npy", "f32");

    assert_int_equal(truncate("t.bin", 4), 0);
    first_batch(tokens, 4);
    assert_error(REEL_ERROR_IO, "t.bin", "from 18 bytes to 4");
}

TEST(a_folder_of_tokens_has_its_files_in_any_case) {
    assert_int_equal(mkdir("all", 0700), 0);
    write_file("all/a.bin", BYTES(1, 0, 2, 0));
    write_file("all/b.BIN", BYTES(3, 0, 4, 0));
    assert_int_equal(mkdir("arrays", 0700), 0);
    reel_write_tensors(TENSOR(REEL_I32, REEL_SHAPE(3), 5, 6, 7), "arrays/X.NPY");
    assert_int_equal(reel_dataset_size(reel_dataset_tokens("all", .context = 1, .type = "u16")), 3);
    assert_int_equal(reel_dataset_size(reel_dataset_tokens("arrays", .context = 1)), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(options_choose_the_fields),
        FILE_CASE(a_wrong_choice_lists_what_there_is),
        FILE_CASE(files_join_side_by_side),
        FILE_CASE(workers_read_hdf5_while_checkpoints_are_saved),
        FILE_CASE(a_run_resumes_exactly),
        FILE_CASE(tokens_come_in_every_width),
        FILE_CASE(token_files_make_one_stream_in_the_order_of_their_bytes),
        FILE_CASE(there_may_be_more_token_files_than_descriptors),
        FILE_CASE(billions_of_windows_are_shuffled_and_sought),
        FILE_CASE(each_row_continues_its_lane),
        FILE_CASE(each_rank_keeps_its_own_lanes),
        FILE_CASE(an_order_that_breaks_lanes_is_refused),
        FILE_CASE(bad_token_files_are_named),
        FILE_CASE(a_folder_of_tokens_has_its_files_in_any_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
