/* Attention through cuDNN: turns each slice into a call of flash.h, and its results into ours. */
#include "backend/cuda/builder.h"
#include "backend/cuda/flash.h"
#include "backend/cuda/slices.h"

#include <math.h>

/* cuDNN takes no bool mask, and promises nothing for a row of minus infinities. So a hidden key
 * gets a finite bias, far below the lowest that a visible one is given, and a row with no others
 * shows in its log-sum-exp. Powers of two stay exact when the kernel scales them by log2(e). */
#define HIDDEN (-0x1p110)
#define LOWEST_BIAS (-0x1p100)

/* Memory that is given back together. */
typedef struct scratch {
    rl_gpu *gpu;
    rl_block *blocks[RL_FLASH_VIEWS];
    int count;
} scratch;

static rl_view unplaced(reel_dtype dtype, reel_shape shape) {
    return (rl_view){NULL, dtype, rl_row_major(&shape)};
}

static rl_view place(scratch *memory, rl_view view) {
    size_t bytes = (size_t)rl_numel(&view.layout.shape) * reel_dtype_size(view.dtype);
    rl_block *block = reel_ok() ? rl_block_take(memory->gpu->device, bytes) : NULL;
    memory->blocks[memory->count++] = block;
    view.data = block ? block->data : NULL;
    return view;
}

static void give_back(scratch *memory) {
    while (memory->count > 0) rl_block_give(memory->blocks[--memory->count]);
}

static rl_view narrow(rl_view view, int axis, rl_slice_range range) {
    if (view.data)
        view.data = (char *)view.data +
                    range.start * view.layout.stride[axis] * (int64_t)reel_dtype_size(view.dtype);
    view.layout.shape.dim[axis] = range.count;
    return view;
}

static rl_view at_queries(rl_view view, const rl_slice *slice) {
    return narrow(narrow(narrow(view, 0, slice->batches), 1, slice->heads), 2, slice->queries);
}

static rl_view at_groups(rl_view view, const rl_slice *slice) {
    return narrow(narrow(view, 0, slice->batches), 1, slice->groups);
}

static rl_view at_keys(rl_view view, const rl_slice *slice) {
    return narrow(at_groups(view, slice), 2, slice->keys);
}

/* From [B, H, T] to the slice's [B, H, T, 1]. */
static rl_view statistics_at(rl_view view, const rl_slice *slice) {
    view.layout.shape.rank = 4;
    view.layout.shape.dim[3] = view.layout.stride[3] = 1;
    return at_queries(view, slice);
}

static int number(rl_builder *b, double value) {
    int step = rl_build_zero(b);
    b->program.step[step].literal.real = (float)value;
    return step;
}

static void fill(rl_gpu *gpu, const rl_view *view, double value) {
    rl_builder b = {view};
    rl_run_built(gpu, &b, number(&b, value));
}

/* The views that are not the caller's have no memory yet. */
static rl_flash describe(const rl_slicing *slicing, const rl_slice *slice) {
    const rl_attention *a = slicing->attention;
    int64_t shift = slice->queries.start - slice->keys.start;
    rl_flash flash = {{[RL_FLASH_Q] = at_queries(a->q, slice),
                       [RL_FLASH_K] = at_keys(a->k, slice),
                       [RL_FLASH_V] = at_keys(a->v, slice),
                       [RL_FLASH_OUT] = at_queries(a->out, slice)},
                      a->scale,
                      a->dropout,
                      a->first + shift,
                      a->last + shift};
    rl_view *view = flash.view;
    reel_shape rows = view[RL_FLASH_Q].layout.shape, scores = rows;
    rows.dim[3] = 1;
    scores.dim[3] = slice->keys.count;
    view[RL_FLASH_LOG_SUM] = unplaced(REEL_F32, rows);
    if (a->dropout > 0) view[RL_FLASH_KEPT] = unplaced(a->q.dtype, scores);
    for (int axis = 0; axis < 3; axis++)
        if (!rl_bias_varies(a, axis)) scores.dim[axis] = 1;
    if (a->mask.data || a->bias.data) view[RL_FLASH_BIAS] = unplaced(REEL_F32, scores);
    if (!a->d_out.data) return flash;

    view[RL_FLASH_D_OUT] = at_queries(a->d_out, slice);
    view[RL_FLASH_D_Q] = at_queries(a->d_q, slice);
    view[RL_FLASH_D_K] = at_keys(a->d_k, slice);
    view[RL_FLASH_D_V] = at_keys(a->d_v, slice);
    for (int i = RL_FLASH_D_K; i <= RL_FLASH_D_V && slicing->sharing > 1; i++)
        view[i] = unplaced(view[i].dtype, view[i].layout.shape);
    view[RL_FLASH_ROW_DOTS] = unplaced(REEL_F32, rows);
    if (!slicing->stores_scores)
        view[RL_FLASH_D_Q_SUMS] = unplaced(REEL_F32, view[RL_FLASH_Q].layout.shape);
    return flash;
}

/* The slice's part of a [B, H, T, S] view, in the shape of the builder's result. */
static int scores_input(rl_builder *b, rl_view view, const rl_slice *slice) {
    view = narrow(at_queries(view, slice), 3, slice->keys);
    view.layout.shape = b->out->layout.shape;
    return rl_build_input(b, &view);
}

static void write_bias(rl_gpu *gpu, const rl_attention *a, const rl_slice *slice,
                       const rl_view *out) {
    rl_builder b = {out};
    int zero = rl_build_zero(&b), hidden = number(&b, HIDDEN), bias = zero;
    if (a->bias.data) {
        int given = scores_input(&b, a->bias, slice);
        int hides = rl_build(&b, RL_EQ, given, number(&b, -INFINITY), -1);
        int raised = rl_build(&b, RL_MAXIMUM, given, number(&b, LOWEST_BIAS), -1);
        bias = rl_build(&b, RL_WHERE, hides, hidden, raised);
    }
    if (a->mask.data) {
        int hides = rl_build(&b, RL_EQ, scores_input(&b, a->mask, slice), zero, -1);
        bias = rl_build(&b, RL_WHERE, hides, hidden, bias);
    }
    rl_run_built(gpu, &b, bias);
}

/* Draws one unbroken stretch of the contract's numbers: with several heads, all their queries. */
static void write_kept(scratch *memory, const rl_attention *a, const rl_slice *slice,
                       const rl_view *out) {
    int64_t heads = a->q.layout.shape.dim[1], queries = a->q.layout.shape.dim[2];
    int64_t width = rl_round_up(a->k.layout.shape.dim[2], 4);
    rl_slice_range rows = slice->batches.count * slice->heads.count > 1
                              ? (rl_slice_range){0, queries}
                              : slice->queries;
    int64_t first_row = (slice->batches.start * heads + slice->heads.start) * queries + rows.start;
    rl_view draw =
        place(memory, unplaced(REEL_F32, REEL_SHAPE(slice->batches.count, slice->heads.count,
                                                    rows.count, width)));
    if (reel_ok())
        rl_gpu_random(memory->gpu, RL_UNIFORM, a->seed,
                      a->counter + (uint64_t)(first_row * width / 4), &draw);
    draw =
        narrow(draw, 2, (rl_slice_range){slice->queries.start - rows.start, slice->queries.count});
    draw = narrow(draw, 3, slice->keys);
    rl_builder b = {out};
    int threshold = number(&b, a->dropout);
    rl_run_built(memory->gpu, &b, rl_build(&b, RL_LE, threshold, rl_build_input(&b, &draw), -1));
}

static void write_log_sum(rl_gpu *gpu, const rl_attention *a, const rl_slice *slice,
                          const rl_view *out) {
    rl_view max = statistics_at(a->max, slice), sum = statistics_at(a->sum, slice);
    rl_builder b = {out};
    int log = rl_build(&b, RL_LOG, rl_build_input(&b, &sum), -1, -1);
    rl_run_built(gpu, &b, rl_build(&b, RL_ADD, rl_build_input(&b, &max), log, -1));
}

/* out = x, but 0 in the rows that saw only hidden keys. A NaN stays. */
static void copy_seeing_rows(rl_gpu *gpu, const rl_view *log_sum, const rl_view *x, rl_view out) {
    rl_builder b = {&out};
    int limit = number(&b, HIDDEN / 2), zero = rl_build_zero(&b);
    int is_blind = rl_build(&b, RL_LT, rl_build_input(&b, log_sum), limit, -1);
    rl_run_built(gpu, &b, rl_build(&b, RL_WHERE, is_blind, zero, rl_build_input(&b, x)));
}

static void add_to(rl_gpu *gpu, rl_view sums, const rl_view *x) {
    rl_builder b = {&sums};
    int before = rl_build_input(&b, &sums);
    rl_run_built(gpu, &b, rl_build(&b, RL_ADD, before, rl_build_input(&b, x), -1));
}

/* Adds its share of d_k and d_v to `sums`, if those are given. */
static void run_slice(rl_gpu *gpu, const rl_slicing *slicing, int64_t index, const rl_view *sums) {
    const rl_attention *a = slicing->attention;
    rl_slice slice = rl_slice_at(slicing, index);
    rl_flash flash = describe(slicing, &slice);
    rl_view *view = flash.view, *log_sum = &view[RL_FLASH_LOG_SUM];
    scratch memory = {gpu};
    for (int i = 0; i < RL_FLASH_VIEWS; i++)
        if (view[i].layout.shape.rank > 0 && !view[i].data) view[i] = place(&memory, view[i]);
    if (view[RL_FLASH_BIAS].data) write_bias(gpu, a, &slice, &view[RL_FLASH_BIAS]);
    if (view[RL_FLASH_KEPT].data) write_kept(&memory, a, &slice, &view[RL_FLASH_KEPT]);
    if (a->d_out.data) write_log_sum(gpu, a, &slice, log_sum);
    if (reel_ok()) rl_flash_run(gpu, &flash);
    if (!a->d_out.data) {
        copy_seeing_rows(gpu, log_sum, log_sum, statistics_at(a->max, &slice));
        if (view[RL_FLASH_BIAS].data)
            copy_seeing_rows(gpu, log_sum, &view[RL_FLASH_OUT], view[RL_FLASH_OUT]);
    }
    for (int i = 0; sums && i < 2; i++)
        add_to(gpu, narrow(sums[i], 2, slice.keys), &view[RL_FLASH_D_K + i]);
    give_back(&memory);
}

/* Slices that have the same keys sum their gradients in f32, in order. */
static void run_sharing_slices(rl_gpu *gpu, const rl_slicing *slicing, int64_t first) {
    const rl_attention *a = slicing->attention;
    rl_slice slice = rl_slice_at(slicing, first);
    rl_view gradients[] = {at_groups(a->d_k, &slice), at_groups(a->d_v, &slice)}, sums[2];
    scratch memory = {gpu};
    for (int i = 0; i < 2; i++) {
        sums[i] = place(&memory, unplaced(REEL_F32, gradients[i].layout.shape));
        fill(gpu, &sums[i], 0);
    }
    for (int64_t i = 0; i < slicing->sharing && reel_ok(); i++)
        run_slice(gpu, slicing, first + i, sums);
    for (int i = 0; i < 2; i++) {
        rl_builder b = {&gradients[i]};
        rl_run_built(gpu, &b, rl_build_input(&b, &sums[i]));
    }
    give_back(&memory);
}

/* `max` will be the log-sum-exp, so every sum is 1. What the band rules out is in no slice. */
static void fill_the_rest(rl_gpu *gpu, const rl_slicing *slicing) {
    const rl_attention *a = slicing->attention;
    bool backward = a->d_out.data != NULL;
    if (!backward) fill(gpu, &a->sum, 1);
    if (slicing->whole.queries.count < a->q.layout.shape.dim[2]) {
        fill(gpu, backward ? &a->d_q : &a->out, 0);
        if (!backward) fill(gpu, &a->max, 0);
    }
    if (backward && slicing->whole.keys.count < a->k.layout.shape.dim[2]) {
        fill(gpu, &a->d_k, 0);
        fill(gpu, &a->d_v, 0);
    }
}

bool rl_gpu_attention(rl_gpu *gpu, const rl_attention *attention) {
    bool backward = attention->d_out.data != NULL;
    int64_t cap = gpu->device->attention_cap;
    rl_slicing slicing =
        rl_slice_attention(attention, backward && !gpu->device->fast_attention, cap);
    if (slicing.count == 0) return false;
    for (int64_t i = 0; i < slicing.count; i++) {
        rl_slice slice = rl_slice_at(&slicing, i);
        rl_flash flash = describe(&slicing, &slice);
        if (!rl_flash_is_possible(gpu, &flash, cap)) return false;
    }
    fill_the_rest(gpu, &slicing);
    bool shares = backward && slicing.sharing > 1;
    for (int64_t i = 0; i < slicing.count && reel_ok(); i += shares ? slicing.sharing : 1) {
        if (shares)
            run_sharing_slices(gpu, &slicing, i);
        else
            run_slice(gpu, &slicing, i, NULL);
    }
    return true;
}
