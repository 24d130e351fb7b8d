#include "base/name_rules.h"

#include <fnmatch.h>
#include <string.h>

#define SEPARATORS "./"

typedef struct span {
    const char *text;
    size_t length;
} span;

typedef RL_LIST(char) characters;

/* Where the whole parts that fit `pattern` end, or NULL. Notes what each * stood for. */
static const char *match(const char *pattern, const char *name, span *stars) {
    for (; *pattern && *pattern != '*'; pattern++, name++)
        if (*name != *pattern && !(rl_is_separator(*name) && rl_is_separator(*pattern)))
            return NULL;
    if (!*pattern) return !*name || rl_is_separator(*name) ? name : NULL;
    for (size_t length = strcspn(name, SEPARATORS); length > 0; length--) {
        const char *end = match(pattern + 1, name + length, stars + 1);
        *stars = (span){name, length};
        if (end) return end;
    }
    return NULL;
}

static void append(characters *text, span more) {
    for (size_t i = 0; i < more.length; i++) (void)RL_PUSH(*text, more.text[i]);
}

static void append_filled(characters *text, const char *replacement, const span *stars) {
    for (const char *at = replacement; *at; at++)
        append(text, *at == '*' ? *stars++ : (span){at, 1});
}

/* Appends what stands for the next parts of `name`, and returns where they end. */
static const char *translate(rl_words *rules, const char *name, bool is_start, characters *text) {
    for (rl_word *rule = rules->items; rule < rules->items + rules->count; rule++) {
        span stars[RL_MOST_STARS] = {0};
        bool is_anchored = *rule->text == '^';
        const char *pattern = rule->text + is_anchored;
        const char *end = *pattern && (is_start || !is_anchored) ? match(pattern, name, stars) : 0;
        if (!end) continue;
        rule->has_matched = true;
        append_filled(text, rule->replacement, stars);
        return end;
    }
    span part = {name, strcspn(name, SEPARATORS)};
    append(text, part);
    return name + part.length;
}

static void append_prefix(rl_words *rules, characters *text) {
    for (rl_word *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (strcmp(rule->text, "^") == 0 && *rule->replacement) {
            rule->has_matched = true;
            append(text, (span){rule->replacement, strlen(rule->replacement)});
            (void)RL_PUSH(*text, '.');
        }
}

rl_renamed rl_rename(rl_words *rules, const char *name) {
    if (rules->count == 0 || !*name) return (rl_renamed){rl_format("%s", name)};
    characters text = {0};
    append_prefix(rules, &text);
    bool is_dropped = false;
    for (const char *at = name; *at && reel_ok();) {
        int before = text.count;
        at = translate(rules, at, at == name, &text);
        is_dropped = text.count == before;
        if (*at && !is_dropped) (void)RL_PUSH(text, *at);
        at += *at != '\0';
    }
    if (is_dropped && text.count > 0) text.count--; /* the separator before it */
    if (reel_ok() && RL_PUSH(text, '\0')) return (rl_renamed){text.items, is_dropped};
    free(text.items);
    return (rl_renamed){0};
}

/* Whether it matches the path, or that of a module or group around it. */
static bool covers(const char *pattern, const char *path) {
    char *outer = path ? rl_format("%s", path) : NULL;
    bool found = outer && (strcmp(pattern, outer) == 0 || fnmatch(pattern, outer, 0) == 0);
    for (size_t i = outer ? strlen(outer) : 0; i > 0 && !found; i--)
        if (rl_is_separator(outer[i - 1])) {
            outer[i - 1] = '\0';
            found = fnmatch(pattern, outer, 0) == 0;
        }
    free(outer);
    return found;
}

bool rl_patterns_cover(rl_words *patterns, const char *name, const char *other_name) {
    bool any = false;
    for (int i = 0; i < patterns->count; i++) {
        rl_word *pattern = &patterns->items[i];
        if (covers(pattern->text, name) || covers(pattern->text, other_name))
            any = pattern->has_matched = true;
    }
    return any;
}

const char *rl_first_unmatched(const rl_words *words) {
    for (int i = 0; i < words->count; i++)
        if (!words->items[i].has_matched) return words->items[i].text;
    return NULL;
}
