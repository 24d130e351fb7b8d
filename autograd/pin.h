/* Keeping what a call uses alive while the program's own functions run. */
#ifndef RL_AUTOGRAD_PIN_H
#define RL_AUTOGRAD_PIN_H

#include "autograd/object.h"

typedef struct rl_pin {
    rl_object *object;
    int floor_before;
} rl_pin;

rl_pin rl_pin_begin(reel_object handle);
void rl_pin_end(const rl_pin *pin);

/* To the end of the block, no scope that is open now can be closed, and no release ends the object.
 * The handle may be NULL or dead. */
#define RL_PIN(handle) RL_PIN_NAMED_(__COUNTER__, handle)
#define RL_PIN_NAMED_(number, handle) RL_PIN_VARIABLE_(number, handle)
#define RL_PIN_VARIABLE_(number, handle) \
    __attribute__((cleanup(rl_pin_end), unused)) rl_pin pin_##number = rl_pin_begin(handle)

#endif
