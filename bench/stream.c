/* Reads one shuffled epoch of a file's entries x and y, and trains a perceptron on it if asked.
 * Prints a line of JSON. bench/peers/h5py_stream.py makes the files, and runs this under a cap. */
#include "clock.h"
#include "resident.h"

#include <reel/reel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 128, HIDDEN = 128, CLASSES = 10 };

static double train_on(reel_module net, reel_optim adamw, reel_batch batch) {
    reel_tensor x = reel_div(reel_reshape(batch.x, REEL_SHAPE(batch.size, -1)), reel_scalar(255));
    reel_tensor loss = reel_cross_entropy(reel_forward(net, x), batch.y);
    reel_backward(loss);
    reel_optim_step(adamw);
    return reel_item(loss);
}

int main(int count, char **arguments) {
    if (count != 5) {
        fputs("usage: reel-bench-stream FILE read|train WORKERS MOST_BATCHES\n", stderr);
        return 2;
    }
    bool trains = strcmp(arguments[2], "train") == 0;
    int workers = (int)strtol(arguments[3], NULL, 10);
    int64_t most = strtoll(arguments[4], NULL, 10), samples = 0;
    reel_scope all = reel_scope_open();
    double start = seconds_now(), loss = 0;
    reel_dataset set = reel_dataset_open(arguments[1], .x = "x", .y = "y");
    double opening = seconds_now() - start;

    int64_t inputs = reel_numel(reel_loader_next(reel_loader_new(set)).x);
    reel_module net = reel_sequential(reel_nn_linear(inputs, HIDDEN), reel_nn_relu(),
                                      reel_nn_linear(HIDDEN, CLASSES));
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = 1e-4);
    start = seconds_now();
    reel_loader data = reel_loader_new(set, .batch_size = BATCH, .shuffle = true,
                                       .prefetch = 2 * workers, .workers = workers ? workers : 1);
    while (reel_ok() && reel_loader_epoch(data) == 0 && reel_loader_steps(data) < most) {
        reel_scope step = reel_scope_open();
        reel_batch batch = reel_loader_next(data);
        if (trains) loss = train_on(net, adamw, batch);
        samples += batch.size;
        reel_scope_close(step);
    }
    double seconds = seconds_now() - start;
    if (reel_scope_close(all) != REEL_OK) return 1;
    printf("{\"open_ms\": %.2f, \"seconds\": %.3f, \"samples_per_s\": %.0f, \"peak_mib\": %.0f, "
           "\"loss\": %.3f}\n",
           opening * 1e3, seconds, (double)samples / seconds,
           (double)peak_resident_bytes() / (1 << 20), loss);
    return 0;
}
