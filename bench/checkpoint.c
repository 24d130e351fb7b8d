/* Times saving and loading a stack of linear layers and its AdamW state, 1.5 GB by default, as
 * peers/torch_checkpoint.py does. `save` leaves a file in the working directory. `load` is another
 * process, as a resumed run is, and removes it. */
#include "clock.h"

#include <fcntl.h>
#include <reel/reel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 5 };
static const char path[] = "checkpoint-bench.h5";

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void succeed(reel_status status) {
    if (status != REEL_OK) reel_fail(status, "the benchmark cannot go on");
}

static void forget_file(void) {
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) return;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
}

static void report(const char *what, reel_status (*action)(reel_checkpoint), reel_checkpoint run,
                   bool from_disk) {
    double seconds[ROUNDS];
    size_t before = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    reel_reset_peak_memory(REEL_CPU);
    for (int round = 0; round < ROUNDS; round++) {
        if (from_disk) forget_file();
        double start = seconds_now();
        succeed(action(run));
        seconds[round] = seconds_now() - start;
        succeed(reel_checkpoint_wait(run));
    }
    double first = seconds[0];
    qsort(seconds, ROUNDS, sizeof *seconds, ascending);
    if (reel_ok())
        printf("%-16s median %.3f s, first %.3f s, %.0f MB more memory\n", what,
               seconds[ROUNDS / 2], first,
               1e-6 * (double)(reel_memory(REEL_CPU, REEL_MEMORY_PEAK) - before));
}

static reel_module new_model(int layers, int64_t width) {
    reel_module *stack = calloc((size_t)layers, sizeof(reel_module));
    for (int i = 0; stack && i < layers; i++) stack[i] = reel_nn_linear(width, width);
    reel_module model = reel_sequential_of(stack, layers);
    free((void *)stack);
    return model;
}

static void take_step(reel_module model, reel_optim optim, int64_t width) {
    reel_scope step = reel_scope_open();
    reel_tensor y = reel_forward(model, reel_randn(REEL_SHAPE(1, width), REEL_F32));
    reel_backward(reel_sum_all(y));
    reel_optim_step(optim);
    reel_scope_close(step);
}

static void time_saves(reel_module model, reel_optim optim) {
    reel_checkpoint run = reel_checkpoint_new(path, .model = model, .optim = optim);
    report("save", reel_checkpoint_save, run, false);
    run = reel_checkpoint_new(path, .model = model, .optim = optim, .background = true);
    unlink(path);
    reel_checkpoint_resume(run); /* as a program does before its first step */
    report("background save", reel_checkpoint_save, run, false);
}

static void time_loads(reel_module model, reel_optim optim) {
    reel_checkpoint run = reel_checkpoint_new(path, .model = model, .optim = optim);
    report("load, from disk", reel_checkpoint_load, run, true);
    report("load, cached", reel_checkpoint_load, run, false);
    unlink(path);
}

int main(int argc, char **argv) {
    const char *action = argc == 2 || argc == 4 ? argv[1] : "";
    long layers = argc == 4 ? strtol(argv[2], NULL, 10) : 120;
    long width = argc == 4 ? strtol(argv[3], NULL, 10) : 1024;
    bool saves = strcmp(action, "save") == 0;
    if ((!saves && strcmp(action, "load") != 0) || layers < 1 || layers > 1000000 || width < 1) {
        fprintf(stderr, "usage: reel-bench-checkpoint save|load [LAYERS WIDTH]\n");
        return 2;
    }
    reel_scope all = reel_scope_open();
    reel_module model = new_model((int)layers, width);
    reel_optim adamw = reel_adamw(reel_parameters(model));
    if (saves) take_step(model, adamw, width);
    (saves ? time_saves : time_loads)(model, adamw);
    return reel_scope_close(all) != REEL_OK;
}
