/* Runs a pointwise program: every step over one tile, then the next tile. Intermediate values never
 * leave the cache, and the cost of interpreting a step is spread over a tile's elements. */
#include "backend/cpu/tiles.h"

/* A short program needs no allocation, so copying into existing memory cannot fail. */
enum { TILES_ON_STACK = 8 };
enum { MEMORY_COST = 2 }; /* of an input or an output, in steps */

typedef struct instruction {
    rl_lane_op op;  /* NULL for inputs, literals and casts */
    bool rounds;    /* its dtype is narrower than what it computes */
    void *straight; /* an output that it can compute straight into, or NULL */
    size_t room_at; /* where else its values go, in a part's scratch memory */
} instruction;

typedef struct job {
    const rl_program *program;
    instruction code[RL_MAX_STEPS];
    rl_view in[RL_MAX_INPUTS], out[RL_MAX_OUTPUTS];
    int64_t count;
    size_t room_each; /* bytes of scratch memory for a part */
    char *scratch;    /* NULL to use the stack */
} job;

static reel_dtype operand_dtype(const rl_program *program, const rl_step *step, int operand) {
    return program->step[step->operand[operand]].dtype;
}

/* Whether the step's result is a value of its dtype even before rounding. */
static bool is_exact(const rl_program *program, const rl_step *step) {
    rl_opcode opcode = step->opcode;
    if (opcode == RL_EQ || opcode == RL_NE || opcode == RL_LT || opcode == RL_LE) return true;
    if (opcode != RL_CAST && opcode != RL_WHERE && opcode != RL_MAXIMUM && opcode != RL_MINIMUM)
        return step->operands == 0;
    for (int i = opcode == RL_WHERE; i < step->operands; i++)
        if (operand_dtype(program, step, i) != step->dtype) return false;
    return true;
}

/* As an assignment's does. Then the step before can write the output, and spare the copy. */
static bool ends_in_a_copy(const rl_program *program) {
    const rl_step *last = &program->step[program->steps - 1];
    return last->opcode == RL_CAST && last->operand[0] == program->steps - 2 &&
           last[-1].dtype == last->dtype && last[-1].operands > 0;
}

static void compile(job *self) {
    const rl_program *program = self->program;
    for (int i = 0; i < program->steps; i++) {
        const rl_step *step = &program->step[i];
        instruction *code = &self->code[i];
        *code = (instruction){.rounds = rl_compute_dtype(step->dtype) != step->dtype &&
                                        !is_exact(program, step)};
        if (step->operands == 0) continue;
        reel_dtype dtype = operand_dtype(program, step, step->operands - 1);
        code->op = (reel_dtype_is_float(dtype) ? rl_kernels_for(dtype)->real_op
                                               : rl_kernels_for(dtype)->integer_op)[step->opcode];
    }
    for (int i = 0; i < program->outputs; i++) {
        const rl_view *out = &self->out[i];
        instruction *code = &self->code[program->output[i]];
        if (rl_is_one_run(&out->layout) && rl_compute_dtype(out->dtype) == out->dtype)
            code[program->outputs == 1 && ends_in_a_copy(program) ? -1 : 0].straight = out->data;
        /* Storing rounds too, and nothing reads the last step. */
        if (program->output[i] == program->steps - 1 && out->dtype != REEL_BOOL)
            code->rounds = false;
    }
}

/* The last step that reads each step's values. A cast may hand its operand's on as they lie. */
static void find_last_uses(const rl_program *program, int *last_use) {
    for (int i = 0; i < program->steps; i++)
        last_use[i] = program->step[i].opcode == RL_LITERAL ? program->steps : i;
    for (int i = 0; i < program->outputs; i++) last_use[program->output[i]] = program->steps;
    for (int i = program->steps - 1; i > 0; i--) {
        const rl_step *step = &program->step[i];
        int until = step->opcode == RL_CAST ? last_use[i] : i;
        for (int j = 0; j < step->operands; j++)
            last_use[step->operand[j]] = RL_MAX(last_use[step->operand[j]], until);
    }
}

/* A step takes the room of one that is no longer needed, as a compiler would a register, so that
 * even a long program stays in the first-level cache. A literal is filled in once, and keeps its.
 */
static void assign_rooms(job *self) {
    const rl_program *program = self->program;
    int last_use[RL_MAX_STEPS] = {0}, taken_until[RL_MAX_STEPS], rooms = 0;
    size_t bytes = sizeof(rl_tile) / 2;
    find_last_uses(program, last_use);
    for (int i = 0; i < program->steps; i++)
        if (program->step[i].dtype == REEL_F64 || program->step[i].dtype == REEL_I64)
            bytes = sizeof(rl_tile);
    for (int i = 0; i < program->steps; i++) {
        int room = program->step[i].opcode == RL_LITERAL ? rooms : 0;
        while (room < rooms && taken_until[room] >= i) room++;
        rooms += room == rooms;
        taken_until[room] = last_use[i];
        self->code[i].room_at = (size_t)room * bytes;
    }
    self->room_each = (size_t)rooms * bytes;
}

static void fill_literal(const rl_step *step, void *tile, int64_t count) {
    rl_number value = step->literal;
    switch (rl_compute_dtype(step->dtype)) {
    case REEL_F32:
        for (int64_t i = 0; i < count; i++) ((float *)tile)[i] = (float)value.real;
        break;
    case REEL_F64:
        for (int64_t i = 0; i < count; i++) ((double *)tile)[i] = value.real;
        break;
    case REEL_I32:
        for (int64_t i = 0; i < count; i++) ((int32_t *)tile)[i] = (int32_t)value.integer;
        break;
    default:
        for (int64_t i = 0; i < count; i++) ((int64_t *)tile)[i] = value.integer;
    }
}

/* Returns where the step's values are: in `room`, or where they already lay. */
static const void *compute(const job *self, int index, const void *const *values, void *room,
                           int64_t count) {
    const rl_step *step = &self->program->step[index];
    const instruction *code = &self->code[index];
    const int *operand = step->operand;
    reel_dtype wanted = rl_compute_dtype(step->dtype), held = wanted;
    const void *result = room;
    if (code->op) {
        code->op(room, values[operand[0]], values[operand[1]], values[operand[2]], count);
    } else {
        result = values[operand[0]];
        held = rl_compute_dtype(operand_dtype(self->program, step, 0));
    }
    if (held != wanted &&
        step->dtype != REEL_BOOL) { /* to bool, 0.5 is true: no truncating first */
        rl_this_cpu.narrow->convert(room, wanted, result, held, count);
        result = room;
        held = wanted;
    }
    if (!code->rounds) return result;
    rl_tile rounded;
    rl_this_cpu.narrow->convert(&rounded, step->dtype, result, held, count);
    rl_this_cpu.narrow->convert(room, wanted, &rounded, step->dtype, count);
    return room;
}

/* Halves that are only being moved skip the trip through f32, which would alter a NaN's bits. */
static bool only_moves_halves(const rl_program *program) {
    const rl_step *step = program->step;
    return program->steps == 2 && program->outputs == 1 && step[0].opcode == RL_INPUT &&
           step[1].opcode == RL_CAST && rl_is_half(step[0].dtype) && step[1].dtype == step[0].dtype;
}

static void run_tile(const job *self, char *scratch, int64_t first, int64_t count) {
    const rl_program *program = self->program;
    if (only_moves_halves(program)) {
        rl_copy_tile(self->out, self->in, first, count);
        return;
    }
    const void *values[RL_MAX_STEPS];
    values[0] = NULL; /* unused operands name step 0 */
    for (int i = 0; i < program->steps; i++) {
        const rl_step *step = &program->step[i];
        void *straight = self->code[i].straight, *room = scratch + self->code[i].room_at;
        if (step->opcode == RL_LITERAL)
            values[i] = room;
        else if (step->opcode == RL_INPUT)
            values[i] = rl_load_tile(&self->in[step->operand[0]], first, count, room);
        else
            values[i] = compute(self, i, values,
                                straight ? rl_element(straight, step->dtype, first) : room, count);
    }
    for (int i = 0; i < program->outputs; i++)
        rl_store_tile(&self->out[i], first, count, values[program->output[i]]);
}

static void run_part(const void *context, int part, int parts) {
    const job *self = context;
    const rl_program *program = self->program;
    rl_tile on_stack[TILES_ON_STACK];
    char *scratch =
        self->scratch ? self->scratch + (size_t)part * self->room_each : (char *)on_stack;
    rl_span span = rl_share(self->count, RL_TILE, part, parts);
    for (int i = 0; i < program->steps; i++)
        if (program->step[i].opcode == RL_LITERAL)
            fill_literal(&program->step[i], scratch + self->code[i].room_at,
                         RL_MIN(span.end - span.begin, RL_TILE));
    for (int64_t first = span.begin; first < span.end; first += RL_TILE)
        run_tile(self, scratch, first, RL_MIN(span.end - first, RL_TILE));
}

static void walk_all(rl_view *walks, const rl_view *views, int count, const int *order) {
    for (int i = 0; i < count; i++)
        walks[i] = (rl_view){views[i].data, views[i].dtype,
                             rl_walk_of(&views[i].layout, order, views[i].layout.shape.rank)};
}

void rl_cpu_map(rl_device *device, const rl_program *program, const rl_view *in,
                const rl_view *out) {
    job self;
    self.program = program;
    self.count = rl_numel(&out[0].layout.shape);
    if (self.count == 0) return;
    int order[REEL_MAX_RANK];
    rl_memory_order(&out[0].layout, order);
    walk_all(self.in, in, program->inputs, order);
    walk_all(self.out, out, program->outputs, order);
    compile(&self);
    assign_rooms(&self);

    int cost = program->steps + MEMORY_COST * (program->inputs + program->outputs);
    int parts = rl_parts_for(self.count * cost / 4);
    bool fits_stack = self.room_each <= TILES_ON_STACK * sizeof(rl_tile);
    rl_block *scratch = fits_stack ? NULL : rl_block_take(device, (size_t)parts * self.room_each);
    self.scratch = scratch ? scratch->data : NULL;
    if (fits_stack || scratch) rl_parallel(parts, run_part, &self);
    rl_block_give(scratch);
}
