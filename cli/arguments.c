/* A subcommand's command line, and its help. */
#include "command.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FIRST_FLAG = 256 }; /* getopt_long's codes for flags lie above those of characters */

static void print_help(const command *chosen, const flag *const *flags) {
    printf("Usage: reel %s [FLAG]...%s%s\n%s\n\n", chosen->name,
           chosen->operand_count ? " [--] " : "", chosen->operands, chosen->details);
    for (; *flags; flags++) {
        int length =
            printf("  --%s %s", (*flags)->name, (*flags)->argument ? (*flags)->argument : "");
        printf("%*s%s\n", 24 - length, "", (*flags)->help);
    }
    puts("  --help                print this");
}

static void list_flags(const command *chosen, const flag **flags, struct option *options) {
    int count = 0;
    for (int list = 0; list < MOST_FLAG_LISTS; list++)
        for (const flag *each = chosen->flags[list]; each && each->name; each++, count++) {
            flags[count] = each;
            options[count] =
                (struct option){each->name, each->argument ? required_argument : no_argument,
                                .val = FIRST_FLAG + count};
        }
    options[count] = (struct option){"help", .val = 'h'};
}

static void fail_flag(const command *chosen, const flag *const *flags, const char *word) {
    const flag *known = optopt >= FIRST_FLAG ? flags[optopt - FIRST_FLAG] : NULL;
    if (known)
        reel_fail(REEL_ERROR_ARGUMENT, "--%s takes %s value", known->name,
                  known->argument ? "a" : "no");
    else
        reel_fail(REEL_ERROR_ARGUMENT, "%s has no flag %s", chosen->name,
                  optopt && optopt != 'h' ? (char[]){'-', (char)optopt, '\0'} : word);
}

char **parse_arguments(const command *chosen, int argc, char **argv) {
    const flag *flags[MOST_FLAGS] = {0};
    struct option options[MOST_FLAGS] = {0};
    list_flags(chosen, flags, options);
    opterr = 0;
    for (int code; reel_ok() && (code = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (code == 'h') {
            print_help(chosen, flags);
            return NULL;
        }
        const flag *given = code >= FIRST_FLAG ? flags[code - FIRST_FLAG] : NULL;
        if (!given)
            fail_flag(chosen, flags, argv[optind - 1]);
        else if (*given->value)
            reel_fail(REEL_ERROR_ARGUMENT, "--%s is given twice", given->name);
        else
            *given->value = optarg ? optarg : "";
    }
    if (argc - optind != chosen->operand_count)
        reel_fail(REEL_ERROR_ARGUMENT, "%s takes %s, but was given %d operand%s", chosen->name,
                  chosen->operand_count ? chosen->operands : "no operand", argc - optind,
                  argc - optind == 1 ? "" : "s");
    return reel_ok() ? argv + optind : NULL;
}

/* 0 if it is no unit. */
static int64_t size_of_unit(const char *unit) {
    static const char prefixes[] = "KMGTkmgt";
    if (!*unit || strcasecmp(unit, "B") == 0) return 1;
    const char *prefix = strchr(prefixes, *unit);
    bool is_binary = strcasecmp(unit + 1, "iB") == 0;
    if (!prefix || (!is_binary && unit[1] && strcasecmp(unit + 1, "B") != 0)) return 0;
    int64_t size = 1;
    for (int power = 0; power <= (prefix - prefixes) % 4; power++) size *= is_binary ? 1024 : 1000;
    return size;
}

int64_t parse_amount(const char *flag_name, const char *text, bool units) {
    char *end = NULL;
    errno = 0;
    int64_t count = strtoll(text, &end, 10), unit = units ? size_of_unit(end) : !*end;
    if (end != text && !errno && count >= 0 && unit > 0 && count <= INT64_MAX / unit)
        return count * unit;
    reel_fail(REEL_ERROR_ARGUMENT, "%s takes a whole number%s, not \"%s\"", flag_name,
              units ? " of bytes, such as 500MB or 2GiB" : " from 0", text);
    return 0;
}

double parse_real(const char *flag_name, const char *text) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (end != text && !*end && isfinite(value) && value >= 0) return value;
    reel_fail(REEL_ERROR_ARGUMENT, "%s takes a number from 0, such as 1e-4, not \"%s\"", flag_name,
              text);
    return 0;
}
