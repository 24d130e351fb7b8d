/* The `reel` command. */
#include "command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const command *const commands[] = {&inspect_command, &convert_command, &diff_command,
                                          &info_command, NULL};

static void print_help(FILE *stream) {
    fputs("Usage: reel COMMAND [FLAG]... OPERAND...\n\n", stream);
    for (const command *const *each = commands; *each; each++)
        fprintf(stream, "  %-10s %s\n", (*each)->name, (*each)->summary);
    fputs(
        "\n  --help     print this, or after a command, that command's flags\n"
        "  --version  print the version\n\n"
        "The exit status is 0 for success, 1 for a failure or a damaged file, and 2 for a\n"
        "mistake in the command line. That of diff is 0 if equal, 1 if different, 2 on trouble.\n",
        stream);
}

/* A message may hold a path, and a file's own name can be as hostile as the names in it. */
void log_safely(void *context, reel_log_level level, const char *message) {
    (void)context;
    fprintf(stderr, "reel: %s%s\n", level == REEL_LOG_WARNING ? "warning: " : "",
            PRINTABLE(message));
}

static const command *command_named(const char *name) {
    for (const command *const *each = commands; *each; each++)
        if (strcmp((*each)->name, name) == 0) return *each;
    reel_fail(REEL_ERROR_ARGUMENT, "there is no %s \"%s\"", *name == '-' ? "flag" : "command",
              name);
    return NULL;
}

static int failure_of(const command *chosen) {
    return chosen && chosen->compare ? EXIT_TROUBLE : EXIT_FAILURE;
}

static int run(const command *chosen, int argc, char **argv) {
    reel_scope scope = reel_scope_open();
    char **operands = chosen ? parse_arguments(chosen, argc, argv) : NULL;
    if (operands && chosen->run) chosen->run(operands);
    bool is_different = operands && chosen->compare && !chosen->compare(operands);
    reel_status status = reel_scope_close(scope);
    if (status == REEL_OK) return is_different ? EXIT_DIFFERENT : EXIT_SUCCESS;
    if (status != REEL_ERROR_ARGUMENT) return failure_of(chosen);
    fprintf(stderr, "Run `reel %s%s--help` for the usage.\n", chosen ? chosen->name : "",
            chosen ? " " : "");
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    reel_set_logger(log_safely, NULL);
    int status = EXIT_SUCCESS, first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;
    const command *chosen = NULL;
    if (argc <= first) {
        print_help(stderr);
        status = EXIT_USAGE;
    } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_help(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        printf("reel %s\n", reel_version());
    else {
        chosen = command_named(argv[first]);
        status = run(chosen, argc - first, argv + first);
    }
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fprintf(stderr, "reel: cannot write to standard output: %s\n", strerror(errno));
    return failure_of(chosen);
}
