#include "amp/formats.h"

#include "base/heap.h"

#include <reel/amp.h>
#include <string.h>

#define PURE "pure-bf16"

static const char *const names[] = {
    [REEL_F32] = "fp32",    [REEL_TF32] = "tf32", [REEL_F16] = "fp16", [REEL_BF16] = "bf16",
    [REEL_F8_E4M3] = "fp8", [REEL_F64] = "fp64",  [REEL_I8] = "int8",  [REEL_I4] = "int4"};

const char *rl_format_name(reel_dtype format) {
    return (unsigned)format < RL_COUNT(names) ? names[format] : NULL;
}

reel_dtype rl_format_named(const char *name) {
    for (reel_dtype format = REEL_AUTO; format < RL_COUNT(names); format++)
        if (names[format] &&
            (strcmp(name, names[format]) == 0 || strcmp(name, reel_dtype_name(format)) == 0))
            return format;
    return REEL_AUTO;
}

bool rl_check_format(reel_dtype format) {
    return RL_REQUIRE(format != REEL_F8_E5M2, REEL_ERROR_DTYPE,
                      "f8_e5m2 is the format of fp8's gradients alone: ask for REEL_F8_E4M3") &&
           RL_REQUIRE(rl_format_name(format), REEL_ERROR_DTYPE,
                      "products run in " RL_FORMAT_NAMES ", not %s", reel_dtype_name(format));
}

reel_dtype reel_parse_precision(const char *name, bool *master_weights) {
    if (!name) name = "";
    bool pure = master_weights && strcmp(name, PURE) == 0;
    if (master_weights) *master_weights = !pure;
    reel_dtype format = pure ? REEL_BF16 : rl_format_named(name);
    if (format != REEL_AUTO || strcmp(name, "auto") == 0) return format;
    reel_fail(REEL_ERROR_ARGUMENT, "unknown precision '%s': use auto, %s" RL_FORMAT_NAMES, name,
              master_weights ? PURE ", " : "");
    return REEL_F32;
}

const char *reel_precision_name(reel_dtype dtype, bool master_weights) {
    if (dtype == REEL_BF16 && !master_weights) return PURE;
    return rl_format_name(dtype) ? rl_format_name(dtype) : reel_dtype_name(dtype);
}
