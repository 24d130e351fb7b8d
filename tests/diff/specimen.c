#include "tests/diff/specimen.h"

#include <string.h>

enum { FEATURES = 6, BATCH = 3, TIME = 4, ROWS = BATCH * TIME, WIDTH = 16, HEADS = 2, CLASSES = 5 };

typedef struct dense {
    reel_tensor weight, bias;
    bool forgets_to_transpose;
} dense;

static reel_tensor dense_forward(void *self, reel_tensor x) {
    const dense *d = self;
    reel_tensor by_column = d->forgets_to_transpose ? d->weight : reel_transpose(d->weight, 0, 1);
    return reel_add(reel_matmul(x, by_column), d->bias);
}

static reel_module linear(int64_t in, int64_t out, bool by_hand, bool forgets_to_transpose) {
    reel_module layer = reel_nn_linear(in, out);
    if (!by_hand && !forgets_to_transpose) return layer;
    dense d = {reel_module_tensor(layer, "weight"), reel_module_tensor(layer, "bias"),
               forgets_to_transpose};
    reel_module module = reel_module_new("Dense", &d, sizeof d, .forward = dense_forward);
    reel_add_parameter(module, "weight", d.weight);
    reel_add_parameter(module, "bias", d.bias);
    return module;
}

/* A custom op: y = gain * x * sigmoid(x). */
static void gate_op_forward(reel_op_call *call) {
    call->out[0] = reel_mul(call->in[1], reel_silu(call->in[0]));
}

static void gate_op_backward(reel_op_call *call) {
    fault_kind planted = *(const fault_kind *)call->attrs;
    reel_tensor x = call->in[0], s = reel_sigmoid(x), gradient = call->grad_out[0];
    reel_tensor bend = reel_mul(reel_mul(x, s), reel_sub(reel_scalar(1), s));
    reel_tensor slope = planted == WRONG_INPUT_GRADIENT ? s : reel_add(s, bend);
    call->grad_in[0] = reel_mul(gradient, reel_mul(call->in[1], slope));
    call->grad_in[1] = reel_mul(gradient, planted == WRONG_WEIGHT_GRADIENT ? x : reel_mul(x, s));
}

typedef struct part {
    fault_kind fault;
    bool by_hand;
    reel_module child[7];
    reel_tensor gain;
} part;

static reel_tensor gate_forward(void *self, reel_tensor x) {
    static const reel_op op = {
        sizeof op,          "gate",
        gate_op_forward,    gate_op_backward,
        sizeof(fault_kind), .saves = {REEL_IN(0) | REEL_IN(1), REEL_IN(0) | REEL_IN(1)}};
    const part *p = self;
    return p->by_hand && !p->fault ? reel_mul(p->gain, reel_silu(x))
                                   : reel_apply(&op, &p->fault, (reel_tensor[]){x, p->gain}, 2);
}

static reel_module assemble(const char *kind, part p, reel_tensor (*forward)(void *, reel_tensor),
                            const char *const *names) {
    reel_module module = reel_module_new(kind, &p, sizeof p, .forward = forward);
    for (int i = 0; names[i]; i++) reel_add_module(module, names[i], p.child[i]);
    reel_add_parameter(module, "gain", p.gain);
    return module;
}
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static reel_tensor attend_by_hand(const reel_tensor *qkv, double scale, bool causal) {
    reel_tensor scores =
        reel_mul(reel_matmul(qkv[0], reel_transpose(qkv[1], 2, 3)), reel_scalar(scale));
    reel_tensor place = reel_arange(TIME, REEL_I64);
    if (causal)
        scores =
            reel_where(reel_gt(place, reel_unsqueeze(place, 1)), reel_scalar(-INFINITY), scores);
    return reel_matmul(reel_softmax(scores, -1), qkv[2]);
}

static reel_tensor attention_forward(void *self, reel_tensor x) {
    const part *p = self;
    reel_tensor qkv[3];
    reel_chunk(reel_forward(p->child[0], x), -1, 3, qkv);
    for (int i = 0; i < 3; i++)
        qkv[i] = reel_transpose(reel_reshape(qkv[i], REEL_SHAPE(BATCH, TIME, HEADS, -1)), 1, 2);
    double scale = p->fault == NO_ATTENTION_SCALE ? 1 : sqrt((double)HEADS / WIDTH);
    bool causal = p->fault != NO_CAUSAL_MASK;
    reel_tensor heads =
        p->by_hand ? attend_by_hand(qkv, scale, causal)
                   : reel_attention(qkv[0], qkv[1], qkv[2], .scale = scale, .causal = causal);
    return reel_forward(p->child[1], reel_reshape(reel_transpose(heads, 1, 2), reel_shape_of(x)));
}

static reel_tensor block_forward(void *self, reel_tensor x) {
    enum { NORM1, ATTN, NORM2, FC1, ACT, GATE, FC2 };
    const part *p = self;
    reel_tensor change = reel_forward(p->child[ATTN], reel_forward(p->child[NORM1], x));
    x = reel_add(x, p->fault == OTHER_GELU_INLINE ? reel_gelu_tanh(change) : reel_gelu(change));
    reel_tensor branch = p->fault == DETACHED_BRANCH ? reel_detach(x) : x;
    for (int i = NORM2; i <= FC2; i++) branch = reel_forward(p->child[i], branch);
    return reel_add(x, branch);
}

static reel_module block(fault_kind fault, bool by_hand) {
    part attention = {fault, by_hand, {linear(WIDTH, (int64_t)3 * WIDTH, by_hand, false)}};
    attention.child[1] = linear(WIDTH, WIDTH, by_hand, fault == TRANSPOSED_WEIGHT);
    part gate = {fault, by_hand, .gain = reel_uniform(REEL_SHAPE(WIDTH), 1, 2, REEL_F32)};
    part p = {fault, by_hand, {reel_nn_layer_norm(WIDTH)}};
    p.child[1] = assemble("Attention", attention, attention_forward, NAMES("qkv", "proj"));
    p.child[2] = reel_nn_layer_norm(WIDTH, .eps = fault == WRONG_EPSILON ? 1e-3 : 1e-5);
    p.child[3] = linear(WIDTH, WIDTH, by_hand, false);
    p.child[4] = fault == OTHER_GELU ? reel_nn_gelu_tanh() : reel_nn_gelu();
    p.child[5] = assemble("Gate", gate, gate_forward, NAMES(NULL));
    p.child[6] = linear(WIDTH, WIDTH, by_hand, false);
    return assemble("Block", p, block_forward,
                    NAMES("norm1", "attn", "norm2", "fc1", "act", "gate", "fc2"));
}

static reel_tensor net_forward(void *self, reel_tensor x) {
    const part *p = self;
    x = reel_forward(p->child[1], reel_forward(p->child[0], x));
    x = reel_forward(p->child[2], reel_reshape(x, REEL_SHAPE(BATCH, TIME, WIDTH)));
    return reel_forward(p->child[3], reel_reshape(x, REEL_SHAPE(ROWS, WIDTH)));
}

static reel_tensor times(reel_tensor x, double factor) { return reel_mul(x, reel_scalar(factor)); }

static void adamw_by_hand(reel_rule_call *call) {
    fault_kind planted = *(const fault_kind *)call->attrs;
    bool corrects = planted != NO_BIAS_CORRECTION || strcmp(call->name, "blocks.1.fc2.weight") != 0;
    reel_tensor g = call->grad;
    reel_tensor m = call->state[0] = reel_add(times(call->state[0], 0.9), times(g, 0.1));
    reel_tensor v = call->state[1] =
        reel_add(times(call->state[1], 0.999), times(reel_mul(g, g), 0.001));
    if (corrects) {
        m = times(m, 1 / (1 - pow(0.9, (double)call->step)));
        v = times(v, 1 / (1 - pow(0.999, (double)call->step)));
    }
    call->weight =
        reel_sub(times(call->weight, 1 - call->lr * call->weight_decay),
                 times(reel_div(m, reel_add(reel_sqrt(v), reel_scalar(1e-8))), call->lr));
}

/* Only one matrix decays, so that the wrong kind of decay has one place. */
static reel_optim optimizer(reel_params params, fault_kind fault, bool by_hand) {
    static const reel_rule rule = {sizeof rule,
                                   "AdamW by hand",
                                   adamw_by_hand,
                                   {"exp_avg", "exp_avg_sq"},
                                   .attrs_size = sizeof fault};
    reel_optim optim = NULL;
    if (fault == COUPLED_DECAY)
        optim = reel_adam(params);
    else if (by_hand || fault == NO_BIAS_CORRECTION)
        optim = reel_optim_new(params, &rule, .attrs = &fault);
    else
        optim = reel_adamw(params, .weight_decay = 0);
    reel_optim_group(optim, reel_params_matching(params, "blocks.1.fc1.weight"),
                     .weight_decay = 0.01);
    return optim;
}

specimen specimen_new(fault_kind fault, bool by_hand, uint64_t seed) {
    reel_seed(seed);
    part p = {.child = {linear(FEATURES, WIDTH, by_hand, false)}};
    p.child[1] = reel_nn_batch_norm(WIDTH, .momentum = fault == WRONG_MOMENTUM ? 0.9 : 0.1);
    reel_module first = block(NO_FAULT, by_hand);
    p.child[2] = reel_sequential(first, block(fault, by_hand));
    p.child[3] = linear(WIDTH, CLASSES, by_hand, false);
    reel_module model = assemble("Specimen", p, net_forward, NAMES("stem", "bn", "blocks", "head"));
    return (specimen){model, optimizer(reel_parameters(model), fault, by_hand), fault};
}

reel_tensor specimen_loss(void *context, reel_module model, int64_t step) {
    const specimen *run = context;
    bool smooths = run && run->model == model && run->fault == SMOOTHED_LOSS;
    reel_scope scope = reel_scope_open();
    reel_use_rng(reel_rng_new(100 + (uint64_t)step));
    reel_tensor x = reel_randn(REEL_SHAPE(ROWS, FEATURES), REEL_F32);
    reel_tensor y = reel_randint(REEL_SHAPE(ROWS), 0, CLASSES);
    return reel_scope_return(scope, reel_cross_entropy(reel_forward(model, x), y,
                                                       .label_smoothing = smooths ? 0.01 : 0));
}

void specimen_record(specimen *run, const char *path, int64_t steps) {
    reel_scope all = reel_scope_open();
    reel_recorder recorder = reel_record(run->model, path, .optim = run->optim);
    for (int64_t step = 0; step < steps; step++) {
        reel_scope scope = reel_scope_open();
        reel_backward(specimen_loss(run, run->model, step));
        reel_optim_step(run->optim);
        assert_int_equal(reel_record_step(recorder), reel_error_status());
        reel_scope_close(scope);
    }
    reel_scope_close(all);
    assert_ok();
}

void check_no_divergence(reel_diff diff, const char *file, int line) {
    check_error(REEL_OK, (const char *const[]){NULL}, file, line);
    if (!reel_diff_equal(diff)) reel_diff_print(diff, stderr, REEL_DIFF_TEXT);
    _assert_true(reel_diff_equal(diff), "reel_diff_equal(diff)", file, line);
}
