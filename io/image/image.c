/* From a file to an upright picture in the colours that were asked for. The arithmetic of colour
 * gives the same bytes as Pillow's. */
#include "io/image/image.h"

#include "autograd/tensor.h"
#include "base/options.h"
#include "io/file.h"
#include "io/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <reel/ops/shape.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_SIDE = 1000000, MARK_BYTES = 8 };

RL_DEFINE_DEFAULTS(reel_image_defaults, reel_image_options, REEL_IMAGE_DEFAULTS_)

static reel_tensor new_pixels(int64_t height, int64_t width, int channels) {
    return rl_empty(REEL_U8, rl_row_major(&REEL_SHAPE(height, width, channels)));
}

uint8_t *rl_image_allocate(rl_image *image, int64_t height, int64_t width, int channels,
                           double least_bytes) {
    if (!RL_REQUIRE(RL_MAX(height, width) <= MAX_SIDE && height * width <= image->max_pixels,
                    REEL_ERROR_FORMAT,
                    "%s claims %" PRId64 " x %" PRId64 " pixels: the limits are %" PRId64
                    " in all (.max_pixels), and %d on a side",
                    image->name, width, height, image->max_pixels, MAX_SIDE) ||
        !RL_REQUIRE((double)image->size >= least_bytes, REEL_ERROR_FORMAT,
                    "%s is truncated: %zu bytes cannot hold %" PRId64 " x %" PRId64 " pixels",
                    image->name, image->size, width, height))
        return NULL;
    image->pixels = new_pixels(height, width, channels);
    return rl_read(image->pixels).data;
}

/* round(a * b / 255) */
static uint8_t multiply(unsigned a, unsigned b) { return (uint8_t)((a * b + 127) / 255); }

/* 0.299 R + 0.587 G + 0.114 B */
static uint8_t luma(const uint8_t rgb[3]) {
    return (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + (1 << 15)) >> 16);
}

static void convert_pixel(const uint8_t *in, int from, uint8_t *out, int to) {
    uint8_t rgb[3];
    for (int c = 0; c < 3; c++) rgb[c] = from == 4 ? multiply(in[c], in[3]) : in[from == 3 ? c : 0];
    if (to == 1)
        *out = luma(rgb);
    else
        memcpy(out, rgb, sizeof rgb);
}

static reel_tensor with_channels(reel_tensor pixels, int to) {
    int64_t height = reel_size(pixels, 0), width = reel_size(pixels, 1);
    int from = (int)reel_size(pixels, 2);
    if (from == to) return pixels;
    reel_tensor result = new_pixels(height, width, to);
    const uint8_t *in = rl_read(pixels).data;
    uint8_t *out = rl_read(result).data;
    if (!reel_ok()) return rl_invalid;
    for (int64_t i = 0; i < height * width; i++)
        convert_pixel(in + i * from, from, out + i * to, to);
    return result;
}

/* An orientation says at which edges of the scene the stored rows and columns begin. */
static reel_tensor turn_upright(reel_tensor image, int orientation) {
    static const struct {
        reel_axes reversed;
        bool transposed;
    } turns[] = {
        [2] = {{1, {2}}, false}, [3] = {{2, {1, 2}}, false}, [4] = {{1, {1}}, false},
        [5] = {{0}, true},       [6] = {{1, {1}}, true},     [7] = {{2, {1, 2}}, true},
        [8] = {{1, {2}}, true},
    };
    if (turns[orientation].reversed.rank) image = reel_flip(image, turns[orientation].reversed);
    return turns[orientation].transposed ? reel_transpose(image, 1, 2) : image;
}

typedef void (*decoder)(rl_image *image);

static decoder decoder_for(const char *name, const uint8_t *bytes, size_t size) {
    if (size >= 3 && memcmp(bytes, "\xFF\xD8\xFF", 3) == 0) return rl_decode_jpeg;
    if (size >= MARK_BYTES && memcmp(bytes, "\x89PNG\r\n\x1A\n", MARK_BYTES) == 0)
        return rl_decode_png;
    reel_fail(REEL_ERROR_FORMAT, "%s is %s", name, size ? "neither a JPEG nor a PNG" : "empty");
    return NULL;
}

static reel_tensor decode_image(const char *name, const uint8_t *bytes, size_t size,
                                const reel_image_options *options) {
    rl_image image = {name, bytes, size, options->max_pixels, rl_invalid};
    decoder decode = decoder_for(name, bytes, size);
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    if (decode) decode(&image);
    reel_tensor planes =
        reel_permute(with_channels(image.pixels, options->channels), REEL_AXES(2, 0, 1));
    return rl_scope_leave_returning(scope,
                                    turn_upright(planes, options->orient ? image.orientation : 0));
}

/* Looks at the mark first, so that a huge file of another kind costs no memory. */
static uint8_t *read_whole(const rl_file *file, size_t *size) {
    struct stat info = {0};
    uint8_t mark[MARK_BYTES] = {0};
    if (!rl_check_io(file->descriptor < 0 || fstat(file->descriptor, &info) != 0 ? errno : 0,
                     "open", file->path) ||
        !RL_REQUIRE(S_ISREG(info.st_mode), REEL_ERROR_IO,
                    "cannot open %s: it is not a regular file", file->path))
        return NULL;
    *size = (size_t)info.st_size;
    size_t first = RL_MIN(*size, sizeof mark);
    if (!rl_check_io(rl_file_read(file, 0, mark, first), "read", file->path) ||
        !decoder_for(file->path, mark, first))
        return NULL;
    uint8_t *bytes = rl_calloc(*size, 1);
    if (bytes) rl_check_io(rl_file_read(file, 0, bytes, *size), "read", file->path);
    return bytes;
}

bool rl_check_image_options(const reel_image_options *options) {
    return RL_REQUIRE(options->channels == 1 || options->channels == 3, REEL_ERROR_ARGUMENT,
                      "a picture is read as 1 or 3 channels, not %d", options->channels) &&
           RL_REQUIRE(options->max_pixels > 0, REEL_ERROR_ARGUMENT,
                      ".max_pixels must be above 0, not %" PRId64, options->max_pixels);
}

reel_tensor reel_read_image_with(const char *path, const reel_image_options *given) {
    RL_READ_OPTIONS(reel_image_options, options, REEL_IMAGE_DEFAULTS_, given);
    if (!rl_check_image_options(&options) || !rl_check_path(path)) return rl_invalid;
    const char *name = RL_PRINTABLE_PATH(path);
    rl_file file = {open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), name};
    size_t size = 0;
    uint8_t *bytes = read_whole(&file, &size);
    rl_file_close(&file);
    reel_tensor image = bytes && reel_ok() ? decode_image(name, bytes, size, &options) : rl_invalid;
    free(bytes);
    return image;
}
