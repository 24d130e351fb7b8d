/* The lifetime rule: what you create belongs to the innermost open scope of your thread, and an
 * object holds its own members. With no scope open, what you create lives until the thread ends. */
#ifndef REEL_SCOPE_H
#define REEL_SCOPE_H

#include <reel/device.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_tensor);

typedef struct reel_scope {
    uint64_t id;
} reel_scope;

/* A thread closes its own scopes. The function of a module, an op or a hook cannot close its
 * caller's. */
REEL_API reel_scope reel_scope_open(void);
/* Closes `scope` and any left open inside it, lets go of what they own, and restores the grad
 * mode, autocast, default device and random stream. Returns the thread's error status. */
REEL_API reel_status reel_scope_close(reel_scope scope);
/* Closes `scope` and hands `result` to the scope around it. Returns `result`. */
REEL_API reel_tensor reel_scope_return(reel_scope scope, reel_tensor result);
/* The same for an object of any kind. */
REEL_API void reel_scope_return_object(reel_scope scope, reel_object result);
/* Lets go of everything in `scope` but `keep`, and leaves it open with its settings. */
REEL_API reel_tensor reel_scope_keep_only(reel_scope scope, reel_tensor keep);

/* Holds an object beyond its scope, until the matching release. Both ignore NULL and the handle of
 * a failed call. A release too many is an error. */
REEL_API void reel_retain(reel_object object);
REEL_API void reel_release(reel_object object);
/* Whether the handle names a live object. Never fails. */
REEL_API bool reel_is_live(reel_object object);

/* A slot carries a tensor from one scope to the next, such as a recurrent state. */
REEL_HANDLE(reel_slot);
REEL_API reel_slot reel_slot_new(void);
/* Keeps `value`, which may be NULL, and lets go of the previous tensor. */
REEL_API void reel_slot_set(reel_slot slot, reel_tensor value);
/* The tensor in the slot, or NULL. The current scope holds it too. */
REEL_API reel_tensor reel_slot_get(reel_slot slot);

/* Where new tensors are made, until the current scope closes. */
REEL_API void reel_use_device(reel_device device);
REEL_API reel_device reel_default_device(void);

REEL_END_DECLS
#endif
