/* Lists of columns, such as "age, Height, 4-7, -1". */
#include "base/log.h"
#include "io/csv/spelling.h"
#include "io/csv/table.h"
#include "io/printable.h"

#include <stdio.h>
#include <string.h>

enum { NONE = -1, SEVERAL = -2 };

typedef struct chooser {
    const rl_csv_table *table;
    rl_names lower_names;
    const char **owners; /* for each column, the option that has listed it */
} chooser;

static int index_among(const rl_names *names, const char *name) {
    int found = NONE;
    for (int i = 0; name && *name && i < names->count; i++)
        if (strcmp(names->items[i], name) == 0) found = found == NONE ? i : SEVERAL;
    return found;
}

/* The exact spelling wins, so that both "x" and "X" can be chosen. */
static int column_named(const chooser *self, const char *name) {
    int found = index_among(&self->table->names, name);
    char *lower = found == NONE ? rl_csv_lower_case(name) : NULL;
    if (lower) found = index_among(&self->lower_names, lower);
    free(lower);
    return found;
}

/* An empty column with no name is only a margin, as after a separator at the end of each row. */
static bool is_margin(const rl_csv_table *table, int column) {
    return table->tallies[column][RL_CSV_EMPTY] == table->rows &&
           (column >= table->names.count || !*table->names.items[column]);
}

/* pandas and R save the rows' own labels first, under no name. As a feature they would give away
 * the class in a file that is sorted by it. */
static void leave_out_row_labels(chooser *self) {
    const rl_csv_table *table = self->table;
    if (table->names.count < 2 || *table->names.items[0] || self->owners[0] || is_margin(table, 0))
        return;
    self->owners[0] = "ignore";
    rl_log(REEL_LOG_WARNING,
           "%s: column 1 has no name, so it is taken for the labels of the rows and left out. To "
           "keep it, list the columns that you want",
           table->source.file->path);
}

/* Reads "3", "-1" or "3-5" as columns from 0. */
static bool parse_range(const char *text, int width, long *first, long *last) {
    char *end = NULL;
    *first = *last = strtol(text, &end, 10);
    if (*first > 0 && *end == '-') *last = strtol(end + 1, &end, 10);
    if (*first < 0) *first = *last = width + 1 + *first;
    if (*end || *first < 1 || *first > *last || *last > width) return false;
    --*first;
    --*last;
    return true;
}

static void fail_absent(const rl_csv_table *table, const char *item) {
    enum { SHOWN = 12 };
    char names[SHOWN * 260] = "";
    for (int i = 0; i < RL_MIN(table->names.count, SHOWN); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : ": ",
                 RL_PRINTABLE(table->names.items[i]));
    reel_fail(REEL_ERROR_FORMAT, "%s has no column \"%s\". It has %d, numbered from 1%s%s",
              table->source.file->path, RL_PRINTABLE(item), table->width,
              table->names.count ? names : ", and no header",
              table->names.count > SHOWN ? ", ..." : "");
}

static void add_item(chooser *self, const char *option, const char *item, rl_csv_columns *list) {
    const char *path = self->table->source.file->path;
    long first = column_named(self, item), last = first;
    if (first == SEVERAL)
        reel_fail(REEL_ERROR_FORMAT, "%s has several columns named \"%s\": choose one by number",
                  path, RL_PRINTABLE(item));
    else if (first == NONE && !parse_range(item, self->table->width, &first, &last))
        fail_absent(self->table, item);
    for (long i = first; reel_ok() && i <= last; i++) {
        RL_REQUIRE(!self->owners[i], REEL_ERROR_ARGUMENT,
                   "column %ld of %s is chosen twice: by %s and by %s", i + 1, path,
                   self->owners[i], option);
        self->owners[i] = option;
        if (list && !RL_PUSH(*list, (int)i)) return;
    }
}

static char *trimmed(char *text) {
    text += strspn(text, " ");
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';) *--end = '\0';
    return text;
}

static void add_list(chooser *self, const char *option, const char *text, rl_csv_columns *list) {
    char *copy = text && reel_ok() ? rl_format("%s", text) : NULL;
    bool is_one_name = copy && column_named(self, copy) != NONE; /* which may hold commas */
    for (char *rest = copy; rest && reel_ok();)
        add_item(self, option, trimmed(strsep(&rest, is_one_name ? "" : ",")), list);
    free(copy);
}

static void choose(chooser *self, rl_csv_table *table) {
    add_list(self, "y", table->options->y, &table->y);
    add_list(self, "ignore", table->options->ignore, NULL);
    add_list(self, "x", table->options->x, &table->x);
    if (!table->options->x && reel_ok()) leave_out_row_labels(self);
    for (int i = 0; !table->options->x && i < table->width; i++)
        if (!self->owners[i] && !is_margin(table, i) && !RL_PUSH(table->x, i)) return;
    RL_REQUIRE(table->x.count > 0, REEL_ERROR_FORMAT,
               "no column of %s is left for x: it has %d. If it has more, set the option separator",
               table->source.file->path, table->width);
}

void rl_csv_choose_columns(rl_csv_table *table) {
    chooser self = {table,
                    .owners = (const char **)rl_calloc((size_t)table->width, sizeof(char *))};
    for (int i = 0; i < table->names.count && reel_ok(); i++) {
        char *lower = rl_csv_lower_case(table->names.items[i]);
        if (lower) rl_names_add(&self.lower_names, lower);
        free(lower);
    }
    if (self.owners) choose(&self, table);
    rl_names_free(&self.lower_names);
    free((void *)self.owners);
}
