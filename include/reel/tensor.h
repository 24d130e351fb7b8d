/* Making, reading and overwriting tensors. New tensors are on the default device. */
#ifndef REEL_TENSOR_H
#define REEL_TENSOR_H

#include <reel/scope.h>
#include <stdio.h>

REEL_BEGIN_DECLS

/* Row-major. `dtype` is a tensor's type, and not REEL_AUTO. */
REEL_API reel_tensor reel_zeros(reel_shape shape, reel_dtype dtype);
REEL_API reel_tensor reel_ones(reel_shape shape, reel_dtype dtype);
REEL_API reel_tensor reel_full(reel_shape shape, double value, reel_dtype dtype);
/* With the shape, dtype, device and memory order of `x`. */
REEL_API reel_tensor reel_zeros_like(reel_tensor x);
REEL_API reel_tensor reel_ones_like(reel_tensor x);
REEL_API reel_tensor reel_full_like(reel_tensor x, double value);
/* 0, 1, ..., count - 1. */
REEL_API reel_tensor reel_arange(int64_t count, reel_dtype dtype);

/* A number as an operand. Like a Python number in PyTorch, it goes with any device and takes the
 * other operand's dtype, except that reel_scalar makes an integer operation f32. */
REEL_API reel_tensor reel_scalar(double value);
REEL_API reel_tensor reel_integer(int64_t value);

/* Copies of the caller's memory. Strides count elements and may be negative or 0; NULL means
 * row-major. Reel keeps no pointer to the memory. */
REEL_API reel_tensor reel_from_array(const void *data, reel_shape shape, reel_dtype dtype);
REEL_API reel_tensor reel_from_strided(const void *data, reel_shape shape, reel_dtype dtype,
                                       const int64_t *strides);

typedef struct reel_wrap_options {
    size_t struct_size;
    reel_shape strides; /* in elements, and not negative; if none are given, row-major */
    reel_device device; /* whose memory it is; the CPU's unless you say */
    void (*release)(void *context); /* called when no tensor uses the memory; not after a failure */
    void *context;
} reel_wrap_options;

/* A tensor over the caller's memory, with no copy. Its views share that memory, and reel_assign or
 * an optimizer writes to it. Every op reads it at once, and the tape saves a copy, so you may
 * change it between any two calls (on a GPU, after reel_synchronize). */
#define reel_wrap(...) \
    REEL_CALL3_(reel_wrap_with, reel_wrap_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_wrap_with(void *data, reel_shape shape, reel_dtype dtype,
                                    const reel_wrap_options *options);
REEL_API void reel_wrap_defaults(reel_wrap_options *options, size_t size);

/* Copies `x` into the caller's memory, or that memory into `x`, converting from or to `dtype`. It
 * is the host's memory, of x's shape, with strides as in reel_from_strided. Both are done on
 * return. */
REEL_API reel_status reel_copy_out(reel_tensor x, void *data, reel_dtype dtype,
                                   const int64_t *strides);
REEL_API reel_status reel_copy_in(reel_tensor x, const void *data, reel_dtype dtype,
                                  const int64_t *strides);
/* reel_copy_out to a row-major array, which fails unless `x` has the array's shape. */
REEL_API reel_status reel_to_array(reel_tensor x, void *data, reel_shape shape, reel_dtype dtype);

/* For loops of your own. The first gives the values of `x` on the host, row-major and as `dtype`,
 * with no copy if they are so already. The second makes such a tensor, whose values you set through
 * *values before any use of it. Both pointers are valid until the current scope closes, and NULL on
 * failure. After a write to `x`, ask for its values again. */
REEL_API const void *reel_host_values(reel_tensor x, reel_dtype dtype);
REEL_API reel_tensor reel_host_tensor(reel_shape shape, reel_dtype dtype, void **values);

/* The value of a tensor with one element; NaN on failure. */
REEL_API double reel_item(reel_tensor x);

/* Overwrites `x`, and so all its views, with `value`: broadcast, converted, and from any device.
 * The tape does not record writes, so with gradients on neither tensor may require them. */
REEL_API reel_status reel_assign(reel_tensor x, reel_tensor value);

/* A negative axis counts from the end, and one that `x` lacks is an error. Strides count elements.
 */
REEL_API reel_shape reel_shape_of(reel_tensor x);
REEL_API int reel_rank(reel_tensor x);
REEL_API int64_t reel_size(reel_tensor x, int axis);
REEL_API int64_t reel_stride(reel_tensor x, int axis);
REEL_API int64_t reel_numel(reel_tensor x);
REEL_API reel_dtype reel_dtype_of(reel_tensor x);
REEL_API reel_device reel_device_of(reel_tensor x);

/* Prints dtype, shape, device and values. Above 1,000 elements, only each axis's ends. */
REEL_API void reel_print(reel_tensor x);
REEL_API void reel_print_to(reel_tensor x, FILE *stream);

/* Pointwise ops are deferred and fused until a value is needed. reel_materialize computes `x` now.
 * reel_set_fusion(false), or REEL_FUSION=0 in the environment, makes the calling thread compute
 * each op at once. Neither changes a bit of any result. */
REEL_API reel_tensor reel_materialize(reel_tensor x);
REEL_API void reel_set_fusion(bool enabled);

/* Two arguments, an array and its length: reel_cat(REEL_TENSORS(a, b), 1). */
#define REEL_TENSORS(...) \
    ((const reel_tensor[]){__VA_ARGS__}), REEL_COUNT_(reel_tensor, __VA_ARGS__)

REEL_END_DECLS
#endif
