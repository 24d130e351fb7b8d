/* A GPT-2 as Hugging Face's `transformers` keeps it: a folder with config.json, vocab.json,
 * merges.txt and model.safetensors. */
#ifndef EXAMPLES_GPT2_FOLDER_H
#define EXAMPLES_GPT2_FOLDER_H

#include "bpe.h"
#include "gpt_model.h"

typedef struct gpt2_folder {
    const char *path;
    struct json_t *settings; /* these three are kept for the export */
    bpe_bytes vocabulary, merges;
    gpt_config config;
    bpe tokenizer;
} gpt2_folder;

/* Reads all but the weights. Call gpt2_close whatever the outcome. */
gpt2_folder gpt2_open(const char *path);
void gpt2_close(gpt2_folder *folder);

/* The model of folder->config with the folder's weights, on the default device. */
reel_module gpt2_load(const gpt2_folder *folder);

/* Fills the folder `path` like `source`, but with the model's weights, which are plain. */
void gpt2_export(const gpt2_folder *source, reel_module model, const char *path);

#endif
