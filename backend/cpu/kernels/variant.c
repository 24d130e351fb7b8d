/* All the kernels, for one instruction set and one width. The build names the table RL_VARIANT. */
#include "backend/cpu/kernels/attention.h"
#include "backend/cpu/kernels/channel_norm.h"
#include "backend/cpu/kernels/column_sums.h"
#include "backend/cpu/kernels/depthwise.h"
#include "backend/cpu/kernels/dots.h"
#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/lstm.h"
#include "backend/cpu/kernels/packed.h"
#include "backend/cpu/kernels/pointwise.h"
#include "backend/cpu/kernels/pool.h"
#include "backend/cpu/kernels/row_norm.h"
#include "backend/cpu/kernels/softmax.h"
#include "backend/cpu/kernels/update.h"

#if RL_BITS == 32
#include "backend/cpu/kernels/convert.h"
#include "backend/cpu/kernels/quantize.h"
#endif

#if RL_BITS == 32 && defined(INTRINSIC)
#define HAS_OWN_PRODUCTS
#include "backend/cpu/kernels/gemm.h"
#include "backend/cpu/kernels/turned.h"
#include "backend/cpu/kernels/winograd.h"
#ifdef RL_AVX512
#include "backend/cpu/kernels/bf16_gemm.h"
#endif
#endif

const rl_cpu_kernels RL_VARIANT = {
    .real_op = {OPS_ON_ANY(real), OPS_ON_REALS},
    .integer_op = {OPS_ON_ANY(integer)},
    .add_rows = add_rows,
    .softmax_stats = softmax_stats,
    .depthwise = depthwise,
    .pool = pool_forward,
    .pool_grad = pool_backward,
    .channel_moments = channel_moments,
    .channel_norm = channel_norm,
    .channel_sums = channel_sums,
    .channel_norm_grad = channel_norm_grad,
    .row_norm = row_norm,
    .row_norm_grad = row_norm_grad,
    .attention = VARIANT_ATTENTION,
    .lstm_gates = lstm_gates,
    .unpack = unpack_weights,
    .packed_linear = packed_linear,
    .grad_squares = grad_squares,
    .update = update_part,
    .finish_product = finish_product,
    .dot_products = dot_products,
#if RL_BITS == 32
    .round_stochastically = round_part,
    .convert = convert,
    .pack = pack_weights,
#endif
#ifdef HAS_OWN_PRODUCTS
    .gemm_panel = TASK_WIDTH,
    .gemm = gemm,
    .gains_by_turning = gains_by_turning,
    .turn_product = turn_product,
    .winograd = winograd,
#ifdef RL_AVX512
    .bf16_gemm = bf16_gemm,
#endif
#endif
};
