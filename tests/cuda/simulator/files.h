/* Files named after their contents, which concurrent processes can share. */
#ifndef TESTS_CUDA_SIMULATOR_FILES_H
#define TESTS_CUDA_SIMULATOR_FILES_H

#include <stdbool.h>
#include <stdint.h>

uint64_t sim_hash(const char *text);

/* The caller frees the text. NULL if the file cannot be read. */
char *sim_read_file(const char *path);
bool sim_write_file(const char *path, const char *text);
/* A name beside `path` that no other thread or process uses. `draft` has room for PATH_MAX. */
void sim_draft_path(char *draft, const char *path, const char *suffix);

/* Keeps one copy of the text in the folder that REEL_SIMULATOR_RECORD names, if any, for the
 * programs in replay/ to put before the real libraries. */
void sim_record(const char *text, const char *extension);

#endif
