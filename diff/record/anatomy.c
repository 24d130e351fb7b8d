#include "diff/record/anatomy.h"

#include "base/dotted.h"

#include <inttypes.h>

static bool is_chosen(rl_diff_names *names, const char *path) {
    return path && (!names || rl_diff_is_chosen(names, path, NULL));
}

static void add_tensor(rl_anatomy *self, rl_diff_names *names, int part, const rl_member *member) {
    char *path = rl_path_below(self->parts.items[part].path, member->name);
    rl_part_tensor added = {part, rl_format("%s", member->name), (rl_tensor *)member->object,
                            member->kind == RL_BUFFER ? RL_ROLE_BUFFER : RL_ROLE_PARAMETER,
                            is_chosen(names, path)};
    if (RL_PUSH(self->tensors, added))
        rl_index_put(&self->place_of, rl_hold(added.tensor), self->tensors.count - 1);
    else
        free(added.name);
    free(path);
}

/* Takes `path` over. The order is that of reel_parameters. */
static void add_part(rl_anatomy *self, rl_diff_names *names, rl_module *module, char *path) {
    static const rl_member_kind order[] = {RL_PARAMETER, RL_BUFFER, RL_CHILD};
    int part = self->parts.count;
    if (!path || !RL_PUSH(self->parts, (rl_model_part){module, path, is_chosen(names, path)})) {
        free(path);
        return;
    }
    rl_index_put(&self->place_of, rl_hold(module), part);
    for (int turn = 0; turn < RL_COUNT(order); turn++) {
        for (int i = 0; i < module->members.count && reel_ok(); i++) {
            const rl_member *member = &module->members.items[i];
            if (member->kind != order[turn] || rl_index_find(&self->place_of, member->object) >= 0)
                continue;
            if (member->kind == RL_CHILD)
                add_part(self, names, (rl_module *)member->object,
                         rl_path_below(path, member->name));
            else
                add_tensor(self, names, part, member);
        }
    }
}

bool rl_anatomy_read(reel_module model, rl_diff_names *names, rl_anatomy *anatomy) {
    *anatomy = (rl_anatomy){0};
    rl_module *root = rl_module_use(model);
    if (root) add_part(anatomy, names, root, rl_format("%s", ""));
    return reel_ok();
}

char *rl_anatomy_newcomer(const rl_anatomy *anatomy) {
    for (int i = 0; i < anatomy->parts.count; i++) {
        const rl_model_part *part = &anatomy->parts.items[i];
        for (int j = 0; j < part->module->members.count; j++) {
            const rl_member *member = &part->module->members.items[j];
            if (rl_index_find(&anatomy->place_of, member->object) < 0)
                return rl_path_below(part->path, member->name);
        }
    }
    return NULL;
}

static rl_trained *trained_by(const rl_optim *optim, const rl_tensor *tensor) {
    int place = rl_index_find(&optim->params->places, tensor);
    return place < 0 ? NULL : &optim->trained.items[place];
}

bool rl_anatomy_add_optim(rl_anatomy *anatomy, reel_optim optim) {
    rl_optim *added = rl_use(optim, &rl_optim_class);
    bool trains_any = false;
    for (int i = 0; added && i < anatomy->tensors.count; i++) {
        const rl_tensor *tensor = anatomy->tensors.items[i].tensor;
        const rl_trained *trained = trained_by(added, tensor);
        trains_any |= trained != NULL;
        for (int j = 0; trained && j < anatomy->optims.count; j++)
            if (trained_by(anatomy->optims.items[j], tensor))
                reel_fail(REEL_ERROR_ARGUMENT, "two optimizers train '%s'", trained->name);
    }
    return RL_REQUIRE(trains_any, REEL_ERROR_ARGUMENT,
                      "the optimizer trains none of this model's parameters") &&
           RL_PUSH(anatomy->optims, added) && rl_hold(added);
}

void rl_anatomy_free(rl_anatomy *anatomy) {
    for (int i = 0; i < anatomy->parts.count; i++) {
        rl_drop(anatomy->parts.items[i].module);
        free(anatomy->parts.items[i].path);
    }
    for (int i = 0; i < anatomy->tensors.count; i++) {
        rl_drop(anatomy->tensors.items[i].tensor);
        free(anatomy->tensors.items[i].name);
    }
    for (int i = 0; i < anatomy->optims.count; i++) rl_drop(anatomy->optims.items[i]);
    free(anatomy->parts.items);
    free(anatomy->tensors.items);
    free((void *)anatomy->optims.items);
    rl_index_free(&anatomy->place_of);
    *anatomy = (rl_anatomy){0};
}

rl_trace_entry rl_entry_of(const rl_model_part *part, rl_phase phase, rl_role role,
                           const char *name) {
    return (rl_trace_entry){phase,          role, part->path, name, .kind = part->module->kind,
                            .loss_scale = 1};
}

typedef struct state_walk {
    void (*visit)(void *context, const rl_state_item *item);
    void *context;
    rl_state_item item; /* of the parameter or the buffer that is being visited */
} state_walk;

static void visit_kept(const state_walk *walk, const char *name, reel_tensor value, void *number) {
    rl_state_item item = walk->item;
    char *full_name = rl_format("%s.%s", item.entry.name, name);
    item.entry.role = RL_ROLE_OPTIMIZER_STATE;
    item.entry.name = full_name;
    item.entry.value = value;
    item.number = number;
    if (reel_ok()) walk->visit(walk->context, &item);
    free(full_name);
}

/* A rank's share of a sharded tensor is a range of its memory, which the name then gives. */
static void visit_moment(const state_walk *walk, const rl_optim *optim, const rl_trained *trained,
                         int index) {
    char *name = optim->is_sharded
                     ? rl_format("%s[%" PRId64 ":%" PRId64 "]", optim->rule.state[index],
                                 trained->owned.begin, trained->owned.end)
                     : rl_format("%s", optim->rule.state[index]);
    if (name) visit_kept(walk, name, rl_wrap(rl_array_share(&trained->state[index])), NULL);
    free(name);
}

static void visit_trained(state_walk *walk, const rl_optim *optim, rl_trained *trained) {
    bool on_device = rl_is_fused(optim);
    reel_tensor steps = on_device ? rl_wrap(rl_array_share(&trained->device_steps))
                                  : reel_from_array(&trained->steps, REEL_NO_DIMS, REEL_I64);
    walk->item.is_untouched = reel_item(steps) == 0;
    visit_kept(walk, "step", steps, on_device ? NULL : &trained->steps);
    for (int i = 0; i < REEL_RULE_MAX_STATE; i++) {
        double *number = &trained->number[i];
        if (trained->state[i].storage) visit_moment(walk, optim, trained, i);
        if (optim->rule.number[i])
            visit_kept(walk, optim->rule.number[i], reel_from_array(number, REEL_NO_DIMS, REEL_F64),
                       number);
    }
    walk->item.is_untouched = false;
}

/* An optimizer's state comes before the weight, which was computed from it. */
void rl_anatomy_visit_state(const rl_anatomy *anatomy, rl_phase phase,
                            void (*visit)(void *context, const rl_state_item *item),
                            void *context) {
    for (int i = 0; i < anatomy->tensors.count && reel_ok(); i++) {
        const rl_part_tensor *own = &anatomy->tensors.items[i];
        if (!own->chosen) continue;
        reel_scope scope = rl_scope_enter_plain(rl_cpu());
        if (scope.id) rl_settings_now()->observers = NULL;
        state_walk walk = {
            visit,
            context,
            {rl_entry_of(&anatomy->parts.items[own->part], phase, own->role, own->name)}};
        for (int j = 0; j < anatomy->optims.count; j++) {
            rl_trained *trained = trained_by(anatomy->optims.items[j], own->tensor);
            if (trained && rl_owns_any(trained))
                visit_trained(&walk, anatomy->optims.items[j], trained);
        }
        walk.item.entry.value = rl_handle_of(own->tensor);
        if (reel_ok()) visit(context, &walk.item);
        rl_scope_leave(scope);
    }
}
