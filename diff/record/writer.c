#include "diff/record/writer.h"

#include "autograd/ranks.h"
#include "diff/recording.h"
#include "io/paths.h"
#include "io/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

static void write_empty(const char *path, int rank, int ranks) {
    rl_attribute marks[] = {{"reel_recording", .number = RL_RECORDING_VERSION},
                            {"rank", .number = rank},
                            {"ranks", .number = ranks}};
    rl_replacement replacement;
    rl_hdf5 *hdf5 =
        rl_replace_begin(&replacement, path) ? rl_hdf5_create(&replacement.file, 0) : NULL;
    rl_hdf5_add_attributes(hdf5, "/", marks, RL_COUNT(marks));
    rl_hdf5_add_group(hdf5, "steps");
    rl_hdf5_close(hdf5);
    rl_replace_end(&replacement);
}

bool rl_writer_open(rl_writer *writer, const char *path) {
    *writer = (rl_writer){.file.descriptor = -1};
    if (!rl_check_path(path)) return false;
    int rank = rl_other_ranks ? rl_other_ranks->rank : 0,
        ranks = rl_other_ranks ? rl_other_ranks->size : 1;
    writer->path = ranks > 1 ? rl_path_of_rank(path, rank) : rl_format("%s", path);
    if (writer->path) write_empty(writer->path, rank, ranks);
    if (!writer->path || !reel_ok()) return false;
    writer->file = (rl_file){open(writer->path, O_RDWR | O_CLOEXEC), writer->path};
    return rl_check_io(writer->file.descriptor < 0 ? errno : 0, "write", writer->path);
}

typedef struct group_name {
    char text[32];
} group_name;

static group_name open_step(rl_writer *self) {
    group_name group;
    snprintf(group.text, sizeof group.text, "steps/%" PRId64, self->steps);
    if (self->hdf5) return group;
    self->hdf5 = rl_hdf5_extend(&self->file);
    rl_hdf5_add_group(self->hdf5, group.text);
    return group;
}

/* Those that have their default are left out. */
static int list_attributes(const rl_trace_entry *entry, rl_attribute *list) {
    int count = 0;
    list[count++] = (rl_attribute){"phase", rl_phase_name(entry->phase)};
    list[count++] = (rl_attribute){"role", rl_role_name(entry->role)};
    list[count++] = (rl_attribute){"module", entry->module};
    list[count++] = (rl_attribute){"name", entry->name};
    list[count++] = (rl_attribute){"kind", entry->kind};
    if (entry->call) list[count++] = (rl_attribute){"call", .number = entry->call};
    if (entry->pass) list[count++] = (rl_attribute){"pass", .number = entry->pass};
    if (entry->dtype != reel_dtype_of(entry->value))
        list[count++] = (rl_attribute){"dtype", reel_dtype_name(entry->dtype)};
    if (entry->loss_scale != 1)
        list[count++] = (rl_attribute){"loss_scale", .number = entry->loss_scale};
    if (entry->in_eval) list[count++] = (rl_attribute){"eval", .number = 1};
    return count;
}

bool rl_writer_add(rl_writer *writer, const rl_trace_entry *entry) {
    enum { MOST_ATTRIBUTES = 10 };
    rl_attribute attributes[MOST_ATTRIBUTES];
    group_name group = open_step(writer);
    char *dataset =
        rl_format("%s/%d %s %s%s%s", group.text, writer->entries++, rl_role_name(entry->role),
                  entry->module, *entry->module ? "." : "", entry->name);
    rl_hdf5_add_tensor(writer->hdf5, dataset, entry->value);
    rl_hdf5_add_attributes(writer->hdf5, dataset, attributes, list_attributes(entry, attributes));
    free(dataset);
    return reel_ok();
}

bool rl_writer_end_step(rl_writer *writer, bool skipped, reel_dtype precision) {
    rl_attribute attributes[] = {{"skipped", .number = skipped},
                                 {"precision", reel_dtype_name(precision)}};
    group_name group = open_step(writer);
    rl_hdf5_add_attributes(writer->hdf5, group.text, attributes, precision == REEL_AUTO ? 1 : 2);
    writer->steps += rl_hdf5_close(writer->hdf5);
    writer->hdf5 = NULL;
    writer->entries = 0;
    return reel_ok();
}

void rl_writer_close(rl_writer *writer) {
    rl_hdf5_close(writer->hdf5);
    rl_file_close(&writer->file);
    free(writer->path);
    *writer = (rl_writer){.file.descriptor = -1};
}
