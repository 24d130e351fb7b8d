#include "timing.h"

#include "clock.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 8, MIN_WARM_UP_STEPS = 3, MIN_BURSTS = 5, MAX_BURSTS = 100 };

typedef struct trainer {
    const workload *work;
    reel_module model;
    reel_optim optim;
    reel_amp amp;
    reel_batch batches[BATCHES];
    int64_t steps;
} trainer;

static void train(trainer *run) {
    reel_autocast(run->amp);
    reel_batch batch = run->batches[run->steps % BATCHES];
    reel_amp_backward(run->amp, run->work->loss(reel_forward(run->model, batch.x), batch.y));
    reel_amp_step(run->amp, run->optim);
}

static void step(trainer *run) {
    reel_scope scope = reel_scope_open();
    if (run->work->pass)
        run->work->pass(run->model, run->batches[0]);
    else
        train(run);
    run->steps++;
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

/* The same steps through reel_fit. A burst is whole lines of its logs, so that their cost counts.
 * Plain steps follow each, since the machine's speed drifts by more than the trainer costs. */

enum { STEPS_TO_A_LINE = 50 };

typedef struct stopwatch {
    int64_t steps; /* to a burst */
    trainer *run;
    double started, bursts[MAX_BURSTS], ratios[MAX_BURSTS];
    int count;
} stopwatch;

/* The loader only counts samples, since the plain steps pay for no loading either. */
static reel_tensor next_loss(void *context, reel_batch counted, reel_loss_details *details) {
    (void)counted, (void)details;
    trainer *run = context;
    reel_batch batch = run->batches[run->steps++ % BATCHES];
    return run->work->loss(reel_forward(run->model, batch.x), batch.y);
}

/* The first step opens the logs, and is not timed. */
static void watch_step(void *context, reel_fit_event *event) {
    stopwatch *watch = context;
    if ((event->step - 1) % watch->steps != 0) return;
    reel_synchronize(reel_default_device());
    if (event->step > 1) {
        double each = (seconds_now() - watch->started) / (double)watch->steps;
        watch->ratios[watch->count] = each / time_burst(watch->run, watch->steps);
        watch->bursts[watch->count++] = each;
    }
    watch->started = seconds_now();
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void fit_with_logs(trainer *run, stopwatch *watch, int64_t steps) {
    char folder[PATH_MAX], file[PATH_MAX + 16];
    snprintf(folder, sizeof folder, "%s/reel-bench-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    bool has_folder = mkdtemp(folder);
    if (!has_folder) reel_fail(REEL_ERROR_IO, "cannot make %s: %s", folder, strerror(errno));
    snprintf(file, sizeof file, "%s/run.jsonl", folder);
    int64_t size = run->batches[0].size;
    reel_dataset samples = reel_dataset_of(
        reel_to_device(reel_zeros(REEL_SHAPE(size * 1000), REEL_U8), REEL_CPU), NULL);
    reel_fit(.model = run->model, .loss = next_loss, .context = run, .optim = run->optim,
             .amp = run->amp, .steps = steps, .split = false, .jsonl = file, .tensorboard = folder,
             .loader = reel_loader_new(samples, .batch_size = size, .sharding = REEL_UNSHARDED),
             .log_steps = STEPS_TO_A_LINE, .stop = reel_stop_new(), .watchdog = reel_watchdog_new(),
             .on_step = watch_step, .callback_context = watch);
    if (has_folder) nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

static double median_step_of_trainer(trainer *run, double seconds, double *ratio) {
    double lines = seconds / fmax(warm_up(run, seconds / 4), 1e-7) / (2 * STEPS_TO_A_LINE);
    stopwatch watch = {STEPS_TO_A_LINE * (int64_t)fmax(1, lines / MAX_BURSTS), run};
    fit_with_logs(run, &watch, 1 + watch.steps * (int64_t)fmax(1, fmin(lines, MAX_BURSTS)));
    if (watch.count == 0) return NAN;
    *ratio = median(watch.ratios, watch.count);
    return median(watch.bursts, watch.count);
}

static double seconds_of_a_step(trainer *run, const timing_plan *plan, double *trainer_ratio) {
    if (plan->first_step) return time_burst(run, 1);
    return plan->trainer ? median_step_of_trainer(run, plan->seconds, trainer_ratio)
                         : median_step(run, plan->seconds);
}

static trainer prepare(const timing_plan *plan) {
    const workload *work = plan->work;
    trainer run = {.work = work, .model = work->model(plan->size)};
    if (work->pass) {
        if (work->random_batch) run.batches[0] = work->random_batch(plan->size);
        return run;
    }
    run.amp = reel_amp_new(.dtype = plan->precision, .master_weights = plan->master_weights,
                           .model = run.model);
    run.optim = work->optimizer(reel_parameters(run.model));
    /* Batch norms stay local, as they do in the peer's DistributedDataParallel. */
    reel_data_parallel(run.model, run.optim, .shard_optimizer = plan->shard_optimizer,
                       .bf16_transfer = plan->bf16_transfer, .sync_batch_norm = false);
    for (int i = 0; i < BATCHES; i++) run.batches[i] = work->random_batch(plan->size);
    return run;
}

timing time_steps(const timing_plan *plan) {
    reel_scope scope = reel_scope_open();
    reel_reset_peak_memory(reel_default_device());
    trainer run = prepare(plan);

    double flops_before = reel_flops();
    timing result = {0};
    result.ms = 1e3 * seconds_of_a_step(&run, plan, &result.trainer_ratio);
    result.flops = (reel_flops() - flops_before) / fmax((double)run.steps, 1);
    result.peak_bytes = reel_memory(reel_default_device(), REEL_MEMORY_PEAK);
    result.parameters = reel_params_numel(reel_parameters(run.model));
    if (run.optim) {
        result.buckets = reel_buckets(run.optim, REEL_BUCKETS);
        result.bucket_bytes = reel_buckets(run.optim, REEL_BUCKET_BYTES);
    }
    reel_scope_close(scope);
    return result;
}
