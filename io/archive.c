/* An open file of named tensors, whatever its format. */
#include "autograd/tensor.h"
#include "base/shape.h"
#include "io/formats.h"
#include "io/printable.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void destroy_archive(void *object) {
    rl_archive *self = object;
    if (self->format) self->format->close(self);
    rl_file_close(&self->file);
    for (int i = 0; i < self->entries.count; i++) free(self->entries.items[i].name);
    free(self->entries.items);
    free((void *)self->by_name);
    free(self->path);
}

const rl_class rl_archive_class = {.name = "archive", .destroy = destroy_archive};

static bool is_possible(const reel_shape *shape) {
    double span = 1; /* a double cannot overflow here */
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dim[axis] < 0) return false;
        span *= (double)RL_MAX(shape->dim[axis], 1);
    }
    return span < 0x1p56;
}

bool rl_archive_add(rl_archive *archive, rl_archive_entry entry) {
    if (!RL_REQUIRE(archive->entries.count < RL_MAX_ENTRIES, REEL_ERROR_FORMAT,
                    "%s has more than the limit of %d tensors", archive->path, RL_MAX_ENTRIES) ||
        !RL_REQUIRE(strlen(entry.name) <= RL_MAX_NAME_BYTES, REEL_ERROR_FORMAT,
                    "%s has a name of more than the limit of %d bytes", archive->path,
                    RL_MAX_NAME_BYTES) ||
        !RL_REQUIRE(is_possible(&entry.shape), REEL_ERROR_FORMAT,
                    "%s gives %s the impossible shape %s", archive->path, RL_PRINTABLE(entry.name),
                    RL_SHAPE_TEXT(entry.shape)))
        return false;
    entry.name = rl_format("%s", entry.name);
    if (entry.name && RL_PUSH(archive->entries, entry)) return true;
    free(entry.name);
    return false;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp((*(const rl_archive_entry *const *)a)->name,
                  (*(const rl_archive_entry *const *)b)->name);
}

static void index_names(rl_archive *self) {
    size_t count = (size_t)self->entries.count;
    self->by_name = (const rl_archive_entry **)rl_calloc(count, sizeof(void *));
    if (!self->by_name) return;
    for (size_t i = 0; i < count; i++) self->by_name[i] = &self->entries.items[i];
    qsort((void *)self->by_name, count, sizeof(void *), compare_entries);
    for (size_t i = 1; i < count; i++)
        if (strcmp(self->by_name[i - 1]->name, self->by_name[i]->name) == 0)
            reel_fail(REEL_ERROR_FORMAT, "%s has two tensors named %s", self->path,
                      RL_PRINTABLE(self->by_name[i]->name));
}

/* As in transformers, a single file comes before an index. Release with free. */
static char *file_meant_by(const char *path) {
    struct stat info;
    bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    char *file = rl_format("%s%s", path, is_folder ? "/model.safetensors" : "");
    char *index = file && access(file, F_OK) != 0 ? rl_format("%s.index.json", file) : NULL;
    bool is_sharded = index && access(index, F_OK) == 0;
    free(is_sharded ? file : index);
    return is_sharded ? index : file;
}

rl_archive *rl_archive_open_as(const char *path, const rl_file_format *format) {
    if (!rl_check_path(path)) return NULL;
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    rl_archive *self = rl_object_new(&rl_archive_class, sizeof *self);
    if (self) {
        self->file.descriptor = -1;
        self->path = format ? rl_format("%s", path) : file_meant_by(path);
        if (self->path && rl_file_open_regular(&self->file, self->path))
            self->format = format ? format : rl_format_to_read(&self->file);
        if (self->format) self->format->open(self);
        if (reel_ok()) index_names(self);
    }
    rl_hold(self);
    rl_scope_leave(scope);
    bool is_held = reel_ok() && rl_scope_hold(self);
    rl_drop(self);
    return is_held ? self : NULL;
}

reel_archive reel_archive_open(const char *path) {
    return rl_handle_of(rl_archive_open_as(path, NULL));
}

const char *reel_archive_format(reel_archive archive) {
    const rl_archive *self = rl_lookup(archive, &rl_archive_class);
    return self ? self->format->name : "";
}

int reel_archive_count(reel_archive archive) {
    const rl_archive *self = rl_lookup(archive, &rl_archive_class);
    return self ? self->entries.count : 0;
}

static const char *stored_type(const rl_archive_entry *entry) {
    return *entry->stored_type ? entry->stored_type : reel_dtype_name(entry->dtype);
}

reel_entry reel_archive_at(reel_archive archive, int index) {
    const rl_archive *self = rl_lookup(archive, &rl_archive_class);
    if (self && (index < 0 || index >= self->entries.count))
        reel_fail(REEL_ERROR_ARGUMENT, "%s has %d entries, so none has the index %d", self->path,
                  self->entries.count, index);
    else if (self) {
        const rl_archive_entry *entry = &self->entries.items[index];
        return (reel_entry){entry->name, entry->shape, entry->dtype, stored_type(entry)};
    }
    return (reel_entry){.name = "", .stored_type = ""};
}

const rl_archive_entry *rl_archive_find(const rl_archive *self, const char *name) {
    const rl_archive_entry wanted = {.name = (char *)(name ? name : "")}, *key = &wanted;
    const rl_archive_entry *const *found = (const rl_archive_entry *const *)bsearch(
        (const void *)&key, (const void *)self->by_name, (size_t)self->entries.count,
        sizeof(void *), compare_entries);
    return found ? *found : NULL;
}

int reel_archive_find(reel_archive archive, const char *name) {
    const rl_archive *self = rl_lookup(archive, &rl_archive_class);
    const rl_archive_entry *entry = self ? rl_archive_find(self, name) : NULL;
    return entry ? (int)(entry - self->entries.items) : -1;
}

static void fail_absent(const rl_archive *self, const char *name) {
    enum { SHOWN = 8 };
    char names[SHOWN * 260] = "";
    for (int i = 0; i < RL_MIN(self->entries.count, SHOWN); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : ": ",
                 RL_PRINTABLE(self->entries.items[i].name));
    reel_fail(REEL_ERROR_FORMAT, "%s has no tensor named \"%s\". It has %d%s%s", self->path,
              RL_PRINTABLE(name), self->entries.count, names,
              self->entries.count > SHOWN ? ", ..." : "");
}

const rl_archive_entry *rl_archive_entry_named(const rl_archive *archive, const char *name) {
    const rl_archive_entry *entry = rl_archive_find(archive, name);
    if (!entry)
        fail_absent(archive, name);
    else if (entry->obstacle)
        reel_fail(REEL_ERROR_FORMAT, "cannot read %s (%s) in %s: %s", RL_PRINTABLE(name),
                  RL_PRINTABLE(stored_type(entry)), archive->path, entry->obstacle);
    else if (entry->dtype == REEL_AUTO)
        reel_fail(REEL_ERROR_FORMAT, "cannot read %s in %s: no tensor holds %s", RL_PRINTABLE(name),
                  archive->path, RL_PRINTABLE(stored_type(entry)));
    return reel_ok() ? entry : NULL;
}

reel_tensor rl_archive_read(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows) {
    reel_shape shape = entry->shape;
    if (shape.rank > 0) shape.dim[0] = rows.count;
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    reel_tensor tensor =
        rl_check_shape(&shape) ? rl_empty(entry->dtype, rl_row_major(&shape)) : NULL;
    void *data = rl_read(tensor).data;
    if (reel_ok() && rl_numel(&shape) > 0) archive->format->read(archive, entry, rows, data);
    return rl_scope_leave_returning(scope, tensor);
}

reel_tensor reel_archive_read(reel_archive archive, const char *name) {
    rl_archive *self = rl_use(archive, &rl_archive_class);
    const rl_archive_entry *entry = self ? rl_archive_entry_named(self, name) : NULL;
    if (!entry) return rl_invalid;
    return rl_archive_read(self, entry,
                           (rl_rows){.count = entry->shape.rank ? entry->shape.dim[0] : 1});
}

reel_tensor reel_archive_read_rows(reel_archive archive, const char *name, int64_t begin,
                                   int64_t end) {
    rl_archive *self = rl_use(archive, &rl_archive_class);
    const rl_archive_entry *entry = self ? rl_archive_entry_named(self, name) : NULL;
    if (!entry ||
        !RL_REQUIRE(entry->shape.rank > 0 && begin >= 0 && begin <= end &&
                        end <= entry->shape.dim[0],
                    REEL_ERROR_SHAPE,
                    "%s in %s has the shape %s, so it has no rows from %" PRId64 " up to %" PRId64,
                    RL_PRINTABLE(name), self->path, RL_SHAPE_TEXT(entry->shape), begin, end))
        return rl_invalid;
    return rl_archive_read(self, entry, (rl_rows){.first = begin, .count = end - begin});
}
