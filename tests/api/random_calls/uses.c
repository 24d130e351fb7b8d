/* What a program would do next with a new object. */
#include "tests/api/random_calls/pool.h"

/* Runs what is deferred, or the gradient rules. */
static void use_tensor(reel_tensor x) {
    if (reel_numel(x) > MOST_ELEMENTS) return;
    if (!reel_requires_grad(x) || one_in(3))
        reel_materialize(x);
    else if (one_in(4))
        reel_backward(reel_sum_all(reel_gradient(reel_sum_all(x), T, .create_graph = true)));
    else
        reel_backward(reel_sum_all(x), .retain_graph = FLAG);
}

static void use_module(reel_module module) {
    for (int rank = 2; rank <= 5; rank++) {
        reel_tensor y = reel_forward(module, RANK(rank));
        if (reel_ok()) {
            use_tensor(y);
            return;
        }
        reel_clear_error();
    }
}

static void use_archive(reel_archive archive) {
    reel_archive_read_rows(archive, reel_archive_at(archive, 0).name, INTEGER, INTEGER);
}

void take_a_step(reel_optim optim, reel_amp amp) {
    reel_amp_backward(amp, reel_sum_all(reel_params_at(reel_optim_params(optim), 0)));
    if (one_in(4)) reel_amp_backward(amp, reel_sum_all(reel_forward(A(module), RANK(2))));
    reel_amp_step(amp, optim);
}

void put_to_use(kind of, reel_object handle) {
    void *object = (void *)handle;
    switch (of) {
    case KIND_tensor: use_tensor(object); break;
    case KIND_module: use_module(object); break;
    case KIND_archive: use_archive(object); break;
    case KIND_optim: take_a_step(object, NULL); break;
    case KIND_schedule: take_a_step(A(optim), NULL); break;
    case KIND_amp: reel_autocast(object), use_module(A(module)); break;
    case KIND_dataset: reel_loader_next(reel_loader_new(object, .batch_size = INTEGER)); break;
    case KIND_loader: reel_loader_next(object), reel_loader_next(object); break;
    case KIND_checkpoint: reel_checkpoint_save(object), reel_checkpoint_resume(object); break;
    default: break;
    }
}
