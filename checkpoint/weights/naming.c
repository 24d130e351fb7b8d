#include "checkpoint/weights/naming.h"

#include <fnmatch.h>
#include <string.h>

#define SPACES " \t\r\n"

static void split(const char *text, rl_words *words) {
    while (text && *(text += strspn(text, SPACES)) && reel_ok()) {
        size_t length = strcspn(text, SPACES);
        char *word = rl_format("%.*s", (int)length, text);
        if (word && !RL_PUSH(*words, (rl_word){word})) free(word);
        text += length;
    }
}

static void split_rule(rl_word *rule) {
    char *sign = strchr(rule->text, '=');
    bool whole_parts = sign && sign > rule->text && *rule->text != '.' && sign[-1] != '.' &&
                       sign[1] != '.' && sign[strlen(sign) - 1] != '.';
    if (!RL_REQUIRE(whole_parts && !strpbrk(sign + 1, "=/") && !strchr(rule->text, '*'),
                    REEL_ERROR_ARGUMENT,
                    "\"%s\" is no rule for .rename: write THEIRS=OURS with whole parts of names, "
                    "as in \"mlp.c_fc=linear1\"",
                    rule->text))
        return;
    *sign = '\0';
    rule->ours = sign + 1;
}

bool rl_naming_read(const reel_weights_options *options, rl_naming *naming) {
    *naming = (rl_naming){0};
    split(options->rename, &naming->rules);
    split(options->transpose, &naming->transposed);
    split(options->ignore, &naming->ignored);
    for (int i = 0; i < naming->rules.count; i++) split_rule(&naming->rules.items[i]);
    return reel_ok();
}

static void free_words(rl_words *words) {
    for (int i = 0; i < words->count; i++) free(words->items[i].text);
    free(words->items);
}

void rl_naming_free(rl_naming *naming) {
    free_words(&naming->rules);
    free_words(&naming->transposed);
    free_words(&naming->ignored);
}

const char *rl_group_of_weights(reel_archive archive) {
    return strcmp(reel_archive_format(archive), "checkpoint") == 0 ? "model" : NULL;
}

static bool is_separator(char c) { return c == '.' || c == '/'; }

const char *rl_name_after(const char *name, const char *parts) {
    if (!parts || !*parts) return name;
    for (; *parts; parts++, name++)
        if (*name != *parts && !(is_separator(*name) && is_separator(*parts))) return NULL;
    if (!*name || is_separator(parts[-1])) return name;
    return is_separator(*name) ? name + 1 : NULL;
}

/* Takes the next parts off *name, and gives the `length` bytes that stand for them. */
static const char *translate(const rl_words *rules, bool outward, const char **name, int *length) {
    for (int i = 0; i < rules->count; i++) {
        const rl_word *rule = &rules->items[i];
        const char *from = outward ? rule->ours : rule->text,
                   *to = outward ? rule->text : rule->ours,
                   *rest = *from ? rl_name_after(*name, from) : NULL;
        if (!rest) continue;
        *name = rest;
        *length = (int)strlen(to);
        return to;
    }
    const char *part = *name;
    *length = (int)strcspn(part, "./");
    *name += *length + (part[*length] != '\0');
    return part;
}

static char *rename_parts(const rl_words *rules, bool outward, const char *name) {
    RL_LIST(char) text = {0};
    while (*name && reel_ok()) {
        int length = 0;
        const char *parts = translate(rules, outward, &name, &length);
        if (length > 0 && text.count > 0) (void)RL_PUSH(text, '.');
        for (int i = 0; i < length; i++) (void)RL_PUSH(text, parts[i]);
    }
    if (reel_ok() && RL_PUSH(text, '\0')) return text.items;
    free(text.items);
    return NULL;
}

char *rl_our_name(const rl_naming *naming, const char *theirs) {
    return rename_parts(&naming->rules, false, theirs);
}

char *rl_their_name(const rl_naming *naming, const char *ours) {
    return rename_parts(&naming->rules, true, ours);
}

bool rl_names_match(rl_words *patterns, const char *theirs, const char *ours) {
    bool any = false;
    for (int i = 0; i < patterns->count; i++) {
        rl_word *pattern = &patterns->items[i];
        if (fnmatch(pattern->text, theirs, 0) == 0 || fnmatch(pattern->text, ours, 0) == 0)
            any = pattern->has_matched = true;
    }
    return any;
}

bool rl_check_transposed_matched(const rl_naming *naming) {
    for (int i = 0; i < naming->transposed.count; i++)
        if (!naming->transposed.items[i].has_matched)
            reel_fail(REEL_ERROR_ARGUMENT, "the pattern \"%s\" of .transpose matches no matrix",
                      naming->transposed.items[i].text);
    return reel_ok();
}
