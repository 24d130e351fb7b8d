/* The handles that calls have returned, live or not, for later calls to use. */
#ifndef TESTS_API_RANDOM_CALLS_POOL_H
#define TESTS_API_RANDOM_CALLS_POOL_H

#include "tests/api/random_calls/arguments.h"

/* clang-format off */
#define KINDS(X) \
    X(tensor) X(params) X(module) X(optim) X(schedule) X(amp) X(policy) X(ema) X(dataset) \
    X(loader) X(checkpoint) X(snapshot) X(slot) X(rng) X(stateful) X(kv_cache) X(metrics) \
    X(archive) X(stepper) X(stop) X(telemetry) X(recorder) X(diff) X(profile)
/* clang-format on */

#define KIND_NAME(name) KIND_##name,
typedef enum kind { KINDS(KIND_NAME) KIND_COUNT } kind;

/* The pool takes no larger tensor. A huge view needs no memory, but to sum it takes hours. */
enum { MOST_ELEMENTS = 2048 };

void empty_pool(void);
void keep(kind of, reel_object handle);
/* An ordinary one, or NULL for a kind that only the table makes. */
reel_object new_object(kind of);
reel_tensor batch_loss(void *context, reel_batch batch, reel_loss_details *details);

/* Uses a new object as it is meant to be used, which chance alone would seldom do. */
void put_to_use(kind of, reel_object handle);
void take_a_step(reel_optim optim, reel_amp amp);

/* Usually a live one of that kind. Else NULL, a stale or invalid one, or one of another kind. */
void *any_handle(kind of);
#define A(name) ((reel_##name)any_handle(KIND_##name))
reel_object any_object(void); /* usually one that has state */

/* These usually have the rank, and a dtype and values that suit their use. */
reel_tensor any_tensor_of_rank(int rank);
reel_tensor any_tensor(void);
reel_tensor any_indices(int rank);
reel_tensor any_mask(void);
#define T any_tensor()
#define RANK(rank) any_tensor_of_rank(rank)
#define MAYBE(tensor) (one_in(2) ? (tensor) : NULL)

#endif
