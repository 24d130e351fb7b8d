#include "tests/api/random_calls/pool.h"

#include <string.h>

enum { PLACES = 16 };

static reel_object pool[KIND_COUNT][PLACES];

void empty_pool(void) { memset(pool, 0, sizeof pool); }

/* A few of each kind, so that calls meet at the same objects. */
static reel_object *any_place(kind of) { return &pool[of][below(of == KIND_tensor ? PLACES : 3)]; }

void keep(kind of, reel_object handle) {
    if (!reel_is_live(handle)) return;
    if (of != KIND_tensor || reel_numel((reel_tensor)handle) <= MOST_ELEMENTS)
        *any_place(of) = handle;
}

static reel_object stale_handle(void) {
    reel_scope scope = reel_scope_open();
    reel_object handle = reel_slot_new();
    reel_scope_close(scope);
    return handle;
}

static reel_object invalid_handle(void) {
    bool was_ok = reel_ok();
    reel_object handle = reel_relu(NULL);
    if (was_ok) reel_clear_error();
    return handle;
}

static reel_object wild_handle(kind of) {
    switch (below(6)) {
    case 0: return NULL;
    case 1: return stale_handle();
    case 2: return invalid_handle();
    case 3: return *any_place((kind)below(KIND_COUNT));
    default: return *any_place(of);
    }
}

static reel_tensor new_tensor(int rank) {
    reel_tensor x = reel_rand(usual_shape(rank), REEL_F32);
    if (is_wild()) x = reel_mul(x, reel_scalar(REAL));
    x = reel_cast(x, usual_dtype());
    if (rank > 1 && one_in(4)) x = reel_transpose(x, 0, -1);
    return reel_set_requires_grad(x, reel_dtype_is_float(usual_dtype()) && !one_in(3));
}

static reel_module new_module(void) {
    reel_module linear = reel_nn_linear(usual_size(), usual_size());
    reel_module module = one_in(2) ? linear : reel_sequential(linear, reel_nn_relu(), A(module));
    if (reel_dtype_is_float(usual_dtype())) reel_module_to_dtype(module, usual_dtype());
    return module;
}

static reel_checkpoint new_checkpoint(void) {
    return reel_checkpoint_new("run.h5", .model = A(module), .optim = A(optim));
}

static reel_stepper new_stepper(reel_module model) {
    reel_optim optim = reel_sgd(reel_parameters(model), .lr = 0.1);
    return reel_stepper_new(.model = model, .optim = optim, .loader = A(loader), .loss = batch_loss,
                            .backoff = 0);
}

reel_object new_object(kind of) {
    switch (of) {
    case KIND_tensor: return new_tensor(usual_rank());
    case KIND_params: return reel_parameters(one_in(2) ? A(module) : new_module());
    case KIND_module: return new_module();
    case KIND_optim: return reel_adamw(A(params));
    case KIND_schedule: return reel_warmup_lr(A(optim), 2);
    case KIND_amp: return reel_amp_new(.dtype = REEL_F16, .init_scale = 8);
    case KIND_policy: return reel_policy_new();
    case KIND_ema: return reel_ema_new(A(params));
    case KIND_dataset: return reel_dataset_of(RANK(2), any_indices(1));
    case KIND_loader: return reel_loader_new(A(dataset), .batch_size = 2);
    case KIND_checkpoint: return new_checkpoint();
    case KIND_snapshot: return reel_snapshot_new();
    case KIND_slot: return reel_slot_new();
    case KIND_rng: return reel_rng_new(1);
    case KIND_kv_cache: return reel_kv_cache_new();
    case KIND_metrics: return reel_metrics_new();
    case KIND_stepper: return new_stepper(A(module));
    default: return NULL;
    }
}

static reel_object kept(kind of, reel_object handle) {
    keep(of, handle);
    return handle;
}

void *any_handle(kind of) {
    if (is_wild()) return (void *)wild_handle(of);
    for (int tries = 0; tries < 4; tries++) {
        reel_object handle = *any_place(of);
        if (reel_is_live(handle)) return (void *)handle;
    }
    return reel_ok() ? (void *)kept(of, new_object(of)) : NULL;
}

reel_object any_object(void) {
    if (one_in(2)) return any_handle((kind)below(KIND_COUNT));
    return any_handle(ONE_OF(kind, KIND_module, KIND_params, KIND_optim, KIND_tensor));
}

reel_tensor any_tensor_of_rank(int rank) {
    if (is_wild()) return A(tensor);
    for (int tries = 0; tries < 4; tries++) {
        reel_tensor x = (reel_tensor)*any_place(KIND_tensor);
        if (reel_is_live(x) && reel_rank(x) == rank && reel_dtype_of(x) == usual_dtype()) return x;
    }
    return (reel_tensor)kept(KIND_tensor, new_tensor(rank));
}

reel_tensor any_tensor(void) { return one_in(6) ? A(tensor) : RANK(usual_rank()); }

reel_tensor any_indices(int rank) {
    if (is_wild()) return one_in(2) ? A(tensor) : reel_full(usual_shape(rank), REAL, REEL_I64);
    return reel_randint(usual_shape(rank), is_wild() ? -2 : 0, usual_size() + is_wild());
}

reel_tensor any_mask(void) { return is_wild() ? A(tensor) : reel_gt(T, reel_scalar(0.5)); }
