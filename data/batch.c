#include "data/batch.h"

#include "autograd/tensor.h"
#include "data/collate.h"
#include "data/shuffle.h"
#include "io/printable.h"

#include <string.h>

static void choose_samples(const rl_recipe *recipe, const rl_ticket *t, int64_t *indices) {
    for (int64_t i = 0; i < t->count; i++) indices[i] = t->position + i;
    if (recipe->shuffle)
        rl_permute((rl_shuffle){recipe->dataset->size, t->seed, RL_FOR_SHUFFLES, t->epoch}, indices,
                   t->count);
    if (recipe->weights.running_sums)
        rl_weights_draw(&recipe->weights, t->seed, t->epoch, indices, t->count);
}

reel_params rl_make_fields(const rl_recipe *recipe, const rl_ticket *ticket) {
    int64_t *indices = reel_ok() ? rl_calloc((size_t)ticket->count, sizeof *indices) : NULL;
    if (!indices) return rl_invalid;
    RL_SPAN(RL_SPAN_DATA, "prefetch"); /* part of loader_next, on the program's own thread */
    choose_samples(recipe, ticket, indices);
    rl_request request = {indices, ticket->count, ticket->seed, ticket->epoch, ticket->position};
    reel_scope scope = reel_scope_open();
    if (reel_ok()) *rl_settings_now() = (rl_settings){.no_grad = true}; /* alike on any thread */
    reel_params fields = reel_ok() ? rl_collate(recipe->dataset, &request, &recipe->padding) : NULL;
    reel_scope_return_object(scope, fields);
    free(indices);
    return reel_ok() ? fields : rl_invalid;
}

static reel_tensor find(reel_params fields, const char *name) {
    for (int i = 0; i < reel_params_count(fields); i++)
        if (strcmp(reel_params_name(fields, i), name) == 0) return reel_params_at(fields, i);
    return NULL;
}

static void choose_x_and_y(reel_batch *batch, const rl_padding *padding) {
    batch->x = find(batch->fields, "x");
    batch->y = find(batch->fields, "y");
    for (int i = 0; i < reel_params_count(batch->fields); i++) {
        reel_tensor field = reel_params_at(batch->fields, i);
        if (field == batch->x || field == batch->y ||
            rl_is_added(rl_role_of(padding, reel_params_name(batch->fields, i))))
            continue;
        if (!batch->x)
            batch->x = field;
        else if (!batch->y)
            batch->y = field;
    }
}

reel_batch rl_deliver(const rl_recipe *recipe, reel_params fields, int64_t size) {
    reel_batch batch = {.size = size, .fields = reel_params_new()};
    for (int i = 0; reel_ok() && i < reel_params_count(fields); i++) {
        const char *name = reel_params_name(fields, i);
        reel_tensor field = reel_params_at(fields, i);
        /* The host reads lengths, and would have to wait for them on a GPU. */
        if (rl_role_of(&recipe->padding, name) != RL_LENGTHS)
            field = rl_on_device(field, rl_default_device());
        reel_params_add(batch.fields, name, field);
    }
    if (reel_ok()) choose_x_and_y(&batch, &recipe->padding);
    return reel_ok() ? batch : RL_FAILED_BATCH;
}

reel_tensor reel_batch_field(reel_batch batch, const char *name) {
    if (!name) name = "";
    reel_tensor field = find(batch.fields, name);
    if (field || !reel_ok()) return field ? field : rl_invalid;
    char names[512] = "";
    for (int i = 0; i < reel_params_count(batch.fields); i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                 RL_PRINTABLE(reel_params_name(batch.fields, i)));
    }
    reel_fail(REEL_ERROR_ARGUMENT, "the batch has no field '%s': it has %s", RL_PRINTABLE(name),
              names);
    return rl_invalid;
}
