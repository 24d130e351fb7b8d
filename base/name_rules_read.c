/* Reading rules and patterns. */
#include "base/name_rules.h"

#include <string.h>

#define SPACES " \t\r\n"

int rl_count_stars(const char *text) {
    int count = 0;
    for (; *text; text++) count += *text == '*';
    return count;
}

static bool has_whole_parts(const char *text) {
    return !*text || (*text != '.' && text[strlen(text) - 1] != '.' && !strstr(text, ".."));
}

static const char *flaw_of(const char *from, const char *to) {
    if (!*from || !to || strchr(to, '=')) return "write the old name, one =, and the new name";
    if (!has_whole_parts(from + (*from == '^')) || !has_whole_parts(to))
        return "write whole parts of names, with no dot at either end";
    if (rl_count_stars(from) > RL_MOST_STARS || strstr(from, "**")) return "it has too many *";
    if (rl_count_stars(to) > rl_count_stars(from))
        return "it has more * after the = than before it";
    return NULL;
}

/* Takes over the word's texts. */
static void add_word(rl_words *words, rl_word word) {
    if (reel_ok() && RL_PUSH(*words, word)) return;
    free(word.text);
    free(word.replacement);
}

/* Takes it off the list. NULL at the end, or after a failure. Release with free. */
static char *next_word(const char **list) {
    if (!*list || !reel_ok()) return NULL;
    const char *start = *list + strspn(*list, SPACES);
    *list = start + strcspn(start, SPACES);
    return *start ? rl_format("%.*s", (int)(*list - start), start) : NULL;
}

void rl_add_patterns(rl_words *patterns, const char *list) {
    for (char *text; (text = next_word(&list));) add_word(patterns, (rl_word){text});
}

const char *rl_add_rule(rl_words *rules, const char *from, const char *to) {
    const char *flaw = flaw_of(from, to);
    if (!flaw) add_word(rules, (rl_word){rl_format("%s", from), rl_format("%s", to)});
    return flaw;
}

void rl_add_rules(rl_words *rules, const char *list, const char *form) {
    for (char *from; (from = next_word(&list)); free(from)) {
        char *to = strchr(from, '=');
        if (to) *to++ = '\0';
        const char *flaw = rl_add_rule(rules, from, to);
        if (flaw)
            reel_fail(REEL_ERROR_ARGUMENT, "\"%s%s%s\" is no rule %s for renaming: %s", from,
                      to ? "=" : "", to ? to : "", form, flaw);
    }
}

void rl_words_free(rl_words *words) {
    for (int i = 0; i < words->count; i++) {
        free(words->items[i].text);
        free(words->items[i].replacement);
    }
    free(words->items);
}
