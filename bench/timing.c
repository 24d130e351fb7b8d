#include "timing.h"

#include "clock.h"

#include <stdlib.h>

enum { BATCHES = 8, MIN_WARM_UP_STEPS = 3, MIN_BURSTS = 5, MAX_BURSTS = 100 };

typedef struct trainer {
    const workload *work;
    reel_module model;
    reel_optim optim;
    reel_amp amp;
    reel_batch batches[BATCHES];
    int64_t steps;
} trainer;

static void step(trainer *run) {
    reel_scope scope = reel_scope_open();
    reel_autocast(run->amp);
    reel_batch batch = run->batches[run->steps++ % BATCHES];
    reel_amp_backward(run->amp, run->work->loss(reel_forward(run->model, batch.x), batch.y));
    reel_amp_step(run->amp, run->optim);
    reel_scope_close(scope);
}

/* Seconds per step. The device is waited for only at the end, so its queue can stay full.
 * It is the mean over the ranks, so that all that is decided from it is decided alike. */
static double time_burst(trainer *run, int64_t steps) {
    double start = seconds_now();
    for (int64_t i = 0; i < steps && reel_ok(); i++) step(run);
    reel_synchronize(reel_default_device());
    return reel_sum_over_ranks(seconds_now() - start) / reel_world_size() / (double)steps;
}

/* Fills the caches of memory and plans, and returns the seconds of the fastest step. */
static double warm_up(trainer *run, double seconds) {
    time_burst(run, 1); /* waits for the set-up and compiles, which must not use up the warm-up */
    double fastest = INFINITY;
    for (int i = 0; reel_ok() && (i < MIN_WARM_UP_STEPS || seconds > 0); i++) {
        double time = time_burst(run, 1);
        fastest = fmin(fastest, time);
        seconds -= time;
    }
    return fastest;
}

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double median_step(trainer *run, double seconds) {
    double estimate = fmax(warm_up(run, seconds / 4), 1e-7); /* a coarse clock can read 0 */
    int64_t steps = (int64_t)fmax(1, seconds / MAX_BURSTS / estimate);
    double bursts[MAX_BURSTS];
    int count = 0;
    while (count < MIN_BURSTS || (count < MAX_BURSTS && seconds > 0)) {
        bursts[count] = time_burst(run, steps);
        seconds -= bursts[count++] * (double)steps;
    }
    return median(bursts, count);
}

timing time_steps(const timing_plan *plan) {
    const workload *work = plan->work;
    reel_scope scope = reel_scope_open();
    reel_reset_peak_memory(reel_default_device());
    trainer run = {.work = work, .model = work->model()};
    run.amp = reel_amp_new(.dtype = plan->precision, .master_weights = plan->master_weights,
                           .model = run.model);
    run.optim = work->optimizer(reel_parameters(run.model));
    /* Batch norms stay local, as they do in the peer's DistributedDataParallel. */
    reel_data_parallel(run.model, run.optim, .shard_optimizer = plan->shard_optimizer,
                       .bf16_transfer = plan->bf16_transfer, .sync_batch_norm = false);
    for (int i = 0; i < BATCHES; i++) run.batches[i] = work->random_batch();

    double flops_before = reel_flops();
    timing result = {
        .ms = 1e3 * (plan->first_step ? time_burst(&run, 1) : median_step(&run, plan->seconds))};
    result.flops = (reel_flops() - flops_before) / fmax((double)run.steps, 1);
    result.peak_bytes = reel_memory(reel_default_device(), REEL_MEMORY_PEAK);
    result.buckets = reel_buckets(run.optim, REEL_BUCKETS);
    result.bucket_bytes = reel_buckets(run.optim, REEL_BUCKET_BYTES);
    reel_scope_close(scope);
    return result;
}
