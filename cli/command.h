/* What a subcommand is. Each has a file of its own, and a row in main.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <reel/reel.h>

enum { EXIT_DIFFERENT = 1, EXIT_USAGE = 2, EXIT_TROUBLE = 2 };

typedef struct flag {
    const char *name;
    const char *argument; /* its placeholder in the help; NULL if the flag takes none */
    const char *help;
    const char **value; /* set to the argument, or to "" if it takes none */
} flag;

enum { MOST_FLAG_LISTS = 2, MOST_FLAGS = 32 };

typedef struct command {
    const char *name, *operands, *summary, *details;
    int operand_count;
    const flag *flags[MOST_FLAG_LISTS]; /* each list ends with a flag that has no name */
    /* Runs in a scope, and reports with reel_fail. REEL_ERROR_ARGUMENT is a mistake of usage. */
    void (*run)(char **operands);
    /* A command that compares has this instead, and gives 1 for "different" and 2 for any failure,
     * as diff(1) does. */
    bool (*compare)(char **operands);
} command;

extern const command inspect_command, convert_command, diff_command, info_command;

/* The logger of every command. */
void log_safely(void *context, reel_log_level level, const char *message);

/* Sets the flags and returns the operands. NULL after --help, or with an error. */
char **parse_arguments(const command *chosen, int argc, char **argv);
/* A whole number that is not negative. With `units`, K, M, G or T may follow, as in 5GB or 5GiB. */
int64_t parse_amount(const char *flag_name, const char *text, bool units);

/* A finite number that is not negative. */
double parse_real(const char *flag_name, const char *text);

/* For a name from a file. There is room for the longest, with every byte escaped. */
enum { PRINTABLE_SIZE = 4 * 4096 + 1 };
#define PRINTABLE(name) reel_printable(name, (char[PRINTABLE_SIZE]){""}, PRINTABLE_SIZE)

#endif
