#include "pictures.h"

#include <math.h>
#include <stdlib.h>

static double largest_difference(reel_tensor a, reel_tensor b) {
    reel_tensor difference = reel_sub(reel_cast(a, REEL_F64), reel_to_device(b, reel_device_of(a)));
    return reel_item(reel_max(reel_abs(difference), REEL_ALL_AXES, false));
}

static double pixel(reel_tensor plane, int64_t y, int64_t x) {
    return reel_item(reel_select(reel_select(plane, 0, y), 0, x));
}

static reel_tensor numbered(int64_t height, int64_t width) {
    return reel_reshape(reel_arange(height * width, REEL_F32), REEL_SHAPE(height, width));
}

TEST(resized_bytes_are_pillows) {
    reel_tensor planar = expected("source");
    reel_tensor interleaved =
        reel_permute(reel_contiguous(reel_permute(planar, REEL_AXES(1, 2, 0))), REEL_AXES(2, 0, 1));
    for (int i = 0; i < 2; i++) {
        reel_tensor x = i ? planar : interleaved;
        reel_filter cubic = REEL_FILTER_BICUBIC;
        assert_same_bits(reel_resize(x, 7, 9), expected("bilinear small"));
        assert_same_bits(reel_resize(x, 5, 67), expected("bilinear mixed"));
        assert_same_bits(reel_resize_shorter(x, 10), expected("bilinear shorter"));
        assert_same_bits(reel_resize(x, 7, 9, .filter = cubic), expected("bicubic small"));
        assert_same_bits(reel_resize(x, 5, 67, .filter = cubic), expected("bicubic mixed"));
        assert_same_bits(reel_resize_shorter(x, 10, .filter = cubic), expected("bicubic shorter"));
        assert_same_bits(reel_resize(x, 37, 50, .filter = cubic), planar);
    }
    reel_tensor batch = reel_expand(reel_unsqueeze(planar, 0), REEL_SHAPE(2, -1, -1, -1));
    assert_same_bits(reel_select(reel_resize(batch, 7, 9), 0, 1), expected("bilinear small"));
}

TEST(resized_floats_are_pytorchs) {
    reel_tensor x = reel_to_device(reel_slice(expected("source"), 0, 0, 1, 1), test_device());
    x = reel_div(x, reel_scalar(255));
    assert_true(largest_difference(reel_resize(x, 5, 67), expected("bilinear f32")) < 1e-5);
    reel_tensor cubic = reel_resize(x, 5, 67, .filter = REEL_FILTER_BICUBIC);
    assert_true(largest_difference(cubic, expected("bicubic f32")) < 1e-5);
    reel_tensor half = reel_resize(reel_cast(x, REEL_F16), 5, 67);
    assert_int_equal(reel_dtype_of(half), REEL_F16);
    assert_true(largest_difference(half, expected("bilinear f32")) < 1e-3);
}

TEST(centre_crops_are_torchvisions) {
    assert_same_bits(reel_center_crop(expected("source"), 6, 7), expected("crop"));
    assert_same_bits(reel_center_crop(expected("source"), 40, 5), expected("padded crop"));
}

TEST(a_random_crop_reaches_every_place_alike) {
    int seen[3][4] = {0};
    reel_tensor x = numbered(3, 4), padded = reel_pad(x, REEL_AMOUNTS(1, 1, 1, 1), .value = -1);
    for (int i = 0; i < 600; i++) {
        reel_tensor part = reel_random_crop(x, 3, 3, .padding = 1, .value = -1);
        int top = (int)pixel(part, 1, 1) / 4, left = (int)pixel(part, 1, 1) % 4;
        seen[top][left]++;
        assert_same_bits(part,
                         reel_slice(reel_slice(padded, 0, top, top + 3, 1), 1, left, left + 3, 1));
    }
    for (int i = 0; i < 12; i++) assert_in_range(seen[i / 4][i % 4], 25, 75);
    reel_tensor whole = reel_random_crop(x, 5, 6, .padding = 1, .mode = REEL_PAD_REFLECT);
    assert_true(pixel(whole, 0, 0) == 5);
}

/* When a part is enlarged its corners keep their values, which tell where it lay. */
TEST(random_parts_lie_where_torchvisions_do) {
    enum { DRAWS = 1000, HEIGHT = 37, WIDTH = 50 };
    reel_tensor x = reel_cast(numbered(HEIGHT, WIDTH), REEL_F64);
    double sum[4] = {0};
    for (int i = 0; i < DRAWS; i++) {
        reel_scope scope = reel_scope_open();
        reel_tensor part = reel_random_resized_crop(x, HEIGHT, WIDTH);
        div_t first = div((int)lround(pixel(part, 0, 0)), WIDTH);
        div_t last = div((int)lround(pixel(part, -1, -1)), WIDTH);
        sum[0] += first.quot;
        sum[1] += first.rem;
        sum[2] += last.quot - first.quot + 1;
        sum[3] += last.rem - first.rem + 1;
        reel_scope_close(scope);
    }
    reel_tensor mean = reel_div(reel_from_array(sum, REEL_SHAPE(4), REEL_F64), reel_scalar(DRAWS));
    assert_true(largest_difference(mean, expected("mean box")) < 0.8);
    /* No try fits a strip, so its middle is taken. */
    assert_values(reel_random_resized_crop(numbered(1, 101), 1, 1), 0, 50);
    assert_values(reel_random_resized_crop(numbered(101, 1), 1, 1), 0, 50);
}

TEST(a_flip_has_its_probability) {
    reel_tensor x = numbered(2, 2);
    assert_values(reel_random_flip(x, -1, 1), 0, 1, 0, 3, 2);
    assert_values(reel_random_flip(x, -2, 1), 0, 2, 3, 0, 1);
    assert_values(reel_random_flip(x, -1, 0), 0, 0, 1, 2, 3);
    int flips = 0;
    for (int i = 0; i < 400; i++) flips += (int)pixel(reel_random_flip(x, -1, 0.25), 0, 0);
    assert_in_range(flips, 70, 130);
}

TEST(normalising_scales_only_bytes) {
    reel_per_channel mean = REEL_PER_CHANNEL(0.5, 0), std = REEL_PER_CHANNEL(0.25);
    reel_shape shape = REEL_SHAPE(2, 1, 1);
    assert_values(reel_normalize_image(TENSOR(REEL_U8, shape, 255, 51), mean, std), 1e-6, 2, 0.8);
    assert_values(reel_normalize_image(TENSOR(REEL_F32, shape, 2, 3), mean, std), 0, 6, 12);
}

TEST(preparing_is_torchvisions) {
    assert_same_bits(reel_prepare_image(expected("source"), 11, .crop_fraction = 0.75,
                                        .filter = REEL_FILTER_BICUBIC),
                     expected("prepared"));
    /* Resized whole, this strip would take 50 GB. */
    reel_use_device(REEL_CPU);
    reel_tensor strip = reel_full(REEL_SHAPE(1, 1000000), 255, REEL_U8);
    reel_per_channel half = REEL_PER_CHANNEL(0.5);
    assert_same_bits(reel_prepare_image(strip, 224, .mean = half, .std = half),
                     reel_ones(REEL_SHAPE(1, 224, 224), REEL_F32));
}

TEST(augmenting_is_its_steps_in_turn) {
    reel_tensor x = expected("source");
    reel_per_channel zero = REEL_PER_CHANNEL(0), one = REEL_PER_CHANNEL(1);
    reel_tensor zoomed = reel_prepare_image(x, 9, .augment = REEL_AUGMENT_ZOOM, .min_area = 0.5,
                                            .flip = 1, .mean = zero, .std = one);
    reel_tensor shifted = reel_prepare_image(x, 37, .augment = REEL_AUGMENT_SHIFT, .padding = 9,
                                             .flip = 0, .mean = zero, .std = one);
    reel_seed(0);
    reel_tensor steps = reel_random_flip(reel_random_resized_crop(x, 9, 9, .min_area = 0.5), -1, 1);
    assert_same_bits(zoomed, reel_normalize_image(steps, zero, one));
    steps = reel_random_crop(reel_center_crop(x, 37, 37), 37, 37, .padding = 9);
    assert_same_bits(shifted, reel_normalize_image(steps, zero, one));
}

static reel_loader augmenting(int prefetch) {
    reel_tensor same = reel_expand(reel_unsqueeze(expected("source"), 0), REEL_SHAPE(5, 3, -1, -1));
    reel_dataset data = reel_dataset_of(same, reel_to_device(reel_arange(5, REEL_I64), REEL_CPU));
    return reel_loader_new(reel_dataset_prepare_images(data, 8, .augment = REEL_AUGMENT_ZOOM),
                           .batch_size = 2, .shuffle = true, .seed = 3, .prefetch = prefetch);
}

TEST(an_augmented_run_resumes_exactly) {
    reel_loader unbroken = augmenting(0), resumed = augmenting(2);
    reel_tensor first = reel_loader_next(unbroken).x;
    assert_true(largest_difference(reel_select(first, 0, 0), reel_select(first, 0, 1)) > 0.1);
    reel_checkpoint_save(reel_checkpoint_new("run.h5", .loader = unbroken));
    reel_checkpoint_load(reel_checkpoint_new("run.h5", .loader = resumed));
    for (int step = 0; step < 6; step++) {
        reel_batch a = reel_loader_next(unbroken), b = reel_loader_next(resumed);
        assert_same_bits(a.x, b.x);
        assert_same_bits(a.y, b.y);
        if (a.size == 2) assert_true(largest_difference(a.x, first) > 0.1);
    }
}

TEST(wrong_arguments_are_named) {
    reel_tensor x = expected("source");
    reel_resize(x, 0, 4);
    assert_error(REEL_ERROR_ARGUMENT, "not 0 and 4");
    reel_resize_shorter(reel_zeros(REEL_SHAPE(3, 0, 4), REEL_U8), 4);
    assert_error(REEL_ERROR_SHAPE, "[3, 0, 4]");
    reel_resize(reel_cast(x, REEL_I64), 4, 4);
    assert_error(REEL_ERROR_DTYPE, "i64");
    reel_center_crop(VECTOR(1), 1, 1);
    assert_error(REEL_ERROR_SHAPE, "[1]");
    reel_random_crop(x, 40, 40, .padding = 1);
    assert_error(REEL_ERROR_SHAPE, "[40, 40]", "[3, 39, 52]");
    reel_random_resized_crop(x, 4, 4, .min_ratio = 2);
    assert_error(REEL_ERROR_ARGUMENT, ".min_ratio");
    reel_random_flip(x, -1, NAN);
    assert_error(REEL_ERROR_ARGUMENT, "probability");
    reel_normalize_image(x, REEL_PER_CHANNEL(0), REEL_PER_CHANNEL(1, 0, 1));
    assert_error(REEL_ERROR_ARGUMENT, "std must be above 0");
    reel_prepare_image(reel_select(x, 0, 0), 4);
    assert_error(REEL_ERROR_SHAPE, "mean has 3 values", "C = 1");
    reel_dataset_prepare_images(reel_dataset_of(x, NULL), 4, .crop_fraction = 87.5);
    assert_error(REEL_ERROR_ARGUMENT, ".crop_fraction");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(resized_bytes_are_pillows),
        CASE(resized_floats_are_pytorchs),
        CASE(centre_crops_are_torchvisions),
        CASE(a_random_crop_reaches_every_place_alike),
        CASE(random_parts_lie_where_torchvisions_do),
        CASE(a_flip_has_its_probability),
        CASE(normalising_scales_only_bytes),
        CASE(preparing_is_torchvisions),
        CASE(augmenting_is_its_steps_in_turn),
        FILE_CASE(an_augmented_run_resumes_exactly),
        CASE(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
