/* Element types and shapes. */
#ifndef REEL_TYPES_H
#define REEL_TYPES_H

#include <reel/api.h>

REEL_BEGIN_DECLS

/* Checkpoints store these numbers, so a new type goes last. */
typedef enum reel_dtype {
    REEL_AUTO, /* no type: asks Reel to choose, where a function says that it can */
    REEL_F64,
    REEL_F32,
    REEL_F16,
    REEL_BF16,
    REEL_I64,
    REEL_I32,
    REEL_I8,
    REEL_U8,
    REEL_BOOL, /* one byte; any value but 0 reads as true */
    /* Formats that products can run in (see reel/amp.h). No tensor has one of these. */
    REEL_TF32,
    REEL_F8_E4M3,
    REEL_F8_E5M2,
    REEL_I4,
} reel_dtype;

/* "f32", "bf16", "bool" and so on. */
REEL_API const char *reel_dtype_name(reel_dtype dtype);
/* Bytes per element; 0 for what is not a tensor's type. */
REEL_API size_t reel_dtype_size(reel_dtype dtype);

REEL_API bool reel_dtype_is_float(reel_dtype dtype);

enum { REEL_MAX_RANK = 8 };

typedef struct reel_shape {
    int rank;
    int64_t dim[REEL_MAX_RANK];
} reel_shape;

/* A list of axes. A negative axis counts from the end. */
typedef reel_shape reel_axes;

#define REEL_SHAPE(...) REEL_VALUE_(reel_shape, REEL_COUNT_(int64_t, __VA_ARGS__), {__VA_ARGS__})
#define REEL_NO_DIMS REEL_VALUE_(reel_shape, 0, {0}) /* the shape of a single value */
#define REEL_AXES(...) REEL_SHAPE(__VA_ARGS__)
#define REEL_ALL_AXES REEL_NO_DIMS

REEL_END_DECLS
#endif
