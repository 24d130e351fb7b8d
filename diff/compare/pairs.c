#include "diff/compare/pairs.h"

#include "base/shape.h"
#include "io/printable.h"

#include <reel/ops.h>
#include <string.h>

/* The entry of B that is like `entry` but for its path. */
static const rl_trace_entry *find_at(const rl_trace *b, const rl_trace_entry *entry,
                                     const char *path) {
    rl_trace_entry key;
    const rl_trace_entry *found =
        rl_trace_key_at(entry, path, &key) ? rl_trace_find(b, &key) : NULL;
    rl_trace_key_free(&key);
    return found;
}

static rl_diff_pair pair_of(rl_diff_pairs *self, const rl_trace_entry *entry) {
    rl_diff_pair pair = {{entry}, rl_trace_path_of(entry), rl_trace_state_of(entry)};
    char *in_b = pair.path ? rl_diff_name_in_b(self->diff, pair.path) : NULL;
    if (in_b) pair.entries[RL_DIFF_B] = find_at(self->sides[RL_DIFF_B].trace, entry, in_b);
    pair.is_chosen = rl_diff_is_chosen(&self->diff->names, pair.path, in_b);
    pair.is_transposed = rl_diff_is_whole(&pair) && !rl_diff_is_of_call(entry->role) &&
                         pair.entries[RL_DIFF_B]->shape.rank == 2 &&
                         rl_diff_is_transposed(self->diff, pair.path, in_b);
    free(in_b);
    return pair;
}

static void add(rl_diff_pairs *self, rl_diff_pair pair) {
    if (!reel_ok() || !RL_PUSH(self->list, pair)) free(pair.path);
}

void rl_diff_pair_up(rl_diff_pairs *pairs) {
    const rl_trace *a = pairs->sides[RL_DIFF_A].trace, *b = pairs->sides[RL_DIFF_B].trace;
    const char **takers = (const char **)rl_calloc((size_t)b->entries.count + 1, sizeof *takers);
    if (!takers) return;
    for (int i = 0; reel_ok() && i < a->entries.count; i++) {
        rl_diff_pair pair = pair_of(pairs, &a->entries.items[i]);
        const rl_trace_entry *other = pair.entries[RL_DIFF_B];
        const char **taker = other ? &takers[other - b->entries.items] : NULL;
        if (taker && *taker)
            reel_fail(REEL_ERROR_ARGUMENT, "the rules for renaming give %s and %s the same name",
                      RL_PRINTABLE(*taker), RL_PRINTABLE(pair.path));
        if (taker) *taker = pair.path;
        add(pairs, pair);
    }
    for (int i = 0; reel_ok() && i < b->entries.count; i++) {
        if (takers[i]) continue;
        const rl_trace_entry *entry = &b->entries.items[i];
        rl_diff_pair pair = {{NULL, entry}, rl_trace_path_of(entry), rl_trace_state_of(entry)};
        pair.is_chosen = rl_diff_is_chosen(&pairs->diff->names, NULL, pair.path);
        add(pairs, pair);
    }
    free((void *)takers);
}

void rl_diff_pairs_free(rl_diff_pairs *pairs) {
    for (int i = 0; i < pairs->list.count; i++) free(pairs->list.items[i].path);
    free(pairs->list.items);
}

static reel_tensor turned(reel_tensor values, const rl_diff_pair *pair, int side) {
    return side == RL_DIFF_B && pair->is_transposed ? reel_transpose(values, 0, 1) : values;
}

reel_tensor rl_diff_values(const rl_diff_pairs *pairs, const rl_diff_pair *pair, int side) {
    return turned(rl_trace_value(pairs->sides[side].trace, pair->entries[side]), pair, side);
}

reel_tensor rl_diff_values_before(const rl_diff_pairs *pairs, const rl_diff_pair *pair, int side) {
    const rl_trace *trace = pairs->sides[side].trace;
    rl_trace_entry key = *pair->entries[side];
    key.phase = RL_START;
    const rl_trace_entry *before = rl_trace_find(trace, &key);
    if (!before) {
        trace = pairs->sides[side].previous;
        before = trace ? rl_trace_find(trace, pair->entries[side]) : NULL;
    }
    if (!before || !rl_same_shape(&before->shape, &key.shape)) return NULL;
    return turned(rl_trace_value(trace, before), pair, side);
}

static char *describe_call(const rl_diff_pair *pair, bool in_full) {
    const rl_trace_entry *entry = rl_diff_entry_of(pair);
    bool is_input = entry->role == RL_ROLE_INPUT || entry->role == RL_ROLE_INPUT_GRAD;
    bool is_own = entry->role == RL_ROLE_OUTPUT || entry->role == RL_ROLE_INPUT_GRAD;
    bool is_first = strcmp(entry->name, "0") == 0, has_owner = in_full || !is_own;
    const char *owner = *pair->path ? pair->path : "the model";
    char call[32] = "";
    if (entry->call) snprintf(call, sizeof call, " in call %d", entry->call);
    return rl_format("%s%s%s%s%s%s%s", entry->phase == RL_BACKWARD ? "gradient of " : "",
                     is_input ? "input" : "output", is_first ? "" : " ",
                     is_first ? "" : entry->name, has_owner ? " of " : "", has_owner ? owner : "",
                     call);
}

char *rl_diff_describe(const rl_diff_pair *pair, bool in_full) {
    const rl_trace_entry *entry = rl_diff_entry_of(pair);
    if (rl_diff_is_of_call(entry->role)) return describe_call(pair, in_full);
    if (entry->role == RL_ROLE_PARAMETER_GRAD)
        return entry->pass ? rl_format("gradient of %s in pass %d", pair->path, entry->pass)
                           : rl_format("gradient of %s", pair->path);
    return rl_format("%s%s%s%s", entry->phase == RL_START ? "initial " : "", pair->state,
                     *pair->state ? " of " : "", pair->path);
}

void rl_diff_blame(const rl_diff_pairs *pairs, const rl_diff_pair *pair, const char *what,
                   const rl_diff_measurement *measured) {
    const rl_trace_entry *entry = rl_diff_entry_of(pair);
    const rl_trace *trace = pairs->sides[pair->entries[RL_DIFF_A] ? RL_DIFF_A : RL_DIFF_B].trace;
    int author = rl_trace_author(trace, entry);
    bool is_data = author < 0 && entry->role == RL_ROLE_INPUT;
    rl_diff_finding finding = {
        {.phase = is_data ? REEL_DIFF_START : (reel_diff_phase)entry->phase,
         .step = trace->step,
         .rank = pairs->rank,
         .what = what},
        .position = entry->phase == RL_START ? -pairs->list.count : 0,
    };
    finding.is_from_outside = author < 0;
    finding.position += (int)(pair - pairs->list.items);
    if (pair->entries[RL_DIFF_A]) finding.divergence.shape = entry->shape;
    if (pair->entries[RL_DIFF_B]) finding.divergence.shape_in_b = pair->entries[RL_DIFF_B]->shape;
    for (int side = 0; side < RL_DIFF_SIDES; side++)
        if (pair->entries[side]) finding.dtypes[side] = pair->entries[side]->dtype;
    pairs->diff->inputs_compared += is_data;
    rl_diff_module *module =
        rl_diff_module_at(pairs->diff, entry->module, (size_t)RL_MAX(author, 0));
    rl_diff_add_outcome(pairs->diff, module, finding, measured);
}

_Static_assert((int)RL_START == (int)REEL_DIFF_START && (int)RL_UPDATE == (int)REEL_DIFF_UPDATE,
               "a trace's phases are a comparison's");
