/* Datasets that stay in their files: arrays of any format, and streams of tokens. */
#ifndef REEL_DATA_SOURCES_H
#define REEL_DATA_SOURCES_H

#include <reel/data.h>

REEL_BEGIN_DECLS

#define REEL_MAX_FIELD_PATTERNS 16

/* Which of a file's entries become fields. If none is given, all do. */
typedef struct reel_dataset_open_options {
    size_t struct_size;
    const char *x, *y; /* the entries to serve as the fields of these names */
    /* Others, each a name or a shell pattern, such as "mask" or "train_*". */
    const char *fields[REEL_MAX_FIELD_PATTERNS];
} reel_dataset_open_options;

/* Samples are the slices along axis 0 of the entries in a file (reel/files.h), which stays open:
 * each batch is read when it is needed. A field has its entry's name, with '.' for '/'. The one
 * nameless array of a file such as labels.npy is named after it: "labels". */
#define reel_dataset_open(...) \
    REEL_CALL1_(reel_dataset_open_with, reel_dataset_open_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_dataset reel_dataset_open_with(const char *path,
                                             const reel_dataset_open_options *options);
REEL_API void reel_dataset_open_defaults(reel_dataset_open_options *options, size_t size);

/* Two datasets of one size side by side: a sample has the fields of both, whose names must differ.
 */
REEL_API reel_dataset reel_dataset_zip(reel_dataset first, reel_dataset second);

typedef struct reel_dataset_tokens_options {
    size_t struct_size;
    int64_t context; /* the tokens in a sample */
    /* Of a raw file's little-endian tokens, such as "u8", "u16", "u32" or "i32". The headers of
     * .npy and llm.c files give their own. */
    const char *type;
    int64_t skip; /* the bytes of any other header, at the start of each raw file */
    /* If not 0, the stream is cut into this many lanes, and row i of each batch continues row i of
     * the one before. The loader's .batch_size must equal it, and the order must stay as it is. */
    int64_t lanes;
} reel_dataset_tokens_options;

/* `files` is a file, a shell pattern, or a folder of .bin and .npy files. They make one stream, in
 * the order of the bytes of their paths. Field x of sample i is its `context` tokens from
 * i * context on, and y is the same one token later. Both are i64. */
#define reel_dataset_tokens(...)                                                          \
    REEL_CALL1_(reel_dataset_tokens_with, reel_dataset_tokens_options, REEL_NO_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_dataset reel_dataset_tokens_with(const char *files,
                                               const reel_dataset_tokens_options *options);
REEL_API void reel_dataset_tokens_defaults(reel_dataset_tokens_options *options, size_t size);

REEL_END_DECLS
#endif
