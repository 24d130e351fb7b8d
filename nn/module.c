/* Making a module, and its tree of named members. */
#include "nn/module.h"

#include "autograd/leaf.h"
#include "autograd/state.h"
#include "base/dotted.h"
#include "base/index_map.h"
#include "base/options.h"
#include "nn/lora.h"

#include <string.h>

static void destroy(void *object) {
    rl_module *self = object;
    for (int i = 0; i < self->members.count; i++) {
        free(self->members.items[i].name);
        rl_drop(self->members.items[i].object);
    }
    free(self->members.items);
    free(self->hooks.items);
    free(self->kind);
    free(self->name);
}

typedef void (*tensor_sink)(void *context, const char *path, const rl_member *member);

/* `kinds` has a bit for each rl_member_kind that is wanted. The order is PyTorch's: a module's own
 * parameters, then its buffers, then its children. */
static void gather_below(const rl_module *module, const char *prefix, unsigned kinds,
                         tensor_sink take, void *context) {
    static const rl_member_kind order[] = {RL_PARAMETER, RL_BUFFER, RL_CHILD};
    for (int turn = 0; turn < RL_COUNT(order); turn++) {
        for (int i = 0; i < module->members.count && reel_ok(); i++) {
            const rl_member *member = &module->members.items[i];
            if (member->kind != order[turn]) continue;
            char *path = rl_path_below(prefix, member->name);
            if (!path) return;
            if (member->kind == RL_CHILD)
                gather_below((const rl_module *)member->object, path, kinds, take, context);
            else if (kinds >> member->kind & 1)
                take(context, path, member);
            free(path);
        }
    }
}

enum { PARAMETERS = 1 << RL_PARAMETER, BUFFERS = 1 << RL_BUFFER };

static void add_to_list(void *list, const char *path, const rl_member *member) {
    reel_params_add(list, path, member->object->handle);
}

static reel_params gather(reel_module module, unsigned kinds) {
    reel_params list = reel_params_new();
    const rl_module *root = module ? rl_module_use(module) : NULL;
    if (root) gather_below(root, "", kinds, add_to_list, list);
    return reel_ok() ? list : rl_invalid;
}

reel_params reel_parameters(reel_module module) { return gather(module, PARAMETERS); }
reel_params reel_buffers(reel_module module) { return gather(module, BUFFERS); }

typedef struct listing {
    reel_visitor *visitor;
    rl_index_map listed;
} listing;

static void list_tensor(void *context, const char *path, const rl_member *member) {
    listing *self = context;
    reel_tensor tensor = member->object->handle;
    if (rl_index_find(&self->listed, tensor) >= 0 && !rl_wants_all_names(self->visitor)) return;
    rl_index_put(&self->listed, tensor, 0);
    reel_visit_tensor(self->visitor, path, tensor);
    rl_visit_packed(self->visitor, member->packed_columns);
}

static void list_state(void *self, reel_visitor *visitor) {
    listing progress = {visitor};
    gather_below(self, "", PARAMETERS | BUFFERS, list_tensor, &progress);
    rl_index_free(&progress.listed);
    rl_list_adapters(rl_handle_of(self), visitor, false);
}

const rl_class rl_module_class = {"module", destroy, list_state};

static bool check_options(const char *kind, const reel_module_options *options) {
    int most = options->forward ? 1 : RL_MIN(REEL_OP_MAX_INPUTS, REEL_OP_MAX_OUTPUTS);
    return RL_REQUIRE(!options->forward != !options->forward_many, REEL_ERROR_ARGUMENT,
                      "%s: a module needs either .forward or .forward_many", kind) &&
           RL_REQUIRE(options->inputs >= 1 && options->inputs <= most && options->outputs >= 1 &&
                          options->outputs <= most,
                      REEL_ERROR_ARGUMENT,
                      "%s: .inputs and .outputs of %s must be from 1 to %d, not %d and %d", kind,
                      options->forward ? ".forward" : ".forward_many", most, options->inputs,
                      options->outputs) &&
           RL_REQUIRE(options->required_inputs >= 0 && options->required_inputs <= options->inputs,
                      REEL_ERROR_ARGUMENT, "%s: .required_inputs must be from 0 to %d, not %d",
                      kind, options->inputs, options->required_inputs);
}

reel_module reel_module_new_with(const char *kind, const void *self, size_t self_size,
                                 const reel_module_options *options) {
    RL_READ_OPTIONS(reel_module_options, chosen, REEL_MODULE_DEFAULTS_, options);
    if (chosen.required_inputs == REEL_ALL_INPUTS) chosen.required_inputs = chosen.inputs;
    if (!RL_REQUIRE(kind, REEL_ERROR_ARGUMENT, "a module's kind is NULL") ||
        !check_options(kind, &chosen) ||
        !RL_REQUIRE((self || self_size == 0) && self_size < PTRDIFF_MAX, REEL_ERROR_ARGUMENT,
                    "%s: there is no struct of %zu bytes to copy", kind, self_size))
        return rl_invalid;
    rl_module *module = rl_object_new(&rl_module_class, sizeof *module + self_size);
    if (!module) return rl_invalid;
    module->kind = rl_format("%s", kind);
    module->options = chosen;
    module->training = true;
    if (self_size) memcpy(module->self, self, self_size);
    return rl_handle_of(module);
}

RL_DEFINE_DEFAULTS(reel_module_defaults, reel_module_options, REEL_MODULE_DEFAULTS_)

static const rl_member *member_named(const rl_module *module, const char *name, size_t length) {
    for (int i = 0; i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        if (strncmp(member->name, name, length) == 0 && member->name[length] == '\0') return member;
    }
    return NULL;
}

static bool add_member(rl_module *module, const char *name, rl_member_kind kind,
                       rl_object *object) {
    if (!module || !object ||
        !RL_REQUIRE(name && *name && !strpbrk(name, "./"), REEL_ERROR_ARGUMENT,
                    "%s: a member needs a name with no '.' or '/', not '%s'", module->kind,
                    name ? name : "") ||
        !RL_REQUIRE(!member_named(module, name, strlen(name)), REEL_ERROR_ARGUMENT,
                    "%s already has a member named '%s'", module->kind, name))
        return false;
    char *copy = rl_format("%s", name);
    if (copy && RL_PUSH(module->members, (rl_member){copy, kind, object})) return rl_hold(object);
    free(copy);
    return false;
}

void rl_remove_member(rl_module *module, reel_object handle) {
    int kept = 0;
    for (int i = 0; i < module->members.count; i++) {
        rl_member member = module->members.items[i];
        if (member.object->handle != handle) {
            module->members.items[kept++] = member;
            continue;
        }
        free(member.name);
        rl_drop(member.object);
    }
    module->members.count = kept;
}

static bool contains(const rl_module *outer, const rl_module *inner) {
    for (int i = 0; i < outer->members.count; i++) {
        const rl_member *member = &outer->members.items[i];
        if (member->kind == RL_CHILD && contains((const rl_module *)member->object, inner))
            return true;
    }
    return outer == inner;
}

void reel_add_module(reel_module module, const char *name, reel_module child) {
    rl_module *parent = rl_module_use(module), *member = child ? rl_module_use(child) : NULL;
    if (parent && member &&
        RL_REQUIRE(!contains(member, parent), REEL_ERROR_ARGUMENT, "%s cannot be a part of itself",
                   parent->kind) &&
        add_member(parent, name, RL_CHILD, &member->object) && !member->name)
        member->name = rl_format("%s", name);
}

void reel_add_parameter(reel_module module, const char *name, reel_tensor parameter) {
    rl_tensor *tensor = parameter ? rl_tensor_use(parameter) : NULL;
    if (!tensor || !rl_make_leaf(tensor) ||
        !add_member(rl_module_use(module), name, RL_PARAMETER, &tensor->object))
        return;
    reel_set_requires_grad(reel_materialize(parameter), true);
    rl_set_use(&tensor->array, RL_HOLDS_PARAMETER);
}

/* The tape may hold the module, for a hook or to recompute it, which would make a cycle. */
static bool check_off_the_tape(const rl_tensor *buffer) {
    return RL_REQUIRE(!buffer->source.node || rl_leaf_of(buffer), REEL_ERROR_GRADIENT,
                      "the result of %s cannot be a buffer: use reel_detach first",
                      buffer->source.node->op->name);
}

void reel_add_buffer(reel_module module, const char *name, reel_tensor buffer) {
    rl_tensor *tensor = buffer ? rl_tensor_use(reel_materialize(buffer)) : NULL;
    if (tensor && check_off_the_tape(tensor) &&
        add_member(rl_module_use(module), name, RL_BUFFER, &tensor->object))
        rl_set_use(&tensor->array, RL_HOLDS_BUFFER);
}

static void *find_member(reel_module module, const char *path, bool child) {
    const rl_module *root = rl_lookup(module, &rl_module_class), *at = root;
    for (const char *name = path; at && name; name++) {
        size_t length = strcspn(name, ".");
        const rl_member *member = member_named(at, name, length);
        name += length;
        if (member && !*name && (member->kind == RL_CHILD) == child) return member->object->handle;
        at = member && *name && member->kind == RL_CHILD ? (const rl_module *)member->object : NULL;
    }
    if (root)
        reel_fail(REEL_ERROR_ARGUMENT, "%s has no %s at '%s'", root->kind,
                  child ? "module" : "parameter or buffer", path ? path : "");
    return rl_invalid;
}

reel_module reel_submodule(reel_module module, const char *path) {
    return find_member(module, path, true);
}
reel_tensor reel_module_tensor(reel_module module, const char *path) {
    return find_member(module, path, false);
}

const char *reel_module_kind(reel_module module) {
    if (!module) return "Identity";
    const rl_module *self = rl_lookup(module, &rl_module_class);
    return self ? self->kind : "";
}

int reel_module_child_count(reel_module module) {
    const rl_module *self = module ? rl_lookup(module, &rl_module_class) : NULL;
    int count = 0;
    for (int i = 0; self && i < self->members.count; i++)
        count += self->members.items[i].kind == RL_CHILD;
    return count;
}

static const rl_member *child_at(reel_module module, int index) {
    const rl_module *self = module ? rl_lookup(module, &rl_module_class) : NULL;
    for (int i = 0, seen = 0; self && i < self->members.count; i++)
        if (self->members.items[i].kind == RL_CHILD && seen++ == index)
            return &self->members.items[i];
    reel_fail(REEL_ERROR_ARGUMENT, "%s has %d children, so no child %d", reel_module_kind(module),
              reel_module_child_count(module), index);
    return NULL;
}

reel_module reel_module_child_at(reel_module module, int index) {
    const rl_member *child = child_at(module, index);
    return child ? child->object->handle : rl_invalid;
}

const char *reel_module_child_name(reel_module module, int index) {
    const rl_member *child = child_at(module, index);
    return child ? child->name : "";
}

static void set_training(rl_module *module, bool training) {
    if (!module) return;
    module->training = training;
    for (int i = 0; i < module->members.count; i++)
        if (module->members.items[i].kind == RL_CHILD)
            set_training((rl_module *)module->members.items[i].object, training);
}

/* These two work while an error stands, so that a failed evaluation still ends in training mode. */
void reel_train(reel_module module) {
    set_training(module ? rl_lookup(module, &rl_module_class) : NULL, true);
}
void reel_eval(reel_module module) {
    set_training(module ? rl_lookup(module, &rl_module_class) : NULL, false);
}

bool reel_is_training(reel_module module) {
    const rl_module *self = module ? rl_lookup(module, &rl_module_class) : NULL;
    return self && self->training;
}

/* Every new value is made before any old one is replaced. REEL_AUTO and NULL change nothing. */
static reel_status convert(reel_module module, reel_dtype dtype, rl_device *device) {
    reel_scope scope = rl_scope_enter();
    reel_params all = gather(module, PARAMETERS | BUFFERS);
    int count = reel_params_count(all);
    reel_tensor *fresh = rl_calloc((size_t)count, sizeof(reel_tensor));
    for (int i = 0; fresh && i < count; i++) {
        reel_tensor old = reel_params_at(all, i), value = old;
        if (dtype != REEL_AUTO && reel_dtype_is_float(reel_dtype_of(old)))
            value = rl_in_dtype(value, dtype);
        if (device) value = rl_on_device(value, device);
        if (value != old) fresh[i] = rl_replacement_for(old, value);
    }
    for (int i = 0; fresh && i < count; i++)
        if (fresh[i]) rl_replace(reel_params_at(all, i), fresh[i]);
    free(fresh);
    return rl_scope_leave(scope);
}

reel_status reel_module_to_device(reel_module module, reel_device device) {
    return convert(module, REEL_AUTO, rl_device_for(device));
}

reel_status reel_module_to_dtype(reel_module module, reel_dtype dtype) {
    if (!reel_dtype_is_float(dtype))
        reel_fail(REEL_ERROR_DTYPE, "a module's dtype must be floating point, not %s",
                  reel_dtype_name(dtype));
    return convert(module, dtype, NULL);
}

reel_device rl_module_device(reel_module module, reel_device otherwise) {
    if (!module) return otherwise;
    reel_scope scope = reel_scope_open();
    reel_params all = reel_parameters(module);
    if (reel_params_count(all) == 0) all = reel_buffers(module);
    reel_device device =
        reel_params_count(all) > 0 ? reel_device_of(reel_params_at(all, 0)) : otherwise;
    reel_scope_close(scope);
    return device;
}
