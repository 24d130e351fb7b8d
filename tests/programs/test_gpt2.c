/* The GPT-2 example on a tiny folder that is written here. tests/pretrained/ has the real model. */
#include "examples/bpe.h"
#include "tests/programs/inputs.h"
#include "tests/programs/process.h"
#include "tests/programs/tiny_tokenizer.h"

#include <string.h>
#include <sys/stat.h>

enum { FAILED = 1, WRONG_USAGE = 2 };

static bpe parse(const char *vocabulary, const char *merges) {
    return bpe_parse((bpe_bytes){(char *)vocabulary, (int64_t)strlen(vocabulary)},
                     (bpe_bytes){(char *)merges, (int64_t)strlen(merges)});
}

TEST(merges_go_by_rank_and_stay_within_words) {
#define assert_tokens(text, ...) \
    assert_values(bpe_encode(&tokenizer, text, sizeof(text) - 1), 0, __VA_ARGS__)
    bpe tokenizer = parse(vocabulary_with(MERGED_NAMES), MERGES);
    assert_tokens("abc ab", 'a', BC, ' ', AB);
    assert_tokens("aaaaaaa", AAAA, AA, 'a');
    assert_tokens("a's!'s", 'a', QUOTE_S, '!', '\'', 's');
    assert_tokens("b   a  ", 'b', SPACES, SPACE_A, SPACES);
    assert_tokens("\xC3\xA9's", 0xC3, 0xA9, QUOTE_S); /* after a letter, and not a sign */
    assert_tokens("a<|endoftext|>a<|", 'a', END_OF_TEXT, 'a', '<', '|');
    assert_tokens("\x80zaa\xFF\0\xED\xA0\x80zaa\xE2\x82", 0x80, 'z', AA, 0xFF, 0, 0xED, 0xA0, 0x80,
                  'z', AA, 0xE2, 0x82);
    assert_int_equal(reel_numel(bpe_encode(&tokenizer, "", 0)), 0);

    static char long_word[200000];
    memset(long_word, 'a', sizeof long_word);
    assert_same_bits(bpe_encode(&tokenizer, long_word, sizeof long_word),
                     reel_full(REEL_SHAPE(sizeof long_word / 4), AAAA, REEL_I32));
    bpe_free(&tokenizer);
}

TEST(a_tokenizer_may_be_saved_as_on_windows) {
    static char vocabulary[1 << 14];
    snprintf(vocabulary, sizeof vocabulary, "\xEF\xBB\xBF%s\r\n", vocabulary_with(MERGED_NAMES));
    bpe tokenizer = parse(vocabulary, "\xEF\xBB\xBF"
                                      "a a\r\na b\r\n");
    assert_tokens("aa ab", AA, ' ', AB);
    bpe_free(&tokenizer);
}

static void check_refused(const char *vocabulary, const char *merges, const char *message) {
    bpe tokenizer = parse(vocabulary, merges);
    assert_error(REEL_ERROR_FORMAT, message);
    bpe_free(&tokenizer);
}

TEST(a_wrong_tokenizer_is_refused) {
    check_refused("{\n\"a\": ", "", "vocab.json is not JSON: line 2");
    check_refused("[]", "", "not an object");
    check_refused("{}", "", "no token for the byte 0x00");
    check_refused(vocabulary_with("\"aa\": 256"), "", "no token <|endoftext|>");
    check_refused(vocabulary_with("\"aa\": 255"), "", "\"aa\" a number of its own");
    check_refused(vocabulary_with("\"\\u001b\": 257"), "", "\"\\x1");
    check_refused(vocabulary_with(MERGED_NAMES), "a a\n\na c\n", "line 3 of merges.txt");
    check_refused(vocabulary_with(MERGED_NAMES), "aa", "line 1 of merges.txt");
}

static void write_to(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

#define CONFIG(more)                                                                        \
    "{\"model_type\": \"gpt2\", \"vocab_size\": 266, \"n_positions\": 24, \"n_embd\": 16, " \
    "\"n_head\": 2, \"layer_norm_epsilon\": 0.01, " more "}"

/* Values with no pattern, which do not depend on Reel's random numbers. */
static void add_weight(reel_params list, const char *name, reel_shape shape) {
    int64_t count = shape.dim[0] * (shape.rank == 2 ? shape.dim[1] : 1);
    reel_tensor n = reel_add(reel_arange(count, REEL_F64), reel_integer(reel_params_count(list)));
    reel_tensor values = reel_mul(reel_sin(reel_mul(n, n)), reel_scalar(0.75));
    reel_params_add(list, name, reel_reshape(reel_cast(values, REEL_F32), shape));
}

static void add_layer(reel_params list, const char *path, int64_t inputs, int64_t outputs) {
    char name[64];
    snprintf(name, sizeof name, "%s.weight", path);
    add_weight(list, name, inputs ? REEL_SHAPE(inputs, outputs) : REEL_SHAPE(outputs));
    snprintf(name, sizeof name, "%s.bias", path);
    add_weight(list, name, REEL_SHAPE(outputs));
}

/* No token comes twice, so each tells the next. */
#define DOCUMENT "Zw\xC3\xB6lf bc's,aaaa!\r\n<|endoftext|>"

/* Returns the weights, less the causal mask that the file has too. */
static reel_params write_model(void) {
    reel_params weights = reel_params_new(), stored = reel_params_new();
    add_weight(weights, "wte.weight", REEL_SHAPE(TOKENS + 2, 16));
    add_weight(weights, "wpe.weight", REEL_SHAPE(24, 16));
    add_layer(weights, "h.0.ln_1", 0, 16);
    add_layer(weights, "h.0.attn.c_attn", 16, 48);
    add_layer(weights, "h.0.attn.c_proj", 16, 16);
    add_layer(weights, "h.0.ln_2", 0, 16);
    add_layer(weights, "h.0.mlp.c_fc", 16, 64);
    add_layer(weights, "h.0.mlp.c_proj", 64, 16);
    add_layer(weights, "ln_f", 0, 16);
    for (int i = 0; i < reel_params_count(weights); i++)
        reel_params_add(stored, reel_params_name(weights, i), reel_params_at(weights, i));
    reel_params_add(stored, "h.0.attn.bias", reel_ones(REEL_SHAPE(1, 1, 24, 24), REEL_F32));
    assert_int_equal(mkdir("tiny", 0777), 0);
    reel_write_tensors(stored, "tiny/model.safetensors");
    write_to("tiny/config.json", CONFIG("\"n_layer\": 1"));
    write_to("tiny/vocab.json", vocabulary_with(MERGED_NAMES));
    write_to("tiny/merges.txt", MERGES);
    write_text(DOCUMENT, 40);
    return weights;
}

#define TUNE(...)                                                                           \
    RUN(PROGRAM, "--model", "tiny", "--data", "text.txt", "--context", "24", "--precision", \
        "fp32", "--lr", "0.03", __VA_ARGS__)

TEST(fine_tunes_and_the_export_recites) {
    write_model();
    outcome run = TUNE("--steps", "150", "--export", "tuned", "--sample", "0");
    assert_succeeded(run);
    /* As transformers 5.27 computes it, from this folder and text. */
    assert_float_equal(number_after(run.err, "validation loss is "), 7.2202, 2e-4);
    assert_true(number_after(run.out, " val_loss=") < 0.3);
    run =
        RUN(PROGRAM, "--model", "tuned", "--prompt", "Zw", "--temperature", "0", "--sample", "28");
    assert_succeeded(run);
    assert_string_equal(run.out, DOCUMENT DOCUMENT "\n");
}

TEST(an_export_has_the_names_and_layouts_of_its_source) {
    reel_params weights = write_model(), expected = reel_params_new();
    reel_params_extend(expected, "transformer", weights);
    assert_succeeded(RUN(PROGRAM, "--model", "tiny", "--export", "copy", "--top-k", "999"));
    reel_params exported = reel_read_tensors("copy");
    assert_int_equal(reel_params_count(exported), reel_params_count(expected));
    for (int i = 0; i < reel_params_count(expected); i++)
        assert_same_bits(reel_params_get(exported, reel_params_name(expected, i)),
                         reel_params_at(expected, i));
}

TEST(resumes_exactly) {
#define WITH_DROPOUT(...) TUNE("--steps", "6", "--dropout", "0.1", __VA_ARGS__)
    write_model();
    assert_succeeded(WITH_DROPOUT("--checkpoint", "unbroken.h5"));
    assert_succeeded(WITH_DROPOUT("--checkpoint", "run.h5", "--stop-after", "2"));
    assert_ended(WITH_DROPOUT("--checkpoint", "run.h5", "--context", "8"), FAILED, "context");
    assert_ended(WITH_DROPOUT("--checkpoint", "run.h5"), 0, "resumed from run.h5 at step 2");
    assert_true(same_checkpoints("run.h5", "unbroken.h5"));
}

#define ON_INT4(...) TUNE("--quantize", "int4", "--sample", "0", __VA_ARGS__)

static double final_loss(outcome run) {
    assert_succeeded(run);
    return number_after(run.out, " val_loss=");
}

TEST(lora_on_int4_learns_and_its_adapters_load_and_merge) {
    write_model();
    outcome run = ON_INT4("--lora", "4", "--steps", "40", "--save-adapters", "a.safetensors",
                          "--export", "tuned");
    double tuned = final_loss(run);
    assert_true(tuned < number_after(run.err, "pretrained model's validation loss is ") - 1.5);
    assert_int_equal(reel_params_count(reel_read_tensors("a.safetensors")), 4 * 3);
    assert_float_equal(final_loss(TUNE("--model", "tuned", "--stop-after", "0")), tuned, 2e-4);

    run = ON_INT4("--load-adapters", "a.safetensors", "--stop-after", "0", "--merge");
    assert_float_equal(final_loss(run), tuned, 0);
    double rounded_again = number_after(run.err, "merged model's validation loss is ");
    assert_float_equal(rounded_again, tuned, 0.02);
}

TEST(lora_resumes_from_a_checkpoint_without_the_base) {
#define WITH_LORA(...) ON_INT4("--lora", "2", "--steps", "4", "--recompute", __VA_ARGS__)
    write_model();
    assert_succeeded(WITH_LORA("--checkpoint", "unbroken.h5"));
    assert_succeeded(WITH_LORA("--checkpoint", "run.h5", "--stop-after", "2"));
    assert_ended(WITH_LORA("--checkpoint", "run.h5", "--quantize", "int8"), FAILED, "quantized");
    assert_succeeded(WITH_LORA("--checkpoint", "run.h5"));
    assert_true(same_checkpoints("run.h5", "unbroken.h5"));
    reel_archive file = reel_archive_open("run.h5");
    for (int i = 0; i < reel_archive_count(file); i++)
        assert_null(strstr(reel_archive_at(file, i).name, "weight"));
}

static void check_config_refused(const char *config, const char *message) {
    write_to("tiny/config.json", config);
    assert_ended(RUN(PROGRAM, "--model", "tiny"), FAILED, message);
}

TEST(wrong_input_is_named) {
    write_model();
    assert_ended(RUN(PROGRAM), WRONG_USAGE, "--model must name the folder");
    assert_ended(RUN(PROGRAM, "--model", "tiny", "--checkpoint", "run.h5"), WRONG_USAGE, "--data");
    assert_ended(RUN(PROGRAM, "--model", "none"), FAILED, "cannot read none/config.json");
    assert_ended(TUNE("--context", "25"), FAILED, "the model sees only 24");
    assert_ended(TUNE("--export", "./tiny/"), FAILED, "would overwrite the pretrained model");
    assert_ended(TUNE("--export", "text.txt"), FAILED, "cannot export to text.txt");
    assert_ended(TUNE("--quantize", "int2"), WRONG_USAGE, "int8 or int4");
    assert_ended(TUNE("--merge"), WRONG_USAGE, "needs --lora or --load-adapters");
    assert_ended(TUNE("--lora", "2", "--save-adapters", "none/a.safetensors"), WRONG_USAGE,
                 "cannot save adapters");
    assert_ended(TUNE("--load-adapters", "tiny/model.safetensors"), FAILED, "has no adapter");
    write_text("aaaa ", 10);
    assert_ended(TUNE("--steps", "1"), FAILED, "text.txt has 20 tokens");
    check_config_refused(CONFIG("\"layers\": 1"), "must give n_layer");
    check_config_refused(CONFIG("\"n_layer\": 2000000000"), "describes a larger model");
    check_config_refused(CONFIG("\"n_layer\": 1, \"activation_function\": \"relu\""),
                         "activation_function must be one of [\"gelu_new\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(merges_go_by_rank_and_stay_within_words),
        CASE(a_tokenizer_may_be_saved_as_on_windows),
        CASE(a_wrong_tokenizer_is_refused),
        FOLDER_CASE(fine_tunes_and_the_export_recites),
        FOLDER_CASE(an_export_has_the_names_and_layouts_of_its_source),
        FOLDER_CASE(resumes_exactly),
        FOLDER_CASE(lora_on_int4_learns_and_its_adapters_load_and_merge),
        FOLDER_CASE(lora_resumes_from_a_checkpoint_without_the_base),
        FOLDER_CASE(wrong_input_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
