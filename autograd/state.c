#include "autograd/state.h"

#include "autograd/pin.h"
#include "autograd/tensor.h"

#include <string.h>

enum { MAX_NESTING = 256 };

struct reel_visitor {
    rl_state *state;
    const char *prefix; /* "" or a path that ends in '.' */
    int depth;
    bool all_names;
};

static char *path_for(const reel_visitor *visitor, const char *name, const char *suffix) {
    if (!RL_REQUIRE(visitor, REEL_ERROR_ARGUMENT, "the visitor is NULL") ||
        !RL_REQUIRE(name && *name && !strchr(name, '/') && strcmp(name, ".") != 0,
                    REEL_ERROR_ARGUMENT, "a piece of state needs a name with no '/', not '%s'",
                    name ? name : ""))
        return NULL;
    /* Not formatted, which would be most of the cost of a snapshot. */
    char *path = rl_calloc(strlen(visitor->prefix) + strlen(name) + strlen(suffix) + 1, 1);
    if (path) stpcpy(stpcpy(stpcpy(path, visitor->prefix), name), suffix);
    return path;
}

static void add(reel_visitor *visitor, const char *name, rl_state_entry entry) {
    entry.name = path_for(visitor, name, "");
    if (entry.name && !RL_PUSH(*visitor->state, entry)) free(entry.name);
}

static void add_number(reel_visitor *visitor, const char *name, rl_entry_kind kind, void *value) {
    if (RL_REQUIRE(value, REEL_ERROR_ARGUMENT, "the pointer to '%s' is NULL", name ? name : ""))
        add(visitor, name, (rl_state_entry){.kind = kind, .number = value});
}

void reel_visit_tensor(reel_visitor *visitor, const char *name, reel_tensor tensor) {
    rl_tensor *found = rl_tensor_use(tensor);
    if (found && rl_scope_hold(found))
        add(visitor, name, (rl_state_entry){.kind = RL_ENTRY_TENSOR, .tensor = tensor});
}

void reel_visit_i64(reel_visitor *visitor, const char *name, int64_t *value) {
    add_number(visitor, name, RL_ENTRY_I64, value);
}

void reel_visit_f64(reel_visitor *visitor, const char *name, double *value) {
    add_number(visitor, name, RL_ENTRY_F64, value);
}

void reel_visit_constant(reel_visitor *visitor, const char *name, int64_t value) {
    add(visitor, name, (rl_state_entry){.kind = RL_ENTRY_CONSTANT, .constant = value});
}

void rl_visit_share(reel_visitor *visitor, rl_share_of_entry share) {
    if (reel_ok()) visitor->state->items[visitor->state->count - 1].share = share;
}

void rl_visit_packed(reel_visitor *visitor, int64_t columns) {
    if (reel_ok()) visitor->state->items[visitor->state->count - 1].packed_columns = columns;
}

void rl_visit_optional(reel_visitor *visitor, const char *name) {
    char *prefix = path_for(visitor, name, ".");
    if (prefix) rl_names_take(&visitor->state->optional, prefix);
}

bool rl_is_optional(const rl_state *state, const char *entry_name) {
    for (int i = 0; i < state->optional.count; i++) {
        const char *prefix = state->optional.items[i];
        if (strncmp(entry_name, prefix, strlen(prefix)) == 0) return true;
    }
    return false;
}

bool rl_check_stateful(reel_object object) {
    const rl_object *found = rl_use(object, NULL);
    return found && RL_REQUIRE(found->class->list_state, REEL_ERROR_ARGUMENT,
                               "a %s has no state to save", found->class->name);
}

static void list_object(reel_object object, reel_visitor *visitor) {
    RL_PIN(object);
    if (!rl_check_stateful(object) ||
        !RL_REQUIRE(visitor->depth < MAX_NESTING, REEL_ERROR_ARGUMENT,
                    "state is nested %d deep: does an object list itself?", MAX_NESTING))
        return;
    rl_object *found = rl_lookup(object, NULL);
    found->class->list_state(found, visitor);
}

void reel_visit_object(reel_visitor *visitor, const char *name, reel_object object) {
    char *prefix = path_for(visitor, name, ".");
    if (prefix)
        list_object(object, &(reel_visitor){visitor->state, prefix, visitor->depth + 1,
                                            visitor->all_names});
    free(prefix);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void check_names_differ(const rl_state *state) {
    char **names = rl_calloc((size_t)state->count, sizeof(char *));
    if (!names) return;
    for (int i = 0; i < state->count; i++) names[i] = state->items[i].name;
    qsort(names, (size_t)state->count, sizeof(char *), by_text);
    for (int i = 1; i < state->count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            reel_fail(REEL_ERROR_ARGUMENT, "two pieces of state are named '%s'", names[i]);
    free(names);
}

static bool collect(reel_object object, rl_state *state, bool all_names) {
    *state = (rl_state){0};
    list_object(object, &(reel_visitor){state, "", 0, all_names});
    if (reel_ok()) check_names_differ(state);
    return reel_ok();
}

bool rl_state_collect(reel_object object, rl_state *state) { return collect(object, state, false); }

bool rl_state_collect_all_names(reel_object object, rl_state *state) {
    return collect(object, state, true);
}

bool rl_wants_all_names(const reel_visitor *visitor) { return visitor->all_names; }

bool rl_check_unshared(const rl_state_entry *entry) {
    return RL_REQUIRE(!entry->share.is_shared, REEL_ERROR_ARGUMENT,
                      "%s is sharded among the ranks, so only a checkpoint can save or load it",
                      entry->name);
}

void rl_state_free(rl_state *state) {
    for (int i = 0; i < state->count; i++) free(state->items[i].name);
    free(state->items);
    rl_names_free(&state->optional);
    *state = (rl_state){0};
}

typedef struct user_state {
    rl_object object;
    reel_list_state list;
    void *context;
} user_state;

static void list_user_state(void *object, reel_visitor *visitor) {
    const user_state *self = object;
    self->list(self->context, visitor);
}

static const rl_class user_state_class = {"stateful object", NULL, list_user_state};

reel_stateful reel_stateful_new(reel_list_state list, void *context) {
    if (!RL_REQUIRE(list, REEL_ERROR_ARGUMENT, "the function that lists the state is NULL"))
        return rl_invalid;
    user_state *self = rl_object_new(&user_state_class, sizeof *self);
    if (!self) return rl_invalid;
    self->list = list;
    self->context = context;
    return rl_handle_of(self);
}

reel_dtype rl_entry_dtype(const rl_state_entry *entry) {
    if (entry->kind == RL_ENTRY_TENSOR) return reel_dtype_of(entry->tensor);
    return entry->kind == RL_ENTRY_F64 ? REEL_F64 : REEL_I64;
}

reel_tensor rl_entry_value(const rl_state_entry *entry) {
    if (entry->kind == RL_ENTRY_TENSOR) return entry->tensor;
    const void *number = entry->kind == RL_ENTRY_CONSTANT ? &entry->constant : entry->number;
    return reel_from_array(number, REEL_NO_DIMS, rl_entry_dtype(entry));
}
