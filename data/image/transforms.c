/* Crops, flips and normalising. */
#include "autograd/random.h"
#include "base/options.h"
#include "base/philox.h"
#include "data/image/resize.h"

#include <inttypes.h>
#include <math.h>
#include <reel/ops.h>

RL_DEFINE_DEFAULTS(reel_random_crop_defaults, reel_random_crop_options, REEL_NO_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_random_resized_crop_defaults, reel_random_resized_crop_options,
                   REEL_RANDOM_RESIZED_CROP_DEFAULTS_)

/* In [low, high). It is drawn on the host, so that no device is waited for. */
static double draw(double low, double high) {
    rl_draws draws = rl_reserve_draws(1);
    rl_random_bits bits = rl_philox(draws.seed, 0, draws.counter);
    return low + (high - low) * rl_uniform_f64(bits.word[0], bits.word[1]);
}

static reel_tensor crop(reel_tensor image, int64_t top, int64_t left, int64_t height,
                        int64_t width) {
    return reel_slice(reel_slice(image, -2, top, top + height, 1), -1, left, left + width, 1);
}

static reel_tensor crop_anywhere(reel_tensor image, int64_t height, int64_t width) {
    int64_t top = (int64_t)draw(0, (double)(reel_size(image, -2) - height + 1));
    int64_t left = (int64_t)draw(0, (double)(reel_size(image, -1) - width + 1));
    return crop(image, top, left, height, width);
}

reel_tensor reel_center_crop(reel_tensor image, int64_t height, int64_t width) {
    if (!rl_check_image(image, height, width)) return rl_invalid;
    reel_scope scope = rl_scope_enter();
    int64_t rows = RL_MAX(height - reel_size(image, -2), 0);
    int64_t columns = RL_MAX(width - reel_size(image, -1), 0);
    if (rows || columns)
        image =
            reel_pad(image, REEL_AMOUNTS(columns / 2, (columns + 1) / 2, rows / 2, (rows + 1) / 2));
    int64_t top = rl_center_offset(reel_size(image, -2), height);
    int64_t left = rl_center_offset(reel_size(image, -1), width);
    return rl_scope_leave_returning(scope, crop(image, top, left, height, width));
}

reel_tensor reel_random_crop_with(reel_tensor image, int64_t height, int64_t width,
                                  const reel_random_crop_options *given) {
    RL_READ_OPTIONS(reel_random_crop_options, options, REEL_NO_DEFAULTS_, given);
    int64_t padding = options.padding;
    if (!rl_check_image(image, height, width) ||
        !RL_REQUIRE(padding >= 0, REEL_ERROR_ARGUMENT, ".padding must not be negative"))
        return rl_invalid;
    reel_scope scope = rl_scope_enter();
    if (padding)
        image = reel_pad(image, REEL_AMOUNTS(padding, padding, padding, padding),
                         .mode = options.mode, .value = options.value);
    reel_shape shape = reel_shape_of(image);
    if (height > reel_size(image, -2) || width > reel_size(image, -1))
        reel_fail(REEL_ERROR_SHAPE,
                  "a crop of [%" PRId64 ", %" PRId64 "] does not fit in an image of %s, with its "
                  "padding",
                  height, width, RL_SHAPE_TEXT(shape));
    return rl_scope_leave_returning(scope, crop_anywhere(image, height, width));
}

/* The ratio's logarithm is uniform, so wide and tall parts are as likely. If ten tries do not fit,
 * it is the largest part in the middle whose ratio is allowed. */
static reel_tensor random_part(reel_tensor image, const reel_random_resized_crop_options *options) {
    double rows = (double)reel_size(image, -2), columns = (double)reel_size(image, -1);
    for (int attempt = 0; attempt < 10; attempt++) {
        double area = rows * columns * draw(options->min_area, options->max_area);
        double ratio = exp(draw(log(options->min_ratio), log(options->max_ratio)));
        double height = rint(sqrt(area / ratio)), width = rint(sqrt(area * ratio));
        if (height >= 1 && height <= rows && width >= 1 && width <= columns)
            return crop_anywhere(image, (int64_t)height, (int64_t)width);
    }
    double height = fmin(rows, fmax(rint(columns / options->min_ratio), 1));
    double width = fmin(columns, fmax(rint(rows * options->max_ratio), 1));
    return crop(image, (int64_t)(rows - height) / 2, (int64_t)(columns - width) / 2,
                (int64_t)height, (int64_t)width);
}

static bool check_range(const char *name, double least, double most) {
    return RL_REQUIRE(least > 0 && least <= most && isfinite(most), REEL_ERROR_ARGUMENT,
                      "a random resized crop needs 0 < .min_%s <= .max_%s, not %g and %g", name,
                      name, least, most);
}

reel_tensor reel_random_resized_crop_with(reel_tensor image, int64_t height, int64_t width,
                                          const reel_random_resized_crop_options *given) {
    RL_READ_OPTIONS(reel_random_resized_crop_options, options, REEL_RANDOM_RESIZED_CROP_DEFAULTS_,
                    given);
    if (!rl_check_image(image, height, width) ||
        !check_range("area", options.min_area, options.max_area) ||
        !check_range("ratio", options.min_ratio, options.max_ratio))
        return rl_invalid;
    reel_scope scope = rl_scope_enter();
    reel_tensor part = random_part(image, &options);
    return rl_scope_leave_returning(scope,
                                    reel_resize(part, height, width, .filter = options.filter));
}

reel_tensor reel_random_flip(reel_tensor image, int axis, double probability) {
    if (!rl_resolve_axis(axis, reel_rank(image), &axis) ||
        !RL_REQUIRE(probability >= 0 && probability <= 1, REEL_ERROR_ARGUMENT,
                    "the probability of a flip must be from 0 to 1, not %g", probability))
        return rl_invalid;
    return draw(0, 1) < probability ? reel_flip(image, REEL_AXES(axis)) : image;
}

/* As [C, 1, 1], to go with the floating-point `image`. */
static reel_tensor per_channel(const char *name, reel_per_channel values, reel_tensor image) {
    int64_t channels = reel_size(image, -3);
    if (!RL_REQUIRE(values.count == 1 ||
                        (values.count == channels && values.count <= RL_COUNT(values.value)),
                    REEL_ERROR_SHAPE,
                    "the %s has %d values, but the image [C, H, W] has C = %" PRId64
                    ": give one value, or one for each channel",
                    name, values.count, channels))
        return rl_invalid;
    return reel_cast(reel_from_array(values.value, REEL_SHAPE(values.count, 1, 1), REEL_F64),
                     reel_dtype_of(image));
}

reel_tensor reel_normalize_image(reel_tensor image, reel_per_channel mean, reel_per_channel std) {
    reel_shape shape = reel_shape_of(image);
    reel_dtype dtype = reel_dtype_of(image);
    for (int i = 0; i < RL_MIN(std.count, RL_COUNT(std.value)); i++)
        if (!(std.value[i] > 0))
            reel_fail(REEL_ERROR_ARGUMENT, "the std must be above 0, not %g", std.value[i]);
    if (!RL_REQUIRE(shape.rank >= 3, REEL_ERROR_SHAPE,
                    "an image to normalise is [..., C, H, W], not %s", RL_SHAPE_TEXT(shape)) ||
        !RL_REQUIRE(dtype == REEL_U8 || reel_dtype_is_float(dtype), REEL_ERROR_DTYPE,
                    "an image to normalise is u8 or floating-point, not %s",
                    reel_dtype_name(dtype)))
        return rl_invalid;
    reel_scope scope = rl_scope_enter();
    reel_use_device(reel_device_of(image));
    reel_tensor x = dtype == REEL_U8 ? reel_div(image, reel_scalar(255)) : image;
    x = reel_sub(x, per_channel("mean", mean, x));
    return rl_scope_leave_returning(scope, reel_div(x, per_channel("std", std, x)));
}
