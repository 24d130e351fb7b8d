/* MultiheadAttention: projections around reel_attention. */
#include "base/checks.h"
#include "nn/layer.h"
#include "nn/projection.h"

enum { QUERY, KEY, VALUE, KEY_PADDING_MASK, ATTN_MASK, INPUTS };

typedef struct attention {
    int64_t width, heads;
    reel_nn_attention_options options; /* with no REEL_SAME_AS_QUERY left */
    rl_projection in_proj[3]; /* if all three take one width, they are stacked in the first */
    reel_tensor bias;         /* of all three */
    reel_module out_proj;
} attention;

static void projected_widths(const attention *layer, int64_t widths[3]) {
    widths[QUERY] = layer->width;
    widths[KEY] = widths[VALUE] = layer->width / layer->heads * layer->options.kv_heads;
}

static bool is_stacked(const attention *layer) {
    return layer->options.kdim == layer->width && layer->options.vdim == layer->width;
}

static void project(const attention *layer, const reel_tensor *in, reel_tensor projected[3]) {
    int64_t widths[3];
    projected_widths(layer, widths);
    if (is_stacked(layer) && in[KEY] == in[QUERY] && in[VALUE] == in[QUERY]) {
        reel_split(rl_project(layer->in_proj, in[QUERY]), -1, widths, 3, projected);
        return;
    }
    rl_projection parts[3] = {layer->in_proj[QUERY], layer->in_proj[KEY], layer->in_proj[VALUE]};
    if (is_stacked(layer)) {
        rl_split_projection(layer->in_proj, widths, 3, parts);
    } else if (layer->bias) {
        reel_tensor biases[3];
        reel_split(layer->bias, 0, widths, 3, biases);
        for (int i = 0; i < 3; i++) parts[i].bias = biases[i];
    }
    for (int i = 0; i < 3; i++) projected[i] = rl_project(&parts[i], in[i]);
}

/* To [B, heads, T, depth], as a view. */
static reel_tensor by_head(const attention *layer, reel_tensor x) {
    bool batched = reel_rank(x) == 3;
    if (!batched) x = reel_unsqueeze(x, 0);
    int64_t depth = layer->width / layer->heads;
    x = reel_reshape(x,
                     REEL_SHAPE(reel_size(x, 0), reel_size(x, 1), reel_size(x, 2) / depth, depth));
    return reel_permute(x, batched && !layer->options.batch_first ? REEL_AXES(1, 2, 0, 3)
                                                                  : REEL_AXES(0, 2, 1, 3));
}

static reel_tensor joined_like(const attention *layer, reel_tensor query, reel_tensor heads) {
    bool time_first = reel_rank(query) == 3 && !layer->options.batch_first;
    return reel_reshape(
        reel_permute(heads, time_first ? REEL_AXES(2, 0, 1, 3) : REEL_AXES(0, 2, 1, 3)),
        reel_shape_of(query));
}

static void add_mask(reel_attention_options *options, reel_tensor mask) {
    if (reel_dtype_of(mask) != REEL_BOOL) {
        options->bias = options->bias ? reel_add(options->bias, mask) : mask;
        return;
    }
    reel_tensor seen = reel_logical_not(mask);
    options->mask = options->mask ? reel_logical_and(options->mask, seen) : seen;
}

static bool check_mask(reel_tensor mask, const char *name, const char *axes, reel_shape wanted) {
    reel_shape shape = reel_shape_of(mask);
    reel_dtype dtype = reel_dtype_of(mask);
    return RL_REQUIRE(rl_same_shape(&shape, &wanted), REEL_ERROR_SHAPE,
                      "%s must be %s, which here is %s, not %s", name, axes, RL_SHAPE_TEXT(wanted),
                      RL_SHAPE_TEXT(shape)) &&
           RL_REQUIRE(dtype == REEL_BOOL || reel_dtype_is_float(dtype), REEL_ERROR_DTYPE,
                      "%s must be bool or floating point, not %s", name, reel_dtype_name(dtype));
}

static void read_masks(const reel_tensor *in, reel_shape scores, reel_attention_options *options) {
    int64_t b = scores.dim[0], h = scores.dim[1], t = scores.dim[2], s = scores.dim[3];
    reel_tensor padding = in[KEY_PADDING_MASK], mask = in[ATTN_MASK];
    if (padding && check_mask(padding, "key_padding_mask", "[B, S]",
                              reel_rank(in[QUERY]) == 3 ? REEL_SHAPE(b, s) : REEL_SHAPE(s)))
        add_mask(options, reel_reshape(padding, REEL_SHAPE(b, 1, 1, s)));
    bool per_head = mask && reel_rank(mask) == 3;
    if (mask && check_mask(mask, "attn_mask", "[T, S] or [B * heads, T, S]",
                           per_head ? REEL_SHAPE(b * h, t, s) : REEL_SHAPE(t, s)))
        add_mask(options, per_head ? reel_reshape(mask, scores) : mask);
}

static reel_tensor with_positions(const attention *layer, reel_tensor x, int64_t offset) {
    const reel_nn_attention_options *o = &layer->options;
    return o->rope_base > 0 ? reel_rope(x, .base = o->rope_base, .offset = offset,
                                        .interleaved = o->rope_interleaved)
                            : x;
}

static reel_tensor attend(const attention *layer, const reel_tensor *in) {
    reel_module module = reel_running_module();
    reel_kv_cache cache = in[KEY] == in[QUERY] ? reel_current_kv_cache() : NULL;
    int64_t past = reel_kv_cache_length(cache, module);
    reel_tensor projected[3];
    project(layer, in, projected);
    reel_tensor q = with_positions(layer, by_head(layer, projected[QUERY]), past);
    reel_tensor k = with_positions(layer, by_head(layer, projected[KEY]), past),
                v = by_head(layer, projected[VALUE]);
    reel_attention_options options = {sizeof options,
                                      .scale = NAN,
                                      .dropout =
                                          reel_is_training(module) ? layer->options.dropout : 0,
                                      .query_offset = past,
                                      .window = layer->options.window,
                                      .causal = layer->options.causal};
    /* The masks come first, so that a wrong one leaves the cache as it was. */
    read_masks(in,
               REEL_SHAPE(reel_size(q, 0), layer->heads, reel_size(q, 2), past + reel_size(k, 2)),
               &options);
    if (cache) reel_kv_cache_extend(cache, module, &k, &v);
    return joined_like(layer, in[QUERY], reel_attention_with(q, k, v, &options));
}

static void forward(void *self, const reel_tensor *given, reel_tensor *out) {
    const attention *layer = self;
    reel_tensor key = given[KEY] ? given[KEY] : given[QUERY];
    reel_tensor in[INPUTS] = {given[QUERY], key, given[VALUE] ? given[VALUE] : key,
                              given[KEY_PADDING_MASK], given[ATTN_MASK]};
    int rank = reel_rank(in[QUERY]);
    if (RL_REQUIRE((rank == 2 || rank == 3) && reel_rank(in[KEY]) == rank &&
                       reel_rank(in[VALUE]) == rank,
                   REEL_ERROR_SHAPE,
                   "query, key and value must all have 3 axes, or all 2, not %d, %d and %d", rank,
                   reel_rank(in[KEY]), reel_rank(in[VALUE])))
        out[0] = reel_forward(layer->out_proj, attend(layer, in));
}

static bool check_sizes(const attention *layer) {
    const reel_nn_attention_options *o = &layer->options;
    return RL_REQUIRE(layer->width > 0 && layer->heads > 0 && layer->width % layer->heads == 0,
                      REEL_ERROR_ARGUMENT,
                      "the heads (%" PRId64 ") must divide the width (%" PRId64
                      "), and both be positive",
                      layer->heads, layer->width) &&
           rl_check_shape(&REEL_SHAPE(3, layer->width, layer->width)) &&
           RL_REQUIRE(o->kv_heads > 0 && layer->heads % o->kv_heads == 0, REEL_ERROR_ARGUMENT,
                      "kv_heads (%" PRId64 ") must divide the heads (%" PRId64 ")", o->kv_heads,
                      layer->heads) &&
           RL_REQUIRE(o->kdim > 0 && o->vdim > 0 && o->window > 0, REEL_ERROR_ARGUMENT,
                      "kdim, vdim and window must be positive") &&
           rl_check_below_1("dropout", o->dropout) &&
           RL_REQUIRE(o->rope_base == 0 || (o->rope_base > 0 && isfinite(o->rope_base) &&
                                            layer->width / layer->heads % 2 == 0),
                      REEL_ERROR_ARGUMENT,
                      "rope_base (%g) must be 0, or positive with heads of even width",
                      o->rope_base);
}

/* Xavier's bound, sqrt(6 / (rows + columns)). */
static rl_projection projection(const char *name, int64_t rows, int64_t columns) {
    double fan = ((double)rows + (double)columns) / 6;
    return (rl_projection){rl_default_weights(REEL_SHAPE(rows, columns), fan), NULL, columns, name};
}

static void make_parameters(attention *layer) {
    static const char *const names[] = {"q_proj", "k_proj", "v_proj"};
    const reel_nn_attention_options *o = &layer->options;
    int64_t rows[3], columns[] = {layer->width, o->kdim, o->vdim};
    projected_widths(layer, rows);
    int64_t all_rows = rows[QUERY] + rows[KEY] + rows[VALUE];
    if (is_stacked(layer)) layer->in_proj[0] = projection("in_proj", all_rows, layer->width);
    for (int i = 0; !is_stacked(layer) && i < 3; i++)
        layer->in_proj[i] = projection(names[i], rows[i], columns[i]);
    layer->out_proj = reel_nn_linear(layer->width, layer->width, .bias = o->bias);
    if (!o->bias) return;
    layer->bias = reel_zeros(REEL_SHAPE(all_rows), REEL_F32);
    if (is_stacked(layer)) layer->in_proj[0].bias = layer->bias;
    reel_assign(reel_detach(reel_module_tensor(layer->out_proj, "bias")), reel_scalar(0));
}

reel_module reel_nn_multihead_attention_with(int64_t width, int64_t heads,
                                             const reel_nn_attention_options *options) {
    static const char *const names[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};
    RL_READ_OPTIONS(reel_nn_attention_options, chosen, REEL_NN_ATTENTION_DEFAULTS_, options);
    if (chosen.kv_heads == REEL_SAME_AS_QUERY) chosen.kv_heads = heads;
    if (chosen.kdim == REEL_SAME_AS_QUERY) chosen.kdim = width;
    if (chosen.vdim == REEL_SAME_AS_QUERY) chosen.vdim = width;
    rl_construction construction;
    rl_begin_layer(&construction, "MultiheadAttention");
    attention layer = {width, heads, chosen};
    if (check_sizes(&layer)) make_parameters(&layer);
    reel_module module =
        reel_module_new("MultiheadAttention", &layer, sizeof layer, .forward_many = forward,
                        .inputs = INPUTS, .required_inputs = 1);
    int count = is_stacked(&layer) ? 1 : 3;
    rl_declare_projections(module, offsetof(attention, in_proj), count);
    for (int i = 0; i < count; i++)
        reel_add_parameter(module, count == 1 ? "in_proj_weight" : names[i],
                           layer.in_proj[i].weight);
    reel_add_parameter(module, "in_proj_bias", layer.bias);
    reel_add_module(module, "out_proj", layer.out_proj);
    return rl_end_layer(&construction, module, NULL);
}

RL_DEFINE_DEFAULTS(reel_nn_attention_defaults, reel_nn_attention_options,
                   REEL_NN_ATTENTION_DEFAULTS_)
