/* Choosing a device and a precision. tests/cuda/test_choice.c has the choice among GPUs. */
#include "backend/cpu/quota.h"
#include "machine/host.h"
#include "tests/io/scratch.h"
#include "tests/support/leaping_clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MIB ((size_t)1 << 20)

typedef struct job {
    reel_loader data;
    reel_module net;
    reel_optim optim;
    reel_dtype precision, fast, failing, diverging;
    int builds;
} job;

static void build(void *context, reel_dtype precision) {
    job *self = context;
    self->precision = precision;
    self->builds++;
    self->net = reel_nn_linear(2, 1);
    self->optim = reel_sgd(reel_parameters(self->net), .lr = 0.1);
}

static reel_tensor take_step(void *context) {
    const job *self = context;
    if (self->precision == self->failing) reel_fail(REEL_ERROR_MEMORY, "no room");
    if (self->precision != self->fast) leap(HOUR);
    reel_tensor loss =
        reel_sum(reel_forward(self->net, reel_loader_next(self->data).x), REEL_ALL_AXES, false);
    reel_backward(loss);
    reel_optim_step(self->optim);
    return self->precision == self->diverging ? reel_div(loss, reel_scalar(0)) : loss;
}

#define BENCHMARK(self) \
    .build = build, .step = take_step, .context = &(self), .timed_steps = 1, .warmup_steps = 1

static void save(reel_choice choice) {
    reel_checkpoint run = reel_checkpoint_new("run.h5", .keep = 2);
    reel_checkpoint_add(run, REEL_CHOICE_NAME, choice);
    assert_int_equal(reel_checkpoint_save(run), REEL_OK);
}

static void assert_chose(reel_choice choice, const char *device) {
    assert_ok();
    assert_string_equal(reel_device_name(reel_choice_device(choice)), device);
    assert_string_equal(reel_device_name(reel_default_device()), device);
}

static void list_claim(void *context, reel_visitor *visitor) {
    int64_t *values = context;
    reel_visit_i64(visitor, "device_kind", &values[0]);
    reel_visit_i64(visitor, "device_index", &values[1]);
    reel_visit_i64(visitor, "precision", &values[2]);
}

TEST(a_saved_device_that_is_gone_is_named_and_can_be_overridden) {
    int64_t claim[] = {REEL_DEVICE_CUDA, 40, REEL_TF32};
    save((reel_choice)reel_stateful_new(list_claim, claim));
    reel_choose(.checkpoint = "run.h5");
    assert_error(REEL_ERROR_DEVICE, "run.h5 was saved on cuda:40", "REEL_DEVICE");
    setenv("REEL_DEVICE", "cpu", 1);
    reel_choose(.checkpoint = "run.h5", .device = "cuda");
    assert_error(REEL_ERROR_DTYPE, "cpu cannot run tf32", "REEL_PRECISION");
    setenv("REEL_PRECISION", "bf16", 1);
    reel_choice choice = reel_choose(.checkpoint = "run.h5");
    unsetenv("REEL_DEVICE");
    unsetenv("REEL_PRECISION");
    assert_chose(choice, "cpu");
    assert_int_equal(reel_choice_precision(choice), REEL_BF16);

    claim[2] = 1000;
    save((reel_choice)reel_stateful_new(list_claim, claim));
    reel_choose(.checkpoint = "run.h5");
    assert_error(REEL_ERROR_FORMAT, "unknown device or precision");
}

static reel_loader new_loader(void) {
    reel_tensor x = reel_reshape(reel_arange(20, REEL_F32), REEL_SHAPE(10, 2));
    return reel_loader_new(reel_dataset_of(x, x), .batch_size = 3, .shuffle = true);
}

TEST(the_benchmark_keeps_the_fastest_that_works_and_leaves_no_trace) {
    job self = {new_loader(), .fast = REEL_BF16, .failing = REEL_F16, .diverging = REEL_F64};
    reel_choice choice = reel_choose(BENCHMARK(self), .device = "cpu", .preserve = self.data,
                                     .precision = "fp32,tf32,fp16,bf16,fp64");
    assert_chose(choice, "cpu");
    assert_int_equal(reel_choice_precision(choice), REEL_BF16);
    assert_int_equal(reel_choice_trial_count(choice), 4);
    assert_true(reel_choice_trial_at(choice, 0).seconds >= HOUR);
    assert_string_equal(reel_choice_trial_at(choice, 1).problem, "no room");
    assert_null(reel_choice_trial_at(choice, 2).problem);
    assert_non_null(strstr(reel_choice_trial_at(choice, 3).problem, "the loss is"));
    assert_false(reel_is_live(self.net));

    reel_tensor drawn = reel_rand(REEL_SHAPE(4), REEL_F32);
    reel_seed(0);
    assert_same_bits(reel_loader_next(self.data).x, reel_loader_next(new_loader()).x);
    assert_same_bits(drawn, reel_rand(REEL_SHAPE(4), REEL_F32));
}

TEST(a_resumed_run_keeps_its_choice_and_times_nothing) {
    job self = {new_loader(), .fast = REEL_F32};
    reel_checkpoint_save(reel_checkpoint_new("run.h5"));
    reel_choice first = reel_choose(.device = "cpu", .precision = "fp16", .checkpoint = "run.h5");
    save(first);
    save(first);
    write_file("run.h5", text_bytes("damaged, so the older one counts"));
    reel_choice again = reel_choose(BENCHMARK(self), .checkpoint = "run.h5");
    assert_chose(again, "cpu");
    assert_int_equal(reel_choice_precision(again), REEL_F16);
    assert_int_equal(self.builds, 0);

    reel_choice other = reel_choose(.precision = "fp32", .checkpoint = "run.h5");
    reel_checkpoint run = reel_checkpoint_new("run.h5");
    reel_checkpoint_add(run, REEL_CHOICE_NAME, other);
    assert_true(reel_checkpoint_resume(run));
    assert_int_equal(reel_choice_precision(other), REEL_F32);
}

TEST(what_cannot_be_chosen_is_refused) {
    job self = {new_loader(), .failing = REEL_F32, .diverging = REEL_F16, .fast = REEL_F16};
    reel_choose(BENCHMARK(self), .device = "cpu", .precision = "fp32,fp16");
    assert_error(REEL_ERROR_DEVICE, "failed on every device and precision", "no room");
    reel_choose(.precision = "fp32,bf16");
    assert_error(REEL_ERROR_ARGUMENT, "only the benchmark");
    reel_choose(BENCHMARK(self), .precision = "fp32,");
    assert_error(REEL_ERROR_ARGUMENT, "unknown precision ''");
    reel_choose(.device = "tpu");
    assert_error(REEL_ERROR_DEVICE, "unknown device 'tpu'");
    reel_choose(.step = take_step);
    assert_error(REEL_ERROR_ARGUMENT, "both .build and .step");

    reel_set_memory_limit(REEL_CPU, reel_memory(REEL_CPU, REEL_MEMORY_LIVE) + 3 * MIB);
    reel_choose(.device = "cpu", .min_free_bytes = 4 * MIB);
    reel_set_memory_limit(REEL_CPU, SIZE_MAX);
    assert_error(REEL_ERROR_MEMORY, "cpu has 3.0 MiB free, and the run asks for 4.0 MiB");
}

static void plant(const char *path, const char *text) {
    char folder[128];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    write_file(path, text_bytes(text));
}

static void assert_host_has(size_t free_bytes, size_t total_bytes) {
    reel_hardware host = rl_examine_host(".");
    assert_int_equal(host.free_bytes, free_bytes);
    assert_int_equal(host.total_bytes, total_bytes);
}

TEST(the_hosts_memory_honours_every_cgroup_above_the_process) {
    plant("proc/meminfo", "MemTotal:  1000 kB\nMemFree:  1 kB\nMemAvailable:   800 kB\n");
    assert_host_has(819200, 1024000);

    plant("proc/self/cgroup", "0::/job/task\n");
    plant("sys/fs/cgroup/job/task/memory.max", "max\n");
    plant("sys/fs/cgroup/job/memory.max", "5000\n");
    plant("sys/fs/cgroup/job/memory.current", "3000\n");
    plant("sys/fs/cgroup/job/memory.stat", "anon 7\ninactive_file 400\nactive_file 100\n");
    assert_host_has(2500, 5000);

    plant("proc/self/cgroup", "5:cpu:/\n4:memory:/hidden/from/a/container\n");
    plant("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    plant("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    assert_host_has(0, 700);
}

TEST(the_cpu_quota_is_the_least_of_every_cgroup_above_the_process) {
    assert_int_equal(rl_cpu_quota(".", 64), 64);

    plant("proc/self/cgroup", "0::/job/task\n");
    plant("sys/fs/cgroup/job/task/cpu.max", "max 100000\n");
    assert_int_equal(rl_cpu_quota(".", 64), 64);
    plant("sys/fs/cgroup/cpu.max", "800000 100000\n");
    assert_int_equal(rl_cpu_quota(".", 64), 8);
    plant("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
    assert_int_equal(rl_cpu_quota(".", 64), 3);

    plant("proc/self/cgroup", "6:cpuset:/other\n5:cpuacct,cpu:/job\n");
    plant("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1000\n");
    plant("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "1000\n");
    plant("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    plant("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    plant("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "200000\n");
    plant("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "50000\n");
    assert_int_equal(rl_cpu_quota(".", 64), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_benchmark_keeps_the_fastest_that_works_and_leaves_no_trace),
        FILE_CASE(a_resumed_run_keeps_its_choice_and_times_nothing),
        FILE_CASE(a_saved_device_that_is_gone_is_named_and_can_be_overridden),
        CASE(what_cannot_be_chosen_is_refused),
        FILE_CASE(the_hosts_memory_honours_every_cgroup_above_the_process),
        FILE_CASE(the_cpu_quota_is_the_least_of_every_cgroup_above_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
