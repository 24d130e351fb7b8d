/* Reductions, accumulated in f64 or i64 whatever the input. Tiles run along whichever is closer in
 * memory: the terms of one result, or many results side by side. */
#include "backend/cpu/tiles.h"

#include <math.h>
#include <string.h>

typedef struct job {
    rl_reduce_op op;
    rl_view x;       /* its layout walks the results */
    rl_layout terms; /* from a result's first term to the others */
    rl_view out;
    int64_t result_count, term_count;
    reel_dtype wide; /* of the accumulators */
    rl_lane_op combine;
    bool along_terms;
    rl_number *partial; /* if the parts divide the terms: each part's value for each result */
} job;

static const rl_number *load_wide(const job *self, const rl_layout *walk, int64_t offset,
                                  int64_t first, int64_t count, rl_number *buffer) {
    rl_view view = {rl_element(self->x.data, self->x.dtype, offset), self->x.dtype, *walk};
    reel_dtype compute = rl_compute_dtype(view.dtype);
    if (compute == self->wide) return rl_load_tile(&view, first, count, buffer);
    rl_tile narrow;
    rl_this_cpu.narrow->convert(buffer, self->wide, rl_load_tile(&view, first, count, &narrow),
                                compute, count);
    return buffer;
}

static void reset(const job *self, rl_number *values, int64_t count) {
    double start = self->op == RL_REDUCE_MAX   ? -INFINITY
                   : self->op == RL_REDUCE_MIN ? INFINITY
                                               : self->op == RL_REDUCE_PROD;
    rl_number identity = rl_convert_number((rl_number){.real = start}, REEL_F64, self->wide);
    for (int64_t i = 0; i < count; i++) values[i] = identity;
}

static rl_number reduce_one(const job *self, int64_t result, rl_span terms) {
    rl_number lanes[RL_TILE], buffer[RL_TILE];
    int64_t offset = rl_offset_at(&self->x.layout, result),
            width = RL_MAX(RL_MIN(terms.end - terms.begin, RL_TILE), 1);
    reset(self, lanes, width);
    for (int64_t first = terms.begin; first < terms.end; first += RL_TILE) {
        int64_t count = RL_MIN(terms.end - first, RL_TILE);
        self->combine(lanes, lanes, load_wide(self, &self->terms, offset, first, count, buffer),
                      NULL, count);
    }
    for (; width > 1; width -= width / 2)
        self->combine(lanes, lanes, lanes + width - width / 2, NULL, width / 2);
    return lanes[0];
}

static bool beats(const job *self, rl_number value, rl_number best) {
    bool highest = self->op == RL_REDUCE_ARGMAX;
    if (self->wide == REEL_I64)
        return highest ? value.integer > best.integer : value.integer < best.integer;
    if (isnan(value.real)) return !isnan(best.real);
    return highest ? value.real > best.real : value.real < best.real;
}

static rl_number find_extreme(const job *self, int64_t result) {
    rl_number buffer[RL_TILE], best = {0}, place = {.integer = 0};
    int64_t offset = rl_offset_at(&self->x.layout, result);
    for (int64_t first = 0; first < self->term_count; first += RL_TILE) {
        int64_t count = RL_MIN(self->term_count - first, RL_TILE);
        const rl_number *values = load_wide(self, &self->terms, offset, first, count, buffer);
        for (int64_t i = 0; i < count; i++) {
            if (first + i > 0 && !beats(self, values[i], best)) continue;
            best = values[i];
            place.integer = first + i;
        }
    }
    return place;
}

static bool adds_dense_rows(const job *self) {
    return (self->op == RL_REDUCE_SUM || self->op == RL_REDUCE_MEAN) && self->wide == REEL_F64 &&
           rl_is_one_run(&self->x.layout) && self->terms.shape.rank == 1;
}

/* `values` has room for a tile. */
static void reduce_tile(const job *self, int64_t first, int64_t count, rl_span terms,
                        rl_number *values) {
    if (self->op >= RL_REDUCE_ARGMAX) {
        for (int64_t i = 0; i < count; i++) values[i] = find_extreme(self, first + i);
    } else if (self->along_terms) {
        for (int64_t i = 0; i < count; i++) values[i] = reduce_one(self, first + i, terms);
    } else if (adds_dense_rows(self)) {
        rl_matrix all = {self->x.data, self->x.dtype, self->terms.stride[0], 1};
        rl_matrix rows = rl_submatrix(all, terms.begin, first);
        reset(self, values, rl_round_up(count, RL_MOST_LANES));
        rl_kernels_for(all.dtype)->add_rows(&values->real, &rows, terms.end - terms.begin, count);
    } else {
        rl_number buffer[RL_TILE];
        reset(self, values, count);
        for (int64_t term = terms.begin; term < terms.end; term++) {
            int64_t offset = rl_offset_at(&self->terms, term);
            self->combine(values, values,
                          load_wide(self, &self->x.layout, offset, first, count, buffer), NULL,
                          count);
        }
    }
}

static void store(const job *self, int64_t first, int64_t count, rl_number *values) {
    for (int64_t i = 0; self->op == RL_REDUCE_MEAN && i < count; i++)
        values[i].real /= (double)self->term_count;
    rl_tile narrow;
    reel_dtype held = self->op >= RL_REDUCE_ARGMAX ? REEL_I64 : self->wide;
    rl_this_cpu.narrow->convert(&narrow, rl_compute_dtype(self->out.dtype), values, held, count);
    rl_store_tile(&self->out, first, count, &narrow);
}

static void reduce_some_results(const void *context, int part, int parts) {
    const job *self = context;
    rl_span span = rl_share(self->result_count, self->along_terms ? 1 : 16, part, parts);
    for (int64_t first = span.begin; first < span.end; first += RL_TILE) {
        rl_number values[RL_TILE];
        int64_t count = RL_MIN(span.end - first, RL_TILE);
        reduce_tile(self, first, count, (rl_span){0, self->term_count}, values);
        store(self, first, count, values);
    }
}

static void reduce_some_terms(const void *context, int part, int parts) {
    const job *self = context;
    rl_number values[RL_TILE];
    reduce_tile(self, 0, self->result_count, rl_share(self->term_count, 16, part, parts), values);
    memcpy(self->partial + part * self->result_count, values,
           (size_t)self->result_count * sizeof *values);
}

static void reduce_by_terms(rl_device *device, job *self, int parts) {
    rl_block *scratch =
        rl_block_take(device, (size_t)(parts * self->result_count) * sizeof(rl_number));
    if (!scratch) return;
    rl_number *total = self->partial = scratch->data;
    rl_parallel(parts, reduce_some_terms, self);
    for (int part = 1; part < parts; part++)
        self->combine(total, total, total + part * self->result_count, NULL, self->result_count);
    store(self, 0, self->result_count, total);
    rl_block_give(scratch);
}

void rl_cpu_reduce(rl_device *device, rl_reduce_op op, const rl_view *x, const rl_view *out) {
    enum { SHORT_RUN = 16 };
    static const rl_opcode opcodes[] = {RL_ADD,     RL_ADD,     RL_MUL,    RL_MAXIMUM,
                                        RL_MINIMUM, RL_MAXIMUM, RL_MINIMUM};
    bool real = reel_dtype_is_float(x->dtype);
    job self = {.op = op, .wide = real ? REEL_F64 : REEL_I64};
    self.combine = (real ? rl_this_cpu.wide->real_op : rl_this_cpu.wide->integer_op)[opcodes[op]];
    rl_split_reduction(x, out, &self.x, &self.terms, &self.out);
    self.result_count = rl_numel(&out->layout.shape);
    self.term_count = rl_numel(&self.terms.shape);
    if (self.result_count == 0) return;
    self.along_terms = self.term_count > 2L * SHORT_RUN &&
                       (self.result_count < SHORT_RUN ||
                        rl_inner_stride(&self.terms) < rl_inner_stride(&self.x.layout));

    int parts = rl_parts_for(self.result_count * self.term_count);
    bool few_results =
        self.result_count <= (self.along_terms ? RL_MIN(4 * parts, RL_TILE) : RL_TILE);
    if (parts > 1 && few_results && op < RL_REDUCE_ARGMAX)
        reduce_by_terms(device, &self, parts);
    else
        rl_parallel(parts, reduce_some_results, &self);
}
