/* Pooling, and the convolutions that cuDNN does not take. A thread computes one element, and a
 * gradient looks for the windows that covered it, so nothing is added atomically. */
#include "backend/cuda/kernels/common.cuh"

/* An element of a channels-last [N, C, H, W]. */
struct pixel {
    int64_t n, c, h, w;
};

RL_DEVICE int64_t count_of(const rl_view &view) {
    const int64_t *dim = view.layout.shape.dim;
    return dim[0] * dim[1] * dim[2] * dim[3];
}

RL_DEVICE pixel pixel_at(const rl_view &view, int64_t position) {
    pixel at;
    at.c = peel(position, view.layout.shape.dim[1]);
    at.w = peel(position, view.layout.shape.dim[3]);
    at.h = peel(position, view.layout.shape.dim[2]);
    at.n = position;
    return at;
}

RL_DEVICE int64_t position_of(const rl_view &view, pixel at) {
    const int64_t *dim = view.layout.shape.dim;
    return ((at.n * dim[2] + at.h) * dim[3] + at.w) * dim[1] + at.c;
}

/* The input coordinate that a tap of an output reads; and the output whose tap reads an input.
 * Both are -1 where there is none. */
RL_DEVICE int64_t input_of(const rl_window &window, int axis, int64_t out, int64_t tap,
                           const rl_view &x) {
    int64_t in = out * window.stride[axis] - window.padding[axis] + tap * window.dilation[axis];
    return in >= 0 && in < x.layout.shape.dim[2 + axis] ? in : -1;
}

RL_DEVICE int64_t output_of(const rl_window &window, int axis, int64_t in, int64_t tap,
                            const rl_view &y) {
    int64_t out = in + window.padding[axis] - tap * window.dilation[axis];
    return out >= 0 && peel(out, window.stride[axis]) == 0 && out < y.layout.shape.dim[2 + axis]
               ? out
               : -1;
}

/* Calls visit(r, s, h, w) for each tap of `at` that has a partner at (h, w) in `other`. */
template <bool at_output, class Visit>
RL_DEVICE void for_each_tap(const rl_window &window, pixel at, const rl_view &other, Visit visit) {
    for (int64_t r = 0; r < window.size[0]; r++) {
        int64_t h =
            at_output ? input_of(window, 0, at.h, r, other) : output_of(window, 0, at.h, r, other);
        for (int64_t s = 0; h >= 0 && s < window.size[1]; s++) {
            int64_t w = at_output ? input_of(window, 1, at.w, s, other)
                                  : output_of(window, 1, at.w, s, other);
            if (w >= 0) visit(r, s, h, w);
        }
    }
}

template <class T> RL_DEVICE void pool(const rl_pool &args) {
    RL_FOR_EACH(i, count_of(args.y)) {
        pixel at = pixel_at(args.y, i);
        T sum = 0, best = -infinity();
        int chosen = -1;
        for_each_tap<true>(
            args.window, at, args.x, [&](int64_t r, int64_t s, int64_t h, int64_t w) {
                T x = load<T>(args.x.data, args.x.dtype, position_of(args.x, {at.n, at.c, h, w}));
                sum += x;
                if (chosen >= 0 && x <= best) return;
                if (best != best && x == x) return;
                best = x;
                chosen = (int)(r * args.window.size[1] + s);
            });
        if (args.choice.data) ((int *)args.choice.data)[i] = chosen;
        store(args.y.data, args.y.dtype, i,
              args.choice.data ? best : sum / (T)(args.window.size[0] * args.window.size[1]));
    }
}

template <class T> RL_DEVICE void pool_grad(const rl_pool &args) {
    const int *choice = (const int *)args.choice.data;
    RL_FOR_EACH(i, count_of(args.x)) {
        pixel at = pixel_at(args.x, i);
        T sum = 0;
        for_each_tap<false>(args.window, at, args.y,
                            [&](int64_t r, int64_t s, int64_t p, int64_t q) {
                                int64_t out = position_of(args.y, {at.n, at.c, p, q});
                                if (!choice || choice[out] == r * args.window.size[1] + s)
                                    sum += load<T>(args.y.data, args.y.dtype, out);
                            });
        store(args.x.data, args.x.dtype, i,
              choice ? sum : sum / (T)(args.window.size[0] * args.window.size[1]));
    }
}

RL_KERNEL_PAIR(pool, rl_pool)
RL_KERNEL_PAIR(pool_grad, rl_pool)

template <class T> RL_DEVICE T value_at(const rl_view &view, pixel at) {
    return load<T>(view.data, view.dtype, position_of(view, at));
}

RL_DEVICE int64_t inputs_per_group(const rl_conv &args) { return args.weight.layout.shape.dim[1]; }
RL_DEVICE int64_t outputs_per_group(const rl_conv &args) {
    return args.weight.layout.shape.dim[0] / args.groups;
}

template <class T> RL_DEVICE T conv_output(const rl_conv &args, pixel at) {
    int64_t first = at.c / outputs_per_group(args) * inputs_per_group(args);
    T sum = 0;
    for_each_tap<true>(args.window, at, args.x, [&](int64_t r, int64_t s, int64_t h, int64_t w) {
        for (int64_t c = 0; c < inputs_per_group(args); c++)
            sum = multiply_add(value_at<T>(args.x, {at.n, first + c, h, w}),
                               value_at<T>(args.weight, {at.c, c, r, s}), sum);
    });
    return sum;
}

template <class T> RL_DEVICE T conv_input_gradient(const rl_conv &args, pixel at) {
    int64_t group = at.c, c = peel(group, inputs_per_group(args)),
            outputs = outputs_per_group(args);
    T sum = 0;
    for_each_tap<false>(args.window, at, args.y, [&](int64_t r, int64_t s, int64_t p, int64_t q) {
        for (int64_t k = group * outputs; k < (group + 1) * outputs; k++)
            sum = multiply_add(value_at<T>(args.y, {at.n, k, p, q}),
                               value_at<T>(args.weight, {k, c, r, s}), sum);
    });
    return sum;
}

/* `at` is (k, c, r, s). This sum runs over the whole batch, so it is kept in f64. */
template <class T> RL_DEVICE T conv_weight_gradient(const rl_conv &args, pixel at) {
    const int64_t *y = args.y.layout.shape.dim;
    int64_t c = at.n / outputs_per_group(args) * inputs_per_group(args) + at.c;
    double sum = 0;
    for (int64_t n = 0; n < y[0]; n++) {
        for (int64_t p = 0; p < y[2]; p++) {
            int64_t h = input_of(args.window, 0, p, at.h, args.x);
            for (int64_t q = 0; h >= 0 && q < y[3]; q++) {
                int64_t w = input_of(args.window, 1, q, at.w, args.x);
                if (w >= 0)
                    sum += value_at<T>(args.y, {n, at.n, p, q}) * value_at<T>(args.x, {n, c, h, w});
            }
        }
    }
    return (T)sum;
}

template <class T> RL_DEVICE void conv(const rl_conv &args) {
    const rl_view &result = args.pass == RL_CONV_FORWARD      ? args.y
                            : args.pass == RL_CONV_INPUT_GRAD ? args.x
                                                              : args.weight;
    RL_FOR_EACH(i, count_of(result)) {
        pixel at = pixel_at(result, i);
        store(result.data, result.dtype, i,
              args.pass == RL_CONV_FORWARD      ? conv_output<T>(args, at)
              : args.pass == RL_CONV_INPUT_GRAD ? conv_input_gradient<T>(args, at)
                                                : conv_weight_gradient<T>(args, at));
    }
}

RL_KERNEL_PAIR(conv, rl_conv)
