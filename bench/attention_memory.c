/* The peak memory of causal attention, forward and backward, as the context grows. */
#include <reel/reel.h>

enum { HEADS = 4, HEAD_WIDTH = 64 };

static reel_tensor operand(int64_t context) {
    reel_tensor x = reel_randn(REEL_SHAPE(1, HEADS, context, HEAD_WIDTH), REEL_F32);
    return reel_set_requires_grad(reel_materialize(x), true);
}

int main(void) {
    puts("context  peak MB  T x T scores alone, MB");
    for (int64_t context = 512; context <= 8192 && reel_ok(); context *= 2) {
        reel_scope scope = reel_scope_open();
        reel_reset_peak_memory(REEL_CPU);
        reel_tensor q = operand(context), k = operand(context), v = operand(context);
        reel_backward(reel_sum_all(reel_attention(q, k, v, .causal = true)));
        double scores = (double)(HEADS * context * context) * sizeof(float);
        printf("%7d  %7.1f  %7.1f\n", (int)context,
               (double)reel_memory(REEL_CPU, REEL_MEMORY_PEAK) / 1e6, scores / 1e6);
        reel_scope_close(scope);
    }
    return !reel_ok();
}
