/* The op table. A row pairs an op with a plain fp64 reference, and its family lists the cases.
 * check_case runs each in every dtype, over several memory layouts and thread counts. It compares
 * values with the reference, f64 gradients with the reference's finite differences, and the other
 * gradients with the CPU's f64 ones. Tolerances come from the roundings and terms of array.h. */
#ifndef TESTS_OPS_TABLE_H
#define TESTS_OPS_TABLE_H

#include "tests/ops/numbers.h"
#include "tests/ops/place.h"

enum { MAX_OPERANDS = 5 };

typedef enum operand_kind {
    ABSENT,
    DATA,      /* in the dtype under test */
    MASTER,    /* in that dtype's arithmetic dtype, as a weight is under autocast */
    STATISTIC, /* the same, with no gradient */
    INDEX,     /* i64 */
    MASK,      /* bool */
} operand_kind;

/* Where values are drawn. If it is left out: -2 to 2, or any size in an op that gives integers. */
typedef struct domain {
    double low, high;
    bool either_sign;
} domain;

typedef struct operand {
    operand_kind kind;
    reel_shape shape;
    domain domain;
    const double *values; /* if given, nothing is drawn, and the gradient is not checked */
} operand;

typedef struct window {
    int64_t size[2], stride[2], padding[2], dilation[2];
} window;

typedef struct op_row op_row;

/* The operands, and whichever of the other fields the op takes. */
typedef struct op_case {
    const op_row *row;
    operand in[MAX_OPERANDS];
    int axis, other_axis;
    reel_shape dims; /* a shape, or a list of axes */
    int64_t start, stop, step;
    reel_dtype to; /* if given, the result's dtype */
    window window;
    int64_t groups;
    reel_reduction reduction;
    int64_t ignore_index;
    bool keep_dims, training;
    bool relu;         /* the harness applies it to the reference */
    bool signed_zeros; /* 0 and -0 differ */
} op_case;

typedef struct op_family {
    void (*cases)(const op_row *row);
    reel_tensor (*run)(const op_case *c, const reel_tensor *in);
    /* It also fills in the terms and roundings of the result and of each input. */
    array (*reference)(const op_case *c, array *in);
} op_family;

/* The dtypes that an op takes. It must refuse the others. */
enum {
    FLOATS = 1 << REEL_F64 | 1 << REEL_F32 | 1 << REEL_F16 | 1 << REEL_BF16,
    NUMBERS = FLOATS | 1 << REEL_I64 | 1 << REEL_I32 | 1 << REEL_I8 | 1 << REEL_U8,
    ANY_DTYPE = NUMBERS | 1 << REEL_BOOL,
};

typedef enum result_rule {
    KEEPS_DTYPE,
    GIVES_FLOAT,    /* integers give f32 */
    WIDENS_INTEGER, /* integers give i64 */
    WIDENS_BOOL,    /* bool gives i64 */
    GIVES_BOOL,
    GIVES_INDEX,
    GIVES_STATISTIC, /* the arithmetic dtype, with no gradient */
} result_rule;

struct op_row {
    const char *name;
    op_family family;
    unsigned dtypes;
    result_rule result;
    const void *detail; /* whatever else the family needs to know of the op */
};

/* Each ends with a row that has no name. */
extern const op_row pointwise_rows[], view_rows[], reduction_rows[], index_rows[], matmul_rows[],
    image_rows[], norm_rows[], loss_rows[], dropout_rows[];

/* Defines run_name, a family's `run`, from an expression in `c` and `in`. */
#define RUN(name, call)                                                      \
    static reel_tensor run_##name(const op_case *c, const reel_tensor *in) { \
        (void)c;                                                             \
        return call;                                                         \
    }

/* CHECK(row, .in = {...}, .axis = 1) */
#define CHECK(the_row, ...) check_case(&(op_case){.row = (the_row), __VA_ARGS__})
#define OF_SHAPE(...) ((operand){DATA, REEL_SHAPE(__VA_ARGS__)})
#define SINGLE_VALUE ((operand){DATA, REEL_NO_DIMS})

void check_case(const op_case *c);
void check_case_in(const op_case *c, reel_dtype dtype);
/* How many runs of an op have been compared so far. */
int64_t runs_checked(void);

/* Enough elements for three threads, with a ragged last tile. */
enum { LARGE_ROWS = 257, LARGE_COLUMNS = 389, LARGE = LARGE_ROWS * LARGE_COLUMNS };

#endif
