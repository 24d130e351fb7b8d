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
    if (!rl_trace_find(self->renamed, &key) && RL_PUSH(self->sources, source))
        rl_trace_add(self->renamed, &key);
}

static void add_renamed(rl_reference *self, rl_diff *diff, rl_reference_source source) {
    const rl_trace_entry *entry = source.entry;
    char *in_a = rl_trace_path_of(entry), *in_b = in_a ? rl_diff_name_in_b(diff, in_a) : NULL;
    if (in_b) {
        source.is_transposed = !rl_diff_is_of_call(entry->role) && entry->shape.rank == 2 &&
                               rl_diff_is_transposed(diff, in_a, in_b);
        rl_trace_entry key;
        if (rl_trace_key_at(entry, in_b, &key)) add_as(self, source, key.module, key.name);
        rl_trace_key_free(&key);
    }
    free(in_b);
    free(in_a);
}

static void add(rl_reference *self, rl_diff *diff, rl_reference_source source) {
    if (diff)
        add_renamed(self, diff, source);
    else
        add_as(self, source, source.entry->module, source.entry->name);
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
