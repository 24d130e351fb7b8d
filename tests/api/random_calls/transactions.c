/* Rows for calls that promise all or nothing. They often run short of memory, or under an error. */
#include "tests/api/allocations.h"
#include "tests/api/checksum.h"
#include "tests/api/random_calls/table.h"

static bool listed_at_random;

static void list_state(void *context, reel_visitor *visitor) {
    static int64_t count;
    static double real;
    (void)context;
    listed_at_random = true;
    meddle();
    reel_visit_i64(visitor, is_wild() ? NAME : "count", &count);
    reel_visit_f64(visitor, "real", &real);
    reel_visit_constant(visitor, "size", SIZE);
    if (is_wild()) reel_visit_tensor(visitor, NAME, T);
    if (is_wild()) reel_visit_object(visitor, NAME, any_object());
}

CALLS(2, (is_wild() ? NULL : list_state, NULL), stateful_new);
typedef struct watch {
    reel_object subject;
    uint32_t before; /* 0 if there is nothing to compare */
    long calls;
    ration ration;
} watch;

static void begin(watch *self, reel_object subject) {
    use_ration(NULL);
    listed_at_random = false;
    *self = (watch){subject, add_to_checksum(1, subject), calls_made(), any_ration()};
    if (listed_at_random) self->before = 0;
    if (one_in(2)) use_ration(&self->ration);
}

/* A callback that made calls of its own may rightly have changed the subject. */
static void end(const watch *self) {
    use_ration(NULL);
    if (reel_ok() || !self->before || calls_made() != self->calls) return;
    uint32_t after = add_to_checksum(1, self->subject);
    require(!after || after == self->before, "a call that fails changes nothing");
}

#define ALL_OR_NOTHING(subject, call) \
    __extension__({                   \
        watch watched;                \
        begin(&watched, subject);     \
        NOTE(call);                   \
        end(&watched);                \
    })

CALL(8, watched_step) {
    reel_optim optim = A(optim);
    reel_params params = reel_optim_params(optim);
    for (int i = 0; i < reel_params_count(params); i++)
        reel_set_grad(reel_params_at(params, i), reel_ones_like(reel_params_at(params, i)));
    if (one_in(2))
        ALL_OR_NOTHING(optim, reel_optim_step(optim));
    else
        ALL_OR_NOTHING(params, reel_optim_step(optim));
}

CALL(3, params_assign) {
    reel_params params = A(params), values = A(params);
    ALL_OR_NOTHING(params, reel_params_assign(params, values));
}

CALL(3, module_to_dtype) {
    reel_module module = A(module);
    ALL_OR_NOTHING(module, reel_module_to_dtype(module, DTYPE));
}

OPTIONS(lora, rank, alpha, dropout, include, exclude);
OPTIONS(merge_lora, format);

CALL(9, change_linears) {
    reel_module module = A(module);
    switch (below(3)) {
    case 0: ALL_OR_NOTHING(module, reel_add_lora_with(module, VARIED(lora))); break;
    case 1: ALL_OR_NOTHING(module, reel_merge_lora_with(module, VARIED(merge_lora))); break;
    default: ALL_OR_NOTHING(module, reel_dequantize_linears(module, DTYPE));
    }
}

/* Its header allows that running out of memory leaves some done. */
OPTIONS(quantize, format, include, exclude, frozen_only);

CALL(3, quantize_linears) {
    reel_module module = A(module);
    watch watched;
    begin(&watched, module);
    NOTE(reel_quantize_linears_with(module, VARIED(quantize)));
    if (reel_error_status() == REEL_ERROR_MEMORY) watched.before = 0;
    end(&watched);
}

CALL(2, watched_load_weights) {
    reel_module module = A(module);
    reel_write_tensors(one_in(2) ? module : A(module), "a.safetensors");
    reel_params_clamp(reel_parameters(module), -0.1, 0.1);
    ALL_OR_NOTHING(module, reel_load_weights(module, "a.safetensors", .strict = FLAG));
}

CALL(1, watched_load) {
    reel_module module = A(module);
    reel_checkpoint run = reel_checkpoint_new("run.h5", .model = module, .amp = MAYBE(A(amp)));
    if (one_in(2)) reel_checkpoint_save(run);
    reel_params_clamp(reel_parameters(module), -0.1, 0.1);
    ALL_OR_NOTHING(module, reel_checkpoint_load(run));
}

CALL(3, ema_update) {
    reel_ema ema = A(ema);
    ALL_OR_NOTHING(ema, reel_ema_update(ema));
}

CALL(8, loader_next) {
    reel_loader loader = A(loader);
    ALL_OR_NOTHING(loader, reel_loader_next(loader).fields);
}

CALL(3, metrics_update) {
    reel_metrics metrics = A(metrics);
    reel_tensor loss = RANK(0), output = RANK(2), target = any_indices(1);
    ALL_OR_NOTHING(metrics, reel_metrics_update(metrics, .loss = loss, .count = INTEGER,
                                                .output = output, .target = target));
}
