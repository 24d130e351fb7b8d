/* Invalid arguments to the ops that join, cut, pad, sort, index and contract. */
#include "tests/support/support.h"

#include <math.h>

#define ONES(...) reel_ones(REEL_SHAPE(__VA_ARGS__), REEL_F32)
#define INDICES(value, ...) reel_full(REEL_SHAPE(__VA_ARGS__), value, REEL_I64)
#define SINGLE reel_ones(REEL_NO_DIMS, REEL_F32)
#define PAIR(a, b) ((reel_tensor[]){a, b}), 2

/* The result is invalid. A device may report a bad index only when it is waited for. */
#define FAILS(call, kind, ...)                                      \
    do {                                                            \
        reel_tensor result = (call);                                \
        bool at_once = !reel_ok();                                  \
        reel_synchronize(test_device());                            \
        assert_error(REEL_ERROR_##kind, __VA_ARGS__);               \
        assert_true(result && (!at_once || !reel_is_live(result))); \
    } while (0)

TEST(joining) {
    reel_tensor x = ONES(2, 3);
    FAILS(reel_cat(NULL, 1, 0), ARGUMENT, "cat", "tensors");
    FAILS(reel_stack(&x, 0, 0), ARGUMENT, "stack", "count", "not 0");
    FAILS(reel_cat(PAIR(x, NULL), 0), HANDLE, "cat", "NULL");
    FAILS(reel_cat(PAIR(x, ONES(2, 4)), 0), SHAPE, "cat", "tensors[1]", "[2, 4]", "[2, 3]");
    FAILS(reel_cat(PAIR(x, ONES(3)), 0), SHAPE, "cat", "tensors[1]", "[3]");
    FAILS(reel_cat(PAIR(SINGLE, SINGLE), 0), SHAPE, "cat", "no axes");
    FAILS(reel_cat(PAIR(x, x), 2), ARGUMENT, "cat", "axis 2");
    FAILS(reel_stack(PAIR(x, ONES(1, 3)), 0), SHAPE, "stack", "tensors[1]", "[1, 3]");
    FAILS(reel_stack(PAIR(x, x), -4), ARGUMENT, "stack", "axis -4");
    reel_tensor deep = ONES(1, 1, 1, 1, 1, 1, 1, 1),
                huge = reel_expand(SINGLE, REEL_SHAPE(1L << 56));
    FAILS(reel_stack(&deep, 1, 0), SHAPE, "stack", "not 9");
    FAILS(reel_cat(PAIR(huge, huge), 0), MEMORY, "cat", "overflows");
    if (test_device().kind != REEL_DEVICE_CPU)
        FAILS(reel_cat(PAIR(x, reel_to_device(x, REEL_CPU)), 0), DEVICE, "cat", "reel_to_device");
}

TEST(cutting) {
    reel_tensor x = ONES(2, 3), parts[3];
    FAILS((reel_split(x, 1, (int64_t[]){1, 1}, 2, parts), parts[1]), SHAPE, "split", "add up to 2");
    FAILS((reel_split(x, 1, (int64_t[]){2, INT64_MAX}, 2, parts), parts[0]), SHAPE, "sizes[1]");
    FAILS((reel_split(x, 1, (int64_t[]){-1, 4}, 2, parts), parts[0]), SHAPE, "sizes[0] is -1");
    FAILS((reel_split(x, 1, NULL, 2, parts), parts[0]), ARGUMENT, "split", "sizes is NULL");
    FAILS((reel_chunk(x, 2, 2, parts), parts[0]), ARGUMENT, "chunk", "axis 2");
    FAILS((reel_chunk(NULL, 0, 2, parts), parts[0]), HANDLE, "chunk", "NULL");
    FAILS((reel_unbind(x, 0, 3, parts), parts[2]), SHAPE, "unbind", "count is 3", "size 2");
    FAILS((reel_unbind(SINGLE, 0, 1, parts), parts[0]), SHAPE, "unbind", "no axes");
    reel_chunk(x, 0, 0, parts);
    assert_error(REEL_ERROR_ARGUMENT, "chunk", "count");
    reel_unbind(x, 0, 2, NULL);
    assert_error(REEL_ERROR_ARGUMENT, "unbind", "parts is NULL");
}

TEST(padding) {
    reel_tensor x = ONES(2, 3);
    FAILS(reel_pad(x, REEL_AMOUNTS(1)), ARGUMENT, "pad", "amounts", "pairs");
    FAILS(reel_pad(x, REEL_AMOUNTS(1, 1, 1, 1, 1, 1)), ARGUMENT, "pad", "at most 2 axes");
    FAILS(reel_pad(x, REEL_AMOUNTS(-2, -2)), SHAPE, "pad", "crop 4", "size 3");
    FAILS(reel_pad(x, REEL_AMOUNTS(INT64_MIN, 0)), ARGUMENT, "pad", "overflows");
    FAILS(reel_pad(x, REEL_AMOUNTS(1L << 56, 0)), MEMORY, "pad", "overflows");
    FAILS(reel_pad(x, REEL_AMOUNTS(3, 0), .mode = REEL_PAD_REFLECT), SHAPE, "pad", "amount of 3");
    FAILS(reel_pad(x, REEL_AMOUNTS(0, 4), .mode = REEL_PAD_CIRCULAR), SHAPE, "pad", "amount of 4");
    FAILS(reel_pad(ONES(0), REEL_AMOUNTS(1, 0), .mode = REEL_PAD_REPLICATE), SHAPE, "size 0");
    FAILS(reel_pad(x, REEL_AMOUNTS(1, 1), .mode = (reel_pad_mode)9), ARGUMENT, "pad", ".mode");
    FAILS(reel_pad(x, REEL_AMOUNTS(1, 1), .mode = REEL_PAD_REFLECT, .value = 1), ARGUMENT,
          ".value");
}

TEST(rearranging) {
    reel_tensor x = ONES(2, 3);
    FAILS(reel_flip(x, REEL_AXES(1, -1)), ARGUMENT, "flip", "twice");
    FAILS(reel_roll(x, 2, 1), ARGUMENT, "roll", "axis 2");
    FAILS(reel_repeat(x, REEL_SHAPE(2)), SHAPE, "repeat", "counts [2]", "2 axes");
    FAILS(reel_repeat(x, REEL_SHAPE(2, -1)), ARGUMENT, "repeat", "count", "-1");
    FAILS(reel_repeat_interleave(x, 0, INT64_MAX), MEMORY, "repeat_interleave", "overflows");
    FAILS(reel_tril(ONES(3), 0), SHAPE, "tril", "2 axes", "[3]");
    FAILS(reel_diagonal(x, 0, -2, 0), ARGUMENT, "diagonal", "twice");
    FAILS(reel_eye(-1, 2, REEL_F32), SHAPE, "eye", "rows", "-1");
    FAILS(reel_linspace(0, 1, -2, REEL_F32), ARGUMENT, "linspace", "count", "-2");
    assert_int_equal(reel_numel(reel_diagonal(x, 0, 1, INT64_MIN)), 0);
    assert_values(reel_roll(VECTOR(1, 2, 3), 0, INT64_MIN), 0, 3, 1, 2);
}

TEST(reducing) {
    reel_tensor x = ONES(2, 3), indices = NULL;
    FAILS(reel_norm(INDICES(1, 2), REEL_ALL_AXES, 2, false), DTYPE, "norm", "i64");
    FAILS(reel_norm(x, REEL_ALL_AXES, NAN, false), ARGUMENT, "norm", "p is NaN");
    FAILS(reel_norm(ONES(0), REEL_ALL_AXES, INFINITY, false), SHAPE, "norm", "empty");
    FAILS(reel_var(INDICES(1, 2), REEL_ALL_AXES, 1, false), DTYPE, "var", "i64");
    FAILS(reel_std(x, REEL_ALL_AXES, NAN, false), ARGUMENT, "std", "correction");
    FAILS(reel_logsumexp(x, REEL_AXES(2), false), ARGUMENT, "logsumexp", "axis 2");
    FAILS(reel_any(x, REEL_AXES(0, 0), false), ARGUMENT, "any", "twice");
    FAILS(reel_argmax_over(ONES(2, 0), REEL_ALL_AXES, false), SHAPE, "argmax_over", "empty");
    FAILS(reel_normalize(ONES(3), 1), ARGUMENT, "normalize", "axis 1");
    FAILS(reel_normalize(x, 1, .eps = -1), ARGUMENT, "normalize", ".eps");
    FAILS(reel_cumsum(x, -3), ARGUMENT, "cumsum", "axis -3");
    FAILS(reel_sort(x, 2, false, NULL), ARGUMENT, "sort", "axis 2");
    FAILS(reel_topk(x, 1, 4, true, NULL), ARGUMENT, "topk", "k is 4", "size 3");
    FAILS(reel_topk(x, 1, -1, true, NULL), ARGUMENT, "topk", "k must", "-1");
    FAILS((reel_max_along(ONES(0), 0, false, &indices), indices), SHAPE, "max_along", "empty");
}

TEST(indexing) {
    reel_tensor x = ONES(2, 3), index = INDICES(0, 2, 3);
    FAILS(reel_scatter(x, 0, x, x), DTYPE, "scatter", "index", "f32");
    FAILS(reel_scatter(x, 0, index, index), DTYPE, "scatter", "source", "i64");
    FAILS(reel_scatter(x, 0, index, ONES(2, 2)), SHAPE, "scatter", "source", "[2, 2]");
    FAILS(reel_scatter(x, 0, index, NULL), HANDLE, "scatter", "NULL");
    FAILS(reel_scatter(x, 0, INDICES(2, 2, 3), x), ARGUMENT, "index 2", "out of range");
    FAILS(reel_index_add(x, 0, INDICES(0, 1), x), SHAPE, "index_add", "source", "[1, 3]");
    FAILS(reel_index_add(x, 0, INDICES(-1, 2), x), ARGUMENT, "index -1", "out of range");
    FAILS(reel_masked_select(x, x), DTYPE, "masked_select", "mask", "f32");
    FAILS(reel_masked_select(x, reel_ones(REEL_SHAPE(2), REEL_BOOL)), SHAPE, "mask", "[2]");
    FAILS(reel_one_hot(x, 2), DTYPE, "one_hot", "i64");
    FAILS(reel_one_hot(index, 0), ARGUMENT, "one_hot", "classes");
    FAILS(reel_one_hot(INDICES(0, 0), -1), ARGUMENT, "one_hot", "classes");
    FAILS(reel_one_hot(INDICES(4, 1), 4), ARGUMENT, "index 4", "out of range");
    FAILS(reel_one_hot(INDICES(-3, 1), -1), ARGUMENT, "index -3", "out of range");
}

TEST(contracting) {
    reel_tensor x = ONES(2, 3), v = ONES(1), five = ONES(1, 1, 1, 1, 1);
    FAILS(reel_outer(x, v), SHAPE, "outer", "vectors", "[2, 3]");
    FAILS(reel_einsum(NULL, x), ARGUMENT, "einsum", "equation");
    FAILS(reel_einsum("ij,j", x, NULL), HANDLE, "einsum", "NULL");
    FAILS(reel_einsum("ij,jk", x), ARGUMENT, "einsum", "2 operands", "1 are given");
    FAILS(reel_einsum("i2", x), ARGUMENT, "einsum", "no letter", "offset 1");
    FAILS(reel_einsum("ij-i", x), ARGUMENT, "einsum", "no letter", "offset 2");
    FAILS(reel_einsum("i..", x), ARGUMENT, "einsum", "dot", "offset 1");
    FAILS(reel_einsum("...i...", x), ARGUMENT, "einsum", "dot", "offset 4");
    FAILS(reel_einsum("abcdefghi", x), ARGUMENT, "einsum", "more axes");
    FAILS(reel_einsum("i", x), SHAPE, "einsum", "1 letters", "operand 0", "2 axes");
    FAILS(reel_einsum("...ijk", x), SHAPE, "einsum", "3 letters");
    FAILS(reel_einsum("ij->k", x), ARGUMENT, "einsum", "letter k", "no operand");
    FAILS(reel_einsum("ij->ii", x), ARGUMENT, "einsum", "letter i twice");
    FAILS(reel_einsum("ij->i,j", x), ARGUMENT, "einsum", "more than one result");
    FAILS(reel_einsum("ii", x), SHAPE, "einsum", "letter i twice", "2 and 3");
    FAILS(reel_einsum("ij,jk", x, x), SHAPE, "einsum", "'j'", "operand 1", "size 2", "has 3");
    FAILS(reel_einsum("abcde,fghij", five, five), SHAPE, "einsum", "not 10");
    FAILS(reel_einsum("...,fghij->...fghij", five, five), SHAPE, "einsum", "not 10");
    FAILS(reel_einsum("abcde,fghij,abcde,fghij", five, five, five, five), SHAPE, "not 10");
}

TEST(sampling) {
    FAILS(reel_randperm(-1), ARGUMENT, "randperm", "count");
    FAILS(reel_multinomial(INDICES(1, 2), 1, true), DTYPE, "multinomial", "weights", "i64");
    FAILS(reel_multinomial(SINGLE, 1, true), SHAPE, "multinomial", "no classes");
    FAILS(reel_multinomial(ONES(2), 0, true), ARGUMENT, "multinomial", "count");
    FAILS(reel_multinomial(ONES(2), 3, false), ARGUMENT, "multinomial", "replacement");
    const char *cause = test_device().kind == REEL_DEVICE_CPU ? "weights" : "index -1";
    const double bad[] = {-0.5, NAN, INFINITY};
    for (int replacement = 0; replacement < 2; replacement++) {
        for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
            FAILS(reel_multinomial(VECTOR(1, bad[i]), 1, replacement), ARGUMENT, cause);
        FAILS(reel_multinomial(TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 1, 0, 0), 1, replacement),
              ARGUMENT, cause);
    }
    FAILS(reel_multinomial(VECTOR(1, 0, 0), 2, false), ARGUMENT, cause);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(joining),  CASE(cutting),  CASE(padding),     CASE(rearranging),
        CASE(reducing), CASE(indexing), CASE(contracting), CASE(sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
