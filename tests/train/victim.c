/* A hand-written loop under a watchdog and a stop, to which something happens in step 3, on the
 * last rank. Usage: victim CHECKPOINT FAULT */
#include "base/place.h"
#include "tests/support/leaping_clock.h"
#include "train/signals.h"

#include <pthread.h>
#include <reel/reel.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 20, UNLUCKY_STEP = 3 };

static const char *fault;
static int64_t step;
/* Its limits are short, so its clock starts only once there is no way on. */
static reel_watchdog impatient;

static bool is_planned(const char *name) { return strcmp(fault, name) == 0; }
static bool is_last_rank(void) { return reel_world_rank() == reel_world_size() - 1; }
static bool strikes(const char *name) {
    return is_planned(name) && step == UNLUCKY_STEP && is_last_rank();
}

static void watch_impatiently(void) {
    reel_watchdog_step(impatient, step);
    reel_watchdog_phase(impatient, "learning");
    if (is_planned("save")) reel_watchdog_save(impatient);
}

static void *watch_once_waiting(void *unused) {
    while (!rl_this_process.waiting_at) usleep(1000);
    watch_impatiently();
    return unused;
}

/* With the streams' locks held, as by a thread that is stuck in printf. */
static void hang(void) {
    if (!is_planned("deaf")) watch_impatiently();
    flockfile(stderr);
    flockfile(stdout);
    for (;;) pause();
}

/* Tells the test whom to signal. */
static void announce(pid_t target) {
    FILE *file = fopen("ready.tmp", "w");
    if (!file || fprintf(file, "%d", (int)target) < 0 || fclose(file) ||
        rename("ready.tmp", "ready"))
        abort();
}

static void trap_forward(reel_op_call *call) {
    if (strikes("deaf")) announce(getpid());
    if (strikes("forward") || strikes("deaf")) hang();
    call->out[0] = reel_mul(call->in[0], reel_scalar(1));
}

static void trap_backward(reel_op_call *call) {
    if (strikes("backward")) hang();
    call->grad_in[0] = call->grad_out[0];
}

static reel_tensor trap(reel_tensor x) {
    static const reel_op op = {sizeof op, "trap", trap_forward, trap_backward};
    return reel_apply(&op, NULL, &x, 1);
}

typedef struct run {
    reel_module net;
    reel_optim optim;
    reel_amp amp;
    reel_loader data;
} run;

static void build(void *context, reel_dtype precision) {
    run *self = context;
    self->net = reel_sequential(reel_nn_linear(4, 8),
                                reel_sequential(reel_nn_relu(), reel_nn_function(trap)),
                                reel_nn_dropout(0.25), reel_nn_linear(8, 3));
    self->amp = reel_amp_new(.dtype = precision);
    self->optim = reel_adamw(reel_parameters(self->net), .lr = 1e-2);
    reel_data_parallel(self->net, self->optim);
}

/* Left to itself, rank 0 would choose fp32. The last rank fails in fp16, and is slow in fp32. */
static void handicap(reel_dtype precision) {
    if (precision == REEL_F16 && is_last_rank()) reel_fail(REEL_ERROR_MEMORY, "no room");
    if (precision == REEL_F32 && is_last_rank()) leap(2L * HOUR);
    if (precision == REEL_BF16 && !is_last_rank()) leap(HOUR);
}

static reel_tensor take_step(void *context) {
    const run *self = context;
    reel_autocast(self->amp);
    if (is_planned("benchmark") && step == 0) handicap(reel_amp_dtype(self->amp));
    reel_batch batch = reel_loader_next(self->data);
    reel_tensor loss = reel_cross_entropy(reel_forward(self->net, batch.x), batch.y);
    reel_amp_backward(self->amp, loss);
    reel_amp_step(self->amp, self->optim);
    return loss;
}

/* As in `train 2>&1 | tee log`, where Ctrl-C ends tee too. */
static void lose_reader_to_interrupt(void) {
    int ends[2];
    if (pipe(ends) != 0 || close(ends[0]) != 0 || dup2(ends[1], STDERR_FILENO) < 0) abort();
    raise(SIGINT);
}

static void await_fate(void) {
    if (step != UNLUCKY_STEP) return;
    if (strikes("unread")) lose_reader_to_interrupt();
    if (strikes("signal")) announce(getpid());
    if (strikes("signal-launcher")) announce(getppid());
    while ((strikes("signal") || is_planned("signal-launcher")) && !rl_signal_caught())
        usleep(1000);
    if (strikes("budget")) leap(6L * HOUR);
    pthread_t thread;
    if (is_planned("forward") && !is_last_rank() &&
        pthread_create(&thread, NULL, watch_once_waiting, NULL) != 0)
        abort();
}

static void list_nothing(void *context, reel_visitor *visitor) {
    (void)context, (void)visitor;
    if (is_planned("save") && step > 0) hang();
}

static reel_choice choose(const char *path, run *self) {
    if (!is_planned("benchmark"))
        return reel_choose(.device = "cpu", .precision = "fp32", .checkpoint = path);
    return reel_choose(.device = "cpu", .precision = "fp16,fp32,bf16", .checkpoint = path,
                       .build = build, .step = take_step, .context = self, .preserve = self->data,
                       .warmup_steps = 0, .timed_steps = 1);
}

static void train(run *self, reel_checkpoint checkpoint, reel_stop stop) {
    reel_watchdog watchdog = reel_watchdog_new();
    impatient = reel_watchdog_new(.step_seconds = 0.1, .save_seconds = 0.05, .warmup_seconds = 0);
    while (reel_loader_steps(self->data) < STEPS && !reel_stop_due(stop) && reel_ok()) {
        reel_scope scope = reel_scope_open();
        step = reel_loader_steps(self->data) + 1;
        reel_watchdog_step(watchdog, step);
        reel_watchdog_phase(watchdog, "learning");
        await_fate();
        take_step(self);
        reel_scope_close(scope);
        if (is_planned("forward") && step == UNLUCKY_STEP - 1) reel_checkpoint_save(checkpoint);
    }
    reel_watchdog_save(watchdog);
    reel_checkpoint_save(checkpoint);
    reel_watchdog_rest(watchdog);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    fault = argv[2];
    signal(SIGINT, SIG_DFL); /* the suite may be running in a shell's background */
    signal(SIGPIPE, SIG_DFL);
    reel_scope all = reel_scope_open();
    reel_join_world(.timeout = 120);
    reel_stop stop = reel_stop_new(.catch_signals = true, .budget_seconds = 10 * HOUR);
    reel_dataset set = reel_dataset_of(reel_randn(REEL_SHAPE(50, 4), REEL_F32),
                                       reel_randint(REEL_SHAPE(50), 0, 3));
    run self = {.data = reel_loader_new(set, .batch_size = 8, .shuffle = true)};
    reel_choice choice = choose(argv[1], &self);
    build(&self, reel_choice_precision(choice));
    reel_checkpoint checkpoint = reel_checkpoint_new(
        argv[1], .model = self.net, .optim = self.optim, .amp = self.amp, .loader = self.data);
    reel_checkpoint_add(checkpoint, REEL_CHOICE_NAME, choice);
    reel_checkpoint_add(checkpoint, "nothing", reel_stateful_new(list_nothing, NULL));
    reel_checkpoint_resume(checkpoint);
    printf("rank %d starts at step %d in %s\n", reel_world_rank(),
           (int)reel_loader_steps(self.data),
           reel_precision_name(reel_choice_precision(choice), true));
    train(&self, checkpoint, stop);
    bool stopped = reel_stop_why(stop) != REEL_STOP_NONE;
    if (reel_scope_close(all) != REEL_OK) return 1;
    return stopped ? REEL_EXIT_REQUEUE : 0;
}
