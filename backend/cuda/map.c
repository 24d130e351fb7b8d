/* Runs a pointwise program as a kernel that was generated for it. */
#include "backend/cuda/codegen.h"
#include "backend/cuda/jit.h"
#include "backend/cuda/kernels/map_args.h"
#include "backend/views.h"

#include <string.h>

_Static_assert((int)RL_MAP_RANK == (int)REEL_MAX_RANK &&
                   RL_MAP_OPERANDS == RL_MAX_INPUTS + RL_MAX_OUTPUTS &&
                   (int)RL_MAP_LITERALS == (int)RL_MAX_STEPS,
               "the kernel's arguments must hold any program");

typedef struct map_kernel {
    rl_loaded_source source;
    cudaKernel_t kernel;
} map_kernel;

typedef struct request {
    rl_gpu *gpu;
    const rl_program *program;
    rl_map_access access;
} request;

static void make_kernel(void *context, const void *key, void *value) {
    (void)key;
    const request *asked = context;
    map_kernel *made = value;
    char *source = rl_map_source(asked->program, asked->access);
    if (source) made->source = rl_load_source(asked->gpu, source);
    (void)RL_CUDA(cudaLibraryGetKernel, &made->kernel, made->source.library, "map");
    free(source);
}

static void destroy_kernel(void *context, void *value) {
    rl_unload_source(((request *)context)->gpu, ((map_kernel *)value)->source);
}

/* The key is the program without its literals' values, and the access. */
static const map_kernel *kernel_for(rl_gpu *gpu, const rl_program *program, rl_map_access access) {
    static const rl_cache_kind kind = {sizeof(map_kernel), make_kernel, destroy_kernel};
    uint8_t key[sizeof access + 1 + RL_MAX_OUTPUTS + RL_MAX_STEPS * (2 + RL_MAX_OPERANDS)];
    size_t size = sizeof access;
    memcpy(key, &access, sizeof access);
    key[size++] = (uint8_t)program->outputs;
    for (int i = 0; i < program->outputs; i++) key[size++] = (uint8_t)program->output[i];
    for (int i = 0; i < program->steps; i++) {
        const rl_step *step = &program->step[i];
        key[size++] = (uint8_t)step->opcode;
        key[size++] = (uint8_t)step->dtype;
        for (int j = 0; j < RL_MAX_OPERANDS; j++) key[size++] = (uint8_t)step->operand[j];
    }
    return rl_cache_get(&gpu->map_kernels, &kind, &(request){gpu, program, access}, key, size);
}

static void set_literals(const rl_program *program, rl_map_args *args) {
    for (int i = 0, count = 0; i < program->steps; i++) {
        const rl_step *step = &program->step[i];
        if (step->opcode != RL_LITERAL) continue;
        switch (rl_compute_dtype(step->dtype)) {
        case REEL_F32: args->literal[count++].f32 = (float)step->literal.real; break;
        case REEL_F64: args->literal[count++].f64 = step->literal.real; break;
        case REEL_I32: args->literal[count++].i32 = (int)step->literal.integer; break;
        default: args->literal[count++].i64 = step->literal.integer;
        }
    }
}

/* Walks every operand in the memory order of the first output, so that writes are coalesced. */
static void set_operands(const rl_program *program, const rl_view *in, const rl_view *out,
                         rl_map_args *args) {
    int count = program->inputs + program->outputs, order[REEL_MAX_RANK];
    rl_view views[RL_MAP_OPERANDS];
    rl_memory_order(&out->layout, order);
    for (int i = 0; i < count; i++) {
        const rl_view *given = i < program->inputs ? &in[i] : &out[i - program->inputs];
        args->data[i] = given->data;
        views[i].layout = (rl_layout){{RL_MAX(given->layout.shape.rank, 1), {1}}};
        for (int axis = 0; axis < given->layout.shape.rank; axis++) {
            views[i].layout.shape.dim[axis] = given->layout.shape.dim[order[axis]];
            views[i].layout.stride[axis] = given->layout.stride[order[axis]];
        }
    }
    rl_merge_axes(views, count);
    for (int i = 0; i < count; i++) {
        args->rank = views[i].layout.shape.rank;
        for (int axis = 0; axis < args->rank; axis++) {
            args->dim[args->rank - 1 - axis] = views[i].layout.shape.dim[axis];
            args->stride[i][args->rank - 1 - axis] = views[i].layout.stride[axis];
        }
    }
}

static bool moves_in_packs(const rl_map_args *args, int operand, reel_dtype dtype, int lanes) {
    int64_t size = (int64_t)reel_dtype_size(dtype), pack = RL_MIN(size * lanes, 16);
    for (int axis = 1; axis < args->rank; axis++)
        if (args->stride[operand][axis] * size % pack) return false;
    return args->stride[operand][0] == 1 && rl_alignment(args->data[operand], pack) == pack;
}

/* A kernel that knows its access has far fewer instructions and registers. Only a large tensor
 * gains enough to pay for compiling one. */
static rl_map_access find_access(const rl_program *program, const rl_view *in, const rl_view *out,
                                 const rl_map_args *args) {
    enum { FEWEST_ELEMENTS = 1 << 17 };
    int lanes = rl_map_lanes(program);
    rl_map_access any = {0}, access = {(uint8_t)args->rank, args->dim[0] % lanes != 0};
    if (rl_numel(&out->layout.shape) < FEWEST_ELEMENTS) return any;
    for (int i = 0; i < program->inputs + program->outputs; i++) {
        reel_dtype dtype = i < program->inputs ? in[i].dtype : out[i - program->inputs].dtype;
        if (args->stride[i][0] == 0)
            access.spread |= (uint16_t)(1U << i);
        else if (!moves_in_packs(args, i, dtype, lanes))
            return any;
    }
    return access;
}

void rl_gpu_map(rl_gpu *gpu, const rl_program *program, const rl_view *in, const rl_view *out) {
    int64_t count = rl_numel(&out->layout.shape);
    if (count == 0) return;
    rl_map_args args = {.dim = {1}};
    set_operands(program, in, out, &args);
    set_literals(program, &args);
    args.groups_per_row = rl_ceil_div(args.dim[0], rl_map_lanes(program));
    args.groups = count / args.dim[0] * args.groups_per_row;
    const map_kernel *kernel = kernel_for(gpu, program, find_access(program, in, out, &args));
    if (kernel) rl_launch(gpu, kernel->kernel, rl_blocks_for(gpu, args.groups), 1, &args);
}
