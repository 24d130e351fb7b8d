/* The formats that a configuration can name. */
#ifndef RL_AMP_FORMATS_H
#define RL_AMP_FORMATS_H

#include "base/dtype.h"

#define RL_FORMAT_NAMES "fp32, tf32, fp16, bf16, fp8, fp64, int8 or int4"

/* "fp32" and so on; NULL for a dtype that is no such format. */
const char *rl_format_name(reel_dtype format);
/* Also reads reel_dtype_name's spelling. REEL_AUTO for any other text. */
reel_dtype rl_format_named(const char *name);
/* Fails unless it is one of them. */
bool rl_check_format(reel_dtype format);

static inline bool rl_is_quantized(reel_dtype format) {
    return format == REEL_I8 || format == REEL_I4;
}

/* These need something that only a Linear module has: scales, or a packed weight. */
static inline bool rl_is_for_linears(reel_dtype format) {
    return format == REEL_F8_E4M3 || rl_is_quantized(format);
}

#endif
