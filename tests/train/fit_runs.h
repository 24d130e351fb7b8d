/* A small run for the trainer's suites, and faults to put in its way. */
#ifndef TESTS_TRAIN_FIT_RUNS_H
#define TESTS_TRAIN_FIT_RUNS_H

#include "tests/io/scratch.h"
#include "tests/support/same_state.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

/* An epoch is batches of 8, 8 and 6. */
enum { SAMPLES = 22, BATCH = 8, FEATURES = 4, KINDS = 3, EPOCH = 3 };

/* What goes wrong, and what the callbacks have seen. */
static struct faults {
    int bad_reads, calls, validations, epochs, errors;
    int64_t nan_sample, stop_at, request_at;
    int request_at_call;
    reel_stop stop;
} faults;

static inline void read_sample(void *context, int64_t index, reel_sample sample) {
    (void)context;
    if (index == 13 && faults.bad_reads-- > 0) reel_fail(REEL_ERROR_IO, "the disk is away");
    if (faults.nan_sample && index == faults.nan_sample)
        reel_sample_set(sample, "x", reel_full(REEL_SHAPE(FEATURES), NAN, REEL_F32));
}

static inline reel_loader loader_of(int64_t size, int64_t batch, bool shuffle) {
    reel_tensor x = reel_to_device(reel_randn(REEL_SHAPE(size, FEATURES), REEL_F32), REEL_CPU);
    reel_dataset data = reel_dataset_of(x, reel_argmax(reel_slice(x, 1, 0, KINDS, 1), 1, false));
    return reel_loader_new(reel_dataset_map(data, read_sample, NULL), .batch_size = batch,
                           .shuffle = shuffle);
}

/* With a batch norm and dropout, so that buffers and the random stream matter. */
static inline reel_fit_options new_run(const char *checkpoint) {
    faults = (struct faults){0};
    reel_seed(1);
    reel_module net =
        reel_sequential(reel_nn_linear(FEATURES, 8), reel_nn_batch_norm(8), reel_nn_relu(),
                        reel_nn_dropout(0.2), reel_nn_linear(8, KINDS));
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = 0.05);
    reel_loader train = loader_of(SAMPLES, BATCH, true), test = loader_of(7, 3, true);
    return reel_fit_plan(.model = net, .loss = reel_fit_class_loss, .optim = adamw, .loader = train,
                         .validation = test, .epochs = 3, .checkpoint = checkpoint, .backoff = 0,
                         .progress = false);
}

static inline reel_fit_result fit(const reel_fit_options *how, reel_fit_end expected) {
    reel_fit_result result = reel_fit_with(how);
    if (expected != REEL_FIT_FAILED && expected != REEL_FIT_DIVERGED) assert_ok();
    assert_int_equal(result.end, expected);
    return result;
}

static inline void assert_same_file(const char *a, const char *b) {
    if (!file_holds(a, read_file(b))) fail_msg("%s is not %s", a, b);
}

static inline void step_by_hand(const reel_fit_options *how) {
    reel_batch batch = reel_loader_next(how->loader);
    reel_backward(reel_cross_entropy(reel_forward(how->model, batch.x), batch.y),
                  .count = batch.size);
    reel_optim_step(how->optim);
}

static inline void assert_close(reel_tensor a, reel_tensor b, double tolerance) {
    assert_true(reel_item(reel_max(reel_abs(reel_sub(a, b)), REEL_ALL_AXES, false)) <= tolerance);
}

static inline reel_tensor troubled_loss(void *model, reel_batch batch, reel_loss_details *details) {
    if (++faults.calls == faults.request_at_call) reel_stop_request(faults.stop);
    return reel_fit_class_loss(model, batch, details);
}

/* The log's lines, without what depends on the time or the allocator. A step whose line was not
 * foreseen, as at an early stop, need not have taken the gradients' norm. */
static inline json_t *curves_of(const char *path) {
    json_t *lines = json_array();
    for (char *rest = (char *)read_file(path).data, *text; *(text = strsep(&rest, "\n"));) {
        json_t *line = json_loads(text, 0, NULL), *value;
        const char *key;
        void *next;
        assert_non_null(line);
        json_object_foreach_safe(line, next, key, value) {
            if (strstr(key, "second") || strstr(key, "bytes") || strcmp(key, "time") == 0)
                json_object_del(line, key);
        }
        if (json_integer_value(json_object_get(line, "step")) % 2)
            json_object_del(line, "grad_norm");
        json_array_append_new(lines, line);
    }
    return lines;
}

#endif
