/* Loading weights reads and converts every value first, which can fail, and then writes them all.
 */
#include "autograd/ops/tensor/quantized.h"
#include "autograd/params.h"
#include "base/options.h"
#include "checkpoint/weights/match.h"
#include "io/printable.h"

#include <inttypes.h>
#include <reel/ops.h>
#include <string.h>

/* What is to be written into one entry of the state. */
typedef struct staged_weight {
    const char *stored; /* its name in the file; NULL if nothing is */
    reel_tensor value;
    int64_t number; /* or the bits of a double */
} staged_weight;

static bool holds_anywhere(reel_tensor condition) {
    return reel_item(reel_any(condition, REEL_ALL_AXES, false)) > 0;
}

/* A float may round, but not to infinity. An integer must come through unchanged. */
static bool is_lost(reel_tensor value, reel_tensor converted) {
    if (!reel_dtype_is_float(reel_dtype_of(converted)))
        return holds_anywhere(reel_ne(converted, value));
    return holds_anywhere(reel_logical_and(reel_isinf(converted), reel_isfinite(value)));
}

static reel_tensor converted(reel_tensor value, reel_dtype dtype, const char *stored,
                             const char *path) {
    reel_tensor result = reel_materialize(reel_cast(value, dtype));
    if (reel_dtype_of(value) != dtype && is_lost(value, result))
        reel_fail(REEL_ERROR_DTYPE,
                  "%s in %s has a value that does not fit in %s, so nothing was loaded",
                  RL_PRINTABLE(stored), path, reel_dtype_name(dtype));
    return result;
}

/* For a quantized weight, only the packed bytes outlast the call. */
static reel_tensor read_weight(reel_archive archive, const char *path, const rl_weight_pair *pair,
                               const rl_state_entry *entry) {
    reel_scope scope = reel_scope_open();
    if (pair->is_plain) reel_use_device(REEL_CPU);
    reel_tensor value = reel_archive_read(archive, pair->stored);
    if (!pair->is_plain) value = converted(value, rl_entry_dtype(entry), pair->stored, path);
    if (pair->transposed) value = reel_transpose(value, 0, 1);
    if (pair->is_plain)
        value = rl_quantize(value, rl_packed_format(entry->tensor), RL_PRINTABLE(pair->stored));
    if (entry->tensor) value = reel_to_device(value, reel_device_of(entry->tensor));
    return reel_scope_return(scope, value);
}

static bool differ(reel_tensor a, reel_tensor b) {
    reel_tensor both_nan = reel_logical_and(reel_isnan(a), reel_isnan(b));
    return holds_anywhere(reel_logical_and(reel_ne(a, b), reel_logical_not(both_nan)));
}

static void stage(reel_archive archive, const char *path, const rl_weight_pair *pair,
                  const rl_state_entry *entry, staged_weight *staged) {
    if (staged->stored) {
        reel_scope scope = reel_scope_open();
        if (differ(staged->value, read_weight(archive, path, pair, entry)))
            reel_fail(REEL_ERROR_FORMAT,
                      "%s and %s differ in %s, but here they are the one tensor %s, so nothing was "
                      "loaded: choose with .ignore",
                      RL_PRINTABLE(staged->stored), RL_PRINTABLE(pair->stored), path, entry->name);
        reel_scope_close(scope);
        return;
    }
    *staged = (staged_weight){pair->stored, read_weight(archive, path, pair, entry)};
    if (!entry->tensor) reel_copy_out(staged->value, &staged->number, rl_entry_dtype(entry), NULL);
    if (entry->kind == RL_ENTRY_CONSTANT && staged->number != entry->constant)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s is %" PRId64 " in %s, but %" PRId64 " here, so nothing was loaded",
                  RL_PRINTABLE(pair->stored), staged->number, path, entry->constant);
}

static void commit(const rl_state *state, const staged_weight *staged) {
    rl_params targets = {0};
    RL_LIST(reel_tensor) values = {0};
    for (int i = 0; i < state->count && reel_ok(); i++) {
        const rl_state_entry *entry = &state->items[i];
        if (staged[i].stored && entry->tensor && RL_PUSH(values, staged[i].value))
            (void)RL_PUSH(targets.list, (rl_param){entry->name, rl_tensor_use(entry->tensor)});
    }
    rl_commit(&targets, values.items, targets.list.count);
    for (int i = 0; i < state->count && reel_ok(); i++)
        if (staged[i].stored && state->items[i].number)
            memcpy(state->items[i].number, &staged[i].number, sizeof staged[i].number);
    free(targets.list.items);
    free((void *)values.items);
}

static void load(const rl_state *state, const char *path, const reel_weights_options *options) {
    reel_archive archive = reel_archive_open(path);
    staged_weight *staged = rl_calloc((size_t)state->count, sizeof *staged);
    rl_weight_pairs pairs = {0};
    if (staged && reel_ok() && rl_match_weights(archive, path, state, options, &pairs)) {
        for (int i = 0; i < pairs.count && reel_ok(); i++) {
            int target = pairs.items[i].target;
            stage(archive, path, &pairs.items[i], &state->items[target], &staged[target]);
        }
        commit(state, staged);
    }
    free(pairs.items);
    free(staged);
}

reel_status reel_load_weights_with(reel_object object, const char *path,
                                   const reel_weights_options *options) {
    RL_READ_OPTIONS(reel_weights_options, chosen, REEL_WEIGHTS_DEFAULTS_, options);
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_state state;
    if (rl_state_collect_all_names(object, &state)) load(&state, path, &chosen);
    rl_state_free(&state);
    return rl_scope_leave(scope);
}

RL_DEFINE_DEFAULTS(reel_weights_defaults, reel_weights_options, REEL_WEIGHTS_DEFAULTS_)
