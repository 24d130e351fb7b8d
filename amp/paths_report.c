/* Reading and printing the paths that a trace has counted. */
#include "amp/amp.h"
#include "io/file.h"

#include <inttypes.h>
#include <string.h>

int reel_amp_path_count(reel_amp amp) {
    rl_amp *self = rl_lookup(amp, &rl_amp_class);
    if (!self) return 0;
    pthread_mutex_lock(&self->trace.lock);
    int count = self->trace.paths.count;
    pthread_mutex_unlock(&self->trace.lock);
    return count;
}

reel_op_path reel_amp_path_at(reel_amp amp, int index) {
    reel_op_path path = {"", ""};
    rl_amp *self = rl_lookup(amp, &rl_amp_class);
    if (!self) return path;
    pthread_mutex_lock(&self->trace.lock);
    int count = self->trace.paths.count;
    if (index >= 0 && index < count) path = self->trace.paths.items[index];
    pthread_mutex_unlock(&self->trace.lock);
    if (path.calls == 0)
        reel_fail(REEL_ERROR_ARGUMENT, "there is no path %d: reel_amp_trace has counted %d", index,
                  count);
    return path;
}

int64_t reel_amp_products(reel_amp amp, reel_dtype format) {
    int64_t calls = 0;
    for (int i = 0; i < reel_amp_path_count(amp); i++) {
        reel_op_path path = reel_amp_path_at(amp, i);
        if (path.is_product && (format == REEL_AUTO || format == path.format)) calls += path.calls;
    }
    return calls;
}

static void print_path(FILE *stream, const reel_op_path *path, int width) {
    static const char *const reasons[] = {[REEL_REASON_DTYPE] = ".dtype",
                                          [REEL_REASON_MODULE_OVERRIDE] = "the module's override",
                                          [REEL_REASON_OP_OVERRIDE] = "the op's override",
                                          [REEL_REASON_MIN_SIZE] = "below .min_size",
                                          [REEL_REASON_CLASS] = "the op needs fp32",
                                          [REEL_REASON_DISABLED] = "not .enabled",
                                          [REEL_REASON_INPUTS] = "as its inputs came",
                                          [REEL_REASON_DEVICE] = "its device has no tf32",
                                          [REEL_REASON_NOT_A_LAYER] =
                                              "not a linear layer that takes the format"};
    char size[72] = "";
    if (path->is_product)
        snprintf(size, sizeof size, "%" PRId64 " x %" PRId64 " x %" PRId64, path->m, path->n,
                 path->k);
    fprintf(stream, "%-*s  %-16s  %-20s  %-6s  %-5s  %-6s  %5" PRId64 "  %s\n", width, path->module,
            path->op, size, rl_format_name(path->format), path->on_matrix_units ? "yes" : "no",
            path->padded ? "yes" : "no", path->calls, reasons[path->reason]);
}

static void print_totals(FILE *stream, reel_amp amp) {
    fprintf(stream, "%" PRId64 " products", reel_amp_products(amp, REEL_AUTO));
    for (reel_dtype format = REEL_F64; format <= REEL_I4; format++) {
        int64_t calls = reel_amp_products(amp, format);
        if (calls > 0) fprintf(stream, ", %" PRId64 " in %s", calls, rl_format_name(format));
    }
    fputc('\n', stream);
}

reel_status reel_amp_print_paths(reel_amp amp, FILE *stream) {
    if (!rl_use(amp, &rl_amp_class) ||
        !RL_REQUIRE(stream, REEL_ERROR_ARGUMENT, "the stream is NULL"))
        return reel_error_status();
    int count = reel_amp_path_count(amp), width = (int)strlen("module");
    for (int i = 0; i < count; i++)
        width = RL_MAX(width, (int)strlen(reel_amp_path_at(amp, i).module));
    fprintf(stream, "%-*s  %-16s  %-20s  format  units  padded  calls  why\n", width, "module",
            "op", "m x n x k");
    for (int i = 0; i < count; i++) {
        reel_op_path path = reel_amp_path_at(amp, i);
        if (path.calls > 0) print_path(stream, &path, width);
    }
    print_totals(stream, amp);
    rl_check_stream(stream, "the paths of ops");
    return reel_error_status();
}
