#include "checkpoint/weights/naming.h"

#include <string.h>

static bool adds_prefix(const rl_word *rule) { return strcmp(rule->text, "^") == 0; }

/* Our side must keep what each * stood for, and have some text by which to know it again. */
static bool is_reversible(const rl_word *rule) {
    const char *ours = rule->replacement;
    return rl_count_stars(ours) == rl_count_stars(rule->text) && !strstr(ours, "**") &&
           ours[strspn(ours, "*./")];
}

/* Dropped parts stay away, and rl_their_name takes a prefix off itself. */
static void add_reverse(rl_naming *naming, const rl_word *rule) {
    if (!*rule->replacement || adds_prefix(rule)) return;
    if (!is_reversible(rule)) {
        if (!naming->irreversible) naming->irreversible = rule;
        return;
    }
    bool is_anchored = *rule->text == '^';
    char *ours = rl_format("%s%s", is_anchored ? "^" : "", rule->replacement);
    if (ours) rl_add_rule(&naming->reversed, ours, rule->text + is_anchored);
    free(ours);
}

bool rl_naming_read(const reel_weights_options *options, rl_naming *naming) {
    *naming = (rl_naming){0};
    rl_add_rules(&naming->rules, options->rename, "THEIRS=OURS");
    rl_add_patterns(&naming->transposed, options->transpose);
    rl_add_patterns(&naming->ignored, options->ignore);
    for (int i = 0; i < naming->rules.count; i++) add_reverse(naming, &naming->rules.items[i]);
    return reel_ok();
}

void rl_naming_free(rl_naming *naming) {
    rl_words_free(&naming->rules);
    rl_words_free(&naming->transposed);
    rl_words_free(&naming->ignored);
    rl_words_free(&naming->reversed);
}

const char *rl_group_of_weights(reel_archive archive) {
    return strcmp(reel_archive_format(archive), "checkpoint") == 0 ? "model" : NULL;
}

const char *rl_name_after(const char *name, const char *parts) {
    if (!parts || !*parts) return name;
    for (; *parts; parts++, name++)
        if (*name != *parts && !(rl_is_separator(*name) && rl_is_separator(*parts))) return NULL;
    if (!*name || rl_is_separator(parts[-1])) return name;
    return rl_is_separator(*name) ? name + 1 : NULL;
}

char *rl_our_name(rl_naming *naming, const char *theirs) {
    char *ours = rl_rename(&naming->rules, theirs).name;
    for (char *at = ours; at && (at = strchr(at, '/'));) *at = '.';
    return ours;
}

char *rl_their_name(rl_naming *naming, const char *ours) {
    const char *rest = ours;
    for (int i = 0; rest && i < naming->rules.count; i++) {
        const rl_word *rule = &naming->rules.items[i];
        if (adds_prefix(rule)) rest = rl_name_after(rest, rule->replacement);
    }
    return rl_rename(&naming->reversed, rest ? rest : ours).name;
}

bool rl_check_transposed_matched(const rl_naming *naming) {
    const char *idle = rl_first_unmatched(&naming->transposed);
    return RL_REQUIRE(!idle, REEL_ERROR_ARGUMENT,
                      "the pattern \"%s\" of .transpose matches no matrix", idle);
}
