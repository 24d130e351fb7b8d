/* Gather, scatter and index_select. */
#include "tests/ops/table.h"

static int64_t indexed(const array *table, position at, int axis, double index) {
    at.dim[positive_axis(axis, at.rank)] = (int64_t)index;
    return index_at(&table->shape, &at);
}

static array gather(const op_case *c, array *in) {
    array y = new_array(in[1].shape);
    FOR_EACH(j, at, y) add_term(&y, j, in, indexed(in, at, c->axis, in[1].value[j]), 1);
    in->roundings.computed = SUM_ROUNDINGS;
    return y;
}

static array scatter_add(const op_case *c, array *in) {
    array y = new_array(in->shape);
    for (int64_t j = 0; j < y.count; j++) add_term(&y, j, in, j, 1);
    FOR_EACH(i, at, in[1]) {
        int64_t j = indexed(in, at, c->axis, in[1].value[i]);
        add_term(&y, j, &in[2], index_at(&in[2].shape, &at), 1);
    }
    y.roundings.computed = SUM_ROUNDINGS;
    return y;
}

static array index_select(const op_case *c, array *in) {
    int axis = positive_axis(c->axis, in->shape.rank);
    reel_shape shape = in->shape;
    shape.dim[axis] = in[1].count;
    array y = new_array(shape);
    FOR_EACH(j, at, y) add_term(&y, j, in, indexed(in, at, axis, in[1].value[at.dim[axis]]), 1);
    in->roundings.computed = SUM_ROUNDINGS;
    return y;
}

static void check_indexing(const op_row *row, reel_shape table, int axis, reel_shape index) {
    op_case c = {row, {{DATA, table}, {INDEX, index}}, axis};
    c.in[1].domain.high = (double)lanes_along(table, axis).size;
    if (row->family.reference == scatter_add) c.in[2] = (operand){DATA, index};
    check_case(&c);
}

static void element_cases(const op_row *row) {
    check_indexing(row, REEL_NO_DIMS, 0, REEL_NO_DIMS);
    check_indexing(row, REEL_SHAPE(5), 0, REEL_SHAPE(13));
    check_indexing(row, REEL_SHAPE(3, 4, 5), 0, REEL_SHAPE(7, 4, 5));
    check_indexing(row, REEL_SHAPE(3, 4, 5), 1, REEL_SHAPE(2, 6, 3)); /* a corner of the table */
    check_indexing(row, REEL_SHAPE(3, 4, 5), -1, REEL_SHAPE(3, 4, 1));
    check_indexing(row, REEL_SHAPE(3, 4), 1, REEL_SHAPE(3, 0));
    check_indexing(row, REEL_SHAPE(0, 4), 1, REEL_SHAPE(0, 2));
    check_indexing(row, REEL_SHAPE(61, LARGE_COLUMNS), 0, REEL_SHAPE(LARGE_ROWS, LARGE_COLUMNS));
    check_indexing(row, REEL_SHAPE(LARGE_ROWS, 61), 1, REEL_SHAPE(LARGE_ROWS, LARGE_COLUMNS));
}

static void scatter_cases(const op_row *row) {
    element_cases(row);
    CHECK(row, .in = {OF_SHAPE(3, 4), {INDEX, REEL_SHAPE(2, 3), {0, 3}}, OF_SHAPE(4, 5)});
}

static void select_cases(const op_row *row) {
    for (int axis = -1; axis < 2; axis++) {
        check_indexing(row, REEL_SHAPE(3, 4, 5), axis, REEL_SHAPE(7));
        check_indexing(row, REEL_SHAPE(3, 4, 5), axis, REEL_SHAPE(0));
    }
    check_indexing(row, REEL_SHAPE(5), 0, REEL_SHAPE(1));
    check_indexing(row, REEL_SHAPE(5, 2), 0, REEL_NO_DIMS);
    check_indexing(row, REEL_SHAPE(0, 4), 1, REEL_SHAPE(3));
    check_indexing(row, REEL_SHAPE(61, LARGE_COLUMNS), 0, REEL_SHAPE(LARGE_ROWS));
}

RUN(gather, reel_gather(in[0], c->axis, in[1]))
RUN(scatter_add, reel_scatter_add(in[0], c->axis, in[1], in[2]))
RUN(index_select, reel_index_select(in[0], c->axis, in[1]))

const op_row index_rows[] = {
    {"gather", {element_cases, run_gather, gather}, ANY_DTYPE},
    {"scatter_add", {scatter_cases, run_scatter_add, scatter_add}, ANY_DTYPE},
    {"index_select", {select_cases, run_index_select, index_select}, ANY_DTYPE},
    {0},
};
