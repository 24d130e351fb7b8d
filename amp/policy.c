/* A policy's list of overrides. */
#include "amp/policy.h"

#include "amp/formats.h"
#include "autograd/ops/registry.h"

#include <string.h>

static void destroy(void *object) {
    rl_policy *self = object;
    for (int i = 0; i < self->overrides.count; i++) free((char *)self->overrides.items[i].name);
    free(self->overrides.items);
}

const rl_class rl_policy_class = {"precision policy", destroy};

reel_policy reel_policy_new(void) {
    return rl_handle_of(rl_object_new(&rl_policy_class, sizeof(rl_policy)));
}

/* So that every policy can be saved and read again. */
static bool check_spelling(const char *name) {
    size_t length = name ? strlen(name) : 0;
    if (!RL_REQUIRE(length > 0, REEL_ERROR_ARGUMENT, "an override needs a name")) return false;
    bool plain = name[0] != ' ' && name[length - 1] != ' ';
    for (size_t i = 0; i < length; i++) plain &= (unsigned char)name[i] >= ' ' && name[i] != '#';
    return RL_REQUIRE(plain, REEL_ERROR_ARGUMENT,
                      "an override's name cannot hold '#' or a control character, nor begin or end "
                      "with a space: in a module's path, write '?' in its place");
}

static bool check_op_name(const char *name) {
    /* These two stand behind many public functions, and so are not in the list. */
    if (strcmp(name, "convolution") == 0 || strcmp(name, "pool") == 0) return true;
    int count;
    const reel_op *const *ops = rl_builtin_ops(&count);
    for (int i = 0; i < count; i++)
        if (strcmp(name, ops[i]->name) == 0)
            return RL_REQUIRE(!(ops[i]->uncast & REEL_IN(0)), REEL_ERROR_ARGUMENT,
                              "the op '%s' does no arithmetic, so it has no format", name);
    reel_fail(REEL_ERROR_ARGUMENT,
              "Reel has no op named '%s': the products are linear, matmul, convolution and "
              "attention, and an op of your own needs a custom override",
              name);
    return false;
}

static bool check_override(const reel_override *it) {
    return check_spelling(it->name) && rl_check_format(it->dtype) &&
           (it->kind != REEL_OVERRIDE_OP || check_op_name(it->name)) &&
           RL_REQUIRE(it->kind == REEL_OVERRIDE_MODULE || !rl_is_for_linears(it->dtype),
                      REEL_ERROR_DTYPE, "%s is for Linear modules: give it by path, not to op '%s'",
                      rl_format_name(it->dtype), it->name);
}

/* Of an earlier override with the last one's name. */
static void remove_namesake(rl_policy *self) {
    reel_override *all = self->overrides.items, *last = &all[self->overrides.count - 1];
    for (reel_override *it = all; it < last; it++) {
        if ((it->kind == REEL_OVERRIDE_MODULE) != (last->kind == REEL_OVERRIDE_MODULE) ||
            strcmp(it->name, last->name) != 0)
            continue;
        free((char *)it->name);
        memmove(it, it + 1, (size_t)(last - it) * sizeof *it);
        self->overrides.count--;
        return;
    }
}

void rl_policy_set(rl_policy *self, reel_override added) {
    char *name = self && check_override(&added) ? rl_format("%s", added.name) : NULL;
    if (name && RL_PUSH(self->overrides, (reel_override){added.kind, name, added.dtype}))
        remove_namesake(self);
    else
        free(name);
}

void reel_policy_set_module(reel_policy policy, const char *pattern, reel_dtype dtype) {
    rl_policy_set(rl_use(policy, &rl_policy_class),
                  (reel_override){REEL_OVERRIDE_MODULE, pattern, dtype});
}

void reel_policy_set_op(reel_policy policy, const char *name, reel_dtype dtype) {
    rl_policy_set(rl_use(policy, &rl_policy_class), (reel_override){REEL_OVERRIDE_OP, name, dtype});
}

void reel_policy_set_custom_op(reel_policy policy, const reel_op *op, reel_dtype dtype) {
    rl_policy_set(rl_use(policy, &rl_policy_class),
                  (reel_override){REEL_OVERRIDE_CUSTOM_OP, op ? op->name : NULL, dtype});
}

int reel_policy_count(reel_policy policy) {
    const rl_policy *self = rl_lookup(policy, &rl_policy_class);
    return self ? self->overrides.count : 0;
}

reel_override reel_policy_at(reel_policy policy, int index) {
    const rl_policy *self = rl_lookup(policy, &rl_policy_class);
    if (self && index >= 0 && index < self->overrides.count) return self->overrides.items[index];
    if (self)
        reel_fail(REEL_ERROR_ARGUMENT, "there is no override %d in a policy of %d", index,
                  self->overrides.count);
    return (reel_override){.name = ""};
}
