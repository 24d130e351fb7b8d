#include "autograd/leaf.h"

static const rl_class tally_class = {"tally"};

rl_tally *rl_tally_new(void) { return rl_object_new(&tally_class, sizeof(rl_tally)); }

static double divisor(const rl_tally *tally) {
    return tally->counted && tally->total > 0 ? tally->total : 1;
}

double rl_leaf_unscale(const rl_leaf *leaf) {
    return 1 / (leaf->grad_scale * divisor(leaf->tally));
}

static void mark_has_grad(rl_leaf *leaf, double grad_scale) {
    leaf->tally->leaves_with_grad += !leaf->has_grad;
    leaf->has_grad = true;
    leaf->grad_scale = grad_scale;
}

void rl_leaf_restate(rl_leaf *leaf, double grad_scale, double loss_scale) {
    leaf->loss_scale = loss_scale;
    mark_has_grad(leaf, grad_scale / divisor(leaf->tally));
}

void rl_leaf_clear(rl_leaf *leaf) {
    if (!leaf->has_grad) return;
    leaf->has_grad = false;
    leaf->loss_scale = 1;
    if (--leaf->tally->leaves_with_grad > 0) return;
    leaf->tally->counted = false;
    leaf->tally->total = 0;
}

rl_leaf *rl_leaf_of(const rl_tensor *tensor) {
    const rl_node *node = tensor->source.node;
    return node && !node->op ? node->attrs : NULL;
}

rl_leaf *rl_make_leaf(rl_tensor *tensor) {
    if (!RL_REQUIRE(!tensor->source.node || rl_leaf_of(tensor), REEL_ERROR_GRADIENT,
                    "the result of %s is not a leaf: use reel_detach to make one",
                    tensor->source.node->op->name) ||
        !RL_REQUIRE(reel_dtype_is_float(tensor->array.dtype), REEL_ERROR_DTYPE,
                    "only a floating-point tensor can have a gradient, not %s",
                    reel_dtype_name(tensor->array.dtype)))
        return NULL;
    if (tensor->source.node) return rl_leaf_of(tensor);
    rl_tally *tally = rl_tally_new();
    rl_node *node = tally ? rl_node_new(NULL, 0, 1, sizeof(rl_leaf)) : NULL;
    if (!node) return NULL;
    rl_port_set(node->out, &tensor->array, false);
    *(rl_leaf *)node->attrs = (rl_leaf){.loss_scale = 1, .tally = rl_hold(tally)};
    tensor->source.node = node;
    tensor->array.weak = false;
    return node->attrs;
}

void rl_leaf_destroy(rl_leaf *leaf) {
    rl_leaf_clear(leaf);
    rl_array_drop(&leaf->grad);
    rl_array_drop(&leaf->low_copy);
    rl_drop(leaf->tally);
}

reel_tensor rl_replacement_for(reel_tensor x, reel_tensor value) {
    const rl_tensor *old = rl_tensor_use(x);
    reel_tensor fresh = reel_detach(reel_materialize(value));
    return old && rl_leaf_of(old) ? reel_set_requires_grad(fresh, reel_requires_grad(x)) : fresh;
}

void rl_replace(reel_tensor x, reel_tensor fresh) {
    rl_tensor *tensor = rl_tensor_use(x), *other = rl_tensor_use(fresh);
    if (!tensor || !other) return;
    rl_array old_array = tensor->array;
    rl_edge old_source = tensor->source;
    if (rl_leaf_of(tensor)) rl_leaf_clear(rl_leaf_of(tensor));
    if (rl_leaf_of(tensor) && rl_leaf_of(other)) {
        rl_leaf_of(other)->has_no_master = rl_leaf_of(tensor)->has_no_master;
        other->source.node->hooks = old_source.node->hooks;
        old_source.node->hooks = (rl_hooks){0};
    }
    rl_set_use(&other->array, old_array.storage->use);
    tensor->array = other->array;
    tensor->source = other->source;
    other->array = old_array;
    other->source = old_source;
}

const rl_array *rl_leaf_home(const rl_node *node) {
    rl_leaf *leaf = node->attrs;
    if (!leaf->grad.storage) {
        const rl_array *like = &node->out->value;
        rl_layout layout = rl_dense_like(&like->layout.shape, &like->layout);
        leaf->grad = rl_array_new(node->out->device, like->dtype, &layout);
        rl_set_use(&leaf->grad, RL_HOLDS_GRADIENT);
    }
    return &leaf->grad;
}

void rl_leaf_rehouse(rl_leaf *leaf, rl_array home, rl_tally *tally) {
    bool had_grad = leaf->has_grad;
    double scale = had_grad ? 1 / rl_leaf_unscale(leaf) : 1;
    if (had_grad) rl_compute_into(&home, RL_CAST, &leaf->grad, 1);
    if (!reel_ok()) {
        rl_array_drop(&home);
        return;
    }
    rl_leaf_clear(leaf);
    rl_array_drop(&leaf->grad);
    rl_drop(leaf->tally);
    leaf->grad = home;
    rl_set_use(&home, RL_HOLDS_GRADIENT);
    leaf->tally = rl_hold(tally);
    if (had_grad) mark_has_grad(leaf, scale);
}

/* A number to use in arithmetic with `like`. */
static rl_array operand_for(const rl_array *like, double value) {
    reel_dtype dtype = rl_compute_dtype(like->dtype);
    rl_number rounded = rl_convert_number((rl_number){.real = value}, REEL_F64, dtype);
    return rl_constant(like->storage->device, dtype, &(rl_layout){0}, rounded);
}

static void start_sum(const rl_array *home, const rl_array *gradient, double weight) {
    if (weight == 0) {
        rl_array zero = operand_for(home, 0);
        rl_compute_into(home, RL_CAST, &zero, 1);
        rl_array_drop(&zero);
    } else if (gradient->storage != home->storage) {
        rl_compute_into(home, RL_CAST, gradient, 1);
    }
}

static void add_to_sum(const rl_array *home, const rl_array *gradient, double factor) {
    if (factor == 0) return;
    rl_array operands[] = {*gradient, operand_for(home, factor), *home};
    rl_compute_into(home, RL_FMA, operands, 3);
    rl_array_drop(&operands[1]);
}

/* The first gradient is stored as it comes, and its weight noted; later ones are brought to that
 * scale. So the count never multiplies a gradient while it is still in half precision. */
void rl_leaf_accumulate(const rl_node *node, const rl_array *gradient,
                        const rl_weighting *weighting) {
    rl_leaf *leaf = node->attrs;
    const rl_array *home = rl_leaf_home(node);
    if (!reel_ok()) return;
    double weight = weighting->count == REEL_UNCOUNTED ? 1 : (double)weighting->count;
    double scale = leaf->has_grad ? leaf->grad_scale : weighting->loss_scale / RL_MAX(weight, 1);
    if (leaf->has_grad)
        add_to_sum(home, gradient, scale * weight / weighting->loss_scale);
    else
        start_sum(home, gradient, weight);
    if (!reel_ok()) return;
    if (!leaf->has_grad || weighting->loss_scale > leaf->loss_scale)
        leaf->loss_scale = weighting->loss_scale;
    mark_has_grad(leaf, scale);
    if (leaf->tally->last_pass != weighting->pass) {
        leaf->tally->last_pass = weighting->pass;
        leaf->tally->counted |= weighting->count != REEL_UNCOUNTED;
        leaf->tally->total += weight;
    }
    if (leaf->listener) leaf->listener->ready(leaf->listener, leaf->place);
}

reel_tensor reel_set_requires_grad(reel_tensor x, bool required) {
    rl_tensor *tensor = rl_tensor_use(x);
    if (!tensor) return rl_invalid;
    if (!required && !reel_dtype_is_float(tensor->array.dtype)) return x;
    rl_leaf *leaf = rl_make_leaf(tensor);
    if (leaf) leaf->requires_grad = required;
    return rl_handle_of(tensor);
}

reel_tensor reel_grad(reel_tensor leaf) {
    const rl_tensor *tensor = rl_tensor_use(leaf);
    if (!tensor ||
        !RL_REQUIRE(!tensor->source.node || rl_leaf_of(tensor), REEL_ERROR_GRADIENT,
                    "only a leaf keeps its gradient: see that of %s's result with reel_on_grad",
                    tensor->source.node->op->name))
        return rl_invalid;
    const rl_leaf *self = rl_leaf_of(tensor);
    if (!self || !self->has_grad) return NULL;
    rl_array operands[] = {self->grad, operand_for(&self->grad, rl_leaf_unscale(self))};
    reel_tensor gradient = rl_wrap(rl_defer(RL_MUL, self->grad.dtype, NULL, operands, 2));
    rl_array_drop(&operands[1]);
    return gradient;
}

void reel_set_grad(reel_tensor leaf, reel_tensor gradient) {
    rl_tensor *tensor = rl_tensor_use(leaf);
    rl_leaf *self = tensor ? rl_make_leaf(tensor) : NULL;
    if (self && !gradient) rl_leaf_clear(self);
    if (!self || !gradient) return;
    const reel_shape *shape = &rl_array_of(gradient)->layout.shape,
                     *wanted = &tensor->array.layout.shape;
    if (!RL_REQUIRE(rl_same_shape(shape, wanted), REEL_ERROR_SHAPE,
                    "a gradient of shape %s for a tensor of shape %s", RL_SHAPE_TEXT(*shape),
                    RL_SHAPE_TEXT(*wanted)))
        return;
    reel_scope scope = rl_scope_enter();
    const rl_array *value = rl_array_of(rl_on_device(gradient, tensor->array.storage->device));
    rl_compute_into(rl_leaf_home(tensor->source.node), RL_CAST, value, 1);
    if (rl_scope_leave(scope) == REEL_OK) mark_has_grad(self, 1 / divisor(self->tally));
}

reel_tensor rl_low_precision(reel_tensor x, reel_dtype dtype) {
    static pthread_mutex_t copy_lock = PTHREAD_MUTEX_INITIALIZER; /* threads may share a model */
    const rl_tensor *tensor = rl_tensor_use(x);
    rl_leaf *leaf = tensor ? rl_leaf_of(tensor) : NULL;
    if (!leaf || tensor->array.dtype == dtype || tensor->array.storage->is_shared)
        return rl_in_dtype(x, dtype);
    uint64_t version = tensor->array.storage->version;
    pthread_mutex_lock(&copy_lock);
    if (leaf->low_copy.dtype != dtype || leaf->low_copy_version != version)
        rl_array_drop(&leaf->low_copy);
    rl_array copy = rl_array_share(&leaf->low_copy);
    pthread_mutex_unlock(&copy_lock);
    if (copy.storage) return rl_wrap(copy);

    reel_tensor made = reel_materialize(rl_wrap(rl_defer(RL_CAST, dtype, NULL, &tensor->array, 1)));
    pthread_mutex_lock(&copy_lock);
    rl_array_drop(&leaf->low_copy);
    if (reel_ok()) leaf->low_copy = rl_array_share(rl_array_of(made));
    rl_set_use(&leaf->low_copy, RL_HOLDS_WEIGHT_COPY);
    leaf->low_copy_version = version;
    pthread_mutex_unlock(&copy_lock);
    return made;
}
