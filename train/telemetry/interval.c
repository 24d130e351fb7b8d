#include "train/telemetry/interval.h"

#include "autograd/object.h"

#include "base/clock.h"
#include "base/heap.h"

#include <reel/dist.h>
#include <reel/ops.h>

rl_interval rl_interval_new(void) {
    reel_scope scope = reel_scope_open();
    reel_tensor zero = reel_materialize(reel_zeros(REEL_NO_DIMS, REEL_F64));
    rl_interval self = {reel_ok() ? zero : NULL, .rank = reel_world_rank()};
    rl_hold_handle(self.loss_sum);
    reel_scope_close(scope);
    return self;
}

void rl_interval_list_state(rl_interval *self, reel_visitor *visitor) {
    reel_visit_tensor(visitor, "loss_sum", self->loss_sum);
    reel_visit_f64(visitor, "count", &self->count);
    reel_visit_i64(visitor, "rank", &self->rank);
}

static void clear_sums(rl_interval *self) {
    reel_scope scope = reel_scope_open();
    reel_assign(self->loss_sum, reel_scalar(0));
    reel_scope_close(scope);
    self->count = 0;
    self->rank = reel_world_rank();
}

/* A rank that a checkpoint lacks is given rank 0's sums, which must not count twice. */
void rl_interval_restart(rl_interval *self, double opened) {
    if (self->rank != reel_world_rank()) clear_sums(self);
    *self = (rl_interval){self->loss_sum, self->count, self->rank, opened};
}

static void follow_to(rl_interval *self, reel_device device) {
    reel_device own = reel_device_of(self->loss_sum);
    if (own.kind == device.kind && own.index == device.index) return;
    reel_tensor moved = reel_to_device(self->loss_sum, device);
    if (!reel_ok()) return;
    rl_hold_handle(moved);
    rl_drop_handle(self->loss_sum);
    self->loss_sum = moved;
}

static void add_loss(rl_interval *self, reel_tensor loss, double count) {
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    follow_to(self, reel_device_of(loss));
    reel_tensor mean = reel_cast(reel_reshape(loss, REEL_NO_DIMS), REEL_F64);
    reel_assign(self->loss_sum, reel_add(self->loss_sum, reel_mul(mean, reel_scalar(count))));
    if (reel_scope_close(scope) == REEL_OK) self->count += count;
}

/* The mean of nothing is NaN, and must not spoil the sum. */
void rl_interval_add(rl_interval *self, const reel_telemetry_work *work) {
    if (work->loss && work->count > 0) add_loss(self, work->loss, (double)work->count);
    if (!reel_ok()) return;
    self->samples += (double)work->samples;
    self->flops += work->flops;
    self->waited += work->data_wait;
}

void rl_interval_end_step(rl_interval *self) {
    self->timed_steps++;
    self->last_samples = self->samples - self->samples_of_steps;
    self->samples_of_steps = self->samples;
}

static rl_totals combine(rl_totals a, rl_totals b) {
    return (rl_totals){a.loss_sum + b.loss_sum,  a.count + b.count,
                       a.samples + b.samples,    a.last_samples + b.last_samples,
                       a.flops + b.flops,        fmax(a.waited, b.waited),
                       fmax(a.memory, b.memory), fmax(a.peak_memory, b.peak_memory)};
}

/* One gather serves both sums and maxima, and fixes the order of the sums. */
static rl_totals over_ranks(rl_totals own) {
    int ranks = reel_world_size();
    if (ranks == 1) return own;
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    rl_totals *each = rl_calloc((size_t)ranks, sizeof *each), all = {0};
    reel_shape shape = REEL_SHAPE(sizeof own / sizeof(double));
    reel_copy_out(reel_all_gather(reel_from_array(&own, shape, REEL_F64)), each, REEL_F64, NULL);
    for (int i = 0; each && i < ranks; i++) all = combine(all, each[i]);
    free(each);
    reel_scope_close(scope);
    return all;
}

rl_totals rl_interval_close(rl_interval *self) {
    reel_device device = reel_device_of(self->loss_sum);
    rl_totals all = over_ranks((rl_totals){reel_item(self->loss_sum), self->count, self->samples,
                                           self->last_samples, self->flops, self->waited,
                                           (double)reel_memory(device, REEL_MEMORY_LIVE),
                                           (double)reel_memory(device, REEL_MEMORY_PEAK)});
    if (!reel_ok()) return all;
    clear_sums(self);
    rl_interval_restart(self, rl_seconds_now()); /* after the read, when the device has caught up */
    return all;
}
