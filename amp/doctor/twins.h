/* For each result of a low-precision run, what it would be had its layer worked in fp32. */
#ifndef RL_AMP_DOCTOR_TWINS_H
#define RL_AMP_DOCTOR_TWINS_H

#include "amp/doctor/doctor.h"

typedef struct rl_twin {
    rl_tensor *low, *exact; /* `exact` is NULL once the layer has returned */
    uint64_t version;
    int layer;
    double error;
    bool holds_mask;
    bool used_within, used_outside; /* by its own layer's ops, and by another's */
    int older;                      /* the previous one with the same storage, or -1 */
} rl_twin;

/* Empty when zeroed. It holds the tensors, so that no address comes twice. */
typedef struct rl_twins {
    RL_LIST(rl_twin) all;
    RL_LIST(int) open; /* those that still have `exact` */
    rl_index_map newest_in;
} rl_twins;

void rl_twins_add(rl_twins *self, rl_twin twin);
/* NULL if there is none. The pointer is valid until the next one is added. */
rl_twin *rl_twin_of(const rl_twins *self, reel_tensor low);
/* Lets go of the exact values of the layers that must have returned, if `layer` is running. */
void rl_twins_close(rl_twins *self, const rl_doctor *doctor, int layer);
void rl_twins_free(rl_twins *self);

#endif
