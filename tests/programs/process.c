#include "tests/programs/process.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUT_FILE "stdout.txt"
#define ERR_FILE "stderr.txt"

static char folder[PATH_MAX];

int enter_folder(void **state) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/reel-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(folder) && chdir(folder) == 0 ? test_begin(state) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int leave_folder(void **state) {
    bool removed = chdir("/") == 0 && nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0;
    return test_end(state) == 0 && removed ? 0 : -1;
}

pid_t start_command(const char *const *command, const char *err_path) {
    const int mode = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, OUT_FILE, mode, 0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err_path ? err_path : ERR_FILE, mode,
                                     0600);
    pid_t process = 0;
    int error = posix_spawnp(&process, command[0], &files, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&files);
    if (error) fail_msg("cannot run %s: %s", command[0], strerror(error));
    return process;
}

/* Reads the file, if there is one, and removes it. */
static void take_text(const char *path, char text[OUTPUT_SIZE]) {
    FILE *file = fopen(path, "r");
    if (!file) return;
    text[fread(text, 1, OUTPUT_SIZE - 1, file)] = '\0';
    fclose(file);
    remove(path);
}

outcome wait_for(pid_t process) {
    int status = 0;
    assert_int_equal(waitpid(process, &status, 0), process);
    outcome result = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
    take_text(OUT_FILE, result.out);
    take_text(ERR_FILE, result.err);
    return result;
}

outcome run_command(const char *const *command) { return wait_for(start_command(command, NULL)); }

/* A sanitizer ends a program with status 1, which must not pass for a refusal. */
static bool tripped_a_sanitizer(const char *err) {
    return strstr(err, "Sanitizer") || strstr(err, "runtime error:");
}

void check_ending(outcome result, int status, const char *const *words, const char *file,
                  int line) {
    while (*words && strstr(result.err, *words)) words++;
    if (result.status == status && !*words && !tripped_a_sanitizer(result.err)) return;
    print_error("expected status %d and \"%s\", got status %d and:\n", status, *words ? *words : "",
                result.status);
    fputs(result.err, stderr);
    _fail(file, line);
}

double number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    char *end = NULL;
    double number = found ? strtod(found + strlen(label), &end) : NAN;
    if (!found || end == found + strlen(label)) fail_msg("no number after %s in: %s", label, text);
    return number;
}

bool file_exists(const char *path) { return access(path, F_OK) == 0; }

/* h5diff succeeds on objects that it cannot compare, but says so. */
bool same_checkpoints(const char *a, const char *b) {
    outcome diff = RUN("h5diff", a, b);
    assert_in_range(diff.status, 0, 1);
    return diff.status == 0 && !*diff.out;
}
