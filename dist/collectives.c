/* The collectives on tensors and on numbers. Each prepares all that it needs, meets, and runs. */
#include "autograd/apply.h"
#include "base/place.h"
#include "dist/world.h"

#include <inttypes.h>
#include <reel/ops.h>

typedef struct request {
    const char *call;
    rl_collective_kind kind;
    reel_combination how;
    int root;
} request;

static bool combines(const request *r) {
    return r->kind == RL_ALL_REDUCE || r->kind == RL_REDUCE_SCATTER;
}

static bool check_thread(void) {
    return RL_REQUIRE(rl_world_now() || !rl_this_process.among_others, REEL_ERROR_RANKS,
                      "only the thread that joined the world can reach the other ranks");
}

static bool check_request(const request *r, reel_tensor x) {
    int ranks = reel_world_size();
    reel_shape shape = reel_shape_of(x);
    return check_thread() && (!rl_world_now() || rl_check_reachable(rl_default_device())) &&
           RL_REQUIRE((unsigned)r->how <= REEL_COMBINE_MIN, REEL_ERROR_ARGUMENT,
                      "%d is not a reel_combination", (int)r->how) &&
           RL_REQUIRE(r->how != REEL_COMBINE_MEAN || reel_dtype_is_float(reel_dtype_of(x)),
                      REEL_ERROR_DTYPE, "a mean needs floating point, not %s",
                      reel_dtype_name(reel_dtype_of(x))) &&
           RL_REQUIRE(r->root >= 0 && r->root < ranks, REEL_ERROR_ARGUMENT,
                      "the root %d is not one of %d ranks", r->root, ranks) &&
           RL_REQUIRE(rl_numel(&shape) <= INT32_MAX, REEL_ERROR_SHAPE,
                      "shape %s has 2^31 elements or more: send it in parts",
                      RL_SHAPE_TEXT(shape)) &&
           RL_REQUIRE(r->kind != RL_REDUCE_SCATTER || (shape.rank > 0 && shape.dim[0] % ranks == 0),
                      REEL_ERROR_SHAPE, "%d ranks must divide the first axis of shape %s", ranks,
                      RL_SHAPE_TEXT(shape));
}

/* Row-major memory that the collective may overwrite, with x in it. */
static reel_tensor buffer_for(const request *r, reel_tensor x, int rank) {
    reel_shape shape = reel_shape_of(r->kind == RL_ALL_GATHER ? reel_unsqueeze(x, 0) : x);
    if (r->kind == RL_ALL_GATHER) shape.dim[0] = reel_world_size();
    if (!reel_ok() || !rl_check_shape(&shape)) return rl_invalid;
    reel_tensor buffer = rl_empty(
        combines(r) ? rl_compute_dtype(reel_dtype_of(x)) : reel_dtype_of(x), rl_row_major(&shape));
    reel_assign(r->kind == RL_ALL_GATHER ? reel_select(buffer, 0, rank) : buffer, x);
    return buffer;
}

static void exchange(const request *r, reel_tensor x, reel_tensor buffer) {
    static const rl_reduce_op ops[] = {RL_REDUCE_SUM, RL_REDUCE_SUM, RL_REDUCE_PROD, RL_REDUCE_MAX,
                                       RL_REDUCE_MIN};
    static const char *const names[] = {"sum", "mean", "product", "maximum", "minimum"};
    reel_shape shape = reel_shape_of(x);
    rl_device *device = rl_default_device();
    rl_view view = rl_read(buffer);
    char detail[256] = "";
    if (reel_ok()) {
        int used = snprintf(detail, sizeof detail, "%s%s on %s", reel_dtype_name(reel_dtype_of(x)),
                            RL_SHAPE_TEXT(shape), device == rl_cpu() ? "the CPU" : "a GPU");
        if (combines(r))
            snprintf(detail + used, sizeof detail - (size_t)used, ", to its %s", names[r->how]);
        if (r->kind == RL_BROADCAST)
            snprintf(detail + used, sizeof detail - (size_t)used, ", from rank %d", r->root);
    }
    rl_channel *channel = rl_meet(RL_IN_PASSING, r->call, detail) ? rl_channel_for(device) : NULL;
    if (!channel) return;
    int64_t count = rl_numel(&shape) / (r->kind == RL_REDUCE_SCATTER ? reel_world_size() : 1);
    rl_run(channel, (rl_collective){r->kind, view.data, count, view.dtype, ops[r->how], r->root},
           r->call);
}

static reel_tensor collective(request r, reel_tensor x) {
    RL_SPAN(RL_SPAN_COLLECTIVE, r.call);
    int rank = reel_world_rank(), ranks = reel_world_size();
    const rl_tensor *tensor = rl_tensor_use(x);
    reel_scope scope = rl_scope_enter_plain(tensor ? tensor->array.storage->device : NULL);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, r.call);
    reel_tensor result = check_request(&r, x) ? buffer_for(&r, x, rank) : rl_invalid;
    rl_frame_leave(&frame);
    if (rl_world_now()) exchange(&r, x, result);
    if (r.kind == RL_REDUCE_SCATTER && reel_ok()) {
        int64_t rows = reel_size(result, 0) / ranks;
        result = rl_copy(reel_slice(result, 0, rank * rows, (rank + 1) * rows, 1));
    }
    if (r.how == REEL_COMBINE_MEAN) result = reel_div(result, reel_integer(ranks));
    return rl_scope_leave_returning(scope, rl_in_dtype(result, reel_dtype_of(x)));
}

/* Whether MPI and NCCL keep a NaN as an extreme depends on its rank, so NaNs are summed apart. */
static reel_tensor combination(request r, reel_tensor x) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    reel_tensor result = collective(r, x);
    if (reel_ok() && rl_world_now() && r.how >= REEL_COMBINE_MAX &&
        reel_dtype_is_float(reel_dtype_of(x))) {
        r.how = REEL_COMBINE_SUM;
        reel_tensor nans = collective(r, reel_where(reel_isnan(x), x, reel_scalar(0)));
        result = reel_where(reel_isnan(nans), nans, result);
    }
    return rl_scope_leave_returning(scope, result);
}

reel_tensor reel_all_reduce(reel_tensor x, reel_combination how) {
    return combination((request){"all_reduce", RL_ALL_REDUCE, how}, x);
}
reel_tensor reel_broadcast(reel_tensor x, int root) {
    return collective((request){"broadcast", RL_BROADCAST, .root = root}, x);
}
reel_tensor reel_all_gather(reel_tensor x) {
    return collective((request){"all_gather", RL_ALL_GATHER}, x);
}
reel_tensor reel_reduce_scatter(reel_tensor x, reel_combination how) {
    return combination((request){"reduce_scatter", RL_REDUCE_SCATTER, how}, x);
}
reel_tensor rl_sum_tensor(const char *what, reel_tensor x) {
    return collective((request){what, RL_ALL_REDUCE}, x);
}

reel_status reel_barrier(void) {
    check_thread();
    rl_meet(RL_IN_PASSING, "barrier", "");
    return reel_error_status();
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the collective writes them */
static bool combine_numbers(const char *what, double *numbers, int count, rl_reduce_op op) {
    check_thread();
    if (rl_meet(RL_IN_PASSING, what, "") && rl_world_now())
        rl_run(&rl_world_now()->meetings,
               (rl_collective){RL_ALL_REDUCE, numbers, count, REEL_F64, op}, what);
    return reel_ok();
}

bool rl_sum_numbers(const char *what, double *numbers, int count) {
    return combine_numbers(what, numbers, count, RL_REDUCE_SUM);
}
bool rl_max_numbers(const char *what, double *numbers, int count) {
    return combine_numbers(what, numbers, count, RL_REDUCE_MAX);
}

double reel_sum_over_ranks(double value) {
    return rl_sum_numbers("sum_over_ranks", &value, 1) ? value : NAN;
}

bool reel_any_rank(bool condition) {
    check_thread();
    return rl_vote("any_rank", condition);
}
