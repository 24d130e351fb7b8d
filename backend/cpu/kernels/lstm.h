/* An LSTM step's gates, forward or backward, in one pass. */
#include "backend/cpu/kernels/exponential.h"

INLINE vec logistic(vec x) { return 1 / (1 + vector_exp(-x)); }

/* `place` is in c, and `first` in z, where the next gate lies `width` further on. */
INLINE void gates_at(const rl_lstm_gates *job, int64_t width, int64_t first, int64_t place,
                     int64_t left) {
    vec z[RL_LSTM_GATES], c = load_some(job->c.data, REAL_DTYPE, place, left);
    UNROLL for (int gate = 0; gate < RL_LSTM_GATES; gate++) z[gate] =
        load_some(job->z.data, REAL_DTYPE, first + gate * width, left);
    vec i = logistic(z[RL_INPUT_GATE]), f = logistic(z[RL_FORGET_GATE]);
    vec g = vector_tanh(z[RL_CELL_GATE]), o = logistic(z[RL_OUTPUT_GATE]);
    vec next_c = multiply_add(f, c, i * g), shown = vector_tanh(next_c);
    if (!job->d_z.data) {
        store_some(job->next_c.data, REAL_DTYPE, place, left, next_c);
        store_some(job->next_h.data, REAL_DTYPE, place, left, o * shown);
        return;
    }
    vec d_h = load_some(job->next_h.data, REAL_DTYPE, place, left);
    vec d_next =
        load_some(job->next_c.data, REAL_DTYPE, place, left) + d_h * o * (1 - shown * shown);
    vec d_z[] = {[RL_INPUT_GATE] = d_next * g * (i * (1 - i)),
                 [RL_FORGET_GATE] = d_next * c * (f * (1 - f)),
                 [RL_CELL_GATE] = d_next * i * (1 - g * g),
                 [RL_OUTPUT_GATE] = d_h * shown * (o * (1 - o))};
    UNROLL for (int gate = 0; gate < RL_LSTM_GATES; gate++)
        store_some(job->d_z.data, REAL_DTYPE, first + gate * width, left, d_z[gate]);
    store_some(job->d_c.data, REAL_DTYPE, place, left, d_next * f);
}

static void gates_part(const void *context, int part, int parts) {
    const rl_lstm_gates *job = context;
    const reel_shape *shape = &job->c.layout.shape;
    int64_t width = shape->dim[shape->rank - 1];
    rl_span rows = rl_share(rl_numel(shape) / width, 1, part, parts);
    for (int64_t row = rows.begin; row < rows.end; row++)
        for (int64_t i = 0; i < width; i += LANES)
            gates_at(job, width, RL_LSTM_GATES * row * width + i, row * width + i, width - i);
}

static void lstm_gates(const rl_lstm_gates *job) {
    rl_parallel(rl_parts_for(2 * rl_numel(&job->z.layout.shape)), gates_part, job);
}
