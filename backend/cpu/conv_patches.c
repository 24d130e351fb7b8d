/* Convolution as matrix products ("im2col"). For one group, write each output pixel's patch of the
 * input as a row of `patches` [pixels, depth], with depth = R * S * C / groups. Then
 *     y = patches w^T,      dw^T = patches^T dy,      dpatches = dy w,
 * and dx adds each row of dpatches back where its patch came from. Only a few hundred rows exist at
 * a time, so they stay in the cache. */
#include "backend/cpu/conv.h"
#include "backend/cpu/gemm.h"

#include <string.h>

typedef struct job {
    const rl_conv *conv;
    reel_dtype compute;
    int64_t height, width, channels, out_height, out_width;
    int64_t group_in, group_out, depth;
    int64_t chunk; /* pixels at a time */
    char *scratch;
    size_t patch_bytes, scratch_each;
    void *sums; /* dx, or each part's dw^T for each group; in the compute dtype */
} job;

/* Some output pixels of one image, for one group. */
typedef struct chunk {
    int64_t image, group, first, count;
    rl_matrix patches;
} chunk;

/* A stretch of output pixels in one row, seen through one tap of the kernel. Those from `begin` to
 * `end` read the image, from element `source` on; the others read padding. */
typedef struct stretch {
    int64_t row, count; /* in `patches` */
    int64_t column, begin, end, source;
} stretch;

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return RL_MIN(RL_MAX(value, low), high);
}

typedef void (*stretch_action)(const job *self, const chunk *at, const stretch *s);

static void for_each_tap(const job *self, const chunk *at, stretch s, stretch_action action) {
    const rl_window *window = &self->conv->window;
    int64_t p = (at->first + s.row) / self->out_width, q = (at->first + s.row) % self->out_width,
            step = window->stride[1];
    for (int64_t tap_w = 0; tap_w < window->size[1]; tap_w++) {
        int64_t w = q * step - window->padding[1] + tap_w * window->dilation[1];
        int64_t begin = clamp(rl_ceil_div(-w, step), 0, s.count),
                end = clamp(rl_ceil_div(self->width - w, step), begin, s.count);
        for (int64_t tap_h = 0; tap_h < window->size[0]; tap_h++) {
            int64_t h = p * window->stride[0] - window->padding[0] + tap_h * window->dilation[0];
            s.column = (tap_h * window->size[1] + tap_w) * self->group_in;
            s.begin = begin;
            s.end = h >= 0 && h < self->height ? end : begin;
            s.source =
                ((at->image * self->height + h) * self->width + w + begin * step) * self->channels +
                at->group * self->group_in;
            action(self, at, &s);
        }
    }
}

static void for_each_stretch(const job *self, const chunk *at, stretch_action action) {
    for (stretch s = {0}; s.row < at->count; s.row += s.count) {
        s.count =
            RL_MIN(at->count - s.row, self->out_width - (at->first + s.row) % self->out_width);
        for_each_tap(self, at, s, action);
    }
}

/* With one channel and stride 1, the patches are kept transposed: a stretch is then one run. */
static bool stretches_are_runs(const job *self) {
    return self->channels == 1 && self->conv->window.stride[1] == 1;
}

static void copy_stretch(const job *self, const chunk *at, const stretch *s) {
    int64_t size = (int64_t)reel_dtype_size(at->patches.dtype),
            from_step = self->conv->window.stride[1] * self->channels * size;
    size_t bytes = (size_t)(self->group_in * size);
    char *to = (char *)at->patches.data +
               (s->row * at->patches.row + s->column * at->patches.column) * size;
    int64_t to_step = at->patches.row * size;
    for (int64_t i = 0; i < s->begin; i++) memset(to + i * to_step, 0, bytes);
    for (int64_t i = s->end; i < s->count; i++) memset(to + i * to_step, 0, bytes);
    if (s->begin == s->end) return;
    const char *from = (const char *)self->conv->x.data + s->source * size;
    if (stretches_are_runs(self))
        memcpy(to + s->begin * to_step, from, (size_t)((s->end - s->begin) * size));
    else
        for (int64_t i = s->begin; i < s->end; i++, from += from_step)
            memcpy(to + i * to_step, from, bytes);
}

static void add_stretch(const job *self, const chunk *at, const stretch *s) {
    rl_lane_op add = rl_kernels_for(self->compute)->real_op[RL_ADD];
    for (int64_t i = s->begin; i < s->end; i++) {
        void *dx =
            rl_element(self->sums, self->compute,
                       s->source + (i - s->begin) * self->conv->window.stride[1] * self->channels);
        add(dx, dx, rl_submatrix(at->patches, s->row + i, s->column).data, NULL, self->group_in);
    }
}

static void run_chunk(const job *self, chunk at, int part) {
    const rl_conv *conv = self->conv;
    char *scratch = self->scratch + (size_t)part * self->scratch_each;
    rl_matrix y = {conv->y.data, conv->y.dtype, conv->y.layout.shape.dim[1], 1};
    y = rl_submatrix(y, at.image * self->out_height * self->out_width + at.first,
                     at.group * self->group_out);
    rl_matrix w = rl_submatrix((rl_matrix){conv->weight.data, conv->weight.dtype, self->depth, 1},
                               at.group * self->group_out, 0);
    rl_product product = {0};
    if (conv->pass == RL_CONV_INPUT_GRAD) {
        at.patches = (rl_matrix){scratch, self->compute, self->depth, 1};
        product.gemm = (rl_gemm){at.count, self->depth, self->group_out, y, w, at.patches};
        rl_cpu_product(&product, scratch + self->patch_bytes);
        for_each_stretch(self, &at, add_stretch);
        return;
    }
    at.patches = stretches_are_runs(self) ? (rl_matrix){scratch, conv->x.dtype, 1, self->chunk}
                                          : (rl_matrix){scratch, conv->x.dtype, self->depth, 1};
    for_each_stretch(self, &at, copy_stretch);
    if (conv->pass == RL_CONV_FORWARD) {
        product.gemm =
            (rl_gemm){at.count, self->group_out, self->depth, at.patches, rl_transposed(w), y};
    } else {
        rl_matrix dw = rl_submatrix((rl_matrix){self->sums, self->compute, self->group_out, 1},
                                    (part * conv->groups + at.group) * self->depth, 0);
        product.gemm = (rl_gemm){
            self->depth, self->group_out, at.count, rl_transposed(at.patches), y, dw, true};
    }
    rl_cpu_product(&product, scratch + self->patch_bytes);
}

static void run_part(const void *context, int part, int parts) {
    const job *self = context;
    int64_t pixels = self->out_height * self->out_width,
            per_image = rl_ceil_div(pixels, self->chunk);
    /* Patches overlap, so one part adds up all of an image's gradient. */
    int64_t unit = self->conv->pass == RL_CONV_INPUT_GRAD ? per_image : 1;
    rl_span span = rl_share(self->conv->x.layout.shape.dim[0] * per_image, unit, part, parts);
    for (int64_t i = span.begin; i < span.end; i++) {
        chunk at = {.image = i / per_image, .first = i % per_image * self->chunk};
        at.count = RL_MIN(pixels - at.first, self->chunk);
        for (; at.group < self->conv->groups; at.group++) run_chunk(self, at, part);
    }
}

/* Adds up the parts' [groups, depth, K / groups], and transposes that into the weight's layout. */
static void store_weight_gradient(const job *self, int parts) {
    const rl_view *weight = &self->conv->weight;
    int64_t count = rl_numel(&weight->layout.shape);
    rl_lane_op add = rl_kernels_for(self->compute)->real_op[RL_ADD];
    for (int part = 1; part < parts; part++)
        add(self->sums, self->sums, rl_element(self->sums, self->compute, part * count), NULL,
            count);
    reel_shape shape = REEL_SHAPE(self->conv->groups, self->group_out, self->depth);
    rl_view sums = {
        self->sums, self->compute, {shape, {self->depth * self->group_out, 1, self->group_out}}};
    rl_convert_all(&(rl_view){weight->data, weight->dtype, rl_row_major(&shape)}, &sums);
}

static job describe(const rl_conv *conv) {
    enum { PATCH_ELEMENTS = 1 << 15, MIN_CHUNK = 96, MAX_CHUNK = 1024 };
    const int64_t *x = conv->x.layout.shape.dim, *y = conv->y.layout.shape.dim;
    job self = {conv,
                rl_compute_dtype(conv->y.dtype),
                x[2],
                x[3],
                x[1],
                y[2],
                y[3],
                x[1] / conv->groups,
                y[1] / conv->groups};
    self.depth = conv->window.size[0] * conv->window.size[1] * self.group_in;
    self.chunk = RL_MIN(clamp(PATCH_ELEMENTS / self.depth, MIN_CHUNK, MAX_CHUNK), y[2] * y[3]);
    self.patch_bytes =
        (size_t)rl_round_up(self.chunk * self.depth * (int64_t)reel_dtype_size(self.compute), 64);
    int64_t longest = RL_MAX(RL_MAX(self.chunk, self.depth), self.group_out);
    self.scratch_each =
        self.patch_bytes + rl_product_scratch(longest, longest, longest, conv->y.dtype, false);
    return self;
}

void rl_conv_by_patches(rl_device *device, const rl_conv *conv) {
    job self = describe(conv);
    const rl_view *result = rl_conv_result(conv);
    int parts = rl_product_parts(conv->y.dtype,
                                 (double)rl_numel(&conv->y.layout.shape) * (double)self.depth);
    int64_t copies = conv->pass == RL_CONV_WEIGHT_GRAD ? parts : conv->pass == RL_CONV_INPUT_GRAD;
    size_t sum_bytes =
        (size_t)(copies * rl_numel(&result->layout.shape)) * reel_dtype_size(self.compute);
    bool in_place = conv->pass == RL_CONV_INPUT_GRAD && result->dtype == self.compute;
    rl_block *scratch =
        rl_block_take(device, (size_t)parts * self.scratch_each + (in_place ? 0 : sum_bytes));
    if (!scratch) return;
    self.scratch = scratch->data;
    self.sums = in_place ? result->data : self.scratch + (size_t)parts * self.scratch_each;
    memset(self.sums, 0, sum_bytes);
    rl_parallel(parts, run_part, &self);
    if (conv->pass == RL_CONV_WEIGHT_GRAD) store_weight_gradient(&self, parts);
    if (conv->pass == RL_CONV_INPUT_GRAD && !in_place)
        rl_convert_all(result, &(rl_view){self.sums, self.compute, result->layout});
    rl_block_give(scratch);
}
