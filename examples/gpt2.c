/* Fine-tunes a pretrained GPT-2 on a text file, samples from it, and exports it for `transformers`.
 * Its linears can be quantized, and tuned through LoRA adapters. Under mpirun or srun, the ranks
 * share each batch. */
#include "gpt2_adapters.h"
#include "gpt2_folder.h"
#include "gpt_training.h"
#include "model_folder.h"
#include "whole_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static gpt_recipe recipe = {
    .steps = 100, .context = 128, .peak_rate = 5e-5, .validation_windows = 16};
static gpt_sampling sampling = {.temperature = 0.8, .top_k = 50};
static int64_t sample_length = 100;
static double dropout;
static bool recompute;
static const char *model_path, *export_path, *prompt, *weight_format;
static adapter_flags lora;

static const usage example = {
    .summary = "Samples from a pretrained GPT-2, after fine-tuning it if --data is given.",
    .data_help = "the text to fine-tune on, whose last tenth validates",
    .data_is_optional = true,
    .batch = 4,
    .own_flags =
        {
            {"model", "the folder of a GPT-2, as scripts/download-model makes it",
             .text = &model_path, .required = true},
            {"export", "a folder for the result, which transformers can load",
             .text = &export_path},
            {"steps", "length of the whole run", .integer = &recipe.steps, .least = 1},
            {"lr", "the learning rate's peak", .real = &recipe.peak_rate},
            {"context", "tokens in a window of the text", .integer = &recipe.context, .least = 1},
            {"validate", "on at most this many windows", .integer = &recipe.validation_windows,
             .least = 1},
            {"dropout", "probability of dropping", .real = &dropout},
            {"recompute", "trade time for memory: compute each block again in backward",
             .on = &recompute},
            {"quantize", "int8 or int4: hold the blocks' linears in that, frozen",
             .text = &weight_format},
            {"lora", "train only adapters of this rank; try --lr 1e-3", .integer = &lora.rank},
            {"load-adapters", "a file of adapters, or a checkpoint of a run with --lora",
             .text = &lora.load_path},
            {"save-adapters", "a .safetensors file for them alone", .text = &lora.save_path},
            {"merge", "fold the adapters into the weights; int4 ones become int8",
             .on = &lora.merge},
            {"sample", "tokens to generate at the end", .integer = &sample_length},
            {"prompt", "what the sample continues (default: a new document)", .text = &prompt},
            {"temperature", "of the sample; 0 takes the likeliest token",
             .real = &sampling.temperature},
            {"top-k", "sample among this many likeliest tokens", .integer = &sampling.top_k,
             .least = 1},
        },
};

static void read_data(gpt_run *run, const gpt2_folder *folder) {
    if (recipe.context > folder->config.context)
        reel_fail(REEL_ERROR_ARGUMENT, "--context is %" PRId64 ", but the model sees only %" PRId64,
                  recipe.context, folder->config.context);
    int64_t length = 0;
    char *bytes = read_whole_file(run->given->data, &length);
    run->recipe.heads = folder->config.heads;
    run->recipe.text_checksum = checksum_of(bytes, length);
    gpt_set_text(run, bpe_encode(&folder->tokenizer, bytes, length), "tokens");
    free(bytes);
}

static void print_loss(const gpt_run *run, const char *which) {
    double loss = reel_validate_with(&run->plan);
    if (reel_ok() && reel_world_rank() == 0)
        fprintf(stderr, "The %s model's validation loss is %.4f\n", which, loss);
}

static reel_fit_result fine_tune(gpt_run *run, reel_module model) {
    reel_seed(run->given->seed);
    gpt_prepare(run, model);
    print_loss(run, "pretrained");
    return gpt_train(run);
}

/* `transformers` takes neither packed weights nor adapters, so an export has them in its f32. */
static void finish_weights(const gpt_run *run, reel_module model) {
    if (lora.save_path && reel_world_rank() == 0)
        reel_write_tensors(reel_lora_state(model), lora.save_path);
    if (export_path) reel_dequantize_linears(model, REEL_F32);
    if (!run->adapters || !(export_path || lora.merge)) return;
    reel_merge_lora(model);
    if (run->given->data) print_loss(run, "merged");
}

static void print_sample(const flags *given, const bpe *tokenizer, reel_module model) {
    const char *start = prompt ? prompt : BPE_END_OF_TEXT;
    reel_tensor tokens = reel_cast(bpe_encode(tokenizer, start, (int64_t)strlen(start)), REEL_I64);
    reel_eval(model);
    reel_autocast(amp_for(model));
    reel_seed(given->seed);
    double began = seconds_now();
    reel_tensor sample = gpt_generate(model, tokens, sample_length, sampling);
    reel_synchronize(reel_default_device());
    double seconds = seconds_now() - began;
    if (reel_ok())
        fprintf(stderr, "Sampled %.1f tokens a second\n", (double)sample_length / seconds);
    if (prompt) bpe_print(tokenizer, tokens, stdout);
    bpe_print(tokenizer, sample, stdout);
    if (reel_ok()) putchar('\n');
}

static int use_model(const flags *given, gpt2_folder *folder) {
    bool leads = reel_world_rank() == 0;
    gpt_run run = {given, recipe};
    if (given->data) read_data(&run, folder);
    if (leads && export_path && !given->dry_run) prepare_export(folder->path, export_path);
    folder->config.dropout = dropout;
    folder->config.recompute = recompute;
    folder->config.quantized = recipe.quantized;
    reel_module model = gpt2_load(folder);
    if (leads && weight_format) print_weight_memory(model, &folder->config);
    reel_seed(given->seed);
    run.adapters = adapt(model, &lora);
    reel_fit_result result =
        given->data ? fine_tune(&run, model) : (reel_fit_result){REEL_FIT_FINISHED};
    if (!has_result(result)) return reel_fit_exit_status(result);
    finish_weights(&run, model);
    if (leads && export_path) gpt2_export(folder, model, export_path);
    if (leads && sample_length > 0) print_sample(given, &folder->tokenizer, model);
    if (given->data) gpt_print_figures(result);
    return reel_fit_exit_status(result);
}

int main(int argc, char **argv) {
    flags given = flags_parse(argc, argv, &example);
    recipe.quantized = parse_weight_format(weight_format);
    check_adapter_flags(&lora, &given);
    if (!reel_ok()) flags_refuse(given.program);
    reel_scope all = reel_scope_open();
    begin_run(&given);
    gpt2_folder folder = gpt2_open(model_path);
    int status = use_model(&given, &folder);
    gpt2_close(&folder);
    return end_run(all, status);
}
