/* The policy object, as the files of this folder see it. */
#ifndef RL_AMP_POLICY_H
#define RL_AMP_POLICY_H

#include "autograd/object.h"

#include <reel/amp/policy.h>

typedef struct rl_policy {
    rl_object object;
    RL_LIST(reel_override) overrides; /* it owns their names */
} rl_policy;

extern const rl_class rl_policy_class;

/* Checks an override and puts it last, with a copy of its name. `self` may be NULL. */
void rl_policy_set(rl_policy *self, reel_override added);

#endif
