/* Under which name, module and phase a span's cost is filed. */
#include "profile/profile.h"

#include <string.h>

static const rl_call_place *place_at(const rl_profile *self, int place) {
    return &self->places.items[place];
}

/* "add, gelu": each op once, and "..." for those that do not fit. */
typedef struct op_list {
    const char *names[RL_MAX_STEPS];
    int count;
} op_list;

static void list_op(op_list *list, const char *name) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0) return;
    list->names[list->count++] = name;
}

static void name_program(const op_list *list, char name[RL_NAME_SIZE]) {
    char *end = stpcpy(name, "fused(");
    for (int i = 0; i < list->count; i++) {
        if (i > 0) end = stpcpy(end, ", ");
        bool fits = (size_t)(end - name) + strlen(list->names[i]) + sizeof ", ...)" <= RL_NAME_SIZE;
        end = stpcpy(end, fits ? list->names[i] : "...");
        if (!fits) break;
    }
    stpcpy(end, ")");
}

/* A program that holds the work of other ops than the running one is a row of its own. It belongs
 * to the module and the phase of the last of them, and not to those that happened to need it. */
static int place_of_program(rl_profile *self, rl_call_place like, const rl_span_start *start) {
    op_list ops = {.count = 0};
    int last = RL_NONE;
    for (int i = 0; i < start->origin_count; i++) {
        int origin = rl_place_of_origin(self, start->origins[i]);
        if (!rl_is_op_place(self, origin)) continue;
        list_op(&ops, place_at(self, origin)->name);
        if (origin != like.parent) last = origin;
    }
    if (last == RL_NONE) return RL_NONE;
    char name[RL_NAME_SIZE];
    name_program(&ops, name);
    like.module = place_at(self, last)->module;
    like.phase = place_at(self, last)->phase;
    return rl_place_for(self, like, name);
}

/* One that is nobody's child, and is called inside another, is part of that one. */
static int place_of_module(rl_profile *self, rl_call_place like, const rl_span_start *start) {
    if (!start->name && like.module != RL_OUTSIDE) return RL_NONE;
    like.module = rl_module_for(self, like.module, start->name, start->module);
    if (like.module == RL_NONE) return RL_NONE;
    return rl_place_for(self, like, self->modules.items[like.module].path);
}

/* The rule of an op inside another has the outer one's name, as its forward had. */
static int place_of_rule(rl_profile *self, rl_call_place like, const rl_span_start *start) {
    int origin = rl_place_of_origin(self, *start->origins);
    const rl_call_place *forward = place_at(self, origin);
    bool is_known = rl_is_op_place(self, origin) && forward->kind == RL_SPAN_OP;
    like.phase = REEL_PHASE_BACKWARD;
    return rl_place_for(self, like, is_known ? forward->name : start->name);
}

static int place_in_phase(rl_profile *self, rl_call_place like, const char *name,
                          reel_phase phase) {
    if (like.kind == place_at(self, like.parent)->kind && like.kind != RL_SPAN_STEP) return RL_NONE;
    like.module = RL_OUTSIDE;
    like.phase = phase;
    return rl_place_for(self, like, name);
}

int rl_place_of_span(rl_profile *self, int parent, const rl_span_start *start) {
    const rl_call_place *outer = place_at(self, parent);
    rl_call_place like = {parent, outer->module, start->kind, outer->phase};
    switch (start->kind) {
    case RL_SPAN_OP:
        if (rl_is_op_place(self, parent) && outer->kind != RL_SPAN_RECOMPUTE) return RL_NONE;
        break;
    case RL_SPAN_KERNEL:
    case RL_SPAN_RECOMPUTE: break;
    case RL_SPAN_RULE: return place_of_rule(self, like, start);
    case RL_SPAN_MODULE: return place_of_module(self, like, start);
    case RL_SPAN_PROGRAM: return place_of_program(self, like, start);
    case RL_SPAN_BACKWARD: return place_in_phase(self, like, start->name, REEL_PHASE_BACKWARD);
    case RL_SPAN_STEP:
    case RL_SPAN_OPTIMIZER: return place_in_phase(self, like, start->name, REEL_PHASE_OPTIMIZER);
    case RL_SPAN_DATA: return place_in_phase(self, like, start->name, REEL_PHASE_DATA);
    case RL_SPAN_COLLECTIVE: return place_in_phase(self, like, start->name, REEL_PHASE_COLLECTIVES);
    case RL_SPAN_CHECKPOINT: return place_in_phase(self, like, start->name, REEL_PHASE_CHECKPOINTS);
    }
    return rl_place_for(self, like, start->name);
}
