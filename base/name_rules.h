/* Rules that rename and patterns that choose, as users write them in options. A name is a path of
 * parts, with a '.' or a '/' between them. docs/diff.md has the grammar. */
#ifndef RL_BASE_NAME_RULES_H
#define RL_BASE_NAME_RULES_H

#include "base/heap.h"

enum { RL_MOST_STARS = 8 }; /* in a rule */

/* A pattern, or the rule TEXT=REPLACEMENT. */
typedef struct rl_word {
    char *text, *replacement;
    bool has_matched;
} rl_word;

typedef RL_LIST(rl_word) rl_words;

static inline bool rl_is_separator(char c) { return c == '.' || c == '/'; }
int rl_count_stars(const char *text);

/* A list is separated by spaces, or is NULL. `form`, such as "A=B", is for messages. */
void rl_add_patterns(rl_words *patterns, const char *list);
void rl_add_rules(rl_words *rules, const char *list, const char *form);
/* Returns what is wrong with the rule, with no error, or else NULL. `to` is NULL if it has no =. */
const char *rl_add_rule(rl_words *rules, const char *from, const char *to);
void rl_words_free(rl_words *words);

typedef struct rl_renamed {
    char *name; /* NULL on failure; release with free */
    bool lost_last_part;
} rl_renamed;
rl_renamed rl_rename(rl_words *rules, const char *name);

/* Whether a pattern matches either name, or a module or group around it. Either may be NULL. */
bool rl_patterns_cover(rl_words *patterns, const char *name, const char *other_name);
/* The text of the first that has matched nothing so far, or NULL. */
const char *rl_first_unmatched(const rl_words *words);

#endif
