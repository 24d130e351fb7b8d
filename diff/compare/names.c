#include "diff/compare/names.h"

#include "base/log.h"
#include "io/printable.h"

#include <fnmatch.h>
#include <string.h>

#define SEPARATORS "./"

typedef struct span {
    const char *text;
    size_t length;
} span;

typedef RL_LIST(char) characters;

static bool is_separator(char c) { return c == '.' || c == '/'; }

/* Where the whole parts that fit `pattern` end, or NULL. Notes what each * stood for. */
static const char *match(const char *pattern, const char *name, span *stars) {
    for (; *pattern && *pattern != '*'; pattern++, name++)
        if (*name != *pattern && !(is_separator(*name) && is_separator(*pattern))) return NULL;
    if (!*pattern) return !*name || is_separator(*name) ? name : NULL;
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
static const char *translate(rl_diff_words *rules, const char *name, bool is_start,
                             characters *text) {
    for (rl_diff_word *rule = rules->items; rule < rules->items + rules->count; rule++) {
        span stars[RL_DIFF_MAX_STARS] = {0};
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

static void append_prefix(rl_diff_words *rules, characters *text) {
    for (rl_diff_word *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (strcmp(rule->text, "^") == 0 && *rule->replacement) {
            rule->has_matched = true;
            append(text, (span){rule->replacement, strlen(rule->replacement)});
            (void)RL_PUSH(*text, '.');
        }
}

char *rl_diff_rename(rl_diff_names *names, const char *name) {
    if (names->rules.count == 0 || !*name) return rl_format("%s", name);
    characters text = {0};
    append_prefix(&names->rules, &text);
    bool is_dropped = false;
    for (const char *at = name; *at && reel_ok();) {
        int before = text.count;
        at = translate(&names->rules, at, at == name, &text);
        is_dropped = text.count == before;
        if (*at && !is_dropped) (void)RL_PUSH(text, *at);
        at += *at != '\0';
    }
    if (!is_dropped && reel_ok() && RL_PUSH(text, '\0')) return text.items;
    free(text.items);
    return NULL;
}

/* Whether it matches the path, or that of a module or group around it. */
static bool covers(const char *pattern, const char *path) {
    char *outer = path ? rl_format("%s", path) : NULL;
    bool found = outer && (strcmp(pattern, outer) == 0 || fnmatch(pattern, outer, 0) == 0);
    for (size_t i = outer ? strlen(outer) : 0; i > 0 && !found; i--)
        if (is_separator(outer[i - 1])) {
            outer[i - 1] = '\0';
            found = fnmatch(pattern, outer, 0) == 0;
        }
    free(outer);
    return found;
}

bool rl_diff_matches(rl_diff_words *patterns, const char *a, const char *b) {
    bool any = false;
    for (int i = 0; i < patterns->count; i++) {
        rl_diff_word *pattern = &patterns->items[i];
        if (covers(pattern->text, a) || covers(pattern->text, b)) any = pattern->has_matched = true;
    }
    return any;
}

bool rl_diff_is_chosen(rl_diff_names *names, const char *a, const char *b) {
    bool is_included = names->included.count == 0 || rl_diff_matches(&names->included, a, b);
    return !rl_diff_matches(&names->excluded, a, b) && is_included;
}

static const char *first_unmatched(const rl_diff_words *words) {
    for (int i = 0; i < words->count; i++)
        if (!words->items[i].has_matched) return words->items[i].text;
    return NULL;
}

bool rl_diff_check_patterns_matched(const rl_diff_names *names) {
    const char *rule = first_unmatched(&names->rules), *out = first_unmatched(&names->excluded);
    const char *in = first_unmatched(&names->included), *turn = first_unmatched(&names->transposed);
    if (rule && reel_ok())
        rl_log(REEL_LOG_WARNING,
               "the rule for \"%s\" fits no name in A, whose names go before the =",
               RL_PRINTABLE(rule));
    if (out && reel_ok())
        rl_log(REEL_LOG_WARNING, "the pattern \"%s\" to exclude matches nothing",
               RL_PRINTABLE(out));
    return RL_REQUIRE(!in, REEL_ERROR_ARGUMENT, "the pattern \"%s\" to include matches nothing",
                      RL_PRINTABLE(in)) &&
           RL_REQUIRE(!turn, REEL_ERROR_ARGUMENT,
                      "the pattern \"%s\" to transpose matches no matrix that both sides have",
                      RL_PRINTABLE(turn));
}
