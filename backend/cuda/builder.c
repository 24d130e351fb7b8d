#include "backend/cuda/builder.h"

static int append(rl_builder *builder, rl_step step) {
    builder->program.step[builder->program.steps] = step;
    return builder->program.steps++;
}

int rl_build(rl_builder *builder, rl_opcode opcode, int a, int b, int c) {
    reel_dtype dtype =
        opcode >= RL_EQ && opcode <= RL_LE ? REEL_BOOL : rl_compute_dtype(builder->out->dtype);
    return append(
        builder,
        (rl_step){opcode, dtype, 1 + (b >= 0) + (c >= 0), {a, RL_MAX(b, 0), RL_MAX(c, 0)}});
}

int rl_build_input(rl_builder *builder, const rl_view *view) {
    int input = builder->program.inputs++;
    builder->in[input] = (rl_view){view->data, view->dtype,
                                   rl_broadcast_layout(&view->layout, &builder->out->layout.shape)};
    return rl_build(builder, RL_CAST,
                    append(builder, (rl_step){RL_INPUT, view->dtype, .operand = {input}}), -1, -1);
}

int rl_build_zero(rl_builder *builder) {
    return append(builder, (rl_step){RL_LITERAL, rl_compute_dtype(builder->out->dtype)});
}

void rl_run_built(rl_gpu *gpu, rl_builder *builder, int result) {
    builder->program.outputs = 1;
    builder->program.output[0] =
        append(builder, (rl_step){RL_CAST, builder->out->dtype, 1, {result}});
    if (reel_ok()) rl_gpu_map(gpu, &builder->program, builder->in, builder->out);
}
