/* Files for tests: a private folder to work in, whole-file reads and writes, and child processes.
 */
#ifndef TESTS_IO_SCRATCH_H
#define TESTS_IO_SCRATCH_H

#include "tests/support/support.h"

/* As CASE, in a new empty working directory that is removed afterwards. */
#define FILE_CASE(name) cmocka_unit_test_setup_teardown(name, scratch_begin, scratch_end)
int scratch_begin(void **state);
int scratch_end(void **state);

/* Valid until the test ends. A zero follows the last byte. */
typedef struct bytes {
    unsigned char *data;
    size_t size;
} bytes;

#define BYTES(...) \
    ((bytes){(unsigned char[]){__VA_ARGS__}, (size_t)REEL_COUNT_(unsigned char, __VA_ARGS__)})
bytes new_bytes(size_t size); /* zeros */
bytes text_bytes(const char *text);
bytes read_file(const char *path);
void write_file(const char *path, bytes contents);
bool file_holds(const char *path, bytes contents);
int count_files(const char *folder);

/* Runs this test program again with the given arguments, and returns waitpid's status. */
#define RUN_SELF(...) run_self((const char *const[]){"child", __VA_ARGS__, NULL})
int run_self(const char *const *arguments);

#endif
