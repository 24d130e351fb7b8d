/* reel convert. */
#include "input.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *group, *only, *dtype_name, *shard_size;

static const flag flags[] = {
    {"group", "NAME", "take this group, without its name (a checkpoint's default: model)", &group},
    {"tensor", "NAME", "take this tensor alone, as .npy needs", &only},
    {"dtype", "TYPE", "store floats as f64, f32, f16 or bf16; or read a CSV file as i64",
     &dtype_name},
    {"shard-size", "SIZE", "safetensors: write an index and files of about this size, as in 2GB",
     &shard_size},
    {0},
};

/* A folder or a missing .safetensors stands for other files. */
static const char *const stand_ins[] = {"", ".index.json", "/model.safetensors",
                                        "/model.safetensors.index.json", NULL};

static bool identify(const char *path, const char *suffix, struct stat *info) {
    char whole[2 * PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", path, suffix);
    return stat(whole, info) == 0;
}

static bool are_same(const char *in, const char *out) {
    struct stat source, target;
    for (const char *const *a = stand_ins; *a; a++)
        for (const char *const *b = stand_ins; *b; b++)
            if (identify(in, *a, &source) && identify(out, *b, &target) &&
                source.st_dev == target.st_dev && source.st_ino == target.st_ino)
                return true;
    return false;
}

/* NAME.safetensors for NAME-00001-of-00003.safetensors, and otherwise the path itself. */
static const char *model_of(const char *path, char model[PATH_MAX]) {
    if (fnmatch("*-[0-9][0-9][0-9][0-9][0-9]-of-*.safetensors", path, 0) != 0) return path;
    int stem = (int)(strrchr(path, '-') - path) - (int)strlen("-00001-of");
    snprintf(model, PATH_MAX, "%.*s.safetensors", stem, path);
    return model;
}

/* A conversion may keep only a part, so it never replaces its source. */
static void check_distinct(const char *in, const char *out) {
    char model[PATH_MAX];
    if (are_same(in, out) || are_same(model_of(in, model), out) ||
        are_same(in, model_of(out, model)))
        reel_fail(REEL_ERROR_ARGUMENT,
                  "writing %s would replace what is to be read: give the result another name", out);
}

/* The name that an entry is to have, or NULL if it is not taken. */
static const char *name_taken(const char *name, const char *from_group) {
    size_t length = from_group ? strlen(from_group) : 0;
    bool is_member = from_group && strncmp(name, from_group, length) == 0 && name[length] == '/';
    const char *within = is_member ? name + length + 1 : name;
    if (!only) return is_member || !from_group ? within : NULL;
    if (group && !is_member) return NULL;
    /* The tensor may also be named in full, as `reel inspect` shows it. */
    return strcmp(within, only) == 0 || strcmp(name, only) == 0 ? within : NULL;
}

static void fail_nothing_taken(const input *file, const char *from_group) {
    if (only)
        reel_fail(REEL_ERROR_FORMAT, "%s has no tensor \"%s\": `reel inspect` lists them",
                  file->path, only);
    else if (from_group)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s has no group \"%s\": `reel inspect` lists them, and --group chooses one",
                  file->path, from_group);
}

static void copy(const input *file, const char *out, const reel_write_options *options) {
    const char *from_group = group ? group : is_checkpoint(file) ? "model" : NULL;
    reel_named_tensor *taken = calloc((size_t)file->count + 1, sizeof *taken);
    int count = 0;
    if (!taken) reel_fail(REEL_ERROR_MEMORY, "out of memory for %d entries", file->count);
    for (int i = 0; taken && reel_ok() && i < file->count; i++) {
        const char *name = input_entry(file, i).name, *new_name = name_taken(name, from_group);
        if (new_name) taken[count++] = (reel_named_tensor){new_name, read_input(file, name, 0, -1)};
    }
    if (count == 0) fail_nothing_taken(file, from_group);
    if (count > 1 && has_extension(out, ".npy"))
        reel_fail(REEL_ERROR_ARGUMENT,
                  "a .npy file holds one tensor, not %d: choose one with --tensor, or write .npz",
                  count);
    reel_write_named_with(taken, count, out, options);
    free(taken);
}

static void convert(char **operands) {
    reel_dtype dtype = parse_dtype(dtype_name);
    reel_write_options options = {
        .struct_size = sizeof options,
        .dtype = dtype == REEL_I64 ? REEL_AUTO : dtype,
        .shard_bytes = shard_size ? parse_amount("--shard-size", shard_size, true) : 0,
    };
    check_distinct(operands[0], operands[1]);
    input file =
        open_input(operands[0], dtype == REEL_I64 || dtype == REEL_F32 ? dtype : REEL_AUTO);
    if (dtype == REEL_I64 && !file.table)
        reel_fail(REEL_ERROR_ARGUMENT, "--dtype i64 is for a CSV file, and this is %s",
                  file.format);
    if (reel_ok()) copy(&file, operands[1], &options);
}

const command convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .summary = "write a file's tensors in another format",
    .details =
        "Writes the tensors of IN as the extension of OUT says: .h5, .safetensors, .npz or .npy.\n"
        "From a checkpoint it takes the weights, and a .csv or .tsv table becomes one 2-D array.\n"
        "OUT is replaced whole or not at all.",
    .operand_count = 2,
    .flags = {flags, csv_flags},
    .run = convert,
};
