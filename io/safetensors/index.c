/* A sharded model, through its index. Each shard is an archive of its own. */
#include "io/paths.h"
#include "io/printable.h"
#include "io/safetensors/json.h"
#include "io/safetensors/safetensors.h"

#include <string.h>

/* An entry's `place` is the number of its shard. */
typedef RL_LIST(rl_archive *) shard_list;

typedef struct index_reader {
    rl_archive *archive;
    json_t *number_of_shard; /* by file name */
    bool has_map;
} index_reader;

/* The name may be that of a symbolic link, as in the Hugging Face cache. */
static bool is_plain_name(const char *name) {
    return name && *name && !strchr(name, '/') && strcmp(name, "..") != 0 &&
           strcmp(name, RL_PRINTABLE(name)) == 0;
}

static void open_shard(index_reader *self, const char *name) {
    const char *index = self->archive->path;
    shard_list *shards = self->archive->reader;
    char *path = rl_format("%.*s%s", rl_folder_length(index), index, name);
    rl_archive *shard = path ? rl_archive_open_as(path, &rl_safetensors_format) : NULL;
    free(path);
    if (!shard || !RL_PUSH(*shards, shard)) return;
    rl_hold(shard);
    if (json_object_set_new(self->number_of_shard, name, json_integer(shards->count - 1)) != 0)
        reel_fail(REEL_ERROR_MEMORY, "out of host memory to read %s", index);
}

static void add_from_shard(index_reader *self, const char *name, const char *file) {
    const shard_list *shards = self->archive->reader;
    if (!json_object_get(self->number_of_shard, file)) open_shard(self, file);
    if (!reel_ok()) return;
    int64_t number = json_integer_value(json_object_get(self->number_of_shard, file));
    const rl_archive_entry *found = rl_archive_find(shards->items[number], name);
    if (!RL_REQUIRE(found, REEL_ERROR_FORMAT, "%s says that %s is in %s, but it is not",
                    self->archive->path, RL_PRINTABLE(name), file))
        return;
    rl_archive_entry entry = *found;
    entry.place = number;
    rl_archive_add(self->archive, entry);
}

static void visit_weight(rl_json *json, const char *name, void *self) {
    json_t *value = rl_json_value(json);
    const char *file = json_string_value(value);
    if (RL_REQUIRE(is_plain_name(file), REEL_ERROR_FORMAT,
                   "%s puts %s in \"%s\", which is not the name of a file in its own folder",
                   json->path, RL_PRINTABLE(name), RL_PRINTABLE(file)))
        add_from_shard(self, name, file);
    json_decref(value);
}

static void visit_member(rl_json *json, const char *key, void *context) {
    index_reader *self = context;
    bool is_map = strcmp(key, "weight_map") == 0;
    self->has_map |= is_map;
    if (is_map)
        rl_json_walk(json, visit_weight, self);
    else
        rl_json_skip(json);
}

static void open_index(rl_archive *archive) {
    index_reader self = {archive, json_object()};
    int64_t length = 0;
    archive->reader = rl_calloc(1, sizeof(shard_list));
    if (rl_check_io(rl_file_length(&archive->file, &length), "read", archive->path) &&
        rl_json_walk_file(&archive->file, 0, length, visit_member, &self) && !self.has_map)
        reel_fail(REEL_ERROR_FORMAT, "%s has no \"weight_map\"", archive->path);
    json_decref(self.number_of_shard);
}

static void read_rows(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows,
                      void *data) {
    rl_archive *shard = ((shard_list *)archive->reader)->items[entry->place];
    shard->format->read(shard, rl_archive_find(shard, entry->name), rows, data);
}

static void close_index(rl_archive *archive) {
    shard_list *shards = archive->reader;
    if (!shards) return;
    for (int i = 0; i < shards->count; i++) rl_drop(shards->items[i]);
    free((void *)shards->items);
    free(shards);
}

const rl_file_format rl_safetensors_index_format = {
    .name = "safetensors",
    .extensions = ".safetensors" RL_INDEX_SUFFIX " ",
    .open = open_index,
    .read = read_rows,
    .close = close_index,
};
