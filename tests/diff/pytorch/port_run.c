/* Reel's side of test_ports.py: the examples' GPT or the benchmark's ResNet, for a few steps.
 *
 *     port_run gpt|resnet adamw|sgd PRECISION FILE         records a run
 *     port_run gpt|resnet adamw|sgd PRECISION FILE RULES   follows a recording in single steps
 */
#include "bench/models.h"
#include "examples/gpt_model.h"

#include <string.h>

enum { STEPS = 5, BATCH = 4, CONTEXT = 16, VOCABULARY = 96, LAYERS = 2, SIDE = 12 };

static reel_module model_named(const char *name) {
    if (strcmp(name, "gpt") == 0) {
        reel_module gpt = gpt_new(&(gpt_config){VOCABULARY, CONTEXT, .width = 64, .heads = 4,
                                                LAYERS, .norm_eps = 1e-5, .bias = true});
        gpt_initialise(gpt, LAYERS);
        return gpt;
    }
    return strcmp(name, "resnet") == 0 ? resnet_model((workload_size){.classes = 10}) : NULL;
}

/* The labels count up, so that the other side needs only the inputs. */
static reel_tensor loss_of(reel_tensor logits) {
    int64_t classes = reel_size(logits, -1);
    logits = reel_reshape(logits, REEL_SHAPE(-1, classes));
    return reel_cross_entropy(
        logits, reel_remainder(reel_arange(reel_size(logits, 0), REEL_I64), reel_integer(classes)));
}

static void record(const char *path, bool is_gpt, reel_module model, reel_optim optim,
                   reel_amp amp) {
    reel_recorder recorder = reel_record(model, path, .optim = optim);
    for (int step = 0; step < STEPS; step++) {
        reel_scope scope = reel_scope_open();
        reel_autocast(amp);
        reel_tensor x = is_gpt ? reel_randint(REEL_SHAPE(BATCH, CONTEXT), 0, VOCABULARY)
                               : reel_randn(REEL_SHAPE(BATCH, 1, SIDE, SIDE), REEL_F32);
        reel_amp_backward(amp, loss_of(reel_forward(model, x)));
        reel_amp_step(amp, optim);
        reel_record_step(recorder);
        reel_scope_close(scope);
    }
}

int main(int argc, char **argv) {
    if (argc < 5) return 2;
    reel_scope all = reel_scope_open();
    reel_module model = model_named(argv[1]);
    reel_params params = reel_parameters(model);
    reel_optim optim = strcmp(argv[2], "sgd") == 0 ? reel_sgd(params, .lr = 0.01, .momentum = 0.9)
                                                   : reel_adamw(params, .clip_norm = 1);
    reel_amp amp = reel_amp_new(.dtype = reel_parse_precision(argv[3], NULL), .init_scale = 1024);
    bool differs = false;
    if (argc == 5) {
        record(argv[4], strcmp(argv[1], "gpt") == 0, model, optim, amp);
    } else {
        reel_diff diff = reel_diff_recording(argv[4], model, .optim_b = optim, .amp_b = amp,
                                             .single_step = true, .rename = argv[5]);
        reel_diff_print(diff, stdout, REEL_DIFF_JSON);
        differs = !reel_diff_equal(diff);
    }
    return reel_scope_close(all) != REEL_OK ? 2 : differs;
}
