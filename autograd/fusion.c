#include "autograd/fusion.h"

typedef struct planner {
    rl_plan *plan;
    const rl_storage *computes[RL_MAX_STEPS]; /* so that a shared subexpression is done once */
    size_t saved_bytes;                       /* of the steps that the tape will want */
} planner;

static int add_step(planner *self, rl_step step, rl_origin origin) {
    rl_program *program = &self->plan->program;
    if (program->steps == RL_MAX_STEPS) {
        self->plan->overflows = true;
        return 0;
    }
    self->computes[program->steps] = NULL;
    self->plan->origins[program->steps] = origin;
    program->step[program->steps] = step;
    return program->steps++;
}

static int add_input(planner *self, const rl_array *array) {
    rl_plan *plan = self->plan;
    bool pinned_already = false;
    for (int i = 0; i < plan->program.steps; i++) {
        if (plan->program.step[i].opcode != RL_INPUT) continue;
        const rl_array *known = &plan->in[plan->program.step[i].operand[0]];
        if (known->storage != array->storage) continue;
        if (known->offset == array->offset && rl_same_layout(&known->layout, &array->layout))
            return i;
        pinned_already = true;
    }
    if (plan->program.inputs == RL_MAX_INPUTS) {
        plan->overflows = true;
        return 0;
    }
    if (!pinned_already) plan->cost.pinned += array->storage->bytes;
    plan->in[plan->program.inputs] = *array;
    return add_step(self, (rl_step){RL_INPUT, array->dtype, .operand = {plan->program.inputs++}},
                    0);
}

static int add_expression(planner *self, const rl_expression *expression);

static int add_pending(planner *self, const rl_array *array) {
    rl_program *program = &self->plan->program;
    for (int i = 0; i < program->steps; i++)
        if (self->computes[i] == array->storage) return i;
    int step = add_expression(self, array->storage->pending);
    self->computes[step] = array->storage;
    if (array->storage->ports == 0) return step;
    self->saved_bytes += array->storage->bytes;
    if (program->outputs < RL_MAX_OUTPUTS) {
        self->plan->out[program->outputs] = *array;
        program->output[program->outputs++] = step;
    }
    return step;
}

static int add_operand(planner *self, const rl_operand *operand) {
    const rl_array *array = &operand->array;
    if (self->plan->overflows) return 0;
    if (!array->storage)
        return add_step(self, (rl_step){RL_LITERAL, array->dtype, .literal = operand->literal}, 0);
    return array->storage->pending ? add_pending(self, array) : add_input(self, array);
}

static int add_expression(planner *self, const rl_expression *expression) {
    rl_step step = {expression->opcode, expression->dtype, expression->operands};
    for (int i = 0; i < step.operands; i++)
        step.operand[i] = add_operand(self, &expression->operand[i]);
    return add_step(self, step, expression->origin);
}

/* What the tape has saved can be stored as it goes by, or stay an expression that backward computes
 * again. That keeps the inputs alive instead, so it is chosen if they are less to keep, and the
 * values so many that writing and reading them costs about as much as the arithmetic. */
static bool computes_again(const planner *self) {
    enum { MANY = 1 << 18 };
    const rl_plan *plan = self->plan;
    size_t kept_for_this = 0;
    for (int i = 0; i < plan->program.inputs; i++)
        if (plan->in[i].storage->ports == 0) kept_for_this += plan->in[i].storage->bytes;
    return kept_for_this < self->saved_bytes && rl_numel(&plan->out[0].layout.shape) >= MANY;
}

void rl_plan_program(const rl_expression *root, rl_plan *plan) {
    planner self;
    self.plan = plan;
    self.saved_bytes = 0;
    plan->program.steps = plan->program.inputs = 0;
    plan->program.outputs = 1;
    plan->cost.pinned = 0;
    plan->overflows = false;
    plan->out[0] = (rl_array){.dtype = root->dtype, .layout = root->layout};
    plan->program.output[0] = add_expression(&self, root);
    if (computes_again(&self)) plan->program.outputs = 1;
    plan->cost.steps = plan->program.steps;
    plan->cost.inputs = plan->program.inputs;
}
