/* The names of a run's files, and the choice of one to resume from. */
#include "checkpoint/series.h"

#include "base/log.h"
#include "io/paths.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { MAX_DIGITS = 18 };

bool rl_name_series(const char *path, rl_series_names *names) {
    *names = (rl_series_names){rl_follow_links(path)};
    if (!names->newest) return false;
    const char *name = names->newest + rl_folder_length(names->newest), *dot = strrchr(name, '.');
    names->extension = dot && dot != name ? dot : name + strlen(name);
    int stem = (int)(names->extension - names->newest);
    names->best = rl_format("%.*s.best%s", stem, names->newest, names->extension);
    names->old_prefix = rl_format("%.*s.old-", stem, names->newest);
    return reel_ok();
}

char *rl_old_path(const rl_series_names *names, int64_t number) {
    return rl_format("%s%" PRId64 "%s", names->old_prefix, number, names->extension);
}

/* Only a name that rl_old_path would give. */
static void note_old_file(const char *path, const char *suffix, void *context) {
    (void)path;
    rl_series_names *names = context;
    size_t digits = strspn(suffix, RL_DIGITS);
    if (digits > 0 && digits <= MAX_DIGITS && suffix[0] != '0' &&
        strcmp(suffix + digits, names->extension) == 0)
        (void)RL_PUSH(names->old, strtoll(suffix, NULL, 10));
}

static int descending(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first < second) - (first > second);
}

bool rl_find_old_files(rl_series_names *names) {
    int error = rl_for_paths_beginning(names->old_prefix, note_old_file, names);
    if (names->old.count > 0)
        qsort(names->old.items, (size_t)names->old.count, sizeof(int64_t), descending);
    return rl_check_io(error == ENOENT ? 0 : error, "list the folder of", names->newest);
}

void rl_series_names_free(rl_series_names *names) {
    free(names->newest);
    free(names->best);
    free(names->old_prefix);
    free(names->old.items);
}

void rl_sound_file_close(rl_sound_file *sound) {
    rl_file_close(&sound->file);
    free(sound->path);
    sound->path = NULL;
}

/* Leaves the file open only if it is sound. Fails only if it cannot be opened. */
static rl_verdict try_file(const char *path, rl_sound_file *found) {
    *found = (rl_sound_file){{-1}, rl_format("%s", path)};
    rl_verdict verdict = {RL_UNREADABLE};
    if (found->path && rl_file_open_regular(&found->file, found->path))
        verdict = rl_examine_seal(&found->file);
    found->checksum = verdict.checksum;
    if (verdict.condition != RL_SOUND) rl_sound_file_close(found);
    return verdict;
}

rl_sound_file rl_open_sound(const char *path) {
    rl_sound_file found;
    rl_verdict verdict = try_file(path, &found);
    rl_check_verdict(&verdict, path);
    return found;
}

typedef struct search {
    rl_sound_file found;
    int damaged;
    char last_damage[RL_MESSAGE_SIZE / 2];
} search;

/* Returns whether to look further. Only a file that is surely absent or damaged is passed over:
 * saving would soon replace any other. */
static bool consider(search *self, const char *path) {
    struct stat info;
    if (!reel_ok()) return false;
    if (stat(path, &info) != 0 && errno == ENOENT) return true;
    if (self->damaged) rl_log(REEL_LOG_WARNING, "%s: passing over it", self->last_damage);
    rl_verdict verdict = try_file(path, &self->found);
    if (verdict.condition != RL_DAMAGED) {
        rl_check_verdict(&verdict, path);
        return false;
    }
    self->damaged++;
    snprintf(self->last_damage, sizeof self->last_damage, "%s is %s", path, verdict.reason);
    return true;
}

/* The best comes last: it is a copy of one of the others, or older than all of them. */
static bool consider_the_rest(search *self, const char *path) {
    rl_series_names names;
    bool further = rl_name_series(path, &names) && rl_find_old_files(&names);
    for (int i = 0; further && i < names.old.count; i++) {
        char *old = rl_old_path(&names, names.old.items[i]);
        further = consider(self, old);
        free(old);
    }
    if (further && strlen(names.best + rl_folder_length(names.best)) <= NAME_MAX)
        further = consider(self, names.best);
    rl_series_names_free(&names);
    return further;
}

rl_sound_file rl_open_newest_sound(const char *path) {
    search self = {{{-1}}};
    if (!consider(&self, path)) return self.found;
    if (consider_the_rest(&self, path) && self.damaged)
        reel_fail(REEL_ERROR_FORMAT, "cannot resume from %s: %s, and %s", path, self.last_damage,
                  self.damaged > 1 ? "no other file of the run is sound"
                                   : "there is no other file");
    if (self.found.path)
        rl_log(REEL_LOG_WARNING, "resuming from %s in place of %s", self.found.path, path);
    return self.found;
}
