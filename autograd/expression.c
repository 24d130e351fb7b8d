#include "autograd/expression.h"

#include "autograd/fusion.h"
#include "base/environment.h"
#include "base/heap.h"

#include <reel/tensor.h>

/* Threads that share a model share its storages, so one lock guards the graph of expressions.
 * It is never held while a program runs. */
static pthread_mutex_t graph_lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local enum { FUSION_UNSET, FUSION_ON, FUSION_OFF } fusion;

void reel_set_fusion(bool enabled) { fusion = enabled ? FUSION_ON : FUSION_OFF; }

bool rl_fusion_is_on(void) {
    if (fusion == FUSION_UNSET) reel_set_fusion(!rl_env_is("REEL_FUSION", "0"));
    return fusion == FUSION_ON;
}

static void link_operands(rl_expression *expression, rl_storage *reader) {
    for (int i = 0; i < expression->operands; i++) {
        rl_operand *operand = &expression->operand[i];
        rl_storage *source = rl_array_share(&operand->array).storage;
        if (!source) continue;
        operand->reader = reader;
        operand->next = source->readers;
        operand->link = &source->readers;
        if (operand->next) operand->next->link = &operand->next;
        source->readers = operand;
    }
}

static void unlink_operands(rl_expression *expression) {
    for (int i = 0; i < expression->operands; i++) {
        rl_operand *operand = &expression->operand[i];
        if (!operand->array.storage) continue;
        *operand->link = operand->next;
        if (operand->next) operand->next->link = operand->link;
    }
}

/* This recurses, but no deeper than a program is long. */
static void free_unlinked(rl_expression *expression) {
    if (!expression) return;
    for (int i = 0; i < expression->operands; i++) rl_array_drop(&expression->operand[i].array);
    free(expression);
}

void rl_abandon(rl_expression *expression) {
    pthread_mutex_lock(&graph_lock);
    unlink_operands(expression);
    pthread_mutex_unlock(&graph_lock);
    free_unlinked(expression);
}

/* If another thread computed the same storage meanwhile, its data stand. */
static void publish(rl_storage *storage, rl_block *block) {
    pthread_mutex_lock(&graph_lock);
    rl_expression *done = reel_ok() ? storage->pending : NULL;
    if (done) {
        unlink_operands(done);
        rl_house(storage, block);
        storage->pending = NULL;
    }
    pthread_mutex_unlock(&graph_lock);
    if (!done) rl_block_give(block);
    free_unlinked(done);
}

/* A program that fitted when it was deferred may not now: each shared subexpression computed since
 * is one more input. Then this holds no plan, but returns a held operand to compute first. */
static rl_storage *plan_and_hold(const rl_expression *root, rl_plan *plan) {
    rl_plan_program(root, plan);
    for (int i = 0; plan->overflows && i < root->operands; i++) {
        const rl_array *array = &root->operand[i].array;
        if (array->storage && array->storage->pending) return rl_array_share(array).storage;
    }
    for (int i = 0; i < plan->program.inputs; i++) rl_array_share(&plan->in[i]);
    for (int i = 1; i < plan->program.outputs; i++) rl_array_share(&plan->out[i]);
    return NULL;
}

static void evaluate_and_drop(rl_storage *held) {
    rl_evaluate(held);
    rl_storage_drop(held);
}

/* out[0] is either a pending storage, or memory to overwrite. */
static void run_plan(rl_plan *plan, bool overwrite) {
    RL_SPAN(RL_SPAN_PROGRAM, .origins = plan->origins, .origin_count = plan->program.steps);
    rl_device *device = plan->out[0].storage->device;
    rl_view in[RL_MAX_INPUTS], out[RL_MAX_OUTPUTS];
    rl_block *blocks[RL_MAX_OUTPUTS] = {0};
    for (int i = 0; i < plan->program.inputs; i++) {
        in[i] = rl_array_view(&plan->in[i]);
        in[i].layout = rl_broadcast_layout(&in[i].layout, &plan->out[0].layout.shape);
    }
    if (overwrite) out[0] = rl_array_view(&plan->out[0]);
    for (int i = overwrite; i < plan->program.outputs && reel_ok(); i++) {
        blocks[i] = rl_block_take(device, plan->out[i].storage->bytes);
        out[i] =
            (rl_view){blocks[i] ? blocks[i]->data : NULL, plan->out[i].dtype, plan->out[i].layout};
    }
    RL_RUN(device, map, &plan->program, in, out);
    for (int i = 0; i < plan->program.outputs; i++)
        if (blocks[i]) publish(plan->out[i].storage, blocks[i]);
    for (int i = 0; i < plan->program.inputs; i++) rl_array_drop(&plan->in[i]);
    for (int i = 1; i < plan->program.outputs; i++) rl_array_drop(&plan->out[i]);
}

void rl_evaluate(rl_storage *storage) {
    while (storage->pending && reel_ok()) {
        rl_plan plan;
        pthread_mutex_lock(&graph_lock);
        const rl_expression *root = storage->pending;
        rl_storage *obstacle = root ? plan_and_hold(root, &plan) : NULL;
        pthread_mutex_unlock(&graph_lock);
        if (obstacle) {
            evaluate_and_drop(obstacle);
        } else if (root) {
            plan.out[0].storage = storage;
            run_plan(&plan, false);
        }
    }
}

/* A reader with no references is being freed by another thread, and needs nothing. */
static rl_storage *hold_a_reader(const rl_storage *storage) {
    rl_storage *reader = NULL;
    pthread_mutex_lock(&graph_lock);
    for (const rl_operand *operand = storage->readers; operand && !reader;
         operand = operand->next) {
        int references = operand->reader->references;
        while (references > 0 && !reader)
            if (atomic_compare_exchange_weak(&operand->reader->references, &references,
                                             references + 1))
                reader = operand->reader;
    }
    pthread_mutex_unlock(&graph_lock);
    return reader;
}

bool rl_settle(rl_storage *storage) {
    if (storage->is_read_only)
        reel_fail(REEL_ERROR_ARGUMENT, "cannot write to read-only memory: use a reel_clone");
    rl_evaluate(storage);
    for (rl_storage *reader; reel_ok() && (reader = hold_a_reader(storage));)
        evaluate_and_drop(reader);
    return reel_ok();
}

/* Sums the operands' costs, which counts a shared subexpression once for each use. */
static rl_cost estimate_cost(const rl_expression *expression) {
    rl_cost total = {.steps = 1};
    for (int i = 0; i < expression->operands; i++) {
        const rl_storage *source = expression->operand[i].array.storage;
        rl_cost part = {.steps = 1};
        if (source) part = source->pending ? source->pending->cost : (rl_cost){1, 1, source->bytes};
        total = (rl_cost){total.steps + part.steps, total.inputs + part.inputs,
                          total.pinned + part.pinned};
    }
    return total;
}

static bool is_affordable(const rl_expression *expression) {
    enum { PINNED_RESULTS = 4, ALWAYS_AFFORDABLE_BYTES = 1 << 16 };
    size_t result =
        (size_t)rl_numel(&expression->layout.shape) * RL_MAX(reel_dtype_size(expression->dtype), 4);
    return expression->cost.steps <= RL_MAX_STEPS && expression->cost.inputs <= RL_MAX_INPUTS &&
           expression->cost.pinned <= PINNED_RESULTS * result + ALWAYS_AFFORDABLE_BYTES;
}

/* A pending operand to compute before this expression can be deferred, or NULL. */
static rl_storage *operand_in_the_way(rl_expression *expression) {
    rl_storage *longest = NULL;
    for (int i = 0; i < expression->operands; i++) {
        const rl_array *array = &expression->operand[i].array;
        const rl_expression *pending = array->storage ? array->storage->pending : NULL;
        if (!pending) continue;
        if (array->offset != 0 || !rl_same_layout(&array->layout, &pending->layout) ||
            !rl_same_shape(&array->layout.shape, &expression->layout.shape))
            return array->storage;
        if (!longest || pending->cost.steps > longest->pending->cost.steps)
            longest = array->storage;
    }
    expression->cost = estimate_cost(expression);
    if (!longest || is_affordable(expression)) return NULL;
    rl_plan exact;
    rl_plan_program(expression, &exact);
    expression->cost = exact.cost;
    return !exact.overflows && is_affordable(expression) ? NULL : longest;
}

/* Fills in the operands. If it succeeds, it returns with the graph locked. */
static bool describe_and_lock(rl_expression *expression, const rl_array *operands) {
    for (int i = 0; i < expression->operands; i++) {
        rl_operand *operand = &expression->operand[i];
        operand->array = operands[i];
        if (!operands[i].storage || !operands[i].storage->is_constant) continue;
        operand->literal = operands[i].storage->constant;
        operand->array.storage = NULL;
    }
    while (reel_ok()) {
        pthread_mutex_lock(&graph_lock);
        rl_storage *obstacle = operand_in_the_way(expression);
        if (!obstacle) return true;
        pthread_mutex_unlock(&graph_lock);
        rl_evaluate(obstacle);
    }
    return false;
}

/* Follows the first operand that has memory for every element of the result. */
static bool choose_layout(const rl_array *operands, int count, rl_layout *layout) {
    reel_shape shape = operands[0].layout.shape;
    for (int i = 1; i < count; i++)
        if (!RL_REQUIRE(rl_broadcast_shapes(&shape, &operands[i].layout.shape, &shape),
                        REEL_ERROR_SHAPE, "shapes %s and %s do not broadcast", RL_SHAPE_TEXT(shape),
                        RL_SHAPE_TEXT(operands[i].layout.shape)))
            return false;
    const rl_layout *model = NULL;
    for (int i = count - 1; i >= 0; i--)
        if (rl_same_shape(&operands[i].layout.shape, &shape) &&
            !rl_has_repeats(&operands[i].layout) && (!model || !operands[i].storage->is_constant))
            model = &operands[i].layout;
    *layout = model ? rl_dense_like(&shape, model) : rl_row_major(&shape);
    return true;
}

static rl_expression *expression_for(rl_array *result, rl_opcode opcode, int operands) {
    rl_expression *expression = result->storage ? rl_calloc(1, sizeof *expression) : NULL;
    if (!expression) {
        rl_array_drop(result);
        return NULL;
    }
    expression->opcode = opcode;
    expression->dtype = result->dtype;
    expression->layout = result->layout;
    expression->operands = operands;
    expression->origin = rl_origin_here();
    return expression;
}

static bool any_shared(const rl_array *arrays, int count) {
    for (int i = 0; i < count; i++)
        if (arrays[i].storage && arrays[i].storage->is_shared) return true;
    return false;
}

rl_array rl_defer(rl_opcode opcode, reel_dtype dtype, const rl_layout *layout,
                  const rl_array *operands, int count) {
    rl_layout chosen;
    if (!reel_ok() || (!layout && !choose_layout(operands, count, &chosen))) return (rl_array){0};
    rl_array result =
        rl_array_unfilled(operands[0].storage->device, dtype, layout ? layout : &chosen);
    rl_expression *expression = expression_for(&result, opcode, count);
    if (!expression) return result;
    if (!describe_and_lock(expression, operands)) {
        free(expression);
        rl_array_drop(&result);
        return result;
    }
    link_operands(expression, result.storage);
    atomic_store_explicit(&result.storage->pending, expression, memory_order_release);
    pthread_mutex_unlock(&graph_lock);
    if (!rl_fusion_is_on() || any_shared(operands, count)) rl_evaluate(result.storage);
    return result;
}

rl_array rl_constant(rl_device *device, reel_dtype dtype, const rl_layout *layout,
                     rl_number value) {
    rl_array result = rl_array_unfilled(device, dtype, layout);
    rl_expression *expression = expression_for(&result, RL_CAST, 1);
    if (!expression) return result;
    expression->operand[0].array.dtype = dtype;
    expression->operand[0].literal = result.storage->constant = value;
    result.storage->is_constant = true;
    atomic_store_explicit(&result.storage->pending, expression, memory_order_release);
    return result;
}

static bool widens_in_place(const rl_expression *expression) {
    const rl_array *from = &expression->operand[0].array;
    return expression->opcode == RL_CAST && expression->dtype == REEL_F32 && from->storage &&
           rl_is_half(from->dtype) && from->offset == 0 &&
           rl_same_layout(&from->layout, &expression->layout);
}

rl_array rl_before_widening(const rl_array *array) {
    rl_array result = *array;
    pthread_mutex_lock(&graph_lock);
    const rl_expression *pending = array->storage ? array->storage->pending : NULL;
    if (pending && widens_in_place(pending)) {
        result.storage = pending->operand[0].array.storage;
        result.dtype = pending->operand[0].array.dtype;
    }
    rl_array_share(&result);
    pthread_mutex_unlock(&graph_lock);
    return result;
}

/* Reading one element of the target while writing another would depend on the order of the work. */
static bool reads_target_askew(const rl_array *target, const rl_array *operands, int count) {
    if (any_shared(target, 1) && any_shared(operands, count)) return true; /* two may overlap */
    for (int i = 0; i < count; i++)
        if (operands[i].storage == target->storage &&
            (operands[i].offset != target->offset ||
             !rl_same_layout(&operands[i].layout, &target->layout)))
            return true;
    return false;
}

void rl_compute_into(const rl_array *target, rl_opcode opcode, const rl_array *operands,
                     int count) {
    if (!reel_ok()) return;
    if (reads_target_askew(target, operands, count)) {
        rl_array apart = rl_defer(opcode, target->dtype, NULL, operands, count);
        if (apart.storage) rl_compute_into(target, RL_CAST, &apart, 1);
        rl_array_drop(&apart);
        return;
    }
    rl_array_write(target);
    rl_expression root = {opcode, target->dtype, target->layout, .operands = count};
    while (describe_and_lock(&root, operands)) {
        rl_plan plan;
        rl_storage *obstacle = plan_and_hold(&root, &plan);
        pthread_mutex_unlock(&graph_lock);
        if (!obstacle) {
            plan.out[0] = *target;
            run_plan(&plan, true);
            return;
        }
        evaluate_and_drop(obstacle);
    }
}
