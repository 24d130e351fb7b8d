#include "autograd/finite.h"

#include "autograd/tensor.h"

#include <math.h>
#include <reel/ops.h>

bool rl_all_finite(reel_tensor x) {
    if (!x || !reel_ok() || !reel_dtype_is_float(reel_dtype_of(x))) return true;
    const rl_storage *storage = rl_array_of(x)->storage;
    if (storage->is_constant && isfinite(storage->constant.real)) return true;
    reel_scope scope = rl_scope_enter();
    bool finite = reel_item(reel_all(reel_isfinite(x), REEL_ALL_AXES, false)) != 0;
    rl_scope_leave(scope);
    return finite;
}
