/* Writing one safetensors file, or shards and their index. */
#include "io/paths.h"
#include "io/pieces.h"
#include "io/printable.h"
#include "io/replace.h"
#include "io/safetensors/safetensors.h"

#include <errno.h>
#include <fnmatch.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define EXTENSION ".safetensors"

static int64_t bytes_of(const rl_named_tensor *named) {
    return rl_bytes_as(named->tensor, named->dtype);
}

/* The widest elements come first, so that every tensor is aligned. Release with free. */
static int64_t *lay_out(const rl_named_tensor *tensors, int count) {
    int64_t *offsets = rl_calloc((size_t)count, sizeof *offsets), end = 0;
    for (size_t size = 8; offsets && size > 0; size /= 2)
        for (int i = 0; i < count; i++) {
            if (reel_dtype_size(tensors[i].dtype) != size) continue;
            offsets[i] = end;
            end += bytes_of(&tensors[i]);
        }
    return offsets;
}

/* NULL if there is no memory. */
static json_t *describe(const rl_named_tensor *named, json_int_t offset) {
    char dtype[8] = "";
    const char *name = reel_dtype_name(named->dtype);
    for (int i = 0; name[i]; i++) dtype[i] = (char)(name[i] >= 'a' ? name[i] - 'a' + 'A' : name[i]);
    reel_shape shape = reel_shape_of(named->tensor);
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        if (json_array_append_new(sizes, json_integer(shape.dim[axis])) != 0) {
            json_decref(sizes);
            return NULL;
        }
    return json_pack("{ss so s[II]}", "dtype", dtype, "shape", sizes, "data_offsets", offset,
                     offset + bytes_of(named));
}

/* Takes over `value`. */
static void set_member(json_t *object, const char *name, json_t *value) {
    bool had_memory = object && value;
    if (json_object_set_new(object, name, value) == 0) return;
    if (had_memory)
        reel_fail(REEL_ERROR_ARGUMENT, "safetensors needs names in UTF-8, and %s is not",
                  RL_PRINTABLE(name));
    else
        reel_fail(REEL_ERROR_MEMORY, "out of host memory to describe %s", RL_PRINTABLE(name));
}

/* Takes over `json`, and writes it padded to a multiple of 8 bytes. Returns that length. */
static int64_t write_json(const rl_file *file, int64_t offset, json_t *json, size_t flags) {
    char *text = reel_ok() ? json_dumps(json, flags) : NULL;
    json_decref(json);
    int64_t length = text ? (int64_t)strlen(text) : 0, padded = rl_round_up(length, 8);
    if (RL_REQUIRE(text, REEL_ERROR_MEMORY, "out of host memory to write %s", file->path) &&
        RL_REQUIRE(padded <= RL_MAX_HEADER_BYTES, REEL_ERROR_ARGUMENT,
                   "the JSON of %s would pass the limit of %d bytes", file->path,
                   RL_MAX_HEADER_BYTES) &&
        rl_check_io(rl_file_write(file, offset, text, (size_t)length), "write", file->path))
        rl_check_io(rl_file_write(file, offset + length, "       ", (size_t)(padded - length)),
                    "write", file->path);
    free(text);
    return padded;
}

static void write_contents(const rl_file *file, const rl_named_tensor *tensors, int count) {
    int64_t *offsets = lay_out(tensors, count);
    if (!offsets) return;
    json_t *header = json_object();
    set_member(header, RL_METADATA_KEY, json_pack("{ss}", "format", "pt")); /* for transformers */
    for (int i = 0; i < count; i++)
        if (RL_REQUIRE(strcmp(tensors[i].name, RL_METADATA_KEY) != 0, REEL_ERROR_ARGUMENT,
                       "safetensors reserves the name " RL_METADATA_KEY))
            set_member(header, tensors[i].name, describe(&tensors[i], offsets[i]));
    int64_t length = write_json(file, sizeof length, header, JSON_COMPACT);
    rl_check_io(rl_file_write(file, 0, &length, sizeof length), "write", file->path);
    for (int i = 0; i < count; i++)
        rl_write_pieces(file, (int64_t)sizeof length + length + offsets[i], tensors[i].tensor,
                        tensors[i].dtype);
    free(offsets);
}

static void write_file(const char *path, const rl_named_tensor *tensors, int count) {
    rl_replacement replacement;
    if (rl_replace_begin(&replacement, path)) write_contents(&replacement.file, tensors, count);
    rl_replace_end(&replacement);
}

/* Shards never overwrite shards: they take names that are free, and the one rename of the index
 * then puts the whole new model in the old one's place. */
typedef struct shard_set {
    const char *path;
    int folder_length, stem_end; /* of the parts of "FOLDER/STEM.safetensors" */
    int count;
    char ending[64]; /* "-of-00003.safetensors" or, if that is taken, "-of-00003.1.safetensors" */
} shard_set;

/* Release with free. */
static char *shard_path(const shard_set *set, int shard) {
    return rl_format("%.*s-%05d%s", set->stem_end, set->path, shard + 1, set->ending);
}

static bool any_shard_exists(const shard_set *set) {
    bool exists = false;
    for (int shard = 0; shard < set->count && !exists; shard++) {
        char *path = shard_path(set, shard);
        exists = path && access(path, F_OK) == 0;
        free(path);
    }
    return exists;
}

static void choose_ending(shard_set *set) {
    snprintf(set->ending, sizeof set->ending, "-of-%05d" EXTENSION, set->count);
    for (int attempt = 1; any_shard_exists(set); attempt++)
        snprintf(set->ending, sizeof set->ending, "-of-%05d.%d" EXTENSION, set->count, attempt);
}

typedef struct removal {
    const char *ending; /* of the set's own shards */
    bool own;
} removal;

static void remove_if_shard(const char *path, const char *suffix, void *context) {
#define DIGITS "[0-9][0-9][0-9][0-9][0-9]"
    const removal *which = context;
    bool is_shard = fnmatch("-" DIGITS "-of-" DIGITS EXTENSION, suffix, 0) == 0 ||
                    fnmatch("-" DIGITS "-of-" DIGITS ".[1-9]" EXTENSION, suffix, 0) == 0;
    if (is_shard && which->own == (strcmp(suffix + strlen("-00001"), which->ending) == 0))
        unlink(path);
}

/* Removes the set's own shards, or else all others of its stem. */
static void remove_shards(const shard_set *set, bool own) {
    char stem[PATH_MAX];
    snprintf(stem, sizeof stem, "%.*s", set->stem_end, set->path);
    rl_for_paths_beginning(stem, remove_if_shard, &(removal){set->ending, own});
}

/* How many tensors the next shard takes: at least one, however large. */
static int count_fitting(const rl_named_tensor *tensors, int count, int64_t room) {
    int taken = 0;
    while (taken < count && ((room -= bytes_of(&tensors[taken])) >= 0 || taken == 0)) taken++;
    return taken;
}

/* Returns the index. */
static json_t *write_shards(const shard_set *set, const rl_named_tensor *tensors, int count,
                            int64_t room) {
    json_t *map = json_object();
    json_int_t total = 0;
    for (int shard = 0, first = 0; shard < set->count && reel_ok(); shard++) {
        int end = first + count_fitting(tensors + first, count - first, room);
        char *path = shard_path(set, shard);
        write_file(path, tensors + first, end - first);
        for (; first < end && reel_ok(); first++) {
            set_member(map, tensors[first].name, json_string(path + set->folder_length));
            total += bytes_of(&tensors[first]);
        }
        free(path);
    }
    return json_pack("{s{sI} so}", "metadata", "total_size", total, "weight_map", map);
}

static void write_sharded(const char *path, const rl_named_tensor *tensors, int count,
                          int64_t room) {
    shard_set set = {path, rl_folder_length(path), (int)(strlen(path) - strlen(EXTENSION))};
    for (int first = 0; first < count; set.count++)
        first += count_fitting(tensors + first, count - first, room);
    choose_ending(&set);
    char *index_path = rl_format("%s" RL_INDEX_SUFFIX, path);
    rl_replacement index;
    if (rl_replace_begin(&index, index_path))
        write_json(&index.file, 0, write_shards(&set, tensors, count, room), JSON_INDENT(2));
    if (!reel_ok()) remove_shards(&set, true);
    /* Readers prefer a single file to an index, so an old one must go. */
    if (rl_replace_end(&index) &&
        rl_check_io(unlink(path) != 0 && errno != ENOENT ? errno : 0, "remove the old", path))
        remove_shards(&set, false);
    free(index_path);
}

void rl_write_safetensors(const char *path, const rl_named_tensor *tensors, int count,
                          const reel_write_options *options) {
    if (options->shard_bytes > 0)
        write_sharded(path, tensors, count, options->shard_bytes);
    else
        write_file(path, tensors, count);
}
