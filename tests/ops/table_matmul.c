/* Matrix products. The layouts that the harness tries give every transposition. */
#include "tests/ops/table.h"

static const roundings one_sum = {0, SUM_ROUNDINGS};

static reel_shape batch_of(reel_shape shape) {
    shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
    return shape;
}

static array matmul(const op_case *c, array *in) {
    (void)c;
    array *a = &in[0], *b = &in[1];
    int a_rank = a->shape.rank, b_rank = b->shape.rank;
    int64_t m = a_rank > 1 ? a->shape.dim[a_rank - 2] : 1, k = a->shape.dim[a_rank - 1];
    int64_t n = b_rank > 1 ? b->shape.dim[b_rank - 1] : 1;
    reel_shape a_batch = batch_of(a->shape), b_batch = batch_of(b->shape);
    array batch = new_array(broadcast_shape(a_batch, b_batch));
    reel_shape shape = batch.shape;
    if (a_rank > 1) shape = with_axis(shape, shape.rank, m);
    if (b_rank > 1) shape = with_axis(shape, shape.rank, n);

    array y = new_array(shape);
    FOR_EACH(item, at, batch) {
        int64_t a_rows = index_at(&a_batch, &at) * m, b_rows = index_at(&b_batch, &at) * k;
        for (int64_t i = 0; i < m; i++)
            for (int64_t l = 0; l < k; l++)
                for (int64_t j = 0; j < n; j++)
                    add_product(&y, (item * m + i) * n + j, a, (a_rows + i) * k + l, b,
                                (b_rows + l) * n + j);
    }
    y.roundings = a->roundings = b->roundings = one_sum;
    /* A matrix that is broadcast may have its gradients stored before they are summed. */
    a->roundings.stored = count_of(a_batch) != batch.count;
    b->roundings.stored = count_of(b_batch) != batch.count;
    return y;
}

static array linear(const op_case *c, array *in) {
    array *x = &in[0], *weight = &in[1], *bias = &in[2];
    int64_t n = weight->shape.dim[0], k = weight->shape.dim[1];
    reel_shape shape = x->shape;
    shape.dim[shape.rank - 1] = n;
    array y = new_array(shape);
    for (int64_t j = 0; j < y.count; j++) {
        int64_t row = j / n, column = j % n;
        for (int64_t l = 0; l < k; l++) add_product(&y, j, x, row * k + l, weight, column * k + l);
        if (c->in[2].kind != ABSENT) add_term(&y, j, bias, column, 1);
    }
    y.roundings = x->roundings = weight->roundings = bias->roundings = one_sum;
    return y;
}

/* m, k, n: around the sizes of vectors, of register tiles and of cache blocks. */
static const int64_t sizes[][3] = {
    {3, 4, 5},      {0, 4, 5},      {3, 0, 5},     {3, 4, 0},      {1, 1, 1},
    {1, 37, 19},    {19, 37, 1},    {19, 1, 37},   {16, 32, 64},   {13, 17, 67},
    {7, 259, 33},   {5, 517, 18},   {307, 9, 35},  {9, 11, 531},   {131, 263, 49},
    {311, 523, 21}, {521, 19, 270}, {2, 301, 251}, {253, 263, 11},
};

static void matmul_cases(const op_row *row) {
    for (int i = 0; i < LENGTH(sizes); i++) {
        int64_t m = sizes[i][0], k = sizes[i][1], n = sizes[i][2];
        CHECK(row, .in = {OF_SHAPE(m, k), OF_SHAPE(k, n)});
    }
    CHECK(row, .in = {OF_SHAPE(37), OF_SHAPE(37)});
    CHECK(row, .in = {OF_SHAPE(0), OF_SHAPE(0)});
    CHECK(row, .in = {OF_SHAPE(7), OF_SHAPE(7, 5)});
    CHECK(row, .in = {OF_SHAPE(5, 7), OF_SHAPE(7)});
    CHECK(row, .in = {OF_SHAPE(7), OF_SHAPE(2, 3, 7, 5)});
    CHECK(row, .in = {OF_SHAPE(2, 3, 5, 7), OF_SHAPE(7)});
    CHECK(row, .in = {OF_SHAPE(3, 5, 7), OF_SHAPE(3, 7, 4)});
    CHECK(row, .in = {OF_SHAPE(3, 5, 7), OF_SHAPE(7, 4)});
    CHECK(row, .in = {OF_SHAPE(5, 7), OF_SHAPE(3, 7, 4)});
    CHECK(row, .in = {OF_SHAPE(3, 5, 7), OF_SHAPE(1, 7, 4)});
    CHECK(row, .in = {OF_SHAPE(2, 1, 5, 7), OF_SHAPE(3, 7, 4)});
    CHECK(row, .in = {OF_SHAPE(2, 3, 1, 7), OF_SHAPE(2, 3, 7, 1)});
    CHECK(row, .in = {OF_SHAPE(0, 5, 7), OF_SHAPE(7, 4)});
    CHECK(row, .in = {OF_SHAPE(1, 5, 7), OF_SHAPE(0, 7, 4)});
    CHECK(row, .in = {OF_SHAPE(11, 33, 47), OF_SHAPE(11, 47, 35)});
    CHECK(row, .in = {OF_SHAPE(2, 16, 4096), OF_SHAPE(2, 4096, 10)}); /* a sum worth splitting */
}

static void check_linear(const op_row *row, reel_shape x, int64_t outputs, bool bias) {
    CHECK(row, .relu = row->detail != NULL,
          .in = {{DATA, x},
                 OF_SHAPE(outputs, x.dim[x.rank - 1]),
                 {bias ? DATA : ABSENT, REEL_SHAPE(outputs)}});
}

static void linear_cases(const op_row *row) {
    for (int i = 0; i < LENGTH(sizes); i++)
        check_linear(row, REEL_SHAPE(sizes[i][0], sizes[i][1]), sizes[i][2], true);
    for (int bias = 0; bias < 2; bias++) {
        check_linear(row, REEL_SHAPE(7), 5, bias);
        check_linear(row, REEL_SHAPE(2, 3, 4, 7), 19, bias);
        check_linear(row, REEL_SHAPE(2, 3, 0), 5, bias);
        check_linear(row, REEL_SHAPE(2, 0, 7), 5, bias);
    }
    check_linear(row, REEL_SHAPE(7, 259), 33, false);
}

RUN(matmul, reel_matmul(in[0], in[1]))
RUN(linear, (c->relu ? reel_linear_relu : reel_linear)(in[0], in[1], in[2]))

static const bool with_relu = true;

const op_row matmul_rows[] = {
    {"matmul", {matmul_cases, run_matmul, matmul}, FLOATS},
    {"linear", {linear_cases, run_linear, linear}, FLOATS},
    {"linear_relu", {linear_cases, run_linear, linear}, FLOATS, .detail = &with_relu},
    {0},
};
