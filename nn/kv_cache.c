/* Keys and values kept between calls. They belong to a cache and not to the layers, so that many
 * threads can generate from one model. A layer's buffers double when they are full. */
#include "nn/layer.h"

enum { TIME = 2 }; /* the axis that grows */

typedef struct history {
    reel_object layer;
    rl_tensor *buffer[2]; /* keys and values; NULL until the first are added */
    int64_t length;
} history;

typedef struct kv_cache {
    rl_object object;
    RL_LIST(history) layers;
} kv_cache;

static void destroy(void *object) {
    kv_cache *self = object;
    for (int i = 0; i < 2 * self->layers.count; i++)
        rl_drop(self->layers.items[i / 2].buffer[i % 2]);
    free(self->layers.items);
}

static const rl_class cache_class = {"KV cache", destroy};

reel_kv_cache reel_kv_cache_new(void) {
    return rl_handle_of(rl_object_new(&cache_class, sizeof(kv_cache)));
}

void reel_use_kv_cache(reel_kv_cache cache) {
    kv_cache *self = cache ? rl_use(cache, &cache_class) : NULL;
    if (self) rl_scope_hold(self);
    if (reel_ok()) rl_settings_now()->kv_cache = self ? &self->object : NULL;
}

reel_kv_cache reel_current_kv_cache(void) {
    const rl_object *cache = rl_settings_now()->kv_cache;
    return cache ? cache->handle : NULL;
}

static history *history_of(const kv_cache *self, reel_object layer) {
    for (int i = 0; i < self->layers.count; i++)
        if (self->layers.items[i].layer == layer) return &self->layers.items[i];
    return NULL;
}

int64_t reel_kv_cache_length(reel_kv_cache cache, reel_object layer) {
    const kv_cache *self = cache ? rl_lookup(cache, &cache_class) : NULL;
    int64_t fewest = INT64_MAX;
    for (int i = 0; self && i < self->layers.count; i++)
        if (!layer || self->layers.items[i].layer == layer)
            fewest = RL_MIN(fewest, self->layers.items[i].length);
    return fewest == INT64_MAX ? 0 : fewest;
}

static reel_tensor positions(reel_tensor buffer, int64_t begin, int64_t end) {
    return reel_slice(buffer, TIME, begin, end, 1);
}

static bool continues(reel_tensor buffer, reel_tensor added) {
    reel_shape held = reel_shape_of(buffer), shape = reel_shape_of(added);
    held.dim[TIME] = shape.dim[TIME];
    return rl_same_shape(&held, &shape) && reel_dtype_of(buffer) == reel_dtype_of(added) &&
           rl_array_of(buffer)->storage->device == rl_default_device();
}

/* A buffer that holds the past and then `added`: the old one, if that has room. */
static reel_tensor extended(const rl_tensor *old, int64_t length, reel_tensor added) {
    reel_tensor buffer = old ? rl_handle_of(old) : NULL;
    reel_shape shape = reel_shape_of(added);
    int64_t total = length + shape.dim[TIME];
    bool reusable = reel_ok() && buffer && continues(buffer, added);
    if (!RL_REQUIRE(reusable || length == 0, REEL_ERROR_SHAPE,
                    "%s%s differs from what the cache holds in more than its length: truncate it "
                    "to 0 first",
                    reel_dtype_name(reel_dtype_of(added)), RL_SHAPE_TEXT(shape)))
        return rl_invalid;
    if (!reusable || reel_size(buffer, TIME) < total) {
        shape.dim[TIME] = RL_MAX(total, 2 * length);
        reel_tensor larger = reel_zeros(shape, reel_dtype_of(added));
        if (length > 0) reel_assign(positions(larger, 0, length), positions(buffer, 0, length));
        buffer = larger;
    }
    reel_assign(positions(buffer, length, total), added);
    return buffer;
}

static void keep(rl_tensor **place, reel_tensor buffer) {
    rl_tensor *old = *place;
    *place = rl_hold(rl_tensor_use(buffer));
    rl_drop(old);
}

static bool check_addition(const reel_tensor added[2]) {
    reel_shape k = reel_shape_of(added[0]), v = reel_shape_of(added[1]);
    bool fits = k.rank == 4 && v.rank == 4;
    for (int axis = 0; fits && axis <= TIME; axis++) fits = k.dim[axis] == v.dim[axis];
    return RL_REQUIRE(fits, REEL_ERROR_SHAPE, "k %s and v %s are not [B, G, T, D] and [B, G, T, E]",
                      RL_SHAPE_TEXT(k), RL_SHAPE_TEXT(v)) &&
           RL_REQUIRE(!reel_is_grad_enabled() ||
                          !(reel_requires_grad(added[0]) || reel_requires_grad(added[1])),
                      REEL_ERROR_GRADIENT,
                      "no gradient can pass through a KV cache: call reel_no_grad first");
}

static void extend(kv_cache *self, reel_object layer, reel_tensor pair[2]) {
    if (!self || !rl_use(layer, NULL) || !check_addition(pair)) return;
    if (!history_of(self, layer) && !RL_PUSH(self->layers, (history){layer})) return;
    history *past = history_of(self, layer);
    int64_t total = past->length + reel_size(pair[0], TIME);
    reel_tensor buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = extended(past->buffer[i], past->length, pair[i]);
        pair[i] = positions(buffers[i], 0, total);
    }
    if (!reel_ok()) return;
    for (int i = 0; i < 2; i++) keep(&past->buffer[i], buffers[i]);
    past->length = total;
}

reel_status reel_kv_cache_extend(reel_kv_cache cache, reel_object layer, reel_tensor *k,
                                 reel_tensor *v) {
    if (!RL_REQUIRE(k && v, REEL_ERROR_ARGUMENT, "kv_cache_extend: k or v is NULL"))
        return reel_error_status();
    reel_tensor pair[] = {*k, *v};
    rl_composite composite;
    rl_begin_composite(&composite, "kv_cache_extend", *k);
    extend(rl_use(cache, &cache_class), layer, pair);
    rl_end_composite_with(&composite, pair, 2);
    *k = pair[0];
    *v = pair[1];
    return reel_error_status();
}

void reel_kv_cache_truncate(reel_kv_cache cache, int64_t length) {
    kv_cache *self = rl_use(cache, &cache_class);
    if (!self || !RL_REQUIRE(length >= 0, REEL_ERROR_ARGUMENT,
                             "kv_cache_truncate: the length is negative: %" PRId64, length))
        return;
    for (int i = 0; i < self->layers.count; i++)
        self->layers.items[i].length = RL_MIN(self->layers.items[i].length, length);
}

/* All the new buffers are made before any is kept, so a failure changes nothing. */
reel_status reel_kv_cache_select(reel_kv_cache cache, reel_tensor index) {
    kv_cache *self = rl_use(cache, &cache_class);
    int count = self ? 2 * self->layers.count : 0;
    reel_tensor *chosen = count ? rl_calloc((size_t)count, sizeof(reel_tensor)) : NULL;
    reel_scope scope = rl_scope_enter();
    for (int i = 0; chosen && i < count; i++) {
        const rl_tensor *buffer = self->layers.items[i / 2].buffer[i % 2];
        if (buffer) chosen[i] = reel_index_select(rl_handle_of(buffer), 0, index);
    }
    for (int i = 0; chosen && i < count && reel_ok(); i++)
        if (chosen[i]) keep(&self->layers.items[i / 2].buffer[i % 2], chosen[i]);
    free(chosen);
    return rl_scope_leave(scope);
}
