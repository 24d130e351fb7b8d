/* Whole files of tensors, read or written in one call. */
#include "autograd/params.h"
#include "autograd/state.h"
#include "autograd/tensor.h"
#include "base/dtype.h"
#include "base/options.h"
#include "io/formats.h"
#include "io/pieces.h"
#include "io/printable.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

reel_tensor reel_read_tensor(const char *path) {
    reel_scope scope = reel_scope_open();
    reel_archive archive = reel_archive_open(path);
    int count = reel_archive_count(archive);
    RL_REQUIRE(!reel_ok() || count == 1, REEL_ERROR_FORMAT,
               "%s has %d tensors, not one: choose with reel_archive_read", path, count);
    return reel_scope_return(scope, reel_archive_read(archive, reel_archive_at(archive, 0).name));
}

static void add_entry(reel_params all, reel_archive archive, const char *path, const char *name) {
    char *dotted = rl_format("%s", name);
    for (char *at = dotted; at && (at = strchr(at, '/'));) *at = '.';
    if (dotted && (!*dotted || rl_params_named(rl_lookup(all, &rl_params_class), dotted)))
        reel_fail(REEL_ERROR_FORMAT,
                  "\"%s\" in %s would have no name of its own in a list: use reel_archive_read",
                  RL_PRINTABLE(name), path);
    reel_params_add(all, dotted, reel_archive_read(archive, name));
    free(dotted);
}

reel_params reel_read_tensors(const char *path) {
    reel_scope scope = reel_scope_open();
    reel_archive archive = reel_archive_open(path);
    reel_params all = reel_params_new();
    for (int i = 0; reel_ok() && i < reel_archive_count(archive); i++)
        add_entry(all, archive, path, reel_archive_at(archive, i).name);
    reel_scope_return_object(scope, all);
    return reel_ok() ? all : rl_invalid;
}

/* The least magnitude that rounds to infinity. */
static double overflow_threshold(reel_dtype dtype) {
    switch (dtype) {
    case REEL_F16: return 0x1.FFEp15;
    case REEL_BF16: return 0x1.FFp127;
    case REEL_F32: return 0x1.FFFFFFp127;
    default: return INFINITY;
    }
}

/* A float may round, but not to infinity. */
static void check_range(const rl_named_tensor *named, const char *path) {
    double threshold = overflow_threshold(named->dtype);
    if (threshold >= overflow_threshold(reel_dtype_of(named->tensor))) return;
    rl_pieces pieces = {named->tensor, REEL_F64};
    while (rl_next_piece(&pieces)) {
        const double *values = pieces.data;
        for (size_t i = 0; i < pieces.bytes / sizeof *values; i++)
            if (fabs(values[i]) >= threshold && isfinite(values[i])) {
                reel_fail(REEL_ERROR_DTYPE, "cannot write %s: %s has %g, which is too large for %s",
                          path, RL_PRINTABLE(named->name), values[i],
                          reel_dtype_name(named->dtype));
                break;
            }
    }
    rl_pieces_end(&pieces);
}

static void write_checked(const rl_file_format *format, const char *path,
                          const rl_named_tensor *named, int count,
                          const reel_write_options *options) {
    for (int i = 0; i < count && reel_ok(); i++) check_range(&named[i], path);
    if (reel_ok()) format->write(path, named, count, options);
}

static rl_named_tensor named_tensor(const rl_state_entry *entry, reel_dtype for_floats) {
    rl_check_unshared(entry);
    if (strlen(entry->name) > RL_MAX_NAME_BYTES)
        reel_fail(REEL_ERROR_ARGUMENT, "the name %s... is longer than the limit of %d bytes",
                  RL_PRINTABLE(entry->name), RL_MAX_NAME_BYTES);
    reel_tensor value = rl_entry_value(entry);
    reel_dtype dtype = reel_dtype_of(value);
    bool converts = for_floats && entry->kind == RL_ENTRY_TENSOR && reel_dtype_is_float(dtype);
    return (rl_named_tensor){entry->name, value, converts ? for_floats : dtype};
}

static bool check_options(const reel_write_options *options, const rl_file_format *format) {
    return RL_REQUIRE(options->dtype == REEL_AUTO || reel_dtype_is_float(options->dtype),
                      REEL_ERROR_DTYPE, "tensors can be converted to a float type, not to %s",
                      reel_dtype_name(options->dtype)) &&
           RL_REQUIRE(options->shard_bytes == 0 ||
                          (options->shard_bytes > 0 && strcmp(format->name, "safetensors") == 0),
                      REEL_ERROR_ARGUMENT,
                      "shard_bytes is %" PRId64 ": it must be 0 or, for safetensors, positive",
                      options->shard_bytes) &&
           RL_REQUIRE(!options->compress || strcmp(format->name, "npz") == 0, REEL_ERROR_ARGUMENT,
                      "only a .npz can be compressed, not %s", format->name);
}

reel_status reel_write_tensors_with(reel_object tensors, const char *path,
                                    const reel_write_options *options) {
    RL_READ_OPTIONS(reel_write_options, chosen, REEL_NO_DEFAULTS_, options);
    const rl_file_format *format = rl_check_path(path) ? rl_format_to_write(path) : NULL;
    if (!format || !check_options(&chosen, format)) return reel_error_status();
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    rl_state state = {0};
    rl_named_tensor *named =
        rl_state_collect(tensors, &state) ? rl_calloc((size_t)state.count, sizeof *named) : NULL;
    for (int i = 0; named && i < state.count; i++)
        named[i] = named_tensor(&state.items[i], chosen.dtype);
    if (named &&
        RL_REQUIRE(state.count <= RL_MAX_ENTRIES, REEL_ERROR_ARGUMENT,
                   "%s would have more than the limit of %d tensors", path, RL_MAX_ENTRIES))
        write_checked(format, path, named, state.count, &chosen);
    free(named);
    rl_state_free(&state);
    return rl_scope_leave(scope);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const rl_named_tensor *)a)->name, ((const rl_named_tensor *)b)->name);
}

static void take_named(rl_named_tensor *named, const reel_named_tensor *given, int count,
                       reel_dtype for_floats) {
    for (int i = 0; i < count; i++) {
        size_t length = given[i].name ? strlen(given[i].name) : 0;
        RL_REQUIRE(length > 0 && length <= RL_MAX_NAME_BYTES, REEL_ERROR_ARGUMENT,
                   "tensor %d needs a name of 1 to %d bytes", i, RL_MAX_NAME_BYTES);
        reel_dtype dtype = reel_dtype_of(given[i].tensor);
        named[i] = (rl_named_tensor){given[i].name, given[i].tensor,
                                     for_floats && reel_dtype_is_float(dtype) ? for_floats : dtype};
    }
}

static void check_names_differ(rl_named_tensor *scratch, const rl_named_tensor *named, int count) {
    memcpy(scratch, named, (size_t)count * sizeof *named);
    qsort(scratch, (size_t)count, sizeof *scratch, by_name);
    for (int i = 1; i < count; i++)
        RL_REQUIRE(by_name(&scratch[i - 1], &scratch[i]) != 0, REEL_ERROR_ARGUMENT,
                   "two tensors are named %s", RL_PRINTABLE(scratch[i].name));
}

reel_status reel_write_named_with(const reel_named_tensor *tensors, int count, const char *path,
                                  const reel_write_options *options) {
    RL_READ_OPTIONS(reel_write_options, chosen, REEL_NO_DEFAULTS_, options);
    const rl_file_format *format = rl_check_path(path) ? rl_format_to_write(path) : NULL;
    if (!format || !check_options(&chosen, format) ||
        !RL_REQUIRE(count >= 0 && count <= RL_MAX_ENTRIES && (tensors || count == 0),
                    REEL_ERROR_ARGUMENT, "%s needs an array of 0 to %d tensors", path,
                    RL_MAX_ENTRIES))
        return reel_error_status();
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    rl_named_tensor *named = rl_calloc(2 * (size_t)count, sizeof *named);
    if (named) take_named(named, tensors, count, chosen.dtype);
    if (named && reel_ok()) check_names_differ(named + count, named, count);
    if (named) write_checked(format, path, named, count, &chosen);
    free(named);
    return rl_scope_leave(scope);
}

RL_DEFINE_DEFAULTS(reel_write_defaults, reel_write_options, REEL_NO_DEFAULTS_)
