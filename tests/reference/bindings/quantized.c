#include "tests/reference/reference.h"

CALL(quantized_linear, reel_quantized_linear(in[0], in[1], in[2]))

/* The base is thawed again, so that its gradients are compared too. */
static reel_module adapted(const trial *c, reel_module module, const char *exclude) {
    reel_add_lora(module, .rank = integer(c, "rank"), .alpha = number(c, "alpha"),
                  .exclude = exclude);
    reel_unfreeze(reel_parameters(module));
    return module;
}

MODULE(lora_linear) {
    return adapted(c, reel_nn_linear(integer(c, "in_features"), integer(c, "out_features")), NULL);
}

MODULE(lora_attention) {
    return adapted(c, reel_nn_multihead_attention(integer(c, "width"), integer(c, "heads")),
                   "out_proj");
}
