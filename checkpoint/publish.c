/* Gives a new file its place in the series. Each step is atomic and adds before it removes, so a
 * kill at any moment leaves at worst a file too many. */
#include "base/log.h"
#include "checkpoint/series.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <reel/scope.h>
#include <string.h>
#include <unistd.h>

static double read_metric(const rl_file *file) {
    double metric = NAN;
    rl_names names = {0};
    reel_scope scope = reel_scope_open();
    rl_hdf5 *hdf5 = rl_hdf5_open(file);
    rl_hdf5_list(hdf5, "/", &names);
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], RL_METRIC_ENTRY) == 0)
            metric = reel_item(rl_hdf5_read_tensor(hdf5, RL_METRIC_ENTRY));
    rl_names_free(&names);
    rl_hdf5_close(hdf5);
    reel_scope_close(scope);
    return metric;
}

/* From the best file itself: the one that was resumed may be older, and know nothing of it. */
static double recall_best(const char *path) {
    if (access(path, F_OK) != 0 && errno == ENOENT) return NAN;
    double metric = NAN;
    rl_file file;
    if (rl_file_open_regular(&file, path)) {
        rl_verdict verdict = rl_examine_seal(&file);
        if (verdict.condition == RL_DAMAGED)
            rl_log(REEL_LOG_WARNING, "%s is %s: replacing it", path, verdict.reason);
        else if (rl_check_verdict(&verdict, path))
            metric = read_metric(&file);
    }
    rl_file_close(&file);
    return metric;
}

/* A copy and not a link, so that nothing that happens to the newest file harms the best. */
static void keep_if_best(rl_series *series, const char *path, const rl_file *file, double metric) {
    if (isnan(metric)) return;
    if (series->continues) series->best = recall_best(path);
    if (!reel_ok()) return;
    series->continues = false;
    if (series->maximize ? metric <= series->best : metric >= series->best) return;
    if (rl_replace_with_copy(path, file)) series->best = metric;
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool stat_old(const rl_series_names *names, int64_t number, struct stat *info) {
    char *path = rl_old_path(names, number);
    bool found = path && lstat(path, info) == 0;
    free(path);
    return found;
}

/* Not every file system has hard links. */
static void link_or_copy(const char *from, const char *to) {
    if (link(from, to) == 0) return;
    rl_file source;
    rl_clear_leftovers(to);
    if (rl_file_open_regular(&source, from)) rl_replace_with_copy(to, &source);
    rl_file_close(&source);
}

/* Gives the newest file a second name, unless a save that was cut short has done so. */
static void retire_newest(const rl_series_names *names) {
    struct stat newest, old;
    if (stat(names->newest, &newest) != 0) {
        rl_check_io(errno == ENOENT ? 0 : errno, "keep", names->newest);
        return;
    }
    int64_t last = names->old.count > 0 ? names->old.items[0] : 0;
    if (stat_old(names, last, &old) && same_file(&newest, &old)) return;
    char *path = rl_old_path(names, last + 1);
    if (path) link_or_copy(names->newest, path);
    free(path);
}

static rl_known_file *find_known(const rl_series *series, const struct stat *info) {
    for (int i = series->known.count - 1; i >= 0; i--) {
        const struct stat *seen = &series->known.items[i].info;
        if (same_file(seen, info) && seen->st_size == info->st_size &&
            seen->st_mtim.tv_sec == info->st_mtim.tv_sec &&
            seen->st_mtim.tv_nsec == info->st_mtim.tv_nsec)
            return &series->known.items[i];
    }
    return NULL;
}

static rl_condition condition_of(rl_series *series, const rl_file *file, const struct stat *info) {
    const rl_known_file *known = find_known(series, info);
    if (known) return known->condition;
    rl_condition condition = rl_examine_seal(file).condition;
    if (condition != RL_UNREADABLE) (void)RL_PUSH(series->known, (rl_known_file){*info, condition});
    return condition;
}

static void remove_old(rl_series *series, const char *path, const struct stat *info) {
    char reason[128];
    if (unlink(path) != 0)
        rl_log(REEL_LOG_WARNING, "cannot remove %s: %s", path,
               strerror_r(errno, reason, sizeof reason));
    rl_known_file *known = find_known(series, info);
    if (known) *known = series->known.items[--series->known.count];
}

/* Only sound files count towards `keep`. Only files that bear the seal of a format that this Reel
 * knows are removed, once enough newer ones have been counted. */
static void prune(rl_series *series, const rl_series_names *names) {
    int sound = 1; /* the newest */
    for (int i = 0; reel_ok() && i < names->old.count; i++) {
        char *path = rl_old_path(names, names->old.items[i]);
        if (!path) break;
        rl_file file = {open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), path};
        struct stat info;
        if (file.descriptor >= 0 && fstat(file.descriptor, &info) == 0 && rl_has_seal(&file)) {
            rl_condition condition = condition_of(series, &file, &info);
            if (sound < series->keep)
                sound += condition == RL_SOUND;
            else if (condition == RL_SOUND || condition == RL_DAMAGED)
                remove_old(series, path, &info);
        }
        rl_file_close(&file);
        free(path);
    }
}

static void rotate(rl_series *series, rl_series_names *names, rl_replacement *replacement) {
    if (rl_find_old_files(names)) retire_newest(names);
    if (!rl_replace_end(replacement)) return;
    rl_known_file written = {.condition = RL_SOUND};
    if (stat(names->newest, &written.info) == 0) (void)RL_PUSH(series->known, written);
    names->old.count = 0;
    if (rl_find_old_files(names) && names->old.count >= series->keep) prune(series, names);
}

/* The best comes first, because a run that resumes from the newest file will not offer that one
 * again. If the best cannot be kept, the newest still is. */
void rl_publish(rl_series *series, rl_replacement *replacement, double metric) {
    rl_series_names names = {0};
    rl_stashed_error trouble_with_best = {REEL_OK};
    if (reel_ok() && rl_name_series(series->path, &names)) {
        rl_clear_leftovers(names.best);
        keep_if_best(series, names.best, &replacement->file, metric);
        rl_stash_error(&trouble_with_best);
    }
    if (reel_ok() && series->keep > 1)
        rotate(series, &names, replacement);
    else
        rl_replace_end(replacement);
    if (reel_ok()) rl_restore_error(&trouble_with_best);
    rl_series_names_free(&names);
}
