/* Running a program as a user does, in a folder of its own, and looking at what it left. */
#ifndef TESTS_PROGRAMS_PROCESS_H
#define TESTS_PROGRAMS_PROCESS_H

#include "tests/support/support.h"

#include <sys/types.h>

/* Runs a test in a new, empty working directory, which is then removed. */
#define FOLDER_CASE(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

enum { OUTPUT_SIZE = 8192 };

typedef struct outcome {
    int status; /* 128 plus the signal, if one ended it */
    char out[OUTPUT_SIZE], err[OUTPUT_SIZE];
} outcome;

#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})
#define RUN(...) run_command(COMMAND(__VA_ARGS__))
outcome run_command(const char *const *command);

/* The same in two halves, for one program at a time. Standard error goes to `err_path` if that is
 * not NULL, and is then left out of the outcome. */
pid_t start_command(const char *const *command, const char *err_path);
outcome wait_for(pid_t process);

/* The program ended with `status`, and its standard error holds every string given. */
#define assert_ended(result, status, ...) \
    check_ending(result, status, COMMAND(__VA_ARGS__), __FILE__, __LINE__)
#define assert_succeeded(result) assert_ended(result, 0, "")
void check_ending(outcome result, int status, const char *const *words, const char *file, int line);

/* The number that follows the first `label` in `text`. The test fails if there is none. */
double number_after(const char *text, const char *label);

bool file_exists(const char *path);
/* Whether two HDF5 files hold the same objects and values, by the judgement of h5diff. */
bool same_checkpoints(const char *a, const char *b);

#endif
