/* What a recorded run was given, for a second run to begin from. */
#include "autograd/scope.h"
#include "base/dotted.h"
#include "diff/recording.h"

#include <inttypes.h>
#include <reel/diff/record.h>

reel_params reel_recorded_weights(const char *path) {
    reel_params all = reel_params_new();
    reel_scope scope = rl_scope_enter();
    const rl_trace *first = rl_recording_trace(rl_recording_open(path), 0);
    for (int i = 0; first && i < first->entries.count && reel_ok(); i++) {
        const rl_trace_entry *entry = &first->entries.items[i];
        if (entry->phase != RL_START || entry->role == RL_ROLE_OPTIMIZER_STATE) continue;
        char *name = rl_path_below(entry->module, entry->name);
        reel_params_add(all, name, rl_trace_value(first, entry));
        free(name);
    }
    return rl_scope_leave(scope) == REEL_OK ? all : rl_invalid;
}

reel_tensor reel_recorded_input(const char *path, int64_t step, int call, int index) {
    char name[16];
    snprintf(name, sizeof name, "%d", index);
    reel_scope scope = rl_scope_enter();
    const rl_trace *trace = rl_recording_trace(rl_recording_open(path), step);
    const rl_trace_entry *entry =
        trace ? rl_trace_find(trace, &(rl_trace_entry){RL_FORWARD, RL_ROLE_INPUT, "", name, call})
              : NULL;
    bool found = RL_REQUIRE(entry, REEL_ERROR_ARGUMENT,
                            "in step %" PRId64 " of %s, the model has no input %d in call %d", step,
                            path, index, call);
    return rl_scope_leave_returning(scope, found ? rl_trace_value(trace, entry) : rl_invalid);
}
