#include "io/csv/cell.h"

#include "base/ascii.h"
#include "base/heap.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool skip(const char **at, const char *prefix) {
    size_t length = strlen(prefix);
    if (**at != *prefix || strncmp(*at, prefix, length) != 0) return false;
    *at += length;
    return true;
}

/* Returns whether it is a minus. */
static bool skip_sign(const char **at) {
    return !skip(at, "+") && (skip(at, "-") || skip(at, MINUS_SIGN));
}

/* Returns how many there were. It stops short if they do not fit, so the scan then fails. */
static int scan_digits(const char **text, rl_csv_number *number) {
    const char *first = *text, *at = first;
    int length = number->length;
    for (; is_digit(*at) && length < (int)sizeof number->digits; at++)
        if (length > 0 || *at != '0') number->digits[length++] = *at;
    number->length = length;
    *text = at;
    return (int)(at - first);
}

/* The apostrophe, and the no-break, narrow and thin spaces. A plain space may part two numbers. */
static bool skip_neutral_group_mark(const char **at) {
    return skip(at, "'") || skip(at, "\xC2\xA0") || skip(at, "\xE2\x80\xAF") ||
           skip(at, "\xE2\x80\x89") || skip(at, "\xE2\x80\x99");
}

static bool scan_groups(const char **at, char decimal, rl_csv_number *number) {
    for (;;) {
        if (**at == (decimal == '.' ? ',' : '.')) {
            number->is_grouped = true;
            ++*at;
        } else if (!skip_neutral_group_mark(at))
            return true;
        if (scan_digits(at, number) != 3) return false;
    }
}

static bool scan_exponent(const char **at, rl_csv_number *number) {
    bool negative = skip_sign(at), any = is_digit(**at);
    int exponent = 0;
    for (; is_digit(**at); ++*at) exponent = RL_MIN(exponent * 10 + (**at - '0'), 100000000);
    number->exponent += negative ? -exponent : exponent;
    return any;
}

bool rl_csv_scan(const char *text, char decimal, rl_csv_number *number) {
    memset(number, 0, offsetof(rl_csv_number, digits));
    number->negative = skip_sign(&text);
    int digits = scan_digits(&text, number);
    if (digits == 0 && *text != decimal)
        return number->infinite = rl_is_word(text, "inf") || rl_is_word(text, "infinity");
    bool may_be_grouped = digits > 0 && digits <= 3 && number->length == digits;
    if (may_be_grouped && *text && *text != decimal && !scan_groups(&text, decimal, number))
        return false;
    number->has_decimal_mark = *text == decimal;
    if (number->has_decimal_mark) {
        text++;
        number->exponent = -scan_digits(&text, number);
        if (digits == 0 && number->exponent == 0) return false;
    }
    number->has_exponent = skip(&text, "e") || skip(&text, "E");
    if (number->has_exponent && (number->is_grouped || !scan_exponent(&text, number))) return false;
    for (; number->length > 0 && number->digits[number->length - 1] == '0'; number->length--)
        number->exponent++;
    if (number->length == 0) number->exponent = 0;
    return !*text;
}

static uint64_t digits_value(const rl_csv_number *number) {
    uint64_t value = 0;
    for (int i = 0; i < number->length; i++)
        value = value * 10 + (uint64_t)(number->digits[i] - '0');
    return value;
}

static double magnitude(const rl_csv_number *number) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->infinite) return INFINITY;
    /* Both operands are exact, so the one operation rounds correctly. */
    if (number->length <= 15 && abs(number->exponent) < RL_COUNT(tens)) {
        double digits = (double)digits_value(number), scale = tens[abs(number->exponent)];
        return number->exponent < 0 ? digits / scale : digits * scale;
    }
    /* With no decimal mark in it, strtod reads this alike in every locale. */
    char text[sizeof number->digits + 16];
    snprintf(text, sizeof text, "%.*se%d", number->length, number->digits, number->exponent);
    return strtod(text, NULL);
}

double rl_csv_real(const rl_csv_number *number) {
    return number->negative ? -magnitude(number) : magnitude(number);
}

bool rl_csv_integer(const rl_csv_number *number, int64_t *value) {
    if (number->infinite || number->exponent < 0 || number->length + number->exponent > 19)
        return false;
    uint64_t size = digits_value(number);
    for (int i = 0; i < number->exponent; i++) size *= 10;
    *value = (int64_t)(number->negative ? -size : size);
    return size <= (uint64_t)INT64_MAX + number->negative;
}

bool rl_csv_is_rounded_integer(const rl_csv_number *number, double real) {
    if (number->has_exponent || number->exponent < 0 || number->length + number->exponent <= 15)
        return false;
    char exact[sizeof number->digits + 1] = "";
    int length = snprintf(exact, sizeof exact, "%.0f", fabs(real));
    return length != number->length + number->exponent ||
           memcmp(exact, number->digits, (size_t)number->length) != 0 ||
           (int)strspn(exact + number->length, "0") != number->exponent;
}

static rl_csv_kind kind_of_text(const char *text) {
    static const char *const missing[] = {"na",   "n/a",  "#n/a", "<na>", "nan", "-nan",
                                          "null", "none", "\\n",  "?",    "-",   "."};
    if (!*text) return RL_CSV_EMPTY;
    for (int i = 0; i < RL_COUNT(missing); i++)
        if (rl_is_word(text, missing[i])) return RL_CSV_MISSING;
    if (*text == '#' && strchr("!?", text[strlen(text) - 1])) return RL_CSV_MISSING; /* #DIV/0! */
    const char *after_signs = text + strspn(text, "+-.,(<>~ $" MINUS_SIGN "€£¥");
    return is_digit(*after_signs) ? RL_CSV_NUMBER_LIKE : RL_CSV_TEXT;
}

rl_csv_kind rl_csv_kind_of(const char *text) {
    rl_csv_number point, comma;
    bool with_point = rl_csv_scan(text, '.', &point);
    if (with_point && !point.has_decimal_mark && !point.is_grouped)
        return point.has_exponent || point.infinite ? RL_CSV_UNMARKED : RL_CSV_INTEGER;
    bool with_comma = rl_csv_scan(text, ',', &comma);
    if (with_point && with_comma) return RL_CSV_EITHER;
    if (with_point) return point.is_grouped ? RL_CSV_POINT_GROUPS : RL_CSV_POINT;
    if (with_comma) return comma.is_grouped ? RL_CSV_COMMA_GROUPS : RL_CSV_COMMA;
    return kind_of_text(text);
}
