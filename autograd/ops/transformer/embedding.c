/* Looking up rows of a table. */
#include "autograd/ops/op.h"

static bool check_lookup(reel_tensor index, reel_shape table, int64_t padding) {
    reel_dtype dtype = reel_dtype_of(index);
    return RL_REQUIRE(!reel_dtype_is_float(dtype) && dtype != REEL_BOOL, REEL_ERROR_DTYPE,
                      "the index must hold integers, not %s", reel_dtype_name(dtype)) &&
           RL_REQUIRE(table.rank == 2, REEL_ERROR_SHAPE, "the weight must be [V, D], not %s",
                      RL_SHAPE_TEXT(table)) &&
           RL_REQUIRE(padding == REEL_NO_PADDING_IDX ||
                          (padding >= -table.dim[0] && padding < table.dim[0]),
                      REEL_ERROR_ARGUMENT,
                      "padding_idx %" PRId64 " is out of range for %" PRId64 " rows", padding,
                      table.dim[0]) &&
           rl_check_rank(reel_rank(index) + 1);
}

static reel_tensor look_up(reel_tensor index, reel_tensor weight, int64_t padding) {
    reel_shape table = reel_shape_of(weight), shape = reel_shape_of(index);
    if (!check_lookup(index, table, padding)) return rl_invalid;
    reel_tensor list = reel_reshape(rl_in_dtype(index, REEL_I64), REEL_SHAPE(rl_numel(&shape)));
    reel_tensor rows = reel_index_select(weight, 0, list);
    if (padding != REEL_NO_PADDING_IDX && reel_requires_grad(rows)) {
        reel_tensor is_padding = reel_eq(
            reel_unsqueeze(list, 1), reel_integer(padding < 0 ? padding + table.dim[0] : padding));
        rows = reel_where(is_padding, reel_detach(rows), rows);
    }
    shape.dim[shape.rank++] = table.dim[1];
    return reel_reshape(rows, shape);
}

reel_tensor reel_embedding_with(reel_tensor index, reel_tensor weight,
                                const reel_embedding_options *options) {
    RL_READ_OPTIONS(reel_embedding_options, chosen, REEL_EMBEDDING_DEFAULTS_, options);
    RL_COMPOSITE("embedding", weight, look_up(index, weight, chosen.padding_idx));
}

RL_DEFINE_DEFAULTS(reel_embedding_defaults, reel_embedding_options, REEL_EMBEDDING_DEFAULTS_)
