#include "diff/live/reference.h"

#include <reel/ops.h>
#include <string.h>

static bool is_state(const rl_trace_entry *entry) { return entry->role >= RL_ROLE_PARAMETER; }

static void add_as(rl_reference *self, rl_reference_source source, const char *module,
                   const char *name) {
    rl_trace_entry key = *source.entry;
    key.phase = is_state(&key) ? RL_START : key.phase;
    key.module = module;
    key.name = name;
    key.value = NULL;
    /* The comparison says so if the rules give two entries one name. */
    if (module && name && !rl_trace_find(self->renamed, &key) && RL_PUSH(self->sources, source))
        rl_trace_add(self->renamed, &key);
}

/* The rules may move a tensor to another module, so its name is part of the path that they see. */
static void add_tensor(rl_reference *self, rl_diff *diff, rl_reference_source source) {
    const rl_trace_entry *entry = source.entry;
    int length = (int)(entry->role == RL_ROLE_OPTIMIZER_STATE ? strcspn(entry->name, ".")
                                                              : strlen(entry->name));
    char *in_a =
        rl_format("%s%s%.*s", entry->module, *entry->module ? "." : "", length, entry->name);
    char *in_b = in_a ? rl_diff_name_in_b(diff, in_a) : NULL;
    if (in_b) {
        source.is_transposed = entry->shape.rank == 2 && rl_diff_is_transposed(diff, in_a, in_b);
        char *dot = strrchr(in_b, '.');
        char *name = rl_format("%s%s", dot ? dot + 1 : in_b, entry->name + length);
        *(dot ? dot : in_b) = '\0';
        add_as(self, source, in_b, name);
        free(name);
    }
    free(in_b);
    free(in_a);
}

static void add(rl_reference *self, rl_diff *diff, rl_reference_source source) {
    const rl_trace_entry *entry = source.entry;
    if (!diff) {
        add_as(self, source, entry->module, entry->name);
    } else if (entry->role >= RL_ROLE_PARAMETER_GRAD) {
        add_tensor(self, diff, source);
    } else {
        char *module = rl_diff_name_in_b(diff, entry->module);
        add_as(self, source, module, entry->name);
        free(module);
    }
}

bool rl_reference_read(rl_diff *diff, rl_diff_side side, rl_reference *reference) {
    *reference = (rl_reference){side.trace, rl_trace_new(0)};
    const rl_trace *step = side.trace, *previous = side.previous;
    for (int i = 0; reel_ok() && i < step->entries.count; i++)
        if (step->entries.items[i].phase != RL_UPDATE)
            add(reference, diff, (rl_reference_source){step, &step->entries.items[i]});
    for (int i = 0; reel_ok() && previous && i < previous->entries.count; i++)
        if (previous->entries.items[i].phase == RL_UPDATE)
            add(reference, diff, (rl_reference_source){previous, &previous->entries.items[i]});
    return reel_ok();
}

void rl_reference_free(rl_reference *reference) {
    free(reference->sources.items);
    *reference = (rl_reference){0};
}

reel_tensor rl_reference_value(const rl_reference *reference, const rl_trace_entry *key) {
    const rl_trace_entry *found = reel_ok() ? rl_trace_find(reference->renamed, key) : NULL;
    if (!found) return NULL;
    rl_reference_source source =
        reference->sources.items[found - reference->renamed->entries.items];
    reel_tensor value = rl_trace_value(source.trace, source.entry);
    return source.is_transposed ? reel_transpose(value, 0, 1) : value;
}

static void restore_item(void *reference, const rl_state_item *item) {
    reel_tensor value = rl_reference_value(reference, &item->entry), own = item->entry.value;
    if (!value ||
        !rl_same_shape(&rl_array_of(value)->layout.shape, &rl_array_of(own)->layout.shape))
        return;
    if (item->number)
        reel_copy_out(value, item->number, reel_dtype_of(own), NULL);
    else
        reel_assign(own, value);
}

void rl_reference_restore(const rl_reference *reference, const rl_anatomy *anatomy) {
    rl_anatomy_visit_state(anatomy, RL_START, restore_item, (void *)reference);
}
