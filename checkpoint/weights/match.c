#include "checkpoint/weights/match.h"

#include "base/index_map.h"
#include "base/log.h"
#include "base/shape.h"
#include "checkpoint/differences.h"
#include "checkpoint/weights/naming.h"
#include "io/printable.h"

#include <reel/tensor.h>
#include <string.h>

/* One of the object's names. */
typedef struct wanted {
    const char *name;
    int target;
    bool excused; /* the file has it, under a name that is ignored */
} wanted;

typedef struct matching {
    const rl_state *state;
    rl_naming naming;
    wanted *names; /* sorted */
    bool *offered; /* for each target: whether the file has it, in whatever shape */
    rl_differences differences;
    rl_weight_pairs *pairs;
} matching;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const wanted *)a)->name, ((const wanted *)b)->name);
}

static void index_names(matching *self) {
    size_t count = (size_t)self->state->count;
    self->names = rl_calloc(count, sizeof(wanted));
    self->offered = rl_calloc(count, sizeof(bool));
    rl_index_map firsts = {0};
    for (int i = 0; self->names && i < self->state->count; i++) {
        const rl_state_entry *entry = &self->state->items[i];
        int first = entry->tensor ? rl_index_find(&firsts, entry->tensor) : i;
        if (first < 0) rl_index_put(&firsts, entry->tensor, first = i);
        self->names[i] = (wanted){entry->name, first};
    }
    rl_index_free(&firsts);
    if (self->names) qsort(self->names, count, sizeof(wanted), compare_names);
}

static void pair_up(matching *self, reel_entry stored, int target, bool transposed) {
    const rl_state_entry *entry = &self->state->items[target];
    reel_shape here = entry->tensor ? reel_shape_of(entry->tensor) : REEL_NO_DIMS;
    bool is_plain = entry->packed_columns > 0 && reel_dtype_is_float(stored.dtype);
    if (is_plain) here = REEL_SHAPE(here.dim[0], entry->packed_columns);
    reel_shape there =
        transposed ? REEL_SHAPE(stored.shape.dim[1], stored.shape.dim[0]) : stored.shape;
    self->offered[target] = true;
    if (!rl_check_unshared(entry)) return;
    if (rl_same_shape(&there, &here))
        (void)RL_PUSH(*self->pairs, (rl_weight_pair){stored.name, target, transposed, is_plain});
    else
        rl_note_difference(&self->differences, RL_MISSHAPEN, "%s (%s in the file%s, %s here)",
                           stored.name, RL_SHAPE_TEXT(there), transposed ? " once transposed" : "",
                           RL_SHAPE_TEXT(here));
}

/* `theirs` is the entry's name after the group and the prefix. */
static void match_entry(matching *self, reel_entry stored, const char *theirs) {
    char *ours = rl_our_name(&self->naming, theirs);
    if (!ours) return;
    wanted *found = bsearch(&(wanted){ours}, self->names, (size_t)self->state->count,
                            sizeof(wanted), compare_names);
    bool transposed =
        stored.shape.rank == 2 && rl_patterns_cover(&self->naming.transposed, theirs, ours);
    if (rl_patterns_cover(&self->naming.ignored, theirs, ours)) {
        if (found) found->excused = true;
    } else if (found)
        pair_up(self, stored, found->target, transposed);
    else if (strcmp(stored.name, ours) == 0)
        rl_note_difference(&self->differences, RL_UNEXPECTED, "%s", stored.name);
    else
        rl_note_difference(&self->differences, RL_UNEXPECTED, "%s (as %s)", stored.name, ours);
    free(ours);
}

static void match_entries(matching *self, reel_archive archive, const char *path,
                          const reel_weights_options *options) {
    const char *group = options->group ? options->group : rl_group_of_weights(archive);
    int count = reel_archive_count(archive), chosen = 0;
    for (int i = 0; i < count && reel_ok(); i++) {
        reel_entry stored = reel_archive_at(archive, i);
        const char *theirs = rl_name_after(stored.name, group);
        if (theirs) theirs = rl_name_after(theirs, options->prefix);
        if (theirs) match_entry(self, stored, theirs);
        chosen += theirs != NULL;
    }
    if (count > 0 && chosen == 0)
        reel_fail(REEL_ERROR_FORMAT, "%s has no name under \"%s%s%s\": its first is %s", path,
                  group ? group : "", group ? "/" : "", options->prefix ? options->prefix : "",
                  RL_PRINTABLE(reel_archive_at(archive, 0).name));
}

static void note_missing(matching *self) {
    for (int i = 0; i < self->state->count && reel_ok(); i++) {
        const wanted *each = &self->names[i];
        if (self->offered[each->target] || each->excused) continue;
        char *theirs = rl_their_name(&self->naming, each->name);
        if (theirs && !rl_patterns_cover(&self->naming.ignored, theirs, each->name))
            rl_note_difference(&self->differences, RL_MISSING, "%s", each->name);
        free(theirs);
    }
}

static void report(const matching *self, const char *path, bool strict) {
    char text[RL_DIFFERENCES_BYTES];
    if (strict || self->pairs->count == 0)
        rl_check_no_differences(&self->differences, path, "this object's weights");
    else if (*rl_describe_differences(&self->differences, text))
        rl_log(REEL_LOG_WARNING, "loading %d tensors from %s, and skipping these:%s",
               self->pairs->count, path, text);
    if (RL_REQUIRE(self->pairs->count > 0, REEL_ERROR_FORMAT,
                   "no tensor of %s is left to load into this object", path) &&
        strict)
        rl_check_transposed_matched(&self->naming);
}

bool rl_match_weights(reel_archive archive, const char *path, const rl_state *state,
                      const reel_weights_options *options, rl_weight_pairs *pairs) {
    matching self = {state, .pairs = pairs};
    if (rl_naming_read(options, &self.naming)) index_names(&self);
    if (self.names && self.offered) {
        match_entries(&self, archive, path, options);
        note_missing(&self);
    }
    if (reel_ok()) report(&self, path, options->strict);
    rl_naming_free(&self.naming);
    free(self.names);
    free(self.offered);
    return reel_ok();
}
