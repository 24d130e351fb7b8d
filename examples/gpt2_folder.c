#include "gpt2_folder.h"

#include "model_folder.h"
#include "whole_file.h"

#include <stdlib.h>

/* Some files have "transformer." before their names, and some do not. */
static const char names[] =
    "transformer= wte=tokens wpe=positions h=blocks ln_f=norm lm_head=head "
    "ln_1=norm1 ln_2=norm2 mlp.c_fc=linear1 mlp.c_proj=linear2 "
    "attn.c_attn.weight=self_attn.in_proj_weight "
    "attn.c_attn.bias=self_attn.in_proj_bias attn.c_proj=self_attn.out_proj";
static const char stored_as_in_by_out[] = "blocks.*";
static const char causal_masks[] = "*.attn.bias *.attn.masked_bias";

static bpe_bytes read_inside(const char *folder, const char *name) {
    bpe_bytes file = {0};
    file.data = read_whole_file(INSIDE(folder, name), &file.length);
    return file;
}

static int64_t size_setting(const json_t *settings, const char *key) {
    json_int_t size = json_integer_value(json_object_get(settings, key));
    if (size >= 1 && size <= INT32_MAX) return size;
    reel_fail(REEL_ERROR_FORMAT, "config.json must give %s, from 1 to 2^31 - 1", key);
    return 1;
}

/* A setting that is absent has its usual value. This releases `choices`. */
static void require_setting(const json_t *settings, const char *key, json_t *choices) {
    const json_t *given = json_object_get(settings, key);
    bool found = !given;
    for (size_t i = 0; i < json_array_size(choices); i++)
        found |= json_equal(given, json_array_get(choices, i));
    char listed[128] = "";
    json_dumpb(choices, listed, sizeof listed - 1, 0);
    if (!found)
        reel_fail(REEL_ERROR_FORMAT,
                  "config.json is of a model that this is not: its %s must be one of %s", key,
                  listed);
    json_decref(choices);
}

static gpt_config read_config(const json_t *settings) {
    require_setting(settings, "model_type", json_pack("[s]", "gpt2"));
    require_setting(settings, "activation_function",
                    json_pack("[sss]", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"));
    require_setting(settings, "scale_attn_weights", json_pack("[b]", true));
    require_setting(settings, "scale_attn_by_inverse_layer_idx", json_pack("[b]", false));
    require_setting(settings, "tie_word_embeddings", json_pack("[b]", true));
    gpt_config config = {.vocabulary = size_setting(settings, "vocab_size"), .bias = true};
    config.context = size_setting(settings, "n_positions");
    config.width = size_setting(settings, "n_embd");
    config.heads = size_setting(settings, "n_head");
    config.layers = size_setting(settings, "n_layer");
    require_setting(settings, "n_inner", json_pack("[nI]", 4 * (json_int_t)config.width));
    const json_t *eps = json_object_get(settings, "layer_norm_epsilon");
    if (eps && !json_is_number(eps))
        reel_fail(REEL_ERROR_FORMAT, "config.json's layer_norm_epsilon is not a number");
    config.norm_eps = eps ? json_number_value(eps) : 1e-5;
    return config;
}

gpt2_folder gpt2_open(const char *path) {
    gpt2_folder folder = {path, read_settings(path)};
    folder.config = read_config(folder.settings);
    folder.vocabulary = read_inside(path, "vocab.json");
    folder.merges = read_inside(path, "merges.txt");
    folder.tokenizer = bpe_parse(folder.vocabulary, folder.merges);
    if (folder.tokenizer.size > folder.config.vocabulary)
        reel_fail(REEL_ERROR_FORMAT, "vocab.json has %d tokens, more than config.json's vocab_size",
                  folder.tokenizer.size);
    return folder;
}

void gpt2_close(gpt2_folder *folder) {
    json_decref(folder->settings);
    free(folder->vocabulary.data);
    free(folder->merges.data);
    bpe_free(&folder->tokenizer);
}

/* So that a wrong config.json is refused before its model fills the memory. */
static void check_size(const gpt2_folder *folder) {
    const gpt_config *c = &folder->config;
    double width = (double)c->width, stored = 0;
    double needed = ((double)(c->vocabulary + c->context) + 12 * width * (double)c->layers) * width;
    reel_scope scope = reel_scope_open();
    reel_archive file = reel_archive_open(folder->path);
    int tensors = reel_archive_count(file);
    for (int i = 0; i < tensors; i++) {
        reel_shape shape = reel_archive_at(file, i).shape;
        if (shape.rank == 2) stored += (double)(shape.dim[0] * shape.dim[1]);
    }
    if (needed > stored || c->layers > tensors)
        reel_fail(REEL_ERROR_FORMAT,
                  "config.json describes a larger model than the weights in %s are of",
                  folder->path);
    reel_scope_close(scope);
}

reel_module gpt2_load(const gpt2_folder *folder) {
    check_size(folder);
    reel_module model = reel_ok() ? gpt_new(&folder->config) : NULL;
    reel_load_weights(model, folder->path, .rename = names, .transpose = stored_as_in_by_out,
                      .ignore = causal_masks);
    return model;
}

/* `transformers` would otherwise round the weights to the dtype of the source's. */
static void export_settings(json_t *settings, const char *path) {
    json_object_del(settings, "torch_dtype");
    json_object_set_new(settings, "dtype", json_string("float32"));
    json_object_set_new(settings, "architectures", json_pack("[s]", "GPT2LMHeadModel"));
    write_settings(path, settings);
}

void gpt2_export(const gpt2_folder *source, reel_module model, const char *path) {
    reel_write_tensors(reel_export_weights(model, .prefix = "transformer", .rename = names,
                                           .transpose = stored_as_in_by_out),
                       INSIDE(path, "model.safetensors"));
    export_settings(source->settings, path);
    write_inside(path, "vocab.json", source->vocabulary.data, (size_t)source->vocabulary.length);
    write_inside(path, "merges.txt", source->merges.data, (size_t)source->merges.length);
}
