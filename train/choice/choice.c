/* What is asked for comes first, then what the checkpoint holds, and then the best that is found.
 */
#include "train/choice/choice.h"

#include "autograd/object.h"
#include "autograd/pin.h"
#include "base/options.h"

#include <inttypes.h>
#include <reel/amp.h>
#include <reel/checkpoint.h>
#include <reel/dist.h>
#include <reel/machine.h>
#include <string.h>

/* As a checkpoint holds it. */
typedef struct record {
    int64_t kind, index, precision;
} record;

typedef struct choice {
    rl_object object;
    reel_device device;
    reel_dtype precision;
    record listed;
    rl_trials trials;
} choice;

static void list_record(void *context, reel_visitor *visitor) {
    record *self = context;
    reel_visit_i64(visitor, "device_kind", &self->kind);
    reel_visit_i64(visitor, "device_index", &self->index);
    reel_visit_i64(visitor, "precision", &self->precision);
}

/* It lists a copy, since by the time of a load the model has been built for this choice. */
static void list_choice(void *object, reel_visitor *visitor) {
    choice *self = object;
    self->listed = (record){self->device.kind, self->device.index, self->precision};
    list_record(&self->listed, visitor);
}

static void destroy_choice(void *object) {
    choice *self = object;
    for (int i = 0; i < self->trials.count; i++) free((void *)self->trials.items[i].problem);
    free(self->trials.items);
}

static const rl_class choice_class = {"choice", destroy_choice, list_choice};

static bool is_a_precision(int64_t value) {
    static const reel_dtype all[] = {REEL_F64, REEL_F32,     REEL_TF32, REEL_BF16,
                                     REEL_F16, REEL_F8_E4M3, REEL_I8,   REEL_I4};
    for (int i = 0; i < RL_COUNT(all); i++)
        if (value == all[i]) return true;
    return false;
}

static bool read_saved(const char *path, record *saved) {
    if (!path) return false;
    reel_scope scope = reel_scope_open();
    reel_checkpoint run = reel_checkpoint_new(path);
    reel_checkpoint_add(run, REEL_CHOICE_NAME, reel_stateful_new(list_record, saved));
    bool found = reel_checkpoint_peek(run, REEL_CHOICE_NAME);
    reel_scope_close(scope);
    return found &&
           RL_REQUIRE((saved->kind == REEL_DEVICE_CPU || saved->kind == REEL_DEVICE_CUDA) &&
                          saved->index >= 0 && saved->index <= INT16_MAX &&
                          is_a_precision(saved->precision),
                      REEL_ERROR_FORMAT, "%s holds an unknown device or precision", path);
}

static const char *setting(const char *variable, const char *given) {
    const char *value = getenv(variable);
    return value && *value ? value : given ? given : "auto";
}

/* "auto" adds none. */
static void parse_precisions(const char *list, rl_candidates *found) {
    if (strcmp(list, "auto") == 0) return;
    for (const char *rest = list; reel_ok() && rest;) {
        char name[32];
        size_t length = strcspn(rest, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        reel_dtype precision = reel_parse_precision(name, NULL);
        if (RL_REQUIRE(precision != REEL_AUTO && found->precision_count < RL_MOST_CANDIDATES,
                       REEL_ERROR_ARGUMENT,
                       "a list of precisions has up to %d names, and not \"auto\": %s",
                       RL_MOST_CANDIDATES, list))
            found->precisions[found->precision_count++] = precision;
        rest = rest[length] ? rest + length + 1 : NULL;
    }
}

static void keep_saved_precision(const record *saved, rl_candidates *found) {
    bool allowed = found->precision_count == 0;
    for (int i = 0; i < found->precision_count; i++)
        allowed |= found->precisions[i] == saved->precision;
    if (!allowed) return;
    found->precisions[0] = (reel_dtype)saved->precision;
    found->precision_count = 1;
}

/* Among ranks, the saved GPU stands for each rank's own. */
static void keep_saved_device(const record *saved, reel_choice_options *options, char *name,
                              size_t size) {
    bool was_gpu = saved->kind == REEL_DEVICE_CUDA, is_alone = reel_world_size() == 1;
    if (strcmp(options->device, "auto") != 0 && !(was_gpu && strcmp(options->device, "cuda") == 0))
        return;
    snprintf(name, size, "cuda:%" PRId64, saved->index);
    options->device = !was_gpu ? "cpu" : is_alone ? name : "cuda";
    if (!was_gpu) return;
    reel_hardware gpu = reel_device_hardware(REEL_CUDA(is_alone ? (int)saved->index : 0));
    RL_REQUIRE(!*gpu.obstacle, REEL_ERROR_DEVICE,
               "%s was saved on %s, which cannot be used here: %s. To go on elsewhere, name a "
               "device, as with REEL_DEVICE=cpu",
               options->checkpoint, name, gpu.obstacle);
}

/* Ranks that differ would make different collective calls. A sum of 24-bit hashes is exact. */
static void check_ranks_agree(const rl_candidates *found) {
    uint32_t hash = 0;
    for (int i = 0; i < found->device_count; i++) hash = hash * 31 + 1 + found->devices[i].kind;
    for (int i = 0; i < found->precision_count; i++) hash = hash * 31 + 3 + found->precisions[i];
    double own = hash % (1 << 24);
    RL_REQUIRE(!reel_any_rank(reel_sum_over_ranks(own) != own * reel_world_size()),
               REEL_ERROR_RANKS,
               "the ranks ask for different devices or precisions: compare their options, "
               "REEL_DEVICE and REEL_PRECISION");
}

static reel_dtype best_precision_of_all_ranks(reel_device device) {
    reel_dtype own = reel_best_precision(device);
    return reel_any_rank(own == REEL_F32) ? REEL_F32 : own;
}

static void settle_untimed(choice *self, const rl_candidates *found) {
    self->device = found->devices[0];
    self->precision =
        found->precision_count ? found->precisions[0] : best_precision_of_all_ranks(self->device);
    reel_support support = reel_device_support(self->device, self->precision);
    RL_REQUIRE(support.level != REEL_UNSUPPORTED, REEL_ERROR_DTYPE,
               "%s cannot run %s: %s. Name another precision, as with REEL_PRECISION=fp32",
               reel_device_name(self->device), reel_precision_name(self->precision, true),
               support.why);
}

static void choose(choice *self, reel_choice_options options) {
    rl_candidates found = {0};
    parse_precisions(options.precision, &found);
    RL_REQUIRE(
        options.step || found.precision_count <= 1, REEL_ERROR_ARGUMENT,
        "only the benchmark can choose among \"%s\": give .build and .step, or one precision",
        options.precision);
    record saved = {0};
    char saved_name[32];
    if (read_saved(options.checkpoint, &saved)) {
        keep_saved_precision(&saved, &found);
        keep_saved_device(&saved, &options, saved_name, sizeof saved_name);
    }
    if (options.step && found.precision_count == 0) parse_precisions("fp32,tf32,bf16,fp16", &found);
    rl_find_devices(options.device, options.min_free_bytes, options.step != NULL, &found);
    check_ranks_agree(&found);
    if (!reel_ok()) return;
    if (found.device_count * found.precision_count <= 1) {
        settle_untimed(self, &found);
        return;
    }
    reel_trial fastest = rl_find_fastest(&found, &options, &self->trials);
    self->device = fastest.device;
    self->precision = fastest.precision;
}

reel_choice reel_choose_with(const reel_choice_options *options) {
    RL_PIN(NULL);
    RL_READ_OPTIONS(reel_choice_options, chosen, REEL_CHOICE_DEFAULTS_, options);
    RL_REQUIRE(!chosen.build == !chosen.step, REEL_ERROR_ARGUMENT,
               "the benchmark needs both .build and .step");
    RL_REQUIRE(chosen.warmup_steps >= 0 && chosen.timed_steps >= 1, REEL_ERROR_ARGUMENT,
               "warmup_steps must be at least 0 and timed_steps at least 1, not %d and %d",
               chosen.warmup_steps, chosen.timed_steps);
    choice *self = rl_object_new(&choice_class, sizeof *self);
    chosen.device = setting("REEL_DEVICE", chosen.device);
    chosen.precision = setting("REEL_PRECISION", chosen.precision);
    if (self) choose(self, chosen);
    if (reel_barrier() == REEL_OK && self) reel_use_device(self->device);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_choice_defaults, reel_choice_options, REEL_CHOICE_DEFAULTS_)

reel_device reel_choice_device(reel_choice handle) {
    const choice *self = rl_lookup(handle, &choice_class);
    return self ? self->device : REEL_CPU;
}

reel_dtype reel_choice_precision(reel_choice handle) {
    const choice *self = rl_lookup(handle, &choice_class);
    return self ? self->precision : REEL_F32;
}

int reel_choice_trial_count(reel_choice handle) {
    const choice *self = rl_lookup(handle, &choice_class);
    return self ? self->trials.count : 0;
}

reel_trial reel_choice_trial_at(reel_choice handle, int index) {
    const choice *self = rl_lookup(handle, &choice_class);
    if (self && index >= 0 && index < self->trials.count) return self->trials.items[index];
    if (self)
        reel_fail(REEL_ERROR_ARGUMENT, "there is no trial %d among %d", index, self->trials.count);
    return (reel_trial){0};
}
