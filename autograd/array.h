/* Values, below the tape. A storage is a run of device memory, or the promise of one; an array is
 * a strided view of a storage. */
#ifndef RL_AUTOGRAD_ARRAY_H
#define RL_AUTOGRAD_ARRAY_H

#include "backend/device.h"

#include <stdatomic.h>

typedef struct rl_expression rl_expression;
typedef struct rl_operand rl_operand;

/* What a storage is for, as the profiler reports it. */
typedef enum rl_storage_use {
    RL_HOLDS_ANYTHING,
    RL_HOLDS_PARAMETER,
    RL_HOLDS_BUFFER,
    RL_HOLDS_WEIGHT_COPY,
    RL_HOLDS_GRADIENT,
    RL_HOLDS_OPTIMIZER,
} rl_storage_use;

typedef struct rl_storage {
    atomic_int references;
    _Atomic rl_storage_use use;
    rl_device *device;
    size_t bytes;
    void *data;               /* NULL while pending */
    rl_block *block;          /* where the data lie, unless they lie in `whole` */
    struct rl_storage *whole; /* a flat buffer that this is a part of */
    uint64_t version;         /* counts writes, through any view */

    rl_expression *_Atomic pending; /* how to compute the data */
    rl_operand *readers;            /* the pending expressions that will read them */
    atomic_bool saved;              /* by the tape, now or before */
    bool is_constant;               /* every element is `constant` */
    rl_number constant;

    struct rl_storage *_Atomic rounded; /* see rl_offer_rounded */
    reel_dtype rounded_dtype;

    bool is_shared; /* the caller can change the data, with no new version: never read them late */
    bool is_read_only;
    atomic_int ports;                  /* of the tape, that have saved it */
    struct rl_storage *before_sharing; /* the copy that they read, if it became shared meanwhile */
    void (*release)(void *context);
    void *release_context;
} rl_storage;

/* An array that a function returns holds its storage, until rl_array_drop. After a failure its
 * storage is NULL. Functions do nothing while an error stands. */
typedef struct rl_array {
    rl_storage *storage;
    int64_t offset; /* in elements */
    reel_dtype dtype;
    bool weak; /* made by reel_scalar or reel_integer */
    rl_layout layout;
} rl_array;

/* `layout` is dense. rl_array_new's memory is unwritten; rl_array_unfilled has none yet. */
rl_array rl_array_new(rl_device *device, reel_dtype dtype, const rl_layout *layout);
rl_array rl_array_unfilled(rl_device *device, reel_dtype dtype, const rl_layout *layout);
/* Part of a flat buffer, `offset` bytes in, as a storage with a version of its own. */
rl_array rl_array_carve(const rl_array *flat, size_t offset, reel_dtype dtype,
                        const rl_layout *layout);

rl_array rl_array_share(const rl_array *array);
void rl_array_drop(rl_array *array);
void rl_storage_drop(rl_storage *storage);

/* Gives a storage its memory. */
static inline void rl_house(rl_storage *storage, rl_block *block) {
    storage->block = block;
    storage->data = block->data;
    atomic_store_explicit(&block->owner, storage, memory_order_release);
}

static inline void rl_set_use(const rl_array *array, rl_storage_use use) {
    if (array->storage) atomic_store_explicit(&array->storage->use, use, memory_order_relaxed);
}

/* The memory as it is now. The next two bring it up to date first. */
rl_view rl_array_view(const rl_array *array);
rl_view rl_array_read(const rl_array *array);
/* Also computes whatever is waiting to read the old values, and counts a new version. */
rl_view rl_array_write(const rl_array *array);

/* A kernel that has f32 values in its registers can store them in half precision too, and so spare
 * autocast a pass. The two arrays are new, and have one layout. The first cast of the whole array
 * to that dtype takes the copy away, unless the array has been written to; any other gets no
 * storage. */
void rl_offer_rounded(const rl_array *array, const rl_array *rounded);
rl_array rl_take_rounded(const rl_array *array, reel_dtype dtype);

/* Makes the storage shared, before the caller is given its address. */
bool rl_expose(const rl_array *array);

/* A dense copy on another device, in the same memory order. */
rl_array rl_array_transfer(const rl_array *array, rl_device *device);

typedef struct rl_range {
    int64_t begin, end;
} rl_range;

/* Some elements of a dense array, in memory order, as a vector. It holds no reference. */
static inline rl_array rl_flat_range(const rl_array *array, rl_range range) {
    return (rl_array){array->storage, array->offset + range.begin, array->dtype, false,
                      rl_row_major(&REEL_SHAPE(range.end - range.begin))};
}

static inline bool rl_array_is_weak(const rl_array *array) {
    return array->weak && array->storage->is_constant;
}

#endif
