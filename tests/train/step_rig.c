#include "tests/train/step_rig.h"

#include "tests/support/same_state.h"

#include <string.h>

void arm(rig *self, site where, reel_status status, int spared, int faults) {
    self->status = status;
    self->spared = spared;
    self->faults = IS_UNLUCKY ? faults : 0;
    self->site = where;
}

void visit(rig *self, site where) {
    if (self->site == where && self->spared-- <= 0 && self->faults-- > 0)
        reel_fail(self->status, "bad luck");
}

static void read_sample(void *self, int64_t index, reel_sample sample) {
    visit(self, READER);
    reel_sample_set(sample, "x", reel_randn(REEL_SHAPE(FEATURES), REEL_F32));
    reel_sample_set(sample, "y", reel_full(REEL_NO_DIMS, (double)(index % CLASSES), REEL_I64));
}

/* The first layer's gradient comes last, when the later layers' buckets have gone. */
static reel_tensor in_backward(void *self, reel_tensor gradient) {
    (void)gradient;
    visit(self, BACKWARD);
    return NULL;
}

void build(rig *self, rig_design design) {
    *self = (rig){.design = design, .rng = reel_rng_new(7)};
    reel_use_rng(self->rng);
    reel_module first = reel_nn_linear(FEATURES, 32), last = reel_nn_linear(32, CLASSES);
    self->model = design.plain ? reel_sequential(first, reel_nn_tanh(), last)
                               : reel_sequential(first, reel_nn_batch_norm(32), reel_nn_tanh(),
                                                 reel_nn_dropout(0.25), last);
    if (design.format != REEL_AUTO)
        self->amp = reel_amp_new(.dtype = design.format, .model = self->model, .init_scale = 256,
                                 .growth_interval = 2);
    reel_params trained = reel_parameters(self->model);
    self->optim = design.by_rule ? reel_rmsprop(trained, .lr = 0.01)
                                 : reel_adamw(trained, .lr = 0.01,
                                              .clip_norm = design.unclipped ? INFINITY : 1);
    reel_data_parallel(self->model, self->optim, .bucket_bytes = 512,
                       .shard_optimizer = design.sharded);
    self->loader =
        reel_loader_new(reel_dataset_from(SAMPLES, read_sample, self), .batch_size = BATCH,
                        .shuffle = true, .prefetch = design.prefetch);
    reel_on_grad(reel_module_tensor(first, "weight"), in_backward, self);
    assert_ok();
}

reel_tensor loss_of(void *self, reel_batch batch, reel_loss_details *details) {
    const rig *run = self;
    details->output = reel_forward(run->model, batch.x);
    if (run->design.spread)
        reel_materialize(reel_ones(REEL_SHAPE(batch.size, run->design.spread), REEL_F32));
    visit(self, FORWARD);
    return reel_cross_entropy(details->output, batch.y);
}

reel_remedy note_failure(void *self, const reel_failure *failure) {
    rig *run = self;
    run->failures++;
    run->last = *failure;
    run->waited += failure->wait;
    snprintf(run->message, sizeof run->message, "%s", failure->message);
    return run->overrules ? run->answer : failure->remedy;
}

reel_step_report take_steps(rig *self, int count) {
    reel_step_report report = {0};
    for (int i = 0; i < count; i++) {
        reel_scope scope = reel_scope_open();
        reel_use_rng(self->rng);
        report = reel_stepper_step(self->stepper);
        reel_scope_close(scope);
    }
    return report;
}

void leave_room(size_t bytes) {
    reel_device device = test_device();
    if (IS_UNLUCKY) reel_set_memory_limit(device, reel_memory(device, REEL_MEMORY_LIVE) + bytes);
}

void assert_same_run(const rig *a, const rig *b) {
    assert_ok();
    reel_set_memory_limit(test_device(), SIZE_MAX);
    assert_same_state(a->model, b->model);
    assert_same_state(a->optim, b->optim);
    assert_same_state(a->loader, b->loader);
    assert_same_state(a->rng, b->rng);
    if (a->amp) assert_same_state(a->amp, b->amp);
    reel_params all = reel_parameters(a->model);
    for (int i = 0; i < reel_params_count(all); i++) assert_null(reel_grad(reel_params_at(all, i)));
}

static const char *awaited;
static int heard;

static void hear(void *context, reel_log_level level, const char *message) {
    (void)context;
    if (level == REEL_LOG_WARNING && strstr(message, awaited)) heard++;
}

void listen_for(const char *words) {
    awaited = words;
    heard = 0;
    reel_set_logger(hear, NULL);
}

int times_heard(void) { return heard; }

reel_checkpoint checkpoint_of(const rig *self) {
    reel_use_rng(self->rng);
    return reel_checkpoint_new("run.h5", .model = self->model, .optim = self->optim,
                               .amp = self->amp, .loader = self->loader);
}
