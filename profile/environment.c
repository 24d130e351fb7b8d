/* REEL_PROFILE: a profile that starts as the library is loaded, and reports when it stops. */
#include "base/log.h"
#include "profile/profile.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static rl_profile profile;
static char *trace_path; /* absolute, since the program may change its folder */
static int64_t table_rows = 20;
static pid_t process;

/* The program's own errors and its outcome stay as they are. One that ran nothing says nothing, so
 * that a tool which it starts does not replace its trace. */
static void report(rl_profile *self) {
    rl_stashed_error before;
    rl_stash_error(&before);
    bool ran = self->lanes.count > 0 || self->steps_skipped > 0;
    if (ran && self->rank == 0) rl_write_tables(self, stderr, (int)table_rows);
    reel_clear_error();
    if (self->lanes.count > 0 && self->options.trace_events > 0) rl_write_trace(self, trace_path);
    reel_clear_error();
    rl_restore_error(&before);
    rl_profile_free(self);
}

/* A forked child has only a copy of the profile. */
static void stop_at_exit(void) {
    if (getpid() == process) rl_profile_stop(&profile);
}

/* Returns what follows the number, or NULL if there is none up to `most`. */
static const char *read_number(const char *text, int64_t most, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 && *number <= most ? end : NULL;
}

static bool refuse(const char *name, const char *wanted) {
    rl_log(REEL_LOG_WARNING, "no profile is made: %s is '%s', and must be %s", name, getenv(name),
           wanted);
    return false;
}

static bool read_count(const char *name, int64_t *count) {
    const char *text = getenv(name);
    if (!text || !*text) return true;
    const char *end = read_number(text, RL_MOST_EVENTS, count);
    return (end && !*end) || refuse(name, "a whole number from 0 to 2^30");
}

static bool read_window(reel_profile_options *options) {
    static const char name[] = "REEL_PROFILE_STEPS";
    const char *text = getenv(name);
    if (!text || !*text) return true;
    int64_t first, last;
    const char *end = read_number(text, INT64_MAX, &first);
    last = first;
    if (end && *end == '-') last = INT64_MAX, end++;
    if (end && *end && last == INT64_MAX) end = read_number(end, INT64_MAX, &last);
    if (!end || *end || first < 1 || last < first)
        return refuse(name, "steps counted from 1, such as 10, 10-12 or 10-");
    options->skip_steps = first - 1;
    options->steps = last - first + 1;
    return true;
}

static char *absolute(const char *path) {
    char folder[PATH_MAX];
    return *path != '/' && getcwd(folder, sizeof folder) ? rl_format("%s/%s", folder, path)
                                                         : rl_format("%s", path);
}

__attribute__((constructor)) static void start_if_asked(void) {
    const char *path = secure_getenv("REEL_PROFILE");
    if (!path || !*path || strcmp(path, "0") == 0) return;
    reel_profile_defaults(&profile.options, sizeof profile.options);
    if (!read_window(&profile.options) || !read_count("REEL_PROFILE_ROWS", &table_rows) ||
        !read_count("REEL_PROFILE_EVENTS", &profile.options.trace_events))
        return;
    trace_path = absolute(strcmp(path, "1") == 0 ? "reel-trace.json" : path);
    process = getpid();
    profile.report = report;
    profile.at_exit = stop_at_exit;
    if (trace_path && rl_profile_start(&profile)) atexit(stop_at_exit);
}
