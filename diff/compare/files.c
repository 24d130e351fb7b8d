/* Telling what two files are, and feeding a comparison from recordings. */
#include "diff/compare/contents.h"
#include "diff/recording.h"
#include "io/archive.h"
#include "io/paths.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* The recording at a path or, if that is absent, those of the ranks beside it. */
typedef struct run {
    const char *path;
    bool is_recording, is_of_ranks;
    int first_rank, rank_count;
} run;

static rl_recording *open_rank(const run *self, int rank) {
    if (!self->is_of_ranks) return rl_recording_open(self->path);
    char *path = rl_path_of_rank(self->path, rank);
    rl_recording *recording = path ? rl_recording_open(path) : NULL;
    free(path);
    if (recording && (recording->rank != rank || (rank && recording->ranks != self->rank_count)))
        reel_fail(REEL_ERROR_FORMAT, "%s is of another run: it says that it is rank %d of %d",
                  recording->path, recording->rank, recording->ranks);
    return reel_ok() ? recording : NULL;
}

static run examine(const char *path) {
    run self = {path, .rank_count = 1};
    struct stat info;
    char *of_rank = rl_path_of_rank(path, 0);
    bool exists = stat(path, &info) == 0;
    self.is_of_ranks = !exists && of_rank && stat(of_rank, &info) == 0;
    free(of_rank);
    self.is_recording =
        self.is_of_ranks || (exists && S_ISREG(info.st_mode) && rl_is_recording(path));
    const rl_recording *first = self.is_recording ? open_rank(&self, 0) : NULL;
    if (first && self.is_of_ranks) self.rank_count = RL_MAX(first->ranks, 1);
    if (first) self.first_rank = first->rank;
    return self;
}

static int64_t steps_to_compare(const rl_diff *diff, const rl_recording *a, const rl_recording *b) {
    const rl_recording *shorter = a->steps <= b->steps ? a : b;
    int64_t asked = diff->options.steps;
    if (shorter->steps == 0)
        reel_fail(REEL_ERROR_FORMAT, "%s has no steps", shorter->path);
    else if (asked > shorter->steps)
        reel_fail(REEL_ERROR_FORMAT, "%s has only %" PRId64 " of the %" PRId64 " steps to compare",
                  shorter->path, shorter->steps, asked);
    else if (asked == REEL_DIFF_AUTO && a->steps != b->steps)
        reel_fail(REEL_ERROR_FORMAT,
                  "the numbers of steps differ: %" PRId64 " in %s, and %" PRId64
                  " in %s. To compare those that both have, set steps to %" PRId64,
                  a->steps, a->path, b->steps, b->path, shorter->steps);
    return asked == REEL_DIFF_AUTO ? a->steps : asked;
}

static void advance(rl_diff_side *side, rl_recording *recording, int64_t step) {
    rl_drop((void *)side->previous);
    side->previous = side->trace;
    side->trace = reel_ok() ? rl_hold(rl_recording_trace(recording, step)) : NULL;
}

static void compare_rank(rl_diff *diff, int rank, rl_recording *a, rl_recording *b) {
    if (!a || !b) return;
    int64_t steps = steps_to_compare(diff, a, b);
    rl_diff_side sides[RL_DIFF_SIDES] = {0};
    for (int64_t step = 0; reel_ok() && step < steps; step++) {
        reel_scope scope = reel_scope_open();
        advance(&sides[RL_DIFF_A], a, step);
        advance(&sides[RL_DIFF_B], b, step);
        rl_diff_step(diff, rank, sides[RL_DIFF_A], sides[RL_DIFF_B]);
        reel_scope_close(scope);
    }
    for (int side = 0; side < RL_DIFF_SIDES; side++) {
        rl_drop((void *)sides[side].trace);
        rl_drop((void *)sides[side].previous);
    }
}

static void check_has_rank(const run *self, int64_t rank) {
    if (rank < self->first_rank || rank >= self->first_rank + self->rank_count)
        reel_fail(REEL_ERROR_FORMAT, "%s has no rank %" PRId64, self->path, rank);
}

/* Two files that are named outright are compared whatever their ranks. */
static void compare_runs(rl_diff *diff, const run *a, const run *b) {
    int64_t asked = diff->options.rank;
    int first = RL_MAX(a->first_rank, b->first_rank), count = a->rank_count;
    if (asked != REEL_DIFF_AUTO) {
        check_has_rank(a, asked);
        check_has_rank(b, asked);
        first = (int)asked;
        count = 1;
    } else if (a->rank_count != b->rank_count)
        reel_fail(REEL_ERROR_FORMAT,
                  "the numbers of ranks differ: %d in %s, and %d in %s. To compare one, set rank",
                  a->rank_count, a->path, b->rank_count, b->path);
    else if (a->first_rank != b->first_rank)
        rl_diff_add_text(&diff->remarks, rl_format("A is of rank %d, and B of rank %d.",
                                                   a->first_rank, b->first_rank));
    for (int i = 0; reel_ok() && i < count; i++) {
        reel_scope scope = reel_scope_open();
        compare_rank(diff, first + i, open_rank(a, first + i), open_rank(b, first + i));
        reel_scope_close(scope);
    }
}

static void fail_for_mixture(const run *recording, const run *other) {
    const char *format = reel_archive_format(reel_archive_open(other->path));
    bool is_checkpoint = strcmp(format, "checkpoint") == 0;
    reel_fail(REEL_ERROR_FORMAT, "%s is a recording, but %s is not: it is %s%s", recording->path,
              other->path, is_checkpoint ? "a " : "plain ", format);
}

reel_diff reel_diff_files_with(const char *a, const char *b, const reel_diff_options *options) {
    rl_diff *diff = rl_check_path(a) && rl_check_path(b) ? rl_diff_new(a, b, options) : NULL;
    if (!diff) return rl_invalid;
    reel_scope scope = reel_scope_open();
    run first = examine(a), second = examine(b);
    if (first.is_recording && second.is_recording)
        compare_runs(diff, &first, &second);
    else if (first.is_recording)
        fail_for_mixture(&first, &second);
    else if (second.is_recording)
        fail_for_mixture(&second, &first);
    else
        rl_diff_contents(diff);
    reel_scope_close(scope);
    return rl_diff_finish(diff);
}
