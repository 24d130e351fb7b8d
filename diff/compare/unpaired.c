/* Entries that only one side has. Correct implementations differ in their modules, buffers and
 * optimizer state, so those are only listed. A parameter or its gradient is a divergence. */
#include "diff/compare/pairs.h"

#include <string.h>

/* Which phases and roles a side has any entry of. */
typedef struct coverage {
    bool has[RL_PHASES][RL_ROLES];
} coverage;

static coverage coverage_of(const rl_trace *trace) {
    coverage all = {0};
    for (int i = 0; i < trace->entries.count; i++)
        all.has[trace->entries.items[i].phase][trace->entries.items[i].role] = true;
    return all;
}

static char *describe_all(const rl_trace_entry *entry) {
    static const char *const plurals[RL_ROLES] = {"inputs",
                                                  "outputs",
                                                  "gradients of outputs",
                                                  "gradients of inputs",
                                                  "gradients of parameters",
                                                  "parameters",
                                                  "buffers",
                                                  "optimizer state"};
    const char *when = entry->phase == RL_START ? "initial " : "";
    return rl_format("all %s%s", entry->phase == RL_UPDATE ? "updated " : when,
                     plurals[entry->role]);
}

/* Whether the other side has the output of the same module. */
static bool is_module_paired(const rl_diff_pairs *self, const rl_diff_pair *lone, int side) {
    for (const rl_diff_pair *p = self->list.items; p < self->list.items + self->list.count; p++)
        if (rl_diff_is_whole(p) && p->entries[side]->role == RL_ROLE_OUTPUT &&
            strcmp(p->entries[side]->module, lone->path) == 0)
            return true;
    return false;
}

static void blame_parameter(const rl_diff_pairs *self, const rl_diff_pair *pair, int side) {
    rl_diff *diff = self->diff;
    int known = diff->modules.count;
    char *what = rl_diff_describe(pair, true);
    reel_diff_cause cause = side == RL_DIFF_A ? REEL_CAUSE_ONLY_IN_A : REEL_CAUSE_ONLY_IN_B;
    rl_diff_blame(self, pair, what, &(rl_diff_measurement){cause});
    free(what);
    for (int i = known; i < diff->modules.count; i++) diff->modules.items[i]->only_in = "AB"[side];
}

static void note(const rl_diff_pairs *self, const rl_diff_pair *pair, int side,
                 const coverage *other) {
    const rl_trace_entry *entry = pair->entries[side];
    rl_diff_texts *unpaired = &self->diff->unpaired[side];
    if (!other->has[entry->phase][entry->role])
        rl_diff_add_text(unpaired, describe_all(entry));
    else if (entry->role == RL_ROLE_PARAMETER || entry->role == RL_ROLE_PARAMETER_GRAD)
        blame_parameter(self, pair, side);
    else if (rl_diff_is_of_call(entry->role) && !is_module_paired(self, pair, side)) {
        rl_diff_add_text(unpaired,
                         rl_format("module %s", *pair->path ? pair->path : "(the model)"));
        rl_diff_module *module = side == RL_DIFF_A
                                     ? rl_diff_module_at(self->diff, pair->path, strlen(pair->path))
                                     : NULL;
        if (module) module->only_in = 'A';
    } else
        rl_diff_add_text(unpaired, rl_diff_describe(pair, true));
}

void rl_diff_note_unpaired(const rl_diff_pairs *pairs) {
    coverage of_a = coverage_of(pairs->sides[RL_DIFF_A].trace);
    coverage of_b = coverage_of(pairs->sides[RL_DIFF_B].trace);
    for (int i = 0; reel_ok() && i < pairs->list.count; i++) {
        const rl_diff_pair *pair = &pairs->list.items[i];
        if (!pair->is_chosen || rl_diff_is_whole(pair)) continue;
        if (pair->entries[RL_DIFF_A])
            note(pairs, pair, RL_DIFF_A, &of_b);
        else
            note(pairs, pair, RL_DIFF_B, &of_a);
    }
}
