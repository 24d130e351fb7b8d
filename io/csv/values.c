/* From cells to the numbers of a tensor. A whole file has one decimal mark. */
#include "base/ascii.h"
#include "io/csv/table.h"

#include <math.h>
#include <string.h>

static void add_tally(rl_csv_tally sum, const rl_csv_tally part) {
    for (int kind = 0; kind < RL_CSV_KINDS; kind++) sum[kind] += part[kind];
}

/* The commoner mark wins, so that an error points to the odd cell. */
static void decide(rl_csv_table *table, const rl_csv_tally seen) {
    int64_t points = seen[RL_CSV_POINT] + seen[RL_CSV_POINT_GROUPS],
            commas = seen[RL_CSV_COMMA] + seen[RL_CSV_COMMA_GROUPS];
    table->decimal = commas > points ? ',' : '.';
    table->decimal_is_known = points + commas > 0;
    table->groups_are_known = seen[commas > points ? RL_CSV_COMMA_GROUPS : RL_CSV_POINT_GROUPS] > 0;
}

void rl_csv_choose_decimal(rl_csv_table *table) {
    if (table->options->decimal) {
        table->decimal = *table->options->decimal;
        table->decimal_is_known = table->groups_are_known = true;
        return;
    }
    rl_csv_tally chosen = {0}, all = {0};
    for (int i = 0; i < table->x.count; i++) add_tally(chosen, table->tallies[table->x.items[i]]);
    for (int i = 0; i < table->y.count; i++) add_tally(chosen, table->tallies[table->y.items[i]]);
    for (int i = 0; i < table->width; i++)
        if (table->tallies[i][RL_CSV_TEXT] + table->tallies[i][RL_CSV_NUMBER_LIKE] == 0)
            add_tally(all, table->tallies[i]);
    decide(table, chosen);
    if (!table->decimal_is_known) decide(table, all);
    /* Semicolons and tabs are the sign of a place where 1.234 may be a thousand and more. */
    if (table->width == 1 || !strchr(";\t", table->source.separator))
        table->decimal_is_known = true;
}

static const char *advice_on_text(const rl_csv_table *table, int column) {
    bool is_label = false;
    for (int i = 0; i < table->y.count; i++) is_label |= table->y.items[i] == column;
    if (is_label && table->y.count == 1)
        return ". If the column holds the names of classes, set the option labels to classes";
    if (table->width == 1 && rl_csv_numbers_in(table->tallies[column]) == 0)
        return ". If the line holds several, set the option separator";
    if (!is_label && rl_csv_numbers_in(table->tallies[column]) == 0)
        return ". The option ignore leaves a column out";
    return "";
}

static void fail_not_number(const rl_csv_table *table, const rl_csv_record *record, int column) {
    rl_csv_kind kind = rl_csv_kind_of(rl_csv_cell(record, column));
    if (rl_csv_is_number(kind))
        rl_csv_fail_at(table, record, column, "is not a number with the decimal mark \"%c\", %s",
                       table->decimal,
                       table->options->decimal ? "which the option decimal sets"
                                               : "which other cells have");
    else
        rl_csv_fail_at(table, record, column, "is not a number%s%s", advice_on_text(table, column),
                       record->line == table->source.skip + 1
                           ? ". If the data begins further down, set the option skip"
                           : "");
}

/* Returns the text of the number that stands for a cell that is none, or NULL with an error. */
static const char *substitute(const rl_csv_table *table, const rl_csv_record *record, int column,
                              const char *missing) {
    const char *text = rl_csv_cell(record, column);
    if (rl_is_word(text, "true")) return "1";
    if (rl_is_word(text, "false")) return "0";
    rl_csv_kind kind = rl_csv_kind_of(text);
    if (kind != RL_CSV_EMPTY && kind != RL_CSV_MISSING)
        fail_not_number(table, record, column);
    else if (!missing)
        rl_csv_fail_at(table, record, column,
                       "is a missing value. Fill it in or, unless it is a label, set the option "
                       "missing to the number that stands for it");
    return reel_ok() ? missing : NULL;
}

static bool is_in_doubt(const rl_csv_table *table, const rl_csv_number *number, const char *text) {
    if (number->is_grouped ? table->groups_are_known : table->decimal_is_known) return false;
    return rl_csv_kind_of(text) == RL_CSV_EITHER;
}

/* Returns what is wrong, or NULL. A NULL number is NaN. */
static const char *convert(const rl_csv_number *number, reel_dtype dtype, void *data, int64_t at) {
    if (dtype == REEL_I64)
        return number && rl_csv_integer(number, (int64_t *)data + at)
                   ? NULL
                   : "is not a whole number that i64 can hold";
    double real = number ? rl_csv_real(number) : NAN;
    if (dtype == REEL_F32)
        real = ((float *)data)[at] = (float)real;
    else
        ((double *)data)[at] = real;
    if (!number || number->infinite) return NULL;
    if (isinf(real)) return dtype == REEL_F32 ? "is too large for f32" : "is too large for f64";
    if (dtype == REEL_F64 && rl_csv_is_rounded_integer(number, real))
        return "is an integer that f64 would round. Set the option dtype to i64, or leave the "
               "column out with the option ignore";
    return NULL;
}

void rl_csv_store(const rl_csv_table *table, const rl_csv_record *record, int column,
                  const char *missing, reel_dtype dtype, void *data, int64_t index) {
    const char *text = rl_csv_cell(record, column), *problem = NULL;
    rl_csv_number number;
    if (!rl_csv_scan(text, table->decimal, &number)) {
        text = substitute(table, record, column, missing);
        if (text)
            problem = convert(rl_csv_scan(text, '.', &number) ? &number : NULL, dtype, data, index);
    } else if (is_in_doubt(table, &number, text))
        problem = "has either a decimal mark or a thousands mark. Set the option decimal to \".\" "
                  "or \",\", whichever the file's decimal mark is";
    else
        problem = convert(&number, dtype, data, index);
    if (problem) rl_csv_fail_at(table, record, column, "%s", problem);
}
