/* The three forms of a report, and the wording that they share. */
#ifndef RL_DIFF_REPORT_REPORT_H
#define RL_DIFF_REPORT_REPORT_H

#include "diff/compare/result.h"

#include <reel/files.h>

/* These run in the C locale, and leave the stream's errors to their caller. */
void rl_diff_write_text(const rl_diff *diff, FILE *out, bool in_colour);
void rl_diff_write_json(const rl_diff *diff, FILE *out);
void rl_diff_write_html(const rl_diff *diff, FILE *out);

const char *rl_diff_phase_name(reel_diff_phase phase);
const char *rl_diff_mode_name(reel_diff_mode mode);
/* "(model)" for the root. */
const char *rl_diff_path_shown(const char *path);

/* The first divergence of each phase, or NULL. */
typedef struct rl_diff_firsts {
    const rl_diff_finding *of[RL_DIFF_PHASES], *of_all;
} rl_diff_firsts;
rl_diff_firsts rl_diff_firsts_of(const rl_diff *diff);

/* After the step in which the sides part, everything differs. So the tree and the chart by depth
 * show a cell only up to that step. */
typedef struct rl_diff_view {
    double error; /* negative if nothing was compared */
    bool has_diverged, is_first;
} rl_diff_view;
rl_diff_view rl_diff_view_of(const rl_diff_firsts *firsts, const rl_diff_module *module, int phase);
/* Such as " up to step 2", or "" if no step is left out. */
const char *rl_diff_steps_in_view(const rl_diff *diff, char text[static 40]);

/* Sentences, which hold names as they are. Release them with free. Each is NULL on failure. */
char *rl_diff_verdict(const rl_diff *diff);
char *rl_diff_extent(const rl_diff *diff);
/* Such as "blocks.0.fc (Linear), step 2, rank 1". */
char *rl_diff_whereabouts(const rl_diff *diff, const rl_diff_finding *finding);
/* The size and the place of the error. */
char *rl_diff_explanation(const rl_diff *diff, const rl_diff_finding *finding);

/* Calls `say` with each thing that a reader should know about the verdict. */
void rl_diff_each_note(const rl_diff *diff, void (*say)(void *context, const char *note),
                       void *context);

/* The escaped name of at most 4,096 bytes, until the end of the block. */
enum { RL_DIFF_SHOWN_BYTES = 4096 };
#define RL_DIFF_SHOWN(text) \
    reel_printable(text, (char[RL_DIFF_SHOWN_BYTES]){0}, RL_DIFF_SHOWN_BYTES)

#endif
