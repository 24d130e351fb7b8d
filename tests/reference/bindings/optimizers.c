#include "tests/optim/signum.h"
#include "tests/reference/reference.h"

#include <string.h>

enum { STEPS = 20, MAX_WEIGHTS = 5, MAX_ELEMENTS = 8 };

typedef struct label {
    char text[32];
} label;

static label label_of(const char *prefix, int index) {
    label made;
    snprintf(made.text, sizeof made.text, "%s%d", prefix, index);
    return made;
}

static reel_params starting_weights(const trial *c) {
    reel_params params = reel_params_new();
    for (int i = 0; has(c, label_of("start.", i).text); i++)
        reel_params_add(params, label_of("", i).text,
                        reel_set_requires_grad(tensor(c, label_of("start.", i).text), true));
    return params;
}

static reel_params only(reel_params params, int index) {
    return reel_params_matching(params, reel_params_name(params, index));
}

/* w plus the noise of cases/optimizers.py. */
static reel_tensor disturbed(reel_tensor w, int step, int number) {
    double values[MAX_ELEMENTS];
    for (int i = 0; i < MAX_ELEMENTS; i++)
        values[i] = ((i * 37 + step * 11 + number * 5) % 32 - 15.5) / 16;
    reel_tensor noise = reel_full_like(w, 0);
    reel_copy_in(noise, values, REEL_F64, NULL);
    return reel_materialize(reel_add(reel_detach(w), noise));
}

/* Each weight's values after every step. */
typedef struct paths {
    double values[MAX_WEIGHTS][STEPS * MAX_ELEMENTS];
} paths;

static void note(paths *seen, reel_params params, int step) {
    for (int i = 0; i < reel_params_count(params); i++) {
        reel_tensor w = reel_params_at(params, i);
        reel_copy_out(w, &seen->values[i][step * reel_numel(w)], REEL_F64, NULL);
    }
}

static void expect_paths(const trial *c, const paths *seen, int count, double tolerance) {
    for (int i = 0; i < count; i++) {
        label key = label_of("path.", i);
        expect(c, key.text,
               reel_from_array(seen->values[i], reel_shape_of(tensor(c, key.text)), REEL_F64),
               tolerance);
    }
}

static void expect_state(const trial *c, reel_optim optim, double tolerance) {
    reel_tensor first = reel_params_at(reel_optim_params(optim), 0);
    for (int i = 0; i < c->recorded->entries.count; i++) {
        const char *key = c->recorded->entries.items[i].key;
        if (strncmp(key, "state.", 6) == 0)
            expect(c, key, reel_optim_state(optim, first, key + 6), tolerance);
    }
    for (int i = 0; has(c, label_of("average.", i).text); i++)
        expect(c, label_of("average.", i).text, reel_params_at(reel_asgd_average(optim), i),
               tolerance);
}

static double tolerance_for(const trial *c) {
    /* Sums in another order can round a bf16 direction otherwise: 8 roundings of one step. */
    if (has(c, "in_bf16")) return 8 * 0x1p-8 * number(c, "lr");
    return c->dtype == REEL_F64 ? F64_TOLERANCE : 32 * 0x1p-24;
}

/* The cases with trimmings also run under a loss scale. */
static void descend(const trial *c, reel_optim optim) {
    reel_params params = reel_optim_params(optim);
    int count = reel_params_count(params);
    bool trimmings = has(c, "cycle_momentum");
    reel_amp amp = reel_amp_new(.dtype = trimmings ? REEL_F16 : REEL_F32);
    if (trimmings) {
        reel_optim_group(optim, only(params, count - 1), .lr = reel_optim_lr(optim, 0) / 2,
                         .weight_decay = 0.25);
        reel_one_cycle_lr(optim, STEPS, .cycle_momentum = integer(c, "cycle_momentum"));
    }
    paths seen;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < count - (step % 3 == 1); i++) {
            reel_tensor w = reel_params_at(params, i);
            reel_amp_backward(amp, w, .gradient = disturbed(w, step, i));
        }
        reel_amp_step(amp, optim);
        note(&seen, params, step);
    }
    expect_paths(c, &seen, count, tolerance_for(c));
    expect_state(c, optim, tolerance_for(c));
}

static void in_f64_and_f32(trial *c, void (*run)(const trial *c)) {
    run(c);
    run(&(trial){c->recorded, "f32", REEL_F32});
}

#define COMMON_OPTIONS    \
    OPTION(lr);           \
    OPTION(weight_decay); \
    OPTION(clip_norm);    \
    OPTION(clip_value);   \
    OPTION(maximize)
#define ADAM_OPTIONS \
    OPTION(beta1);   \
    OPTION(beta2);   \
    OPTION(eps)

/* The rest are statements that read the optimizer's own options. */
#define OPTIMIZER_OF(NAME, TYPE, ...)                            \
    static void NAME##_descends(const trial *c) {                \
        OPTIONS(TYPE, reel_##NAME##_defaults);                   \
        COMMON_OPTIONS;                                          \
        __VA_ARGS__;                                             \
        descend(c, reel_##NAME##_with(starting_weights(c), &o)); \
    }                                                            \
    SCRIPT(optim_##NAME) { in_f64_and_f32(c, NAME##_descends); }
#define OPTIMIZER(NAME, ...) OPTIMIZER_OF(NAME, reel_##NAME##_options, __VA_ARGS__)

static void read_muon(const trial *c, reel_muon_options *o) {
    if (!has(c, "in_bf16")) o->ns_dtype = c->dtype;
    if (text_is(c, "adjust_lr_fn", "match_rms_adamw")) o->adjust_lr_fn = REEL_MUON_MATCH_RMS_ADAMW;
    if (text_is(c, "adjust_lr_fn", "spectral_unclamped"))
        o->adjust_lr_fn = REEL_MUON_SPECTRAL_UNCLAMPED;
}

/* clang-format off */
OPTIMIZER(sgd, OPTION(momentum); OPTION(dampening); OPTION(nesterov))
OPTIMIZER(asgd, OPTION(lambd); OPTION(alpha); OPTION(t0))
OPTIMIZER(rmsprop, OPTION(alpha); OPTION(eps); OPTION(momentum); OPTION(centered))
OPTIMIZER(adagrad, OPTION(lr_decay); OPTION(initial_accumulator_value); OPTION(eps))
OPTIMIZER(adadelta, OPTION(rho); OPTION(eps))
OPTIMIZER(adam, ADAM_OPTIONS; OPTION(amsgrad))
OPTIMIZER_OF(adamw, reel_adam_options, ADAM_OPTIONS; OPTION(amsgrad))
OPTIMIZER(adamax, ADAM_OPTIONS)
OPTIMIZER(nadam, ADAM_OPTIONS; OPTION(decoupled_weight_decay); OPTION(momentum_decay))
OPTIMIZER(radam, ADAM_OPTIONS; OPTION(decoupled_weight_decay))
OPTIMIZER(lion, OPTION(beta1); OPTION(beta2))
OPTIMIZER(adafactor, OPTION(beta2_decay); OPTION(eps1); OPTION(eps2); OPTION(d))
OPTIMIZER(lamb, ADAM_OPTIONS; OPTION(adapt_vectors); OPTION(bias_correction);
          OPTION(max_trust_ratio))
OPTIMIZER(lars, OPTION(adapt_vectors); OPTION(momentum); OPTION(trust_coefficient))
OPTIMIZER(muon, OPTION(nesterov); OPTION(momentum); OPTION(eps); OPTION(ns_a); OPTION(ns_b);
          OPTION(ns_c); OPTION(ns_steps); read_muon(c, &o))
/* clang-format on */

static void signum_descends(const trial *c) {
    OPTIONS(reel_optim_options, reel_optim_defaults);
    COMMON_OPTIONS;
    OPTION(momentum);
    descend(c, reel_optim_new_with(starting_weights(c), &signum, &o));
}

SCRIPT(optim_signum) { in_f64_and_f32(c, signum_descends); }

/* The averages are read as the model has them between two swaps. */
static void follow(const trial *c) {
    reel_params model = starting_weights(c);
    OPTIONS(reel_ema_options, reel_ema_defaults);
    OPTION(decay);
    OPTION(update_after_step);
    OPTION(warmup);
    OPTION(warmup_gamma);
    OPTION(warmup_power);
    OPTION(min_decay);
    if (integer(c, "use_buffers")) o.buffers = only(model, 1);
    reel_ema ema = reel_ema_new_with(only(model, 0), &o);
    paths seen;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < 2; i++) {
            reel_tensor w = reel_params_at(model, i);
            reel_assign(reel_detach(w), disturbed(w, step, i));
        }
        reel_ema_update(ema);
        reel_ema_swap(ema);
        note(&seen, model, step);
        reel_ema_swap(ema);
    }
    expect_paths(c, &seen, 2, tolerance_for(c));
}

SCRIPT(optim_ema) { in_f64_and_f32(c, follow); }
