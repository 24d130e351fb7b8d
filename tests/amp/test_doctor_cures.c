/* Models that fail in fp16 are trained under the doctor's advice, and in fp32. */
#include "autograd/observer.h"
#include "tests/amp/patients.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

#include <math.h>

enum { STEPS = 200, LAST = 50 };

typedef struct counter {
    rl_observer observer;
    int products, in_f16;
} counter;

static void count(rl_observer *observer, const rl_op_event *event) {
    counter *self = (counter *)observer;
    if (event->node || event->outer || event->op->cast != REEL_CAST_LOW) return;
    self->products++;
    self->in_f16 += reel_dtype_of(event->call->in[0]) == REEL_F16;
}

static double share_in_f16(patient *it, reel_amp amp) {
    static const rl_class counter_class = {"counter"};
    reel_scope scope = reel_scope_open();
    counter *seen = rl_object_new(&counter_class, sizeof *seen);
    seen->observer.before = count;
    rl_observe(&seen->observer);
    reel_autocast(amp);
    patient_loss(it);
    double share = (double)seen->in_f16 / seen->products;
    reel_scope_close(scope);
    return share;
}

static patient admit(patient (*make)(void)) {
    reel_seed(0);
    return make();
}

/* The mean loss of the last steps, each on a new batch, in the targets' own unit. */
static double train(patient it, reel_amp amp) {
    reel_optim adam = reel_adam(reel_parameters(it.model), .lr = 5e-3, .eps = 1e-15);
    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        reel_scope scope = reel_scope_open();
        reel_autocast(amp);
        draw_batch(&it);
        reel_tensor loss = patient_loss(&it);
        if (step >= STEPS - LAST) sum += reel_item(loss);
        reel_amp_backward(amp, loss);
        reel_amp_step(amp, adam);
        reel_scope_close(scope);
    }
    assert_ok();
    return sum / LAST / (it.target_unit * it.target_unit);
}

/* A model that learns nothing stays near 1, and the noise in the targets is 0.04. */
static void assert_learns_as_fp32(patient (*make)(void), patient it, reel_amp amp) {
    double advised = train(it, amp), fp32 = train(admit(make), reel_amp_new(.enabled = false));
    print_message("fp32 %.4f, advised %.4f\n", fp32, advised);
    assert_true(fp32 < 0.1);
    assert_float_equal(advised, fp32, 0.02 * fp32);
    assert_true(reel_amp_skipped(amp) <= 2);
}

static void assert_cured(patient (*make)(void)) {
    patient it = admit(make);
    reel_scope plain = reel_scope_open();
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    assert_true(isnan(reel_item(patient_loss(&it))));
    reel_scope_close(plain);

    const reel_diagnosis *found = reel_doctor(it.model, patient_loss, &it);
    assert_ok();
    assert_in_range(found->kept, 1, 3);
    reel_policy_save(found->policy, "policy.txt");
    reel_amp amp =
        reel_amp_new(.dtype = REEL_F16, .model = it.model, .init_scale = found->loss_scale,
                     .policy = reel_policy_load("policy.txt"));
    double share = share_in_f16(&it, amp);
    assert_true(share > 0.8);
    assert_float_equal(share, (double)found->advised.low_products / found->advised.products, 0);
    assert_learns_as_fp32(make, it, amp);
}

TEST(large_attention_logits_are_cured) { assert_cured(large_logits); }
TEST(a_variance_that_overflows_is_cured) { assert_cured(large_variance); }
TEST(a_growing_residual_stream_is_cured) { assert_cured(growing_stream); }

TEST(a_model_that_stalls_trains_at_the_advised_scale) {
    assert_true(train(admit(tiny_targets),
                      reel_amp_new(.dtype = REEL_F16, .scaling = REEL_SCALING_OFF)) > 0.8);
    patient it = admit(tiny_targets);
    const reel_diagnosis *found = reel_doctor(it.model, patient_loss, &it);
    assert_ok();
    assert_int_equal(found->kept, 0);
    assert_learns_as_fp32(tiny_targets, it,
                          reel_amp_new(.dtype = REEL_F16, .scaling = REEL_SCALING_STATIC,
                                       .init_scale = found->loss_scale));
}

TEST(a_healthy_model_keeps_nothing) {
    patient it = admit(healthy_transformer);
    static const reel_dtype formats[] = {REEL_F16, REEL_BF16, REEL_F8_E4M3};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        const reel_diagnosis *found = reel_doctor(it.model, patient_loss, &it, .dtype = formats[i]);
        assert_ok();
        assert_int_equal(found->verdict, REEL_VERDICT_SOUND);
        assert_int_equal(found->advised.low_products, found->advised.products);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(large_attention_logits_are_cured),
        FILE_CASE(a_variance_that_overflows_is_cured),
        FILE_CASE(a_growing_residual_stream_is_cured),
        CASE(a_model_that_stalls_trains_at_the_advised_scale),
        CASE(a_healthy_model_keeps_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
