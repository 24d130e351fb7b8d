/* The rules and patterns of reel_diff_options, which relate A's names to B's and choose among them.
 */
#ifndef RL_DIFF_COMPARE_NAMES_H
#define RL_DIFF_COMPARE_NAMES_H

#include "base/name_rules.h"

#include <reel/diff.h>

typedef struct rl_diff_names {
    rl_words rules, transposed, included, excluded;
} rl_diff_names;

/* Call rl_diff_names_free whatever the outcome. */
bool rl_diff_names_read(const reel_diff_options *options, rl_diff_names *names);
void rl_diff_names_free(rl_diff_names *names);

/* Release with free. NULL, with no error, if the rules drop the name's last part. */
char *rl_diff_rename(rl_diff_names *names, const char *name);

/* Takes a path on both sides, of which either may be NULL. */
bool rl_diff_is_chosen(rl_diff_names *names, const char *a, const char *b);

/* A mistyped pattern would leave a square matrix the wrong way round, or a layer out, unnoticed. */
bool rl_diff_check_patterns_matched(const rl_diff_names *names);

#endif
