/* Folding adapters into their weights. */
#include "autograd/leaf.h"
#include "autograd/ops/op.h"
#include "autograd/ops/tensor/quantised.h"
#include "nn/lora.h"

static bool check_untied(const rl_sites *sites, const rl_site *site) {
    const rl_site *other = rl_site_sharing(sites, site, false);
    return RL_REQUIRE(!site->tied_to && !other, REEL_ERROR_ARGUMENT,
                      "%sweight is tied to %s, which its adapter must not change", site->prefix,
                      site->tied_to ? site->tied_to : other->path);
}

/* W + alpha / rank * B A, in f32 or f64. */
static reel_tensor sum_of(const rl_projection *base) {
    const rl_adapter *adapter = &base->adapter;
    reel_tensor change = reel_matmul(rl_widen(adapter->up), rl_widen(adapter->down));
    reel_tensor weight = rl_is_packed(base)
                             ? reel_dequantise(base->weight, base->in_features, REEL_F32)
                             : base->weight;
    return reel_fma(change, reel_scalar(adapter->alpha / (double)reel_size(adapter->down, 0)),
                    weight);
}

static reel_tensor plain_replacement(reel_tensor weight, reel_tensor sum, const char *name) {
    sum = rl_replacement_for(weight, rl_in_dtype(sum, reel_dtype_of(weight)));
    RL_REQUIRE(reel_item(reel_all(reel_isfinite(sum), REEL_ALL_AXES, false)) > 0,
               REEL_ERROR_NUMERIC, "%s is not finite", name);
    return sum;
}

static reel_tensor merged(const rl_site *site) {
    const rl_projection *base = site->projection;
    char *name = rl_format("%sweight with its adapter", site->prefix);
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_settings_now()->units.tf32 = false;
    reel_tensor result = rl_is_packed(base)
                             ? rl_quantise(sum_of(base), rl_packed_format(base->weight), name)
                             : plain_replacement(base->weight, sum_of(base), name);
    free(name);
    return rl_scope_leave_returning(scope, result);
}

/* Every new weight is made before any old one is replaced. */
static void merge_sites(const rl_sites *sites) {
    reel_tensor *fresh = rl_calloc((size_t)sites->count, sizeof(reel_tensor));
    bool any = false;
    for (int i = 0; fresh && i < sites->count; i++) {
        const rl_site *site = &sites->items[i];
        if (site->projection->adapter.down && check_untied(sites, site)) fresh[i] = merged(site);
        any |= fresh[i] != NULL;
    }
    RL_REQUIRE(any, REEL_ERROR_ARGUMENT, "the model has no adapters");
    for (int i = 0; fresh && i < sites->count && reel_ok(); i++) {
        if (!fresh[i]) continue;
        rl_replace(sites->items[i].projection->weight, fresh[i]);
        rl_remove_adapter(&sites->items[i]);
    }
    free(fresh);
}

reel_status reel_merge_lora(reel_module model) {
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, "merge_lora");
    reel_scope scope = rl_scope_enter();
    rl_sites sites;
    if (rl_find_sites(model, &sites)) merge_sites(&sites);
    rl_sites_free(&sites);
    rl_scope_leave(scope);
    rl_frame_leave(&frame);
    return reel_error_status();
}
