#include "tests/programs/process.h"

#include <jansson.h>
#include <math.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static void write_string(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void flip_middle_byte(const char *path) {
    FILE *file = fopen(path, "r+");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    long middle = ftell(file) / 2;
    assert_int_equal(fseek(file, middle, SEEK_SET), 0);
    int byte = fgetc(file);
    assert_int_equal(fseek(file, middle, SEEK_SET), 0);
    fputc(byte ^ 1, file);
    assert_int_equal(fclose(file), 0);
}

#define HOSTILE "a\x1b[2J\"\\\x7f\xC2\x9B\n"

static void write_sample(const char *path) {
    const reel_named_tensor tensors[] = {
        {"block/0.weight", TENSOR(REEL_F32, REEL_SHAPE(2, 3), 1.5, NAN, -2, INFINITY, 0, NAN)},
        {"ids",
         reel_from_array((int64_t[]){INT64_MAX, -9007199254740993}, REEL_SHAPE(2), REEL_I64)},
        {"none", reel_zeros(REEL_SHAPE(0, 4), REEL_F16)},
        {HOSTILE, TENSOR(REEL_BOOL, REEL_SHAPE(1), 1)},
    };
    assert_int_equal(reel_write_named(tensors, 4, path), REEL_OK);
}

static reel_module write_checkpoint(const char *path) {
    reel_module net = reel_sequential(reel_nn_linear(3, 2));
    reel_optim sgd = reel_sgd(reel_parameters(net), .lr = 0.1);
    for (int step = 0; step < 3; step++) {
        reel_tensor output = reel_forward(net, reel_ones(REEL_SHAPE(1, 3), REEL_F32));
        reel_backward(reel_sum(output, REEL_ALL_AXES, false));
        reel_optim_step(sgd);
    }
    reel_checkpoint run = reel_checkpoint_new(path, .model = net, .optim = sgd);
    reel_checkpoint_add(run, "best", TENSOR(REEL_F64, REEL_NO_DIMS, INFINITY));
    assert_int_equal(reel_checkpoint_save(run), REEL_OK);
    return net;
}

static void check_printed(outcome result, const char *const *texts) {
    assert_succeeded(result);
    for (; *texts; texts++)
        if (!strstr(result.out, *texts)) fail_msg("no \"%s\" in:\n%s", *texts, result.out);
    for (const char *at = result.out; *at; at++)
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
}
#define assert_printed(result, ...) check_printed(result, COMMAND(__VA_ARGS__))

TEST(follows_the_conventions) {
    assert_printed(RUN(PROGRAM, "--help"), "inspect", "convert");
    assert_printed(RUN(PROGRAM, "convert", "--help"), "IN OUT", "--shard-size", "--decimal");
    assert_printed(RUN(PROGRAM, "--version"), "reel ", reel_version());
    assert_ended(RUN(PROGRAM), 2, "Usage");
    assert_ended(RUN(PROGRAM, "melt"), 2, "no command \"melt\"");
    assert_ended(RUN(PROGRAM, "inspect"), 2, "takes FILE");
    assert_ended(RUN(PROGRAM, "inspect", "--fast", "a.npy"), 2, "no flag --fast");
    assert_ended(RUN(PROGRAM, "convert", "a.npy", "b.npy", "--dtype"), 2, "--dtype takes a value");
    assert_ended(RUN(PROGRAM, "inspect", "\x1b.npy"), 1, "cannot open \\x1b.npy");
    write_string("--json.csv", "1,2\n");
    assert_printed(RUN(PROGRAM, "inspect", "--", "--json.csv"), "[1, 2]");
    assert_ended(RUN("sh", "-c", "\"$0\" --version >/dev/full", PROGRAM), 1, "standard output");
}

TEST(inspects_ranges_exactly_and_names_safely) {
    write_sample("a.safetensors");
    assert_printed(RUN(PROGRAM, "inspect", "a.safetensors"), "values: 9\nnot finite: 3\n",
                   "-2                  1.5    2    1  block/0.weight",
                   "-9007199254740993  9223372036854775807", "[0, 4]", "a\\x1b[2J");
    outcome result = RUN(PROGRAM, "inspect", "a.safetensors", "--json");
    assert_printed(result, "\"format\": \"safetensors\"");
    json_t *report = json_loads(result.out, 0, NULL), *tensor = NULL;
    size_t index = 0, seen = 0;
    json_array_foreach(json_object_get(report, "tensors"), index, tensor) {
        const char *name = json_string_value(json_object_get(tensor, "name"));
        json_t *least = json_object_get(tensor, "min");
        seen += strcmp(name, HOSTILE) == 0 && json_integer_value(least) == 1;
        seen += strcmp(name, "ids") == 0 && json_integer_value(least) == -9007199254740993;
        seen += strcmp(name, "none") == 0 && json_is_null(least);
        seen +=
            json_real_value(least) == -2 && json_integer_value(json_object_get(tensor, "nan")) == 2;
    }
    json_decref(report);
    assert_int_equal(seen, 4);
}

TEST(inspects_a_tensor_of_several_pieces) {
    reel_tensor values = reel_ones(REEL_SHAPE(2500, 1000), REEL_U8);
    reel_assign(reel_select(reel_select(values, 0, 2499), 0, 999), reel_integer(200));
    reel_write_tensors(values, "big.npy");
    assert_printed(RUN(PROGRAM, "inspect", "big.npy"), "values: 2500000", " 1  200 ");
}

TEST(inspects_a_checkpoint_and_finds_damage) {
    write_checkpoint("run.h5");
    assert_printed(RUN(PROGRAM, "inspect", "run.h5"), "format: checkpoint", "step: 3\n",
                   "model/0.weight", "lr = 0.1\n", "best/value = inf");
    assert_printed(RUN(PROGRAM, "inspect", "--json", "run.h5"), "\"step\": 3,",
                   "\"best/value\": \"inf\"");
    reel_write_tensors(reel_ones(REEL_SHAPE(2500, 1000), REEL_U8), "big.npz");
    static const char *const paths[] = {"run.h5", "big.npz"};
    for (int i = 0; i < 2; i++) {
        flip_middle_byte(paths[i]);
        outcome damaged = RUN(PROGRAM, "inspect", "--json", paths[i]);
        assert_ended(damaged, 1, paths[i], i == 0 ? "damaged" : "CRC");
        assert_string_equal(damaged.out, "");
    }
}

TEST(names_and_values_survive_every_format) {
    write_sample("a.safetensors");
    assert_succeeded(RUN(PROGRAM, "convert", "a.safetensors", "b.h5"));
    assert_succeeded(RUN(PROGRAM, "convert", "b.h5", "c.npz"));
    assert_succeeded(RUN(PROGRAM, "convert", "c.npz", "d.safetensors", "--shard-size", "20B"));
    assert_ended(RUN(PROGRAM, "convert", "d.safetensors.index.json", "d.safetensors"), 2,
                 "another name");
    assert_succeeded(RUN(PROGRAM, "convert", "c.npz", "s.safetensors", "--shard-size", "1GB"));
    const char *shard = "s-00001-of-00001.safetensors";
    assert_ended(RUN(PROGRAM, "convert", shard, "s.safetensors", "--shard-size", "1"), 2,
                 "another name");
    assert_ended(RUN(PROGRAM, "convert", "s.safetensors", shard), 2, "another name");
    reel_write_named((&(reel_named_tensor){"a//b", VECTOR(1)}), 1, "e.h5");
    assert_error(REEL_ERROR_FORMAT, "cannot keep the name");
    reel_write_named(((reel_named_tensor[]){{"a", VECTOR(1)}, {"a", VECTOR(2)}}), 2, "e.npz");
    assert_error(REEL_ERROR_ARGUMENT, "two tensors are named a");
    reel_archive before = reel_archive_open("a.safetensors"),
                 after = reel_archive_open("d.safetensors.index.json");
    assert_int_equal(reel_archive_count(after), 4);
    for (int i = 0; i < 4; i++) {
        const char *name = reel_archive_at(before, i).name;
        assert_same_bits(reel_archive_read(after, name), reel_archive_read(before, name));
    }
}

TEST(takes_the_weights_of_a_checkpoint) {
    reel_tensor weight = reel_params_get(reel_parameters(write_checkpoint("run.h5")), "0.weight");
    assert_succeeded(RUN(PROGRAM, "convert", "run.h5", "w.safetensors", "--dtype", "bf16"));
    reel_params weights = reel_read_tensors("w.safetensors");
    assert_int_equal(reel_params_count(weights), 2);
    assert_same_bits(reel_params_get(weights, "0.weight"), reel_cast(weight, REEL_BF16));

    assert_ended(RUN(PROGRAM, "convert", "run.h5", "w.npy"), 2, "--tensor");
    assert_succeeded(RUN(PROGRAM, "convert", "run.h5", "w.npy", "--tensor", "0.weight"));
    assert_same_bits(reel_read_tensor("w.npy"), weight);
    assert_succeeded(RUN(PROGRAM, "convert", "run.h5", "s.npy", "--tensor", "optim/steps"));
    assert_values(reel_read_tensor("s.npy"), 0, 3);
    assert_succeeded(RUN(PROGRAM, "convert", "run.h5", "o.npz", "--group", "optim"));
    assert_values(reel_params_get(reel_read_tensors("o.npz"), "steps"), 0, 3);
    assert_ended(RUN(PROGRAM, "convert", "run.h5", "e.npz", "--group", "ema"), 1,
                 "no group \"ema\"");
    assert_false(file_exists("e.npz"));

    assert_int_equal(symlink("run.h5", "link.h5"), 0);
    assert_ended(RUN(PROGRAM, "convert", "run.h5", "link.h5"), 2, "another name");
    assert_printed(RUN(PROGRAM, "inspect", "run.h5"), "step: 3\n");
}

TEST(converts_a_table) {
    write_string("t.csv", "id;Mass\n9007199254740993;1,250\n");
    assert_ended(RUN(PROGRAM, "convert", "t.csv", "t.npy"), 1, "line 2, column 1 (id)", "i64");
    assert_ended(RUN(PROGRAM, "convert", "t.csv", "t.npy", "--ignore=id"), 1, "option decimal");
    assert_succeeded(RUN(PROGRAM, "convert", "t.csv", "t.npy", "--columns=mass", "--decimal=,"));
    assert_same_bits(reel_read_tensor("t.npy"), TENSOR(REEL_F64, REEL_SHAPE(1, 1), 1.25));
    assert_succeeded(RUN(PROGRAM, "convert", "t.csv", "t.h5", "--dtype=i64", "--decimal=."));
    assert_printed(RUN(PROGRAM, "inspect", "t.h5"), "1250  9007199254740993");
    assert_ended(RUN(PROGRAM, "inspect", "t.csv", "--dtype=f16"), 2, "f64, f32 or i64");
    assert_ended(RUN(PROGRAM, "convert", "t.h5", "u.csv"), 2, "no format that Reel writes");
}

TEST(info_describes_the_machine) {
    outcome run = RUN("env", "OMP_NUM_THREADS=3", "REEL_CPU=portable", PROGRAM, "info", "--json");
    assert_succeeded(run);
    json_t *facts = json_loads(run.out, 0, NULL);
    const char *name = "", *zlib = "", *tf32 = "", *bf16 = "";
    json_int_t threads = 0, free_bytes = 0, total_bytes = 0;
    assert_int_equal(json_unpack(facts, "{sI s{s{ss}} s[{ss sI sI s{s{ss} s{ss}}}]}", "threads",
                                 &threads, "libraries", "zlib", "version", &zlib, "devices", "name",
                                 &name, "free_bytes", &free_bytes, "total_bytes", &total_bytes,
                                 "precisions", "tf32", "level", &tf32, "bf16", "level", &bf16),
                     0);
    assert_int_equal(threads, 3);
    assert_string_equal(zlib, zlibVersion());
    assert_string_equal(name, "cpu");
    assert_in_range(total_bytes, 1, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    assert_in_range(free_bytes, 1, total_bytes);
    assert_string_equal(tf32, "unsupported");
    assert_string_equal(bf16, "emulated");
    json_decref(facts);
    assert_ended(RUN(PROGRAM, "info", "cpu"), 2, "takes no operand");
}

TEST(info_says_why_cuda_and_mpi_are_unavailable) {
    outcome run =
        RUN("env", "REEL_CUDA_MODULE=/no-cuda.so", "REEL_MPI_MODULE=/no-mpi.so", PROGRAM, "info");
    assert_printed(run, "CUDA: unavailable: the CUDA module", "cannot be loaded: /no-cuda.so",
                   "MPI: unavailable: Reel's MPI module cannot be loaded: /no-mpi.so",
                   "GiB free of");
    assert_string_equal(run.err, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(follows_the_conventions),
        FOLDER_CASE(inspects_ranges_exactly_and_names_safely),
        FOLDER_CASE(inspects_a_tensor_of_several_pieces),
        FOLDER_CASE(inspects_a_checkpoint_and_finds_damage),
        FOLDER_CASE(names_and_values_survive_every_format),
        FOLDER_CASE(takes_the_weights_of_a_checkpoint),
        FOLDER_CASE(converts_a_table),
        FOLDER_CASE(info_describes_the_machine),
        FOLDER_CASE(info_says_why_cuda_and_mpi_are_unavailable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
