/* The rules and patterns of reel_weights_options, which relate a file's names to an object's. */
#ifndef RL_CHECKPOINT_WEIGHTS_NAMING_H
#define RL_CHECKPOINT_WEIGHTS_NAMING_H

#include "base/name_rules.h"

#include <reel/files.h>
#include <reel/weights.h>

typedef struct rl_naming {
    rl_words rules, transposed, ignored;
    rl_words reversed;           /* those of the rules that lead back from our names */
    const rl_word *irreversible; /* the first that loses what that would take, or NULL */
} rl_naming;

/* Call rl_naming_free whatever the outcome. */
bool rl_naming_read(const reel_weights_options *options, rl_naming *naming);
void rl_naming_free(rl_naming *naming);

/* A checkpoint stands for its group "model". NULL for any other file, which counts whole. */
const char *rl_group_of_weights(reel_archive archive);

/* What follows the whole parts `parts` at the start of `name`, or NULL if it begins otherwise.
 * `parts` may be NULL or empty, and may end in its separator. */
const char *rl_name_after(const char *name, const char *parts);

/* Release with free. */
char *rl_our_name(rl_naming *naming, const char *theirs);
char *rl_their_name(rl_naming *naming, const char *ours);

/* A mistyped pattern would leave a square matrix the wrong way round, unnoticed. */
bool rl_check_transposed_matched(const rl_naming *naming);

#endif
