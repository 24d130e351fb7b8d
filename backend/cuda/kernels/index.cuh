/* Gather, and a scatter that adds in the order of the indices, with no atomic additions. */
#include "backend/cuda/kernels/common.cuh"

struct places {
    int64_t table, index, values;
};

RL_DEVICE places locate(const rl_index_args &args, int64_t position) {
    places at = {0, 0, 0};
    for (int axis = args.index.layout.shape.rank - 1; axis >= 0; axis--) {
        int64_t coordinate =
            axis > 0 ? peel(position, args.index.layout.shape.dim[axis]) : position;
        at.table += coordinate * args.table.layout.stride[axis];
        at.index += coordinate * args.index.layout.stride[axis];
        at.values += coordinate * args.values.layout.stride[axis];
    }
    return at;
}

RL_DEVICE bool check_index(const rl_index_args &args, int64_t index) {
    if (index >= 0 && index < args.size) return true;
    if (atomicCAS(&args.fault->raised, 0, 1) == 0) {
        args.fault->index = index;
        args.fault->size = args.size;
    }
    return false;
}

/* A bad index gives 0, so that what follows runs on written memory until the fault is reported. */
template <class T> RL_DEVICE void gather_one(const rl_index_args &args, places at) {
    int64_t index = ((const int64_t *)args.index.data)[at.index];
    ((T *)args.values.data)[at.values] =
        check_index(args, index) ? ((const T *)args.table.data)[at.table + index * args.stride] : 0;
}

RL_KERNEL(gather, rl_index_args) {
    RL_FOR_EACH(i, args.count) {
        places at = locate(args, i);
        if (args.element_bytes == 4) gather_one<uint32_t>(args, at);
        if (args.element_bytes == 2) gather_one<uint16_t>(args, at);
        if (args.element_bytes == 8) gather_one<uint64_t>(args, at);
        if (args.element_bytes == 1) gather_one<uint8_t>(args, at);
    }
}

/* Only the elements of one line can collide. A thread walks a whole line and adds those whose
 * index is its own, modulo gridDim.y (a power of two), so each place has one writer. */
template <class T> RL_DEVICE void scatter_line(const rl_index_args &args, places at) {
    for (int64_t i = 0; i < args.length; i++) {
        int64_t index = ((const int64_t *)args.index.data)[at.index + i * args.index_step];
        if ((index & (gridDim.y - 1)) == blockIdx.y && check_index(args, index))
            ((T *)args.table.data)[at.table + index * args.stride] +=
                ((const T *)args.values.data)[at.values + i * args.values_step];
    }
}

RL_KERNEL(scatter_add, rl_index_args) {
    RL_FOR_EACH(line, args.count) {
        places at = locate(args, line);
        if (args.table.dtype == REEL_F32) scatter_line<float>(args, at);
        if (args.table.dtype == REEL_F64) scatter_line<double>(args, at);
        if (args.table.dtype == REEL_I32) scatter_line<uint32_t>(args, at);
        if (args.table.dtype == REEL_I64) scatter_line<uint64_t>(args, at);
    }
}

/* Where all lines share their indices, as in an embedding's gradient, those are sorted first. The
 * threads at the start of each run of equals then add up that run, in its order. */
RL_DEVICE int64_t sorted_index(const rl_index_args &args, int64_t rank) {
    return ((const int64_t *)args.index.data)[args.order[rank]];
}

RL_DEVICE int64_t end_of_run(const rl_index_args &args, int64_t first, int64_t index) {
    int64_t step = 1;
    while (first + step < args.length && sorted_index(args, first + step) == index) step *= 2;
    int64_t inside = first + step / 2, outside = smaller(first + step, args.length);
    while (outside - inside > 1) {
        int64_t middle = (inside + outside) / 2;
        if (sorted_index(args, middle) == index)
            inside = middle;
        else
            outside = middle;
    }
    return outside;
}

template <class T>
RL_DEVICE void add_run(const rl_index_args &args, places at, int64_t first, int64_t index) {
    T *place = (T *)args.table.data + at.table + index * args.stride, sum = *place;
    const T *values = (const T *)args.values.data + at.values;
    read_ahead<8>(
        {first, end_of_run(args, first, index), 1},
        [&](int64_t rank) { return values[args.order[rank] * args.values_step]; },
        [&](int64_t, T value) { sum += value; });
    *place = sum;
}

RL_KERNEL(scatter_sorted, rl_index_args) {
    RL_FOR_EACH(i, args.count * args.length) {
        int64_t first = i;
        places at = locate(args, peel(first, args.count));
        int64_t index = sorted_index(args, first);
        if ((first > 0 && sorted_index(args, first - 1) == index) || !check_index(args, index))
            continue;
        if (args.table.dtype == REEL_F32) add_run<float>(args, at, first, index);
        if (args.table.dtype == REEL_F64) add_run<double>(args, at, first, index);
        if (args.table.dtype == REEL_I32) add_run<uint32_t>(args, at, first, index);
        if (args.table.dtype == REEL_I64) add_run<uint64_t>(args, at, first, index);
    }
}
