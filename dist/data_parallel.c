/* The start of data-parallel training: the same model, with the same values, on every rank. */
#include "autograd/random.h"
#include "autograd/state.h"
#include "base/options.h"
#include "dist/exchange.h"
#include "nn/channel_norm.h"

#include <inttypes.h>
#include <reel/ops.h>
#include <string.h>

static const char call[] = "data_parallel";

typedef struct description {
    char text[200];
} description;

/* All that must be the same on every rank. Memory order matters, since buckets follow it. */
static description describe(const rl_state *state, int index) {
    description d = {"nothing more"};
    if (index >= state->count) return d;
    const rl_state_entry *entry = &state->items[index];
    int used = snprintf(d.text, sizeof d.text, "'%.100s'", entry->name);
    if (entry->kind == RL_ENTRY_CONSTANT)
        snprintf(d.text + used, sizeof d.text - (size_t)used, " = %" PRId64, entry->constant);
    if (entry->kind != RL_ENTRY_TENSOR) return d;
    const rl_array *array = rl_array_of(entry->tensor);
    rl_layout plain = rl_row_major(&array->layout.shape);
    snprintf(d.text + used, sizeof d.text - (size_t)used, " %s%.50s%s%s",
             reel_dtype_name(array->dtype), RL_SHAPE_TEXT(array->layout.shape),
             rl_same_layout(&array->layout, &plain) ? "" : ", not row-major",
             reel_requires_grad(entry->tensor) ? ", trained" : "");
    return d;
}

/* An optimizer's state that is still all zeros has no memory, and sharding will not give it any. */
static void adopt_tensor(reel_tensor x) {
    const rl_storage *storage = rl_array_of(x)->storage;
    if (!reel_any_rank(storage && !(storage->is_constant && storage->constant.integer == 0)))
        return;
    reel_scope scope = rl_scope_enter();
    reel_assign(x, reel_broadcast(x, 0));
    rl_scope_leave(scope);
}

static void adopt_entry(const rl_state_entry *entry) {
    if (entry->kind == RL_ENTRY_TENSOR) adopt_tensor(entry->tensor);
    if (entry->number)
        rl_run(&rl_world_now()->meetings, (rl_collective){RL_BROADCAST, entry->number, 1, REEL_I64},
               call);
}

/* All the entries are compared before any is overwritten. */
static void adopt_state(reel_object object) {
    rl_state state;
    rl_state_collect(object, &state);
    bool same = true;
    for (int i = 0; i <= state.count && same; i++)
        same = rl_meet(RL_IN_PASSING, call, describe(&state, i).text);
    for (int i = 0; i < state.count && same; i++) {
        same = rl_meet(RL_IN_PASSING, call, state.items[i].name);
        if (same) adopt_entry(&state.items[i]);
    }
    rl_state_free(&state);
}

static bool check_options(const rl_optim *optim, const reel_data_parallel_options *o) {
    return optim &&
           RL_REQUIRE(o->bucket_bytes > 0, REEL_ERROR_ARGUMENT,
                      "bucket_bytes must be above 0, not %" PRId64, o->bucket_bytes) &&
           RL_REQUIRE(!optim->peers, REEL_ERROR_ARGUMENT,
                      "the optimizer is data parallel already") &&
           RL_REQUIRE(rl_world_now() || reel_world_size() == 1, REEL_ERROR_RANKS,
                      "only the thread that joined the world can reach the other ranks") &&
           (!rl_world_now() || rl_check_reachable(optim->device));
}

/* The optimizer's parameters, without those that have just been broadcast with the model. */
static reel_params apart_from(reel_module model, reel_params trained) {
    const rl_params *covered =
        rl_use(model ? reel_parameters(model) : reel_params_new(), &rl_params_class);
    reel_params rest = reel_params_new();
    for (int i = 0; covered && i < reel_params_count(trained); i++)
        if (rl_index_find(&covered->places, rl_tensor_use(reel_params_at(trained, i))) < 0)
            reel_params_add(rest, reel_params_name(trained, i), reel_params_at(trained, i));
    return rest;
}

static void join_ranks(reel_module model, rl_optim *optim, const reel_data_parallel_options *o) {
    char settings[128];
    snprintf(settings, sizeof settings, "buckets of %" PRId64 " bytes on %s%s%s%s", o->bucket_bytes,
             optim && optim->device != rl_cpu() ? "a GPU" : "the CPU",
             o->bf16_transfer ? ", in bf16" : "", o->shard_optimizer ? ", sharded" : "",
             o->sync_batch_norm ? "" : ", with local batch norm");
    rl_channel *channel =
        rl_meet(RL_IN_PASSING, call, settings) && optim ? rl_channel_for(optim->device) : NULL;
    if (channel && model) adopt_state(model);
    if (channel) adopt_state(apart_from(model, reel_optim_params(rl_handle_of(optim))));
    if (channel) adopt_state(rl_handle_of(optim));
    reel_params statistics = model && !o->sync_batch_norm ? rl_running_statistics(model) : NULL;
    rl_exchange *exchange =
        channel ? rl_exchange_new(optim, o,
                                  statistics && reel_params_count(statistics) ? statistics : NULL)
                : NULL;
    if (!rl_meet(RL_RENDEZVOUS, "the end of data_parallel", "") || !exchange) return;
    rl_attach_exchange(exchange, channel);
    if (o->shard_optimizer) rl_shard_by_buckets(&exchange->buckets);
    if (model) rl_sync_batch_norms(model, o->sync_batch_norm);
    rl_give_stream_to_rank(reel_world_rank());
    rl_world_now()->broken |= !reel_ok();
}

reel_status reel_data_parallel_with(reel_module model, reel_optim optim,
                                    const reel_data_parallel_options *options) {
    RL_READ_OPTIONS(reel_data_parallel_options, chosen, REEL_DATA_PARALLEL_DEFAULTS_, options);
    rl_optim *found = rl_use(optim, &rl_optim_class);
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (check_options(found, &chosen) && model) rl_module_use(model);
    rl_warn_if_unjoined("data_parallel");
    if (rl_world_now()) join_ranks(model, found, &chosen);
    return rl_scope_leave(scope);
}

RL_DEFINE_DEFAULTS(reel_data_parallel_defaults, reel_data_parallel_options,
                   REEL_DATA_PARALLEL_DEFAULTS_)
