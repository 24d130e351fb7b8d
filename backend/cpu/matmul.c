/* Divides a batch of products among threads. No sum is ever split, so the result does not depend on
 * which thread runs what. */
#include "backend/cpu/gemm.h"
#include "backend/cpu/onednn.h"

typedef struct job {
    const rl_matmul *matmul;
    int64_t batch, m, n, k;
    int row_parts, column_parts; /* of each product */
    bool transposed;             /* as in rl_product */
    char *scratch;               /* NULL for a thin product, which packs nothing */
    size_t scratch_each;
    rl_product_queue *queues; /* one for each part, if there is a single product */
} job;

static rl_matrix matrix_at(const rl_view *view, int64_t batch) {
    const int64_t *stride = view->layout.stride;
    return (rl_matrix){rl_element(view->data, view->dtype, batch * stride[0]), view->dtype,
                       stride[1], stride[2]};
}

static rl_product piece_of(const job *self, int64_t batch, int piece) {
    const rl_matmul *matmul = self->matmul;
    rl_span rows =
        rl_share(self->m, RL_GEMM_TILE_ROWS, piece / self->column_parts, self->row_parts);
    int64_t panel = rl_kernels_for(matmul->a.dtype)->gemm_panel;
    int64_t unit = panel && self->n >= 4 * panel * self->column_parts ? panel : 16;
    rl_span columns = rl_share(self->n, unit, piece % self->column_parts, self->column_parts);
    return (rl_product){
        .gemm = {.m = rows.end - rows.begin,
                 .n = columns.end - columns.begin,
                 .k = self->k,
                 .a = rl_submatrix(matrix_at(&matmul->a, batch), rows.begin, 0),
                 .b = rl_submatrix(matrix_at(&matmul->b, batch), 0, columns.begin),
                 .c = rl_submatrix(matrix_at(&matmul->out, batch), rows.begin, columns.begin)},
        .bias = matmul->bias.data ? rl_element(matmul->bias.data, matmul->bias.dtype,
                                               self->transposed ? rows.begin : columns.begin)
                                  : NULL,
        .relu = matmul->relu,
        .transposed = self->transposed,
    };
}

static char *scratch_of(const job *self, int part) {
    return self->scratch + (size_t)part * self->scratch_each;
}

static void run_pieces(const void *context, int part, int parts) {
    const job *self = context;
    int pieces = self->row_parts * self->column_parts;
    rl_span span = rl_share(self->batch * pieces, 1, part, parts);
    for (int64_t i = span.begin; i < span.end; i++) {
        rl_product product = piece_of(self, i / pieces, (int)(i % pieces));
        if (self->scratch)
            rl_cpu_product(&product, scratch_of(self, part));
        else
            rl_kernels_for(product.gemm.a.dtype)
                ->dot_products(&product.gemm, product.bias, product.relu);
    }
}

/* Cores differ in speed, by design or because other work shares them, so a thread that is done
 * helps the others. It must copy their block of `a` first, which one task would not repay. */
static void run_queues(const void *context, int part, int parts) {
    const job *self = context;
    char *scratch = scratch_of(self, part) +
                    rl_product_sums(self->m, self->n, self->matmul->a.dtype, self->transposed);
    rl_work_on(&self->queues[part], scratch);
    for (int other = 1; other < parts; other++) {
        rl_product_queue *queue = &self->queues[(part + other) % parts];
        if (queue->panels > 1 && queue->tasks - queue->next_task > 1) rl_work_on(queue, scratch);
    }
}

/* A piece reads its rows of a and its columns of b, so the squarest pieces read the least. A
 * transposed `a` counts double: it costs more to pack, and the result is then usually a weight's
 * gradient, whose rows the optimizer gives to the same threads. */
static void choose_grid(job *self, int pieces) {
    int64_t least = INT64_MAX, row_cost = self->matmul->a.layout.stride[2] == 1 ? 1 : 2;
    for (int row_parts = 1; row_parts <= pieces; row_parts++) {
        int64_t cost = row_cost * rl_ceil_div(self->m, row_parts) +
                       rl_round_up(rl_ceil_div(self->n, pieces / row_parts), 16);
        if (pieces % row_parts != 0 || cost >= least) continue;
        least = cost;
        self->row_parts = row_parts;
        self->column_parts = pieces / row_parts;
    }
}

/* Such as a layer with one output, or one that is given a single sample. */
static bool is_thin(const job *self) {
    enum { FEW = 12, SHALLOW = 16 };
    return RL_MIN(self->m, self->n) <= FEW && self->k >= SHALLOW &&
           self->matmul->a.layout.stride[2] == 1 && self->matmul->b.layout.stride[1] == 1;
}

static void multiply_thin(job *self) {
    int parts = rl_parts_for(self->batch * self->k * RL_MAX(self->m, self->n) / 2);
    if (self->batch % parts != 0)
        *(self->m > self->n ? &self->row_parts : &self->column_parts) = parts;
    rl_parallel(parts, run_pieces, self);
}

static void multiply_in_blocks(rl_device *device, job *self) {
    reel_dtype dtype = self->matmul->a.dtype;
    int parts =
        rl_product_parts(dtype, (double)(self->batch * self->m * self->n) * (double)self->k);
    if (self->batch % parts != 0 && self->batch < 8L * parts) choose_grid(self, parts);
    self->scratch_each = rl_product_scratch(self->m, self->n, self->k, dtype, self->transposed);
    rl_block *scratch =
        rl_block_take(device, (size_t)parts * (self->scratch_each + sizeof(rl_product_queue)));
    if (!scratch) return;
    self->queues = scratch->data;
    self->scratch = (char *)(self->queues + parts);
    for (int part = 0; self->batch == 1 && part < parts; part++) {
        rl_product product = piece_of(self, 0, part);
        rl_queue_product(&self->queues[part], &product, scratch_of(self, part));
    }
    rl_parallel(parts, self->batch == 1 ? run_queues : run_pieces, self);
    rl_block_give(scratch);
}

static job job_for(const rl_matmul *matmul) {
    const int64_t *out = matmul->out.layout.shape.dim;
    return (job){matmul, out[0], out[1], out[2], matmul->a.layout.shape.dim[2], 1, 1};
}

static bool gains_by_turning(const job *self) {
    reel_dtype dtype = self->matmul->a.dtype;
    const rl_cpu_kernels *kernels = rl_kernels_for(dtype);
    rl_product first = piece_of(self, 0, 0);
    return kernels->gains_by_turning &&
           kernels->gains_by_turning(&first.gemm, dtype != REEL_BF16 || !rl_this_cpu.native_bf16);
}

static void multiply_turned(rl_device *device, const rl_matmul *matmul) {
    rl_matmul turned = {matmul->b, matmul->a, matmul->out, matmul->bias, matmul->relu};
    rl_swap_axes(&turned.a.layout, 1, 2);
    rl_swap_axes(&turned.b.layout, 1, 2);
    rl_swap_axes(&turned.out.layout, 1, 2);
    job self = job_for(&turned);
    self.transposed = true;
    multiply_in_blocks(device, &self);
}

void rl_cpu_matmul(rl_device *device, const rl_matmul *matmul) {
    if (matmul->a.dtype == REEL_BF16 && rl_this_cpu.onednn_products &&
        rl_onednn_matmul(device, matmul))
        return;
    job self = job_for(matmul);
    if (is_thin(&self))
        multiply_thin(&self);
    else if (gains_by_turning(&self))
        multiply_turned(device, matmul);
    else
        multiply_in_blocks(device, &self);
}
