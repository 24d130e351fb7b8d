/* A checksum of all that an object would save, to tell whether a call has changed it. */
#ifndef TESTS_API_CHECKSUM_H
#define TESTS_API_CHECKSUM_H

#include <reel/api.h>

/* Extends `sum`. Gives 0 if the state cannot be read, and leaves the thread's error as it was. */
uint32_t add_to_checksum(uint32_t sum, reel_object object);

#endif
