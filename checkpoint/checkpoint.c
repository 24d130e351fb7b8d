/* The checkpoint object: a path, and the named objects whose state the file holds. */
#include "autograd/pin.h"
#include "autograd/scope.h"
#include "base/options.h"
#include "checkpoint/background.h"

#include <inttypes.h>
#include <math.h>
#include <reel/checkpoint.h>
#include <reel/random.h>
#include <string.h>

typedef struct member {
    char *name;
    rl_object *object;
    bool per_rank;
} member;

typedef struct rl_checkpoint {
    rl_object object;
    rl_series series;
    RL_LIST(member) members;
    bool in_background;
    rl_background background;
} rl_checkpoint;

static void destroy_checkpoint(void *object) {
    rl_checkpoint *self = object;
    rl_background_free(&self->background);
    for (int i = 0; i < self->members.count; i++) {
        free(self->members.items[i].name);
        rl_drop(self->members.items[i].object);
    }
    free(self->members.items);
    free(self->series.path);
    free(self->series.known.items);
}

static const rl_class checkpoint_class = {.name = "checkpoint", .destroy = destroy_checkpoint};

static const member *find_member(const rl_checkpoint *self, const char *name) {
    for (int i = 0; name && i < self->members.count; i++)
        if (strcmp(self->members.items[i].name, name) == 0) return &self->members.items[i];
    return NULL;
}

/* To HDF5, "." is the group that it is in. */
static bool check_name(const rl_checkpoint *self, const char *name) {
    bool valid = name && *name && !strpbrk(name, "/@") && strcmp(name, ".") != 0;
    return RL_REQUIRE(valid, REEL_ERROR_ARGUMENT,
                      "\"%s\" cannot name an object in a checkpoint: a name is not empty or \".\", "
                      "and holds no '/' or '@'",
                      name ? name : "") &&
           RL_REQUIRE(!find_member(self, name), REEL_ERROR_ARGUMENT,
                      "the checkpoint already has an object named \"%s\"", name);
}

static void add_member(rl_checkpoint *self, const char *name, reel_object object, bool per_rank) {
    if (!check_name(self, name) || !rl_check_stateful(object)) return;
    member added = {rl_format("%s", name), rl_lookup(object, NULL), per_rank};
    if (added.name && RL_PUSH(self->members, added))
        rl_hold(added.object);
    else
        free(added.name);
}

reel_checkpoint reel_checkpoint_new_with(const char *path, const reel_checkpoint_options *options) {
    RL_READ_OPTIONS(reel_checkpoint_options, chosen, REEL_CHECKPOINT_DEFAULTS_, options);
    if (!rl_check_path(path) ||
        !RL_REQUIRE(chosen.keep >= 1, REEL_ERROR_ARGUMENT,
                    "a checkpoint's keep must be at least 1, not %d", chosen.keep))
        return rl_invalid;
    rl_checkpoint *self = rl_object_new(&checkpoint_class, sizeof *self);
    if (!self) return rl_invalid;
    self->series = (rl_series){rl_format("%s", path), chosen.keep, chosen.maximize, .best = NAN};
    self->in_background = chosen.background;
    if (chosen.model) add_member(self, "model", chosen.model, false);
    if (chosen.optim) add_member(self, "optim", chosen.optim, false);
    if (chosen.amp) add_member(self, "amp", chosen.amp, false);
    if (chosen.loader) add_member(self, "loader", chosen.loader, false);
    add_member(self, "rng", reel_current_rng(), true);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_checkpoint_defaults, reel_checkpoint_options, REEL_CHECKPOINT_DEFAULTS_)

void reel_checkpoint_add(reel_checkpoint checkpoint, const char *name, reel_object object) {
    rl_checkpoint *self = rl_use(checkpoint, &checkpoint_class);
    if (self) add_member(self, name, object, false);
}

void reel_checkpoint_add_per_rank(reel_checkpoint checkpoint, const char *name,
                                  reel_object object) {
    rl_checkpoint *self = rl_use(checkpoint, &checkpoint_class);
    if (self) add_member(self, name, object, true);
}

/* Some of the objects, or if `names` is NULL, all. */
typedef struct selection {
    const char *const *names;
    int count;
    bool if_present; /* a file that lacks the first is not loaded, and that is no error */
} selection;

static bool is_selected(selection chosen, const char *name) {
    for (int i = 0; i < chosen.count; i++)
        if (strcmp(chosen.names[i], name) == 0) return true;
    return !chosen.names;
}

/* State is listed afresh each time, because an object may have changed its members. Returns the
 * scope that holds it, for release. */
static reel_scope collect(const rl_checkpoint *self, selection chosen, rl_contents *contents) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    for (int i = 0; reel_ok() && i < self->members.count; i++) {
        const member *source = &self->members.items[i];
        if (is_selected(chosen, source->name) &&
            RL_PUSH(*contents, (rl_section){source->name, source->per_rank}))
            rl_state_collect(source->object->handle, &contents->items[contents->count - 1].state);
    }
    reel_use_device(REEL_CPU);
    return scope;
}

static reel_status release(reel_scope scope, rl_contents *contents) {
    for (int i = 0; i < contents->count; i++) {
        rl_state_free(&contents->items[i].state);
        free(contents->items[i].group);
    }
    free(contents->items);
    return rl_scope_leave(scope);
}

/* NULL unless every rank is well and at this call. A fault that a device has yet to report is the
 * run's error and not a save's, so it sticks. */
static rl_checkpoint *begin(reel_checkpoint checkpoint, const char *call) {
    rl_report_faults();
    rl_checkpoint *self = rl_use(checkpoint, &checkpoint_class);
    return rl_meet(RL_RENDEZVOUS, call, "") ? self : NULL;
}

static bool finish_last_save(rl_checkpoint *self) {
    return !self->in_background || rl_background_finish(&self->background);
}

static reel_status unstick(void) {
    reel_status status = reel_error_status();
    reel_clear_error();
    return status;
}

reel_status reel_checkpoint_save_scored(reel_checkpoint checkpoint, double metric) {
    RL_PIN(checkpoint);
    RL_SPAN(RL_SPAN_CHECKPOINT, "checkpoint_save");
    rl_checkpoint *self = begin(checkpoint, "checkpoint_save");
    if (!self) return reel_error_status();
    finish_last_save(self);
    reel_status earlier = unstick();

    rl_contents contents = {0};
    reel_scope scope = collect(self, (selection){0}, &contents);
    if (self->in_background)
        rl_background_start(&self->background, &self->series, &contents, metric);
    else
        rl_save_contents(&self->series, &contents, metric);
    release(scope, &contents);
    reel_status status = unstick();
    return status != REEL_OK ? status : earlier;
}

reel_status reel_checkpoint_save(reel_checkpoint checkpoint) {
    return reel_checkpoint_save_scored(checkpoint, NAN);
}

/* It waits even while an error stands, as when a program is about to give up. But then the ranks
 * do not meet again, since one may have no checkpoint. */
reel_status reel_checkpoint_wait(reel_checkpoint checkpoint) {
    RL_SPAN(RL_SPAN_CHECKPOINT, "checkpoint_wait");
    rl_checkpoint *self = rl_lookup(checkpoint, &checkpoint_class);
    if (self) rl_background_join(&self->background);
    if (!rl_meet(RL_RENDEZVOUS, "checkpoint_wait", "") || !self) return reel_error_status();
    finish_last_save(self);
    return unstick();
}

/* Each rank has opened a file by itself, and they may see the folder differently. */
static bool all_chose_alike(const rl_sound_file *source) {
    char detail[64] = "no file";
    if (source->path)
        snprintf(detail, sizeof detail, "the file with checksum %08" PRIx32, source->checksum);
    return rl_meet(RL_RENDEZVOUS, "the loading", detail);
}

static bool holds(const rl_file *file, const char *name) {
    rl_hdf5 *hdf5 = rl_hdf5_open(file);
    rl_names groups = {0};
    if (hdf5) rl_hdf5_list(hdf5, "/", &groups);
    bool found = false;
    for (int i = 0; i < groups.count; i++) found |= strcmp(groups.items[i], name) == 0;
    rl_names_free(&groups);
    return rl_hdf5_close(hdf5) && found;
}

/* Returns whether a file was loaded. */
static bool load(rl_checkpoint *self, selection chosen, rl_sound_file (*open)(const char *path)) {
    RL_SPAN(RL_SPAN_CHECKPOINT, "checkpoint_load");
    if (!self || !finish_last_save(self)) return false;
    rl_sound_file source = open(self->series.path);
    bool wanted = source.path && (!chosen.if_present || holds(&source.file, chosen.names[0]));
    bool loaded = all_chose_alike(&source) && wanted;
    if (loaded) {
        rl_contents contents = {0};
        reel_scope scope = collect(self, chosen, &contents);
        rl_load_contents(&source.file, &contents, chosen.names != NULL);
        loaded = release(scope, &contents) == REEL_OK;
    }
    rl_sound_file_close(&source);
    self->series.continues |= loaded;
    return loaded;
}

reel_status reel_checkpoint_load(reel_checkpoint checkpoint) {
    RL_PIN(checkpoint);
    load(begin(checkpoint, "checkpoint_load"), (selection){0}, rl_open_sound);
    return reel_error_status();
}

static void check_names(reel_checkpoint checkpoint, const char *const *names, int count) {
    const rl_checkpoint *self = rl_use(checkpoint, &checkpoint_class);
    if (self && RL_REQUIRE(names && count > 0, REEL_ERROR_ARGUMENT, "no object was named to load"))
        for (int i = 0; i < count; i++)
            RL_REQUIRE(find_member(self, names[i]), REEL_ERROR_ARGUMENT,
                       "the checkpoint has no object named \"%s\"", names[i] ? names[i] : "");
}

reel_status reel_checkpoint_load_named(reel_checkpoint checkpoint, const char *const *names,
                                       int count) {
    RL_PIN(checkpoint);
    check_names(checkpoint, names, count);
    load(begin(checkpoint, "checkpoint_load"), (selection){names, count}, rl_open_sound);
    return reel_error_status();
}

bool reel_checkpoint_peek(reel_checkpoint checkpoint, const char *name) {
    RL_PIN(checkpoint);
    check_names(checkpoint, &name, 1);
    return load(begin(checkpoint, "checkpoint_peek"), (selection){&name, 1, .if_present = true},
                rl_open_newest_sound);
}

/* Fresh memory takes several times as long to touch as to copy into. This moves that wait from the
 * first save to the start of the run. A failure is logged, and a save will try again. */
static void make_room_for_saves(rl_checkpoint *self) {
    rl_contents contents = {0};
    reel_scope scope = collect(self, (selection){0}, &contents);
    rl_background_copy(&self->background, &contents);
    release(scope, &contents);
    unstick();
}

/* A run resumes once, so the memory that it staged in is of no more use, but to a background save.
 */
bool reel_checkpoint_resume(reel_checkpoint checkpoint) {
    RL_PIN(checkpoint);
    rl_checkpoint *self = begin(checkpoint, "checkpoint_resume");
    bool loaded = load(self, (selection){0}, rl_open_newest_sound);
    if (loaded && !self->in_background) reel_empty_cache(REEL_CPU);
    if (self && self->in_background && rl_meet(RL_RENDEZVOUS, "the end of resuming", ""))
        make_room_for_saves(self);
    return loaded;
}
