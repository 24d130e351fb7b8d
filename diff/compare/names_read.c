/* Reading rules and patterns, from options and from a map file. */
#include "diff/compare/names.h"
#include "io/csv/records.h"
#include "io/file.h"

#include <inttypes.h>
#include <string.h>

#define SPACES " \t\r\n"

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
        rl_add_patterns(&names->transposed, from + length);
        return NULL;
    }
    return rl_add_rule(&names->rules, from, cut_comment(to) || cells == 2 ? to : NULL);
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
    rl_add_rules(&names->rules, options->rename, "A=B");
    rl_add_patterns(&names->transposed, options->transpose);
    rl_add_patterns(&names->included, options->include);
    rl_add_patterns(&names->excluded, options->exclude);
    if (options->map_file && reel_ok()) read_map(options->map_file, names);
    return reel_ok();
}

void rl_diff_names_free(rl_diff_names *names) {
    rl_words_free(&names->rules);
    rl_words_free(&names->transposed);
    rl_words_free(&names->included);
    rl_words_free(&names->excluded);
}
