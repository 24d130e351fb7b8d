/* Whichever allocation of a whole program fails, the error says so and nothing is left half done.
 */
#include "tests/api/allocations.h"
#include "tests/api/checksum.h"
#include "tests/io/scratch.h"

#include <limits.h>
#include <string.h>

/* An epoch has two batches, so the save is in the middle of the second. */
enum { SAMPLES = 4, BATCH = 2, SAVED_STEP = 3, LAST_STEP = 4 };

typedef struct run {
    reel_module net;
    reel_optim optim;
    reel_amp amp;
    reel_loader loader;
    reel_checkpoint checkpoint;
} run;

/* Checksums of a run's state. A step that fails may have taken its batch and its random numbers,
 * but the model, the optimizer and the loss scale move together. */
typedef struct checksums {
    uint32_t trained, loader, rng;
} checksums;

typedef struct attempt {
    ration ration;
    int last_step;
    bool lacks_room_for_a_message;
    int steps; /* that were applied, or loaded */
    bool built, broke_a_step, tried_to_save, names_memory;
    reel_status status, saved;
    checksums state;
} attempt;

typedef struct half {
    void *(*program)(void *attempt);
    int last_step;
    bytes file_before;
} half;

static checksums unbroken[LAST_STEP + 1];
static bytes older_file, saved_file;

static run build(void) {
    run self;
    reel_seed(0);
    self.net = reel_sequential(reel_nn_linear(3, 2), reel_nn_relu(), reel_nn_dropout(0.25));
    self.amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 8, .growth_interval = 2);
    self.optim = reel_adamw(reel_parameters(self.net), .lr = 0.1, .clip_norm = 1);
    reel_cosine_lr(self.optim, 10);
    reel_tensor x = reel_randn(REEL_SHAPE(SAMPLES, 3), REEL_F32);
    reel_dataset data = reel_dataset_of(x, reel_randint(REEL_SHAPE(SAMPLES), 0, 2));
    self.loader = reel_loader_new(data, .batch_size = BATCH, .shuffle = true);
    self.checkpoint = reel_checkpoint_new("run.h5", .model = self.net, .optim = self.optim,
                                          .amp = self.amp, .loader = self.loader);
    return self;
}

static bool train_step(const run *self) {
    reel_scope scope = reel_scope_open();
    reel_batch batch = reel_loader_next(self->loader);
    reel_autocast(self->amp);
    reel_amp_backward(self->amp, reel_cross_entropy(reel_forward(self->net, batch.x), batch.y));
    bool applied = reel_amp_step(self->amp, self->optim);
    reel_scope_close(scope);
    return applied;
}

static void train_to_the_end(const run *self, attempt *result) {
    if (!reel_ok()) return;
    while (result->steps < result->last_step && train_step(self)) result->steps++;
    result->broke_a_step = result->steps < result->last_step;
}

static checksums state_of(const run *self) {
    uint32_t model = add_to_checksum(1, self->net);
    return (checksums){add_to_checksum(add_to_checksum(model, self->optim), self->amp),
                       add_to_checksum(1, self->loader), add_to_checksum(1, reel_current_rng())};
}

static void *finish(const run *self, attempt *result) {
    use_ration(NULL);
    result->status = reel_error_status();
    result->names_memory = strstr(reel_error_message(), "memory") != NULL;
    reel_clear_error();
    if (result->built) result->state = state_of(self);
    return NULL;
}

/* A thread's first error allocates that, which would follow every refusal. */
static void make_room_for_a_message(void) {
    reel_fail(REEL_ERROR_ARGUMENT, "nothing is wrong");
    reel_clear_error();
}

static run start(attempt *result) {
    if (!result->lacks_room_for_a_message) make_room_for_a_message();
    reel_set_threads(1);
    use_ration(&result->ration);
    run self = build();
    result->built = reel_ok();
    return self;
}

/* The program stops after its save and is started again, so the two halves are swept apart. Each
 * has a thread of its own, whose end lets go of all that it made. */
static void *train_and_save(void *context) {
    attempt *result = context;
    run self = start(result);
    train_to_the_end(&self, result);
    result->tried_to_save = reel_ok();
    result->saved = reel_checkpoint_save(self.checkpoint);
    return finish(&self, result);
}

static void *resume_and_train(void *context) {
    attempt *result = context;
    run self = start(result);
    if (reel_checkpoint_resume(self.checkpoint)) result->steps = SAVED_STEP;
    train_to_the_end(&self, result);
    return finish(&self, result);
}

static void record_unbroken_run(void) {
    for (int step = 0; step <= LAST_STEP; step++) {
        attempt result = {{.allowed = INT_MAX}, step};
        assert_null(run_afresh(train_and_save, &result));
        assert_int_equal(result.saved, REEL_OK);
        assert_int_equal(result.steps, step);
        assert_true(step == 0 || result.state.trained != unbroken[step - 1].trained);
        unbroken[step] = result.state;
        if (step == 1) older_file = read_file("run.h5");
        if (step == SAVED_STEP) saved_file = read_file("run.h5");
    }
}

static const char *fault_in_report(const attempt *result) {
    reel_status status = result->status != REEL_OK ? result->status : result->saved;
    if (status == REEL_OK) return result->steps == result->last_step ? NULL : "it stopped quietly";
    if (status != REEL_ERROR_MEMORY) return "the status is not REEL_ERROR_MEMORY";
    return result->status == REEL_OK || result->names_memory ? NULL : "the message omits memory";
}

static const char *fault_in_state(const attempt *result) {
    if (!result->built) return NULL;
    const checksums *is = &result->state, *whole = &unbroken[result->steps];
    if (is->trained != whole->trained) return "an update or a load was half applied";
    const checksums *next = whole + result->broke_a_step;
    if (is->loader != whole->loader && is->loader != next->loader) return "the loader is astray";
    return is->rng == whole->rng || is->rng == next->rng ? NULL : "the random stream is astray";
}

/* A save that fails leaves the old file or the new one. */
static const char *fault_in_files(const attempt *result, bytes before) {
    if (count_files(".") != 1) return "a temporary file was left";
    if (!result->tried_to_save) return file_holds("run.h5", before) ? NULL : "the file changed";
    if (file_holds("run.h5", saved_file)) return NULL;
    return result->saved != REEL_OK && file_holds("run.h5", before) ? NULL
                                                                    : "the save is not whole";
}

static void check_attempt(const attempt *result, const char *left_live, bytes file_before) {
    const char *fault = fault_in_report(result);
    if (!fault) fault = fault_in_state(result);
    if (!fault) fault = fault_in_files(result, file_before);
    int index = result->ration.allowed, last_step = result->last_step;
    if (fault) fail_msg("allocation %d on the way to step %d: %s", index, last_step, fault);
    if (left_live)
        fail_msg("allocation %d on the way to step %d: a live %s", index, last_step, left_live);
}

/* Returns how many allocations it asked for. */
static int try_half(const half *part, ration given) {
    attempt result = {given, part->last_step};
    check_attempt(&result, run_afresh(part->program, &result), part->file_before);
    if (result.tried_to_save) write_file("run.h5", part->file_before);
    return result.ration.asked;
}

/* Refuses each allocation once, and then with all that follow it. If none followed, that would be
 * the same run again. Returns how many there are when none is refused. */
static int sweep(const half *part, resource of) {
    write_file("run.h5", part->file_before);
    for (int allowed = 0;; allowed++) {
        int asked = try_half(part, (ration){of, allowed});
        if (asked <= allowed) return asked;
        if (asked > allowed + 1) try_half(part, (ration){of, allowed, .for_good = true});
    }
}

static void refuse_each_in_turn(resource of) {
    record_unbroken_run();
    int to_save = sweep(&(half){train_and_save, SAVED_STEP, older_file}, of);
    int to_resume = sweep(&(half){resume_and_train, LAST_STEP, saved_file}, of);
    print_message("%d and %d allocations\n", to_save, to_resume);
    assert_true(to_save > 50 && to_resume > 50);
}

/* What is allocated only once, such as the table of handles. So this test comes first. */
TEST(the_first_allocations_of_a_process_may_fail) {
    for (int allowed = 0; allowed < 16; allowed++) {
        attempt result = {{HOST_MEMORY, allowed, .for_good = true},
                          .lacks_room_for_a_message = true};
        assert_null(run_afresh(train_and_save, &result));
        assert_int_equal(result.status, REEL_ERROR_MEMORY);
        assert_true(result.names_memory);
    }
}

TEST(any_host_allocation_may_fail) { refuse_each_in_turn(HOST_MEMORY); }
TEST(any_block_may_be_refused) { refuse_each_in_turn(TENSOR_BLOCKS); }

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(the_first_allocations_of_a_process_may_fail),
        FILE_CASE(any_host_allocation_may_fail),
        FILE_CASE(any_block_may_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
