/* Making a oneDNN kernel takes far longer than running a small one, so each thread keeps those that
 * it used last. */
#include "backend/cpu/onednn.h"

#include "backend/cpu/cpu.h"
#include "backend/cpu/onednn_describe.h"

#include <dnnl_debug.h>
#include <string.h>

enum { SCRATCH = RL_DNNL_OPERANDS, ARGUMENTS, CACHE_SIZE = 256 };

typedef struct kernel {
    rl_dnnl_job job;
    dnnl_primitive_t primitive; /* NULL if oneDNN has no fast one */
    dnnl_exec_arg_t argument[ARGUMENTS];
    size_t scratch_bytes, packed_bytes;
    dnnl_primitive_t reorder; /* between the caller's weights and the kernel's own layout */
    dnnl_memory_t given_weights;
} kernel;

typedef struct cache {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    int count;
    kernel *kernels[CACHE_SIZE]; /* the latest first */
} cache;

static bool succeeded(dnnl_status_t status, const char *action) {
    return RL_REQUIRE(status == dnnl_success,
                      status == dnnl_out_of_memory ? REEL_ERROR_MEMORY : REEL_ERROR_DEVICE,
                      "oneDNN could not %s: %s", action, dnnl_status2str(status));
}

static void free_kernel(kernel *self) {
    for (int i = 0; i < ARGUMENTS; i++)
        if (self->argument[i].memory) dnnl_memory_destroy(self->argument[i].memory);
    if (self->given_weights) dnnl_memory_destroy(self->given_weights);
    if (self->reorder) dnnl_primitive_destroy(self->reorder);
    if (self->primitive) dnnl_primitive_destroy(self->primitive);
    free(self);
}

static void free_cache(void *context) {
    cache *self = context;
    for (int i = 0; i < self->count; i++) free_kernel(self->kernels[i]);
    if (self->stream) dnnl_stream_destroy(self->stream);
    if (self->engine) dnnl_engine_destroy(self->engine);
    free(self);
}

static pthread_key_t cache_key;
static void make_cache_key(void) { pthread_key_create(&cache_key, free_cache); }

static cache *thread_cache(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_cache_key);
    cache *self = pthread_getspecific(cache_key);
    if (self) return self;
    self = rl_calloc(1, sizeof *self);
    if (!self) return NULL;
    if (succeeded(dnnl_engine_create(&self->engine, dnnl_cpu, 0), "make an engine") &&
        succeeded(dnnl_stream_create(&self->stream, self->engine, dnnl_stream_default_flags),
                  "make a stream")) {
        pthread_setspecific(cache_key, self);
        return self;
    }
    free_cache(self);
    return NULL;
}

static int argument_id(int64_t kind, int argument) {
    static const int ids[][ARGUMENTS] = {
        [RL_CONV_FORWARD] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_BIAS,
                             DNNL_ARG_SCRATCHPAD},
        [RL_CONV_INPUT_GRAD] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST, 0,
                                DNNL_ARG_SCRATCHPAD},
        [RL_CONV_WEIGHT_GRAD] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST, 0,
                                 DNNL_ARG_SCRATCHPAD},
    };
    return ids[kind == RL_DNNL_MATMUL ? RL_CONV_FORWARD : kind][argument];
}

static void make_reorder(kernel *self, rl_dnnl_layout packed, dnnl_engine_t engine) {
    rl_dnnl_layout given = NULL;
    dnnl_primitive_desc_t description = NULL;
    bool unpack = self->job.kind == RL_CONV_WEIGHT_GRAD;
    self->packed_bytes = (size_t)rl_round_up((int64_t)dnnl_memory_desc_get_size(packed), 64);
    if (succeeded(rl_dnnl_given_weights(&self->job, engine, &self->given_weights),
                  "describe the weights") &&
        succeeded(dnnl_memory_get_memory_desc(self->given_weights, &given),
                  "describe the weights") &&
        succeeded(dnnl_reorder_primitive_desc_create(&description, unpack ? packed : given, engine,
                                                     unpack ? given : packed, engine, NULL),
                  "plan a reorder"))
        succeeded(dnnl_primitive_create(&self->reorder, description), "make a reorder");
    if (description) dnnl_primitive_desc_destroy(description);
}

static void make_arguments(kernel *self, const_dnnl_primitive_desc_t description,
                           dnnl_engine_t engine) {
    for (int i = 0; i < ARGUMENTS && reel_ok(); i++) {
        if (i < RL_DNNL_OPERANDS && self->job.operand[i].rank == 0) continue;
        int id = self->argument[i].arg = argument_id(self->job.kind, i);
        rl_dnnl_layout layout =
            dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, id);
        if (i == SCRATCH) self->scratch_bytes = layout ? dnnl_memory_desc_get_size(layout) : 0;
        if (i == SCRATCH && self->scratch_bytes == 0) continue;
        succeeded(dnnl_memory_create(&self->argument[i].memory, layout, engine, DNNL_MEMORY_NONE),
                  "describe an operand");
        if (i == RL_DNNL_WEIGHTS && self->job.kind != RL_DNNL_MATMUL)
            make_reorder(self, layout, engine);
    }
}

/* Its reference kernels are plain loops, far slower than Reel's own paths. */
static bool is_fast(const_dnnl_primitive_desc_t description) {
    const char *name = "";
    dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, (void *)&name);
    return strncmp(name, "ref", 3) != 0;
}

static kernel *make_kernel(const rl_dnnl_job *job, dnnl_engine_t engine) {
    kernel *self = rl_calloc(1, sizeof *self);
    if (!self) return NULL;
    self->job = *job;
    dnnl_primitive_desc_t description = NULL;
    dnnl_status_t status = rl_dnnl_describe(job, engine, &description);
    bool declined = status == dnnl_unimplemented || status == dnnl_invalid_arguments;
    if (!declined && succeeded(status, "plan a kernel") && is_fast(description) &&
        succeeded(dnnl_primitive_create(&self->primitive, description), "make a kernel"))
        make_arguments(self, description, engine);
    if (description) dnnl_primitive_desc_destroy(description);
    if (reel_ok()) return self;
    free_kernel(self);
    return NULL;
}

static kernel *find_kernel(cache *self, const rl_dnnl_job *job) {
    int at = 0;
    while (at < self->count && memcmp(&self->kernels[at]->job, job, sizeof *job) != 0) at++;
    kernel *found = at < self->count ? self->kernels[at] : make_kernel(job, self->engine);
    if (!found) return NULL;
    if (at == CACHE_SIZE) free_kernel(self->kernels[--at]);
    if (at == self->count) self->count++;
    for (; at > 0; at--) self->kernels[at] = self->kernels[at - 1];
    return self->kernels[0] = found;
}

static void reorder(const kernel *self, dnnl_memory_t from, dnnl_memory_t to,
                    dnnl_stream_t stream) {
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}};
    if (reel_ok())
        succeeded(dnnl_primitive_execute(self->reorder, stream, 2, arguments),
                  "reorder the weights");
}

static void execute(const kernel *self, void *const *operands, char *scratch,
                    dnnl_stream_t stream) {
    dnnl_exec_arg_t arguments[ARGUMENTS];
    int count = 0;
    for (int i = 0; i < ARGUMENTS; i++) {
        if (!self->argument[i].memory) continue;
        void *data = i == SCRATCH                            ? scratch + self->packed_bytes
                     : i == RL_DNNL_WEIGHTS && self->reorder ? scratch
                                                             : operands[i];
        succeeded(dnnl_memory_set_data_handle(self->argument[i].memory, data), "bind an operand");
        arguments[count++] = self->argument[i];
    }
    dnnl_memory_t packed = self->argument[RL_DNNL_WEIGHTS].memory;
    bool writes_weights = self->job.kind == RL_CONV_WEIGHT_GRAD;
    if (self->reorder)
        succeeded(dnnl_memory_set_data_handle(self->given_weights, operands[RL_DNNL_WEIGHTS]),
                  "bind the weights");
    if (self->reorder && !writes_weights) reorder(self, self->given_weights, packed, stream);
    if (reel_ok())
        succeeded(dnnl_primitive_execute(self->primitive, stream, count, arguments),
                  "run a kernel");
    if (writes_weights) reorder(self, packed, self->given_weights, stream);
    succeeded(dnnl_stream_wait(stream), "finish a kernel");
}

static bool run(rl_device *device, rl_dnnl_job *job, void *const *operands) {
    cache *kernels = thread_cache();
    if (!kernels) return true;
    int threads = reel_threads();
    rl_library_call call = rl_begin_library_call(threads);
    job->threads = call.has_team ? threads : 1;
    const kernel *found = find_kernel(kernels, job);
    bool declined = found && !found->primitive;
    rl_block *scratch = found && !declined
                            ? rl_block_take(device, found->packed_bytes + found->scratch_bytes)
                            : NULL;
    /* For strided windows on tiny images, oneDNN 2.6 reads scratch memory that it never wrote. */
    if (scratch && job->kind == RL_CONV_WEIGHT_GRAD && job->window.stride[1] > 1)
        memset(scratch->data, 0, found->packed_bytes + found->scratch_bytes);
    if (scratch) execute(found, operands, scratch->data, kernels->stream);
    rl_block_give(scratch);
    rl_end_library_call(call);
    return !declined;
}

static struct rl_dnnl_operand operand_of(reel_dtype dtype, const rl_layout *layout) {
    struct rl_dnnl_operand operand = {dtype, layout->shape.rank};
    memcpy(operand.dim, layout->shape.dim, (size_t)layout->shape.rank * sizeof(int64_t));
    memcpy(operand.stride, layout->stride, (size_t)layout->shape.rank * sizeof(int64_t));
    return operand;
}

bool rl_onednn_conv(rl_device *device, const rl_conv *conv) {
    rl_layout weight = conv->weight.layout;
    if (conv->groups > 1) {
        const int64_t *dim = conv->weight.layout.shape.dim, *stride = conv->weight.layout.stride;
        int64_t each = dim[0] / conv->groups;
        weight = (rl_layout){REEL_SHAPE(conv->groups, each, dim[1], dim[2], dim[3]),
                             {each * stride[0], stride[0], stride[1], stride[2], stride[3]}};
    }
    rl_dnnl_job job = {conv->pass, .window = conv->window,
                       .operand = {operand_of(conv->x.dtype, &conv->x.layout),
                                   operand_of(conv->weight.dtype, &weight),
                                   operand_of(conv->y.dtype, &conv->y.layout)}};
    return run(device, &job, (void *[]){conv->x.data, conv->weight.data, conv->y.data, NULL});
}

/* oneDNN's own ReLU would turn NaN into 0, and hide an overflow. */
static void apply_relu(rl_device *device, const rl_view *out) {
    rl_program relu = {
        3,
        1,
        1,
        {2},
        {{RL_INPUT, out->dtype}, {RL_LITERAL, out->dtype}, {RL_MAXIMUM, out->dtype, 2, {0, 1}}}};
    rl_cpu_map(device, &relu, out, out);
}

/* Whether each matrix, and the batch, is free of gaps: oneDNN's fast kernels are made for those. */
static bool as_plain(const rl_view *view, struct rl_dnnl_operand *operand) {
    rl_layout plain = rl_row_major(&view->layout.shape);
    if (!rl_same_layout(&plain, &view->layout)) {
        plain.stride[1] = 1;
        plain.stride[2] = plain.shape.dim[1];
    }
    *operand = operand_of(view->dtype, &plain);
    return rl_same_layout(&plain, &view->layout);
}

bool rl_onednn_matmul(rl_device *device, const rl_matmul *matmul) {
    enum { SMALLEST_SIDE = 8, SPLIT_DEPTH = 2048 };
    const int64_t *a = matmul->a.layout.shape.dim, columns = matmul->b.layout.shape.dim[2];
    /* oneDNN 2.6 splits a long sum over a transposed `a` among threads, and mixes up the batch. */
    if (a[0] > 1 && matmul->a.layout.stride[2] != 1 && a[2] >= SPLIT_DEPTH) return false;
    rl_dnnl_job job = {RL_DNNL_MATMUL};
    if (RL_MIN(RL_MIN(a[1], a[2]), columns) < SMALLEST_SIDE ||
        !as_plain(&matmul->a, &job.operand[RL_DNNL_SOURCE]) ||
        !as_plain(&matmul->b, &job.operand[RL_DNNL_WEIGHTS]) ||
        !as_plain(&matmul->out, &job.operand[RL_DNNL_DESTINATION]))
        return false;
    rl_layout bias = rl_row_major(&REEL_SHAPE(1, 1, columns));
    if (matmul->bias.data) job.operand[RL_DNNL_BIAS] = operand_of(matmul->bias.dtype, &bias);
    bool done =
        run(device, &job,
            (void *[]){matmul->a.data, matmul->b.data, matmul->out.data, matmul->bias.data});
    if (done && matmul->relu && reel_ok()) apply_relu(device, &matmul->out);
    return done;
}
