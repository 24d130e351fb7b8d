#include "tests/programs/process.h"

#include "io/hdf5.h"

#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define DIFF(...) RUN(PROGRAM, "diff", __VA_ARGS__)
#define HOSTILE "<script>'\"&\x1b[2J\x7f\xff"

static void check_said(outcome result, int status, const char *const *texts) {
    assert_ended(result, status, "");
    for (; *texts; texts++)
        if (!strstr(result.out, *texts)) fail_msg("no \"%s\" in:\n%s", *texts, result.out);
    for (const char *at = result.out; *at; at++)
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
}
#define assert_said(result, status, ...) check_said(result, status, COMMAND(__VA_ARGS__))

static void write_string(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

typedef struct recipe {
    int steps, batch;
    double eps, lr;
    const char *checkpoint;
} recipe;

static void train(const char *path, recipe how) {
    reel_scope scope = reel_scope_open();
    reel_seed(1);
    reel_module net = reel_sequential(reel_nn_linear(3, 4), reel_nn_layer_norm(4, .eps = how.eps),
                                      reel_nn_linear(4, 2));
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = how.lr);
    reel_recorder recorder = reel_record(net, path, .optim = adamw);
    for (int step = 0; step < how.steps; step++) {
        reel_tensor y = reel_forward(net, reel_randn(REEL_SHAPE(how.batch, 3), REEL_F32));
        reel_backward(reel_sum(reel_mul(y, y), REEL_ALL_AXES, false));
        reel_optim_step(adamw);
        assert_int_equal(reel_record_step(recorder), REEL_OK);
    }
    if (how.checkpoint)
        reel_checkpoint_save(reel_checkpoint_new(how.checkpoint, .model = net, .optim = adamw));
    assert_int_equal(reel_scope_close(scope), REEL_OK);
}

/* A recording of one output, as another framework would write it. */
static void write_recording(const char *path, int version, int rank, int ranks, const char *module,
                            double value) {
    rl_file file = {open(path, O_RDWR | O_CREAT | O_TRUNC, 0600), path};
    rl_hdf5 *hdf5 = rl_hdf5_create(&file, 0);
    const rl_attribute root[] = {
        {"reel_recording", NULL, version}, {"rank", NULL, rank}, {"ranks", NULL, ranks}};
    const rl_attribute entry[] = {{"phase", "forward"},
                                  {"role", "output"},
                                  {"name", "0"},
                                  {"module", module},
                                  {"kind", module}};
    rl_hdf5_add_attributes(hdf5, "/", root, RL_COUNT(root));
    rl_hdf5_add_group(hdf5, "steps");
    rl_hdf5_add_group(hdf5, "steps/0");
    rl_hdf5_add_tensor(hdf5, "steps/0/0", VECTOR(1, value));
    rl_hdf5_add_attributes(hdf5, "steps/0/0", entry, RL_COUNT(entry));
    assert_true(rl_hdf5_close(hdf5));
    rl_file_close(&file);
}

TEST(finds_the_layer_in_two_recordings) {
    train("a.h5", (recipe){2, 5, 1e-5, 0.01});
    train("eps.h5", (recipe){2, 5, 1e-3, 0.01});
    train("lr.h5", (recipe){2, 5, 1e-5, 0.0101});
    assert_said(DIFF("a.h5", "a.h5"), 0, "of 2 steps element by element, at f32", "\nEqual\n");
    assert_said(DIFF("a.h5", "eps.h5"), 1, "  1 (LayerNorm)  <- first forward\n",
                "First forward: 1 (LayerNorm), step 0\n  output: ", " of [5, 4]: ",
                "Different: first in the forward pass, at 1\n");
    assert_said(DIFF("a.h5", "lr.h5"), 1, "first in the update, at 0\n", "change of 0.weight");
    assert_said(DIFF("a.h5", "eps.h5", "--include", "0", "--steps", "1", "--precision", "bf16",
                     "--mode", "abs-mean"),
                0, "of 1 step by their absolute means, at bf16");
    assert_said(DIFF("a.h5", "eps.h5", "--rtol", "0.5", "--atol", "1"), 0, "rtol 0.5 and atol 1");
}

TEST(names_the_cause_of_a_mismatch) {
    train("a.h5", (recipe){2, 5, 1e-5, 0.01, "run.h5"});
    train("short.h5", (recipe){1, 6, 1e-5, 0.01});
    assert_ended(DIFF("a.h5", "short.h5"), 2, "steps differ: 2 in a.h5, and 1 in short.h5");
    assert_ended(DIFF("a.h5", "short.h5", "--steps", "2"), 2, "short.h5 has only 1 of the 2");
    assert_ended(DIFF("a.h5", "short.h5", "--steps", "1"), 2, "input of the model", "[6, 3]");
    assert_ended(DIFF("run.h5", "a.h5"), 2, "a.h5 is a recording, but run.h5 is not", "checkpoint");
    reel_write_tensors(VECTOR(1), "plain.h5");
    assert_ended(DIFF("a.h5", "plain.h5"), 2, "plain.h5 is not: it is plain hdf5");
    write_recording("new.h5", 2, 0, 1, "fc", 1);
    assert_ended(DIFF("a.h5", "new.h5"), 2, "new.h5 is a recording of version 2");
    write_recording("other.h5", 1, 0, 1, "fc", 1);
    assert_ended(DIFF("short.h5", "other.h5"), 2, "nothing in common", "module fc");
    assert_ended(DIFF("a.h5", "absent.h5"), 2, "cannot open absent.h5");
    assert_int_equal(truncate("short.h5", 3000), 0);
    assert_ended(DIFF("a.h5", "short.h5"), 2, "short.h5", "truncated");
    assert_int_equal(truncate("run.h5", 3000), 0);
    assert_ended(DIFF("run.h5", "run.h5"), 2, "run.h5 is ");
}

TEST(compares_each_rank) {
    write_recording("a.rank0.h5", 1, 0, 2, "fc", 1);
    write_recording("a.rank1.h5", 1, 1, 2, "fc", 2);
    write_recording("b.rank0.h5", 1, 0, 2, "fc", 1);
    write_recording("alone.h5", 1, 0, 1, "fc", 1);
    assert_ended(DIFF("a.h5", "b.h5"), 2, "cannot open b.rank1.h5");
    write_recording("b.rank1.h5", 1, 1, 4, "fc", 3);
    assert_ended(DIFF("a.h5", "b.h5"), 2, "b.rank1.h5 is of another run", "rank 1 of 4");
    write_recording("b.rank1.h5", 1, 1, 2, "fc", 3);
    assert_said(DIFF("a.h5", "b.h5"), 1, "step 0, rank 1\n", "on 2 ranks");
    assert_said(DIFF("a.h5", "b.h5", "--rank", "0"), 0, "Equal");
    assert_ended(DIFF("a.h5", "b.h5", "--rank", "2"), 2, "a.h5 has no rank 2");
    assert_ended(DIFF("a.h5", "alone.h5"), 2, "ranks differ: 2 in a.h5, and 1 in alone.h5");
    assert_said(DIFF("a.h5", "alone.h5", "--rank", "0"), 0, "Equal");
    assert_said(DIFF("a.rank0.h5", "a.rank1.h5"), 1, "A is of rank 0, and B of rank 1");
}

TEST(keeps_odd_names_and_nan_harmless) {
    write_recording("a.h5", 1, 0, 1, HOSTILE, 1);
    write_recording("<b>.h5", 1, 0, 1, HOSTILE, NAN);
    assert_said(DIFF("a.h5", "<b>.h5"), 1, "\\x1b[2J\\x7f\\xff", "1 in A and nan in B");
    outcome result = DIFF("a.h5", "<b>.h5", "--json", "--html", "page.html");
    assert_said(result, 1, "\"equal\": false");
    json_t *report = json_loads(result.out, 0, NULL);
    const char *cause = NULL, *module = NULL, *b = NULL;
    int index = 0;
    assert_int_equal(json_unpack(report, "{s{ss ss ss s[i]}}", "first", "cause", &cause, "module",
                                 &module, "b", &b, "index", &index),
                     0);
    assert_string_equal(cause, "not_finite");
    assert_string_equal(module, "<script>'\"&\\x1b[2J\\x7f\\xff");
    assert_string_equal(b, "nan");
    assert_int_equal(index, 1);
    json_decref(report);
    assert_succeeded(RUN("grep", "-qF", "&#60;script&#62;&#39;&#34;&#38;\\x1b", "page.html"));
    assert_ended(RUN("grep", "-aE", "<script|<b>\\.h5|://|src=|\x1b", "page.html"), 1, "");
}

TEST(compares_checkpoints_exactly) {
    train("r.h5", (recipe){1, 5, 1e-5, 0.01, "a.h5"});
    train("r.h5", (recipe){1, 5, 1e-5, 0.01, "same.h5"});
    train("r.h5", (recipe){1, 5, 1e-5, 0.010000001, "near.h5"});
    train("r.h5", (recipe){2, 5, 1e-5, 0.01, "later.h5"});
    assert_said(DIFF("a.h5", "same.h5"), 0, "exactly.\nEqual");
    assert_said(DIFF("a.h5", "near.h5"), 1, "optim/groups.0.lr: 0.01 in A and 0.010000001 in B");
    assert_said(DIFF("a.h5", "near.h5", "--precision", "f32"), 0, "Equal");
    assert_said(DIFF("a.h5", "near.h5", "--precision", "fp16"), 0, "at f16 precision");
    assert_said(DIFF("a.h5", "near.h5", "--precision", "fp8"), 0, "at f8_e4m3 precision");
    assert_said(DIFF("a.h5", "later.h5", "--exclude", "model *.exp_avg*", "--rtol", "9"), 1,
                "optim/steps: 1 in A and 2 in B", "rng/counter");
    assert_ended(DIFF("a.h5", "same.h5", "--steps", "1"), 2, "for recordings");
    assert_succeeded(RUN(PROGRAM, "convert", "a.h5", "half.safetensors", "--dtype", "bf16"));
    assert_said(DIFF("a.h5", "half.safetensors"), 1, "\n  0.weight: 12 of 12 elements differ");
    assert_said(DIFF("a.h5", "half.safetensors", "--precision", "bf16"), 0, "only the model's");
}

TEST(lists_what_is_missing_extra_or_misshapen) {
    reel_tensor one = VECTOR(1);
    const reel_named_tensor a[] = {{"g/same", one}, {"gone", one}, {"grown", one}, {"half", one}};
    const reel_named_tensor b[] = {
        {"g.same", one}, {"new", one}, {"grown", VECTOR(1, 1)}, {"half", reel_cast(one, REEL_F16)}};
    reel_write_named(a, 4, "a.h5");
    reel_write_named(b, 4, "b.npz");
    assert_said(DIFF("a.h5", "b.npz", "--html", "page.html"), 1, "Missing from B:\n  gone\n\n",
                "Extra in B:\n  new\n\n", "grown: the shape is [1] in A and [2] in B",
                "half: equal values, but f32 in A and f16 in B", "Different: in 4 entries");
    assert_said(DIFF("a.h5", "b.npz", "--rename", "gone=new", "--exclude", "grown", "--rtol", "0"),
                0, "Compared 3 tensors");
    reel_write_tensors(one, "lone.npy");
    assert_ended(DIFF("a.h5", "lone.npy"), 2, "nothing in common", "g/same", "value");
}

TEST(reads_a_map_file) {
    reel_tensor weight = TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 2, 3, 4);
    const reel_named_tensor a = {"blocks.7.fc.weight", weight};
    const reel_named_tensor b = {"net.h7.dense.weight", reel_transpose(weight, 0, 1)};
    reel_write_named(&a, 1, "a.safetensors");
    reel_write_named(&b, 1, "b.safetensors");
    write_string("map", "\xEF\xBB\xBF# ours = \"theirs\" = fine\r\n^ = net\r\n\r\n"
                        "  blocks.*=h*   # numbered\r\nfc\t= dense\r\ntranspose *.fc.weight");
    assert_said(DIFF("a.safetensors", "b.safetensors", "--map", "map"), 0, "Compared 1 tensor ");
    assert_said(DIFF("a.safetensors", "b.safetensors", "--rename", "blocks.7.fc=net.h7.dense",
                     "--transpose", "net"),
                0, "Equal");
    write_string("map", "fc = dense\nblocks -> h\n");
    assert_ended(DIFF("a.safetensors", "b.safetensors", "--map", "map"), 2, "map, line 2: write");
    write_string("map", "caf\xE9 = bar\n");
    assert_ended(DIFF("a.safetensors", "b.safetensors", "--map", "map"), 2, "Save the map");
}

TEST(exits_with_2_on_any_trouble) {
    reel_write_tensors(VECTOR(1), "a.npy");
    assert_said(DIFF("--help"), 0, "A B", "--transpose PATTERNS  ");
    assert_ended(DIFF("a.npy"), 2, "takes A B");
    assert_ended(DIFF("a.npy", "a.npy", "--rtol", "-1"), 2, "--rtol takes a number from 0");
    assert_ended(DIFF("a.npy", "a.npy", "--mode", "max"), 2, "--mode takes");
    assert_ended(DIFF("a.npy", "a.npy", "--precision", "i8"), 2, "--precision takes");
    assert_ended(DIFF("a.npy", "a.npy", "--html", "a.npy"), 2, "ends in .html");
    assert_ended(DIFF("a.npy", "a.npy", "--html", "no/page.html"), 2, "no/page.html");
    assert_ended(RUN("sh", "-c", "\"$0\" diff a.npy a.npy >/dev/full", PROGRAM), 2, "cannot write");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(finds_the_layer_in_two_recordings),
        FOLDER_CASE(names_the_cause_of_a_mismatch),
        FOLDER_CASE(compares_each_rank),
        FOLDER_CASE(keeps_odd_names_and_nan_harmless),
        FOLDER_CASE(compares_checkpoints_exactly),
        FOLDER_CASE(lists_what_is_missing_extra_or_misshapen),
        FOLDER_CASE(reads_a_map_file),
        FOLDER_CASE(exits_with_2_on_any_trouble),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
