/* Datasets whose samples are the rows of an archive's entries, read a batch at a time. */
#include "autograd/scope.h"
#include "base/options.h"
#include "base/shape.h"
#include "data/dataset.h"
#include "io/archive.h"
#include "io/paths.h"
#include "io/printable.h"

#include <fnmatch.h>
#include <reel/data/sources.h>
#include <stdio.h>
#include <string.h>

typedef struct field {
    char *name;
    const rl_archive_entry *entry;
} field;

typedef struct in_file {
    rl_dataset dataset;
    rl_archive *archive;
    RL_LIST(field) fields;
} in_file;

static reel_params take(rl_dataset *dataset, const rl_request *request) {
    const in_file *self = (const in_file *)dataset;
    rl_rows rows = {request->indices, .count = request->count};
    reel_params batch = reel_params_new();
    for (int i = 0; i < self->fields.count; i++)
        reel_params_add(batch, self->fields.items[i].name,
                        rl_archive_read(self->archive, self->fields.items[i].entry, rows));
    return batch;
}

static void destroy(rl_dataset *dataset) {
    in_file *self = (in_file *)dataset;
    for (int i = 0; i < self->fields.count; i++) free(self->fields.items[i].name);
    free(self->fields.items);
    rl_drop(self->archive);
}

/* Release with free. */
static char *name_for(const rl_archive *archive, const rl_archive_entry *entry) {
    const char *file = archive->path + rl_folder_length(archive->path);
    int stem = (int)strcspn(file, ".");
    if (archive->entries.count == 1 && strcmp(entry->name, "value") == 0 && stem > 0)
        return rl_format("%.*s", stem, file);
    char *name = rl_format("%s", entry->name);
    for (char *at = name; at && (at = strchr(at, '/'));) *at = '.';
    return name;
}

/* With no `role`, the field has its own name, and is left out if the entry was chosen already. */
static void add_field(in_file *self, const char *entry_name, const char *role) {
    const rl_archive_entry *entry = rl_archive_entry_named(self->archive, entry_name);
    if (!entry) return;
    for (int i = 0; !role && i < self->fields.count; i++)
        if (self->fields.items[i].entry == entry) return;
    field added = {role ? rl_format("%s", role) : name_for(self->archive, entry), entry};
    for (int i = 0; added.name && i < self->fields.count; i++)
        if (strcmp(self->fields.items[i].name, added.name) == 0)
            reel_fail(REEL_ERROR_ARGUMENT, "%s and %s in %s would both be the field '%s'",
                      RL_PRINTABLE(self->fields.items[i].entry->name), RL_PRINTABLE(entry->name),
                      self->archive->path, RL_PRINTABLE(added.name));
    if (!reel_ok() || !RL_PUSH(self->fields, added)) free(added.name);
}

/* A name that matches nothing is looked up all the same, for the error that lists what there is. */
static void add_matching(in_file *self, const char *pattern) {
    enum { MAX_FIELDS = 4096 };
    const rl_archive *archive = self->archive;
    bool is_name = reel_archive_find(archive->object.handle, pattern) >= 0, matched = false;
    for (int i = 0; !is_name && reel_ok() && i < archive->entries.count; i++) {
        if (fnmatch(pattern, archive->entries.items[i].name, 0) != 0) continue;
        matched = RL_REQUIRE(self->fields.count < MAX_FIELDS, REEL_ERROR_ARGUMENT,
                             "%s would give more than the limit of %d fields: samples are the rows "
                             "of entries, and not the entries",
                             archive->path, MAX_FIELDS);
        add_field(self, archive->entries.items[i].name, NULL);
    }
    if (!matched) add_field(self, pattern, NULL);
}

static void choose_fields(in_file *self, const reel_dataset_open_options *options) {
    const rl_archive *archive = self->archive;
    if (!RL_REQUIRE(archive->entries.count > 0, REEL_ERROR_FORMAT, "%s holds no arrays",
                    archive->path))
        return;
    if (options->x) add_field(self, options->x, "x");
    if (options->y) add_field(self, options->y, "y");
    for (int i = 0; i < REEL_MAX_FIELD_PATTERNS; i++)
        if (options->fields[i]) add_matching(self, options->fields[i]);
    if (self->fields.count == 0) add_matching(self, "*");
}

static void count_samples(in_file *self) {
    enum { SHOWN = 12 };
    char list[RL_MESSAGE_SIZE / 2] = "";
    int64_t size = self->fields.items[0].entry->shape.dim[0];
    bool agree = true;
    for (int i = 0; i < self->fields.count; i++) {
        const rl_archive_entry *entry = self->fields.items[i].entry;
        bool fits = entry->shape.rank > 0 && entry->shape.dim[0] == size;
        size_t used = strlen(list);
        if (i < SHOWN || (agree && !fits))
            snprintf(list + used, sizeof list - used, "\n  %s %s", RL_PRINTABLE(entry->name),
                     RL_SHAPE_TEXT(entry->shape));
        agree &= fits;
    }
    if (RL_REQUIRE(agree, REEL_ERROR_SHAPE,
                   "a dataset's fields need an axis 0 of one size, so choose among the entries of "
                   "%s with .x, .y and .fields:%s%s",
                   self->archive->path, list, self->fields.count > SHOWN ? "\n  ..." : "") &&
        RL_REQUIRE(size <= RL_MAX_SAMPLES, REEL_ERROR_FORMAT, "%s claims more than 2^53 samples",
                   self->archive->path))
        self->dataset.size = size;
}

static bool check_not_columns(const rl_archive *archive, const reel_dataset_open_options *o) {
    const char *name = o->x ? o->x : o->y ? o->y : o->fields[0];
    return RL_REQUIRE(strcmp(archive->format->name, "csv") != 0 || !name ||
                          strcmp(name, "value") == 0,
                      REEL_ERROR_ARGUMENT,
                      "%s opens as one table of numbers: choose its columns with reel_dataset_csv",
                      archive->path);
}

reel_dataset reel_dataset_open_with(const char *path, const reel_dataset_open_options *options) {
    static const rl_dataset_kind kind = {.take = take, .destroy = destroy};
    RL_READ_OPTIONS(reel_dataset_open_options, chosen, REEL_NO_DEFAULTS_, options);
    reel_scope scope = reel_scope_open();
    rl_archive *archive = rl_use(reel_archive_open(path), &rl_archive_class);
    in_file *self = rl_dataset_new(&kind, sizeof *self);
    if (self && check_not_columns(archive, &chosen)) {
        self->archive = rl_hold(archive);
        choose_fields(self, &chosen);
        if (reel_ok()) count_samples(self);
    }
    reel_dataset dataset = rl_handle_of(self);
    reel_scope_return_object(scope, dataset);
    return dataset;
}

RL_DEFINE_DEFAULTS(reel_dataset_open_defaults, reel_dataset_open_options, REEL_NO_DEFAULTS_)
