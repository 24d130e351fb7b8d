/* What a thread is in the middle of, as seen from another thread that cannot make it pause. */
#ifndef RL_BASE_WHEREABOUTS_H
#define RL_BASE_WHEREABOUTS_H

#include "base/error.h"

typedef struct rl_whereabouts {
    const rl_frame *const *innermost;
    int pipe[2];
} rl_whereabouts;

/* Where the calling thread keeps its innermost frame. */
const rl_frame *const *rl_frame_slot(void);

/* For the calling thread. Close it even if that fails. */
bool rl_whereabouts_open(rl_whereabouts *self);
void rl_whereabouts_close(const rl_whereabouts *self);

/* These take no lock and allocate nothing, and memory that has gone meanwhile does no harm. */

/* Writes such as "in gradient of linear, in module blocks.3.fc", or "" outside ops and modules. */
void rl_describe_whereabouts(const rl_whereabouts *self, char *text, size_t size);
/* Appends what is printable of a string that belongs to the other thread. */
void rl_append_foreign(const rl_whereabouts *self, const char *foreign, char *text, size_t size);

#endif
