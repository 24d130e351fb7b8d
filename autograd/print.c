/* Printing a tensor's values. */
#include "autograd/tensor.h"
#include "base/plain_locale.h"

#include <inttypes.h>

enum { PRINT_ALL_UP_TO = 1000, EDGE_ITEMS = 3 };

typedef struct printer {
    FILE *stream;
    rl_view view; /* on the CPU, f64 or i64 */
    reel_dtype dtype;
    bool shorten;
} printer;

static void print_element(const printer *self, int64_t at) {
    if (reel_dtype_is_float(self->dtype))
        fprintf(self->stream, "%.*g", self->dtype == REEL_F64 ? 10 : 5,
                ((double *)self->view.data)[at]);
    else if (self->dtype == REEL_BOOL)
        fputs(((int64_t *)self->view.data)[at] ? "true" : "false", self->stream);
    else
        fprintf(self->stream, "%" PRId64, ((int64_t *)self->view.data)[at]);
}

static void print_separator(const printer *self, int axis) {
    if (axis + 1 == self->view.layout.shape.rank)
        fputs(", ", self->stream);
    else
        fprintf(self->stream, ",\n%*s", axis + 1, "");
}

static void print_axis(const printer *self, int axis, int64_t at) {
    const rl_layout *layout = &self->view.layout;
    if (axis == layout->shape.rank) {
        print_element(self, at);
        return;
    }
    int64_t size = layout->shape.dim[axis];
    fputc('[', self->stream);
    for (int64_t i = 0; i < size; i++) {
        if (i > 0) print_separator(self, axis);
        if (self->shorten && i == EDGE_ITEMS && size - i > EDGE_ITEMS) {
            fputs("...", self->stream);
            print_separator(self, axis);
            i = size - EDGE_ITEMS;
        }
        print_axis(self, axis + 1, at + i * layout->stride[axis]);
    }
    fputc(']', self->stream);
}

static void print_values(const printer *self) {
    /* A decimal comma would be lost among the separators. */
    locale_t before = rl_enter_plain_locale();
    if (rl_numel(&self->view.layout.shape) == 0)
        fputs("[]", self->stream);
    else
        print_axis(self, 0, 0);
    fputc('\n', self->stream);
    rl_leave_plain_locale(before);
}

void reel_print_to(reel_tensor x, FILE *stream) {
    if (!RL_REQUIRE(stream, REEL_ERROR_ARGUMENT, "the stream to print to is NULL")) return;
    reel_scope scope = rl_scope_enter();
    reel_dtype dtype = reel_dtype_of(x), wide = reel_dtype_is_float(dtype) ? REEL_F64 : REEL_I64;
    printer self = {stream, rl_read(rl_in_dtype(rl_on_device(x, rl_cpu()), wide)), dtype,
                    reel_numel(x) > PRINT_ALL_UP_TO};
    if (reel_ok()) {
        fprintf(stream, "%s%s on %s%s\n", reel_dtype_name(dtype),
                RL_SHAPE_TEXT(self.view.layout.shape), reel_device_name(reel_device_of(x)),
                reel_requires_grad(x) ? ", requires grad" : "");
        print_values(&self);
    }
    rl_scope_leave(scope);
}

void reel_print(reel_tensor x) { reel_print_to(x, stdout); }
