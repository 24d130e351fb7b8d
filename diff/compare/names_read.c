/* Reading rules and patterns, from options and from a map file. */
#include "diff/compare/names.h"
#include "io/csv/records.h"
#include "io/file.h"
#include "io/printable.h"

#include <inttypes.h>
#include <string.h>

#define SPACES " \t\r\n"

static int count_stars(const char *text) {
    int count = 0;
    for (; *text; text++) count += *text == '*';
    return count;
}

static bool has_whole_parts(const char *text) {
    return !*text || (*text != '.' && text[strlen(text) - 1] != '.' && !strstr(text, ".."));
}

/* What is wrong with a rule, or NULL. */
static const char *flaw_of(const char *from, const char *to) {
    if (!*from || strchr(to, '=')) return "write A's name, one =, and B's name";
    if (!has_whole_parts(from + (*from == '^')) || !has_whole_parts(to))
        return "write whole parts of names, with no dot at either end";
    if (count_stars(from) > RL_DIFF_MAX_STARS || strstr(from, "**")) return "it has too many *";
    if (count_stars(to) > count_stars(from)) return "it has more * after the = than before it";
    return NULL;
}

static void add_word(rl_diff_words *words, const char *text, const char *replacement) {
    rl_diff_word word = {rl_format("%s", text), replacement ? rl_format("%s", replacement) : NULL};
    if (reel_ok() && RL_PUSH(*words, word)) return;
    free(word.text);
    free(word.replacement);
}

static void add_rule(rl_diff_words *rules, char *text) {
    char *sign = strchr(text, '=');
    if (sign) *sign = '\0';
    const char *flaw = sign ? flaw_of(text, sign + 1) : flaw_of("", "");
    if (flaw)
        reel_fail(REEL_ERROR_ARGUMENT, "\"%s%s%s\" is no rule for renaming: %s", RL_PRINTABLE(text),
                  sign ? "=" : "", RL_PRINTABLE(sign ? sign + 1 : ""), flaw);
    else
        add_word(rules, text, sign + 1);
}

static void add_pattern(rl_diff_words *patterns, char *text) { add_word(patterns, text, NULL); }

static void split(const char *text, rl_diff_words *words, void (*add)(rl_diff_words *, char *)) {
    char *copy = text ? rl_format("%s", text) : NULL, *rest = NULL;
    for (char *word = copy ? strtok_r(copy, SPACES, &rest) : NULL; word && reel_ok();
         word = strtok_r(NULL, SPACES, &rest))
        add(words, word);
    free(copy);
}

/* A comment begins with a # at the start of a cell or after a space. True if there was one. */
static bool cut_comment(char *cell) {
    char *end = cell;
    while (*end && (*end != '#' || (end > cell && !strchr(SPACES, end[-1])))) end++;
    bool has_comment = *end;
    while (end > cell && strchr(SPACES, end[-1])) end--;
    *end = '\0';
    return has_comment;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(rl_diff_names *names, char *from, char *to, int cells) {
    static const char keyword[] = "transpose";
    if (cut_comment(from) || cells == 1) {
        size_t length = strcspn(from, SPACES);
        if (!*from) return NULL;
        if (length != strlen(keyword) || !from[length] || strncmp(from, keyword, length) != 0)
            return "write \"A's name = B's name\" or \"transpose PATTERN\"";
        split(from + length, &names->transposed, add_pattern);
        return NULL;
    }
    const char *flaw = cut_comment(to) || cells == 2 ? flaw_of(from, to) : flaw_of("", "");
    if (!flaw) add_word(&names->rules, from, to);
    return flaw;
}

/* The reader of tables knows the line ends, marks and encodings that editors write. */
static void read_map(const char *path, rl_diff_names *names) {
    rl_file file;
    rl_csv_source source = {&file, .separator = '=', .advice = "Save the map of names as UTF-8"};
    rl_csv_reader *reader = rl_file_open_regular(&file, path) ? rl_csv_open(source) : NULL;
    for (const rl_csv_record *line; reel_ok() && (line = rl_csv_next(reader));) {
        char *from = rl_format("%s", rl_csv_cell(line, 0));
        char *to = rl_format("%s", rl_csv_cell(line, 1));
        const char *flaw = line->flaw;
        if (from && to && !flaw) flaw = add_line(names, from, to, line->starts.count);
        if (flaw) reel_fail(REEL_ERROR_FORMAT, "%s, line %" PRId64 ": %s", path, line->line, flaw);
        free(from);
        free(to);
    }
    rl_csv_close(reader);
    rl_file_close(&file);
}

bool rl_diff_names_read(const reel_diff_options *options, rl_diff_names *names) {
    *names = (rl_diff_names){0};
    split(options->rename, &names->rules, add_rule);
    split(options->transpose, &names->transposed, add_pattern);
    split(options->include, &names->included, add_pattern);
    split(options->exclude, &names->excluded, add_pattern);
    if (options->map_file && reel_ok()) read_map(options->map_file, names);
    return reel_ok();
}

static void free_words(rl_diff_words *words) {
    for (int i = 0; i < words->count; i++) {
        free(words->items[i].text);
        free(words->items[i].replacement);
    }
    free(words->items);
}

void rl_diff_names_free(rl_diff_names *names) {
    free_words(&names->rules);
    free_words(&names->transposed);
    free_words(&names->included);
    free_words(&names->excluded);
}
