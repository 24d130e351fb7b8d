/* Trains a small GPT on any text file, and samples from it. The defaults are nanoGPT's CPU recipe.
 * Under mpirun or srun, the ranks share each batch. */
#include "gpt_model.h"
#include "gpt_training.h"
#include "text.h"

static gpt_config config = {.context = 64, .width = 128, .heads = 4, .layers = 4, .norm_eps = 1e-5};
static gpt_sampling sampling = {.temperature = 0.8, .top_k = 200};
static int64_t steps = 2000, sample_length = 300;
static double peak_rate = 1e-3;
static const char *prompt;

static const usage example = {
    .summary = "Trains a GPT on the first 90% of a text, validates it on the rest, and samples.",
    .data_help = "the text file, whose bytes are the tokens",
    .batch = 12,
    .own_flags =
        {
            {"steps", "length of the whole run", .integer = &steps, .least = 1},
            {"lr", "the learning rate's peak", .real = &peak_rate},
            {"layers", "transformer blocks", .integer = &config.layers, .least = 1},
            {"heads", "attention heads, which divide the width", .integer = &config.heads,
             .least = 1},
            {"width", "features of a token", .integer = &config.width, .least = 1},
            {"context", "tokens that the model sees", .integer = &config.context, .least = 1},
            {"dropout", "probability of dropping", .real = &config.dropout},
            {"recompute", "trade time for memory: compute each block again in backward",
             .on = &config.recompute},
            {"sample", "bytes to generate at the end", .integer = &sample_length},
            {"prompt", "what the sample continues (default: the text's first byte)",
             .text = &prompt},
            {"temperature", "of the sample; 0 takes the likeliest byte",
             .real = &sampling.temperature},
            {"top-k", "sample among this many likeliest bytes", .integer = &sampling.top_k,
             .least = 1},
        },
};

static void print_sample(const gpt_run *run, const text *data, reel_tensor beginning) {
    reel_eval(run->plan.model);
    reel_autocast(run->plan.amp);
    reel_seed(run->given->seed);
    reel_tensor parts[] = {beginning,
                           gpt_generate(run->plan.model, beginning, sample_length, sampling)};
    text_print(data, reel_cat(parts, 2, 0));
}

static int train_and_report(const flags *given) {
    text data = text_read(given->data);
    gpt_run run = {given,
                   {steps, config.context, config.heads, data.checksum, peak_rate,
                    .validation_windows = INT64_MAX}};
    gpt_set_text(&run, data.tokens, "bytes");
    /* A wrong prompt is found before training, not after. */
    reel_tensor beginning = prompt ? text_encode(&data, prompt)
                                   : reel_cast(reel_slice(data.tokens, 0, 0, 1, 1), REEL_I64);
    reel_seed(given->seed);
    config.vocabulary = data.vocabulary;
    reel_module model = gpt_new(&config);
    gpt_initialise(model, config.layers);
    gpt_prepare(&run, model);
    reel_fit_result result = gpt_train(&run);
    if (has_result(result)) {
        if (reel_world_rank() == 0 && sample_length > 0) print_sample(&run, &data, beginning);
        gpt_print_figures(result);
    }
    return reel_fit_exit_status(result);
}

int main(int argc, char **argv) {
    flags given = flags_parse(argc, argv, &example);
    reel_scope all = reel_scope_open();
    begin_run(&given);
    return end_run(all, train_and_report(&given));
}
