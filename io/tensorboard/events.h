/* TensorBoard's event files: Event messages, in protobuf's encoding, framed as TFRecords. */
#ifndef RL_IO_TENSORBOARD_EVENTS_H
#define RL_IO_TENSORBOARD_EVENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct rl_event_scalar {
    const char *tag; /* in UTF-8 */
    float value;
} rl_event_scalar;

/* Times are seconds since 1970. Both are false if memory ran out. The first begins a file, and
 * makes a TensorBoard forget what it has read of steps from `first_step` on. */
bool rl_put_event_header(FILE *stream, double time, int64_t first_step);
bool rl_put_event_scalars(FILE *stream, double time, int64_t step, const rl_event_scalar *scalars,
                          int count);

/* Reads up to the first record that is torn, damaged or has scalars of a step beyond `last_step`,
 * and returns where that begins. It visits the tags of `last_step` itself. */
typedef void (*rl_tag_visitor)(void *context, const char *tag, size_t length);
int64_t rl_scan_events(FILE *stream, int64_t last_step, rl_tag_visitor visit, void *context);

#endif
