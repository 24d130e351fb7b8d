/* A profile, as the files of this folder see it.
 *
 * It listens to spans (backend/span.h) and charges each cost to one place in a call tree, which
 * grows with the program's structure and not with its length. The rows are sums over that tree.
 * While it runs, session.c's lock guards all of it. */
#ifndef RL_PROFILE_PROFILE_H
#define RL_PROFILE_PROFILE_H

#include "autograd/object.h"
#include "backend/device.h"
#include "base/index_map.h"

#include <reel/profile.h>

enum { RL_NAME_SIZE = 256, RL_MOST_EVENTS = 1 << 30, RL_NONE = -1 };
enum { RL_OUTSIDE = 0 }; /* the first place and the first module: no span, and no module */
enum { RL_PROFILE_PHASES = REEL_PHASE_CHECKPOINTS + 1, RL_USES = REEL_USE_OTHER + 1 };

typedef struct rl_call_place {
    int parent, module;
    rl_span_kind kind;
    reel_phase phase;
    char *name; /* printable */
    int64_t calls;
    reel_cost self; /* its `seconds` are a GPU's */
} rl_call_place;

typedef struct rl_profiled_module {
    int parent;
    char *path;
} rl_profiled_module;

typedef struct rl_open_span {
    int place, event;
    bool is_implied; /* a module in backward, open for as long as the rules are its own */
    double flops_before;
    int timeline; /* these two are for a kernel on a GPU */
    void *mark;
} rl_open_span;

/* A thread. */
typedef struct rl_lane {
    RL_LIST(rl_open_span) open;
    int64_t charged_until;
    double flops; /* its count at that time */
    int thread_id;
} rl_lane;

typedef enum rl_track { RL_ON_LANE, RL_ON_TIMELINE, RL_ON_LEDGER } rl_track;

/* Times are in nanoseconds from the profile's start. */
typedef struct rl_trace_event {
    int64_t start, duration;
    double value; /* a span's FLOPs, or a ledger's live bytes */
    int place;
    unsigned track : 2, index : 30;
} rl_trace_event;

typedef struct rl_timed_kernel {
    void *start, *end;
    int place;
} rl_timed_kernel;

enum { RL_KERNELS_IN_FLIGHT = 2048 };

/* A GPU's kernels, whose marks are read once it has passed them. */
typedef struct rl_timeline {
    rl_device *device;
    void *last_mark;
    double last_time;
    rl_timed_kernel *ring; /* of RL_KERNELS_IN_FLIGHT */
    int64_t begun, read;
    RL_LIST(void *) spare_marks;
} rl_timeline;

/* A device's memory. */
typedef struct rl_ledger {
    rl_device *device;
    reel_memory_peak peak;
    uint64_t born_by_peak; /* a block with a later birth was not live then */
    /* What was live at the peak and has been freed; once the ledger is closed, all of it. */
    RL_LIST(reel_live_memory) live;
    rl_index_map live_index;
    bool is_closed;
} rl_ledger;

typedef RL_LIST(reel_profile_row) rl_row_list;

typedef enum rl_profile_stage { RL_WAITING, RL_RECORDING, RL_CLOSING, RL_STOPPED } rl_profile_stage;

typedef struct rl_profile {
    rl_object object;
    reel_profile_options options;
    /* Only REEL_PROFILE's has these: to call when it stops, and when the process exits. */
    void (*report)(struct rl_profile *self);
    void (*at_exit)(void);

    rl_profile_stage stage;
    uint32_t serial;
    rl_origin first_origin; /* that of place 0 */
    uint64_t first_birth;
    int64_t steps_skipped, steps, epoch, duration;
    bool among_others;
    int rank, models;

    RL_LIST(rl_call_place) places;
    RL_LIST(rl_profiled_module) modules;
    rl_index_map place_index, module_index;
    RL_LIST(rl_lane) lanes;
    RL_LIST(rl_timeline) timelines;
    RL_LIST(rl_ledger) ledgers;
    RL_LIST(rl_trace_event) events;
    int64_t events_dropped, kernels_untimed;
    const rl_stopwatch *ranges; /* that of the first GPU in use */

    rl_row_list rows[REEL_BY_MODULE + 1];
} rl_profile;

/* session.c */
bool rl_profile_start(rl_profile *self);
void rl_profile_stop(rl_profile *self);
/* profile.c: stops it too. NULL, with an error, for a bad handle. */
rl_profile *rl_stopped_profile(reel_profile profile);
void rl_profile_free(rl_profile *self);

/* places.c: these find or add, and return RL_NONE if there is no memory. */
int rl_place_for(rl_profile *self, rl_call_place like, const char *name);
int rl_module_for(rl_profile *self, int parent, const char *name, const void *handle);
/* RL_OUTSIDE for one that this profile did not give. */
int rl_place_of_origin(const rl_profile *self, rl_origin origin);
bool rl_is_op_place(const rl_profile *self, int place);
/* The place in whose row this one's cost stands: a kernel's is its op's. */
int rl_row_place(const rl_profile *self, int place);
/* A key for an rl_index_map. Two that differ are taken never to collide in 64 bits. */
const void *rl_key_of(const char *name, int64_t first, int64_t second);

/* lanes.c: for the calling thread, but the last. */
int64_t rl_profile_now(const rl_profile *self);
rl_span_token rl_begin_span(rl_profile *self, const rl_span_start *start);
/* `self` is NULL if the span's profile has stopped. Returns whether a step ended. */
bool rl_end_span(rl_profile *self, rl_span_token span);
int rl_place_here(const rl_profile *self);
void rl_close_lanes(rl_profile *self);

/* attribute.c: the place of a span that begins in `parent`, or RL_NONE if it is part of that. */
int rl_place_of_span(rl_profile *self, int parent, const rl_span_start *start);

/* timelines.c */
void rl_begin_kernel(rl_profile *self, rl_device *device, rl_open_span *span);
void rl_end_kernel(rl_profile *self, const rl_open_span *span);
void rl_close_timelines(rl_profile *self);

/* ledgers.c: with the device's allocator locked. */
void rl_open_ledger(rl_profile *self, rl_device *device);
void rl_note_taken(rl_profile *self, rl_block *block);
void rl_note_given(rl_profile *self, const rl_block *block);
void rl_close_ledger(rl_profile *self, const rl_device *device);
uint64_t rl_next_birth(void);

/* rows.c */
extern const char *const rl_phase_names[RL_PROFILE_PHASES];
void rl_sum_rows(rl_profile *self);

/* trace.c: the first returns the event's index, or RL_NONE if the trace is full. */
int rl_add_event(rl_profile *self, rl_trace_event event);
void rl_write_trace(const rl_profile *self, const char *path);

/* table.c */
void rl_write_tables(const rl_profile *self, FILE *stream, int rows);

#endif
