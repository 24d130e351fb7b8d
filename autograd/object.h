/* Counted objects, and the handles that name them. */
#ifndef RL_AUTOGRAD_OBJECT_H
#define RL_AUTOGRAD_OBJECT_H

#include "base/heap.h"

#include <reel/state.h>
#include <stdatomic.h>

typedef struct rl_class {
    const char *name;
    void (*destroy)(void *self);                    /* lets go of members; may be NULL */
    void (*list_state)(void *self, reel_visitor *); /* NULL if it has no state */
} rl_class;

/* The first member of every object. */
typedef struct rl_object {
    const rl_class *class;
    void *handle;
    atomic_int references; /* from scopes, other objects and reel_retain */
    atomic_int retains;    /* those from reel_retain */
} rl_object;

/* What a failed call returns. */
extern void *const rl_invalid;

/* A zeroed object of `size` bytes that the current scope holds; NULL if an error stands. */
void *rl_object_new(const rl_class *class, size_t size);

/* The object's handle. rl_invalid for NULL, or if an error stands. */
static inline void *rl_handle_of(const void *object) {
    return object && reel_ok() ? ((const rl_object *)object)->handle : rl_invalid;
}

/* The object that a handle names, or NULL with an error. A NULL class accepts any. This works
 * while an error stands, so that queries still answer. */
void *rl_lookup(reel_object handle, const rl_class *class);
/* The same for calls that do work: NULL if an error stands. */
static inline void *rl_use(reel_object handle, const rl_class *class) {
    return reel_ok() ? rl_lookup(handle, class) : NULL;
}

/* Take and drop a reference. Both ignore NULL, and rl_hold returns its argument. */
void *rl_hold(void *object);
void rl_drop(void *object);
/* The same by handle, ignoring one that is not live. A program cannot release these by mistake, as
 * it could a reel_retain. */
void rl_hold_handle(reel_object handle);
void rl_drop_handle(reel_object handle);

#endif
