/* Checking a loader's options, alone and against the other ranks'. */
#include "autograd/random.h"
#include "autograd/ranks.h"
#include "base/options.h"
#include "data/loader.h"

#include <inttypes.h>

static bool check_options(const reel_loader_options *o, int64_t samples) {
    return RL_REQUIRE((unsigned)o->sharding <= REEL_UNSHARDED, REEL_ERROR_ARGUMENT,
                      "%d is not a reel_sharding", (int)o->sharding) &&
           RL_REQUIRE(o->batch_size > 0, REEL_ERROR_ARGUMENT,
                      "a loader's batch_size must be at least 1, not %" PRId64, o->batch_size) &&
           RL_REQUIRE(!o->shuffle || !o->weights, REEL_ERROR_ARGUMENT,
                      "give a loader .shuffle or .weights, not both") &&
           RL_REQUIRE(samples != REEL_ENDLESS || (!o->shuffle && !o->weights), REEL_ERROR_ARGUMENT,
                      "an endless dataset cannot be shuffled or weighted: let its function draw "
                      "at random, or take a reel_dataset_range of it") &&
           RL_REQUIRE(o->prefetch >= 0 && o->prefetch <= RL_MAX_PREFETCH, REEL_ERROR_ARGUMENT,
                      "prefetch must be from 0 to %d, not %d", RL_MAX_PREFETCH, o->prefetch) &&
           RL_REQUIRE(o->workers >= 1 && o->workers <= RL_MAX(o->prefetch, 1), REEL_ERROR_ARGUMENT,
                      "each worker makes one of the batches ahead, so workers must be from 1 to "
                      "prefetch (%d), not %d",
                      o->prefetch, o->workers);
}

static bool check_length(const reel_loader_options *options, int64_t samples) {
    return RL_REQUIRE(samples > 0, REEL_ERROR_ARGUMENT,
                      "a loader needs samples, and the dataset is empty") &&
           RL_REQUIRE(!options->drop_last || options->batch_size <= samples, REEL_ERROR_ARGUMENT,
                      "drop_last leaves no batch: the batch is %" PRId64
                      ", and the dataset has %" PRId64 " samples",
                      options->batch_size, samples);
}

/* With other options, the ranks' epochs would end at different steps, or their checkpoints would
 * differ. With another order, shares would overlap. A value and its negative give the greatest and
 * the least. */
static void compare_with_ranks(const rl_ranks *ranks, const reel_loader_options *o,
                               rl_fingerprint data) {
    enum { ALWAYS = 8, IF_SHARDED = 10 };
    const struct {
        const char *name;
        double value;
    } own[IF_SHARDED] = {
        {"sharding", o->sharding},
        {"batch_size", (double)o->batch_size},
        {"drop_last", o->drop_last},
        {"allow_other_data", o->allow_other_data},
        {"use of weights", o->weights != NULL},
        {"shuffle", o->shuffle},
        {"seed", (double)(o->seed >> 32)},
        {"seed", (uint32_t)o->seed},
        {"size of dataset", (double)data.samples},
        {"weights", (double)data.weights},
    };
    double most[2 * IF_SHARDED];
    for (int i = 0; i < IF_SHARDED; i++) most[i + IF_SHARDED] = -(most[i] = own[i].value);
    ranks->max("loader_new", most, RL_COUNT(most));
    for (int i = 0; i < (o->sharding == REEL_SHARDED ? IF_SHARDED : ALWAYS); i++)
        if (most[i] != -most[i + IF_SHARDED])
            reel_fail(REEL_ERROR_RANKS,
                      "this loader needs the same %s on every rank: see reel_sharding",
                      own[i].name);
}

static int64_t as_size(double samples) {
    return samples < (double)REEL_ENDLESS ? (int64_t)samples : REEL_ENDLESS;
}

/* Ranks often seed their streams differently, but must share an order. */
static uint64_t seed_of_first_rank(const rl_ranks *ranks, uint64_t own) {
    double halves[] = {(double)(own >> 32), (uint32_t)own};
    if (ranks->rank > 0) halves[0] = halves[1] = 0;
    if (!ranks->sum("loader_new", halves, RL_COUNT(halves))) return own;
    return (uint64_t)halves[0] << 32 | (uint64_t)halves[1];
}

/* Every rank comes here, with or without an error. */
static void meet_ranks(rl_loader *self, const reel_loader_options *options) {
    const rl_ranks *ranks = rl_other_ranks;
    if (!ranks || ranks->size == 1 || (unsigned)options->sharding >= REEL_UNSHARDED) return;
    self->rank = ranks->rank;
    self->ranks = ranks->size;
    self->local = options->sharding == REEL_LOCAL_DATA;
    uint64_t first = seed_of_first_rank(ranks, (uint64_t)self->seed);
    if (options->seed == REEL_CURRENT_SEED) self->seed = (int64_t)first;
    compare_with_ranks(ranks, options, self->data);
    double length = (double)self->length, totals[] = {length, (double)self->data.weights};
    if (!self->local || !ranks->max("loader_new", &length, 1)) return;
    ranks->sum("loader_new", totals, RL_COUNT(totals));
    self->length = as_size(length);
    self->data = (rl_fingerprint){as_size(totals[0]), (int64_t)totals[1]};
}

static void start_prefetching(rl_loader *self, const reel_loader_options *options) {
    if (!rl_can_prefetch(rl_dataset_sharing(self->recipe.dataset))) return;
    self->prefetcher = rl_prefetcher_new(&self->recipe, options->prefetch, options->workers);
    self->ahead = options->prefetch;
}

/* All that one rank can do alone, and can fail at. */
static void prepare(rl_loader *self, rl_dataset *dataset, const reel_loader_options *options) {
    rl_dataset_check_order(dataset, options->batch_size, options->shuffle || options->weights);
    self->recipe.dataset = rl_hold(dataset);
    self->recipe.shuffle = options->shuffle;
    if (options->weights) self->recipe.weights = rl_weights_read(options->weights, dataset->size);
    rl_padding_read(&self->recipe.padding, options);
    self->length = dataset->size;
    self->data = (rl_fingerprint){dataset->size, self->recipe.weights.checksum};
    self->ranks = 1;
    self->drop_last = options->drop_last;
    self->allow_other_data = options->allow_other_data;
    self->seed =
        (int64_t)(options->seed == REEL_CURRENT_SEED ? rl_advance_stream(0).seed : options->seed);
    if (reel_ok() && options->prefetch) start_prefetching(self, options);
}

reel_loader reel_loader_new_with(reel_dataset dataset, const reel_loader_options *options) {
    RL_READ_OPTIONS(reel_loader_options, chosen, REEL_LOADER_DEFAULTS_, options);
    rl_dataset *samples = rl_use(dataset, &rl_dataset_class);
    rl_loader *self = samples && check_options(&chosen, samples->size)
                          ? rl_object_new(&rl_loader_class, sizeof *self)
                          : NULL;
    if (self) prepare(self, samples, &chosen);
    meet_ranks(self ? self : &(rl_loader){0}, &chosen);
    if (!self || !check_length(&chosen, self->length)) return rl_invalid;
    self->batch = RL_MIN(chosen.batch_size, RL_MIN(self->length, RL_MAX_SAMPLES));
    self->data_then = self->data;
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_loader_defaults, reel_loader_options, REEL_LOADER_DEFAULTS_)
