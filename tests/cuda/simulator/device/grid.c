/* Blocks run one after another, and a block's threads take turns as fibers. The schedule is legal
 * but as uneven as can be: a thread runs until it must wait, and a warp until the next barrier,
 * before any other moves. Whether threads and blocks go up or down is tossed for. So a kernel that
 * counts on an order that it did not ask for reads poison or stale values. */
#include "tests/cuda/simulator/device/grid.h"

#include "tests/cuda/simulator/control.h"
#include "tests/cuda/simulator/device/executor.h"
#include "tests/cuda/simulator/device/fiber.h"
#include "tests/cuda/simulator/device/memory.h"

#include <string.h>

enum { NO_THREAD = -1 };
typedef enum thread_state { UNSTARTED, READY, AT_SHUFFLE, AT_BARRIER, FINISHED } thread_state;

typedef struct gpu_thread {
    sim_fiber fiber;
    unsigned long long offered, received;
    int partner;
} gpu_thread;

static sim_machine machine;
static gpu_thread threads[SIM_MAX_THREADS];
static unsigned char states[SIM_MAX_THREADS];

static struct block {
    const sim_kernel *kernel;
    const void *arguments;
    int size, warps;
    bool descending;
    int warp_turn, lane_turn, current;
    bool shuffle_pending, barrier_pending, cooperated;
    int barrier_line, stacks_used;
} block;
static sim_fiber grid_fiber;

static int first_of_warp(void) {
    return SIM_WARP * (block.descending ? block.warps - 1 - block.warp_turn : block.warp_turn);
}

/* A lane that has left, or never was, supplies poison. */
static void finish_shuffle(void) {
    int first = first_of_warp();
    for (int id = first; id < first + SIM_WARP; id++) {
        if (states[id] == AT_BARRIER)
            sim_fault(cudaErrorLaunchFailure, "thread %d is at a barrier as its warp shuffles", id);
        if (states[id] != AT_SHUFFLE) continue;
        int partner = threads[id].partner;
        threads[id].received = states[partner] == AT_SHUFFLE ? threads[partner].offered : ~0ULL;
    }
    for (int id = first; id < first + SIM_WARP; id++)
        if (states[id] == AT_SHUFFLE) states[id] = READY;
    block.shuffle_pending = false;
}

static void finish_barrier(void) {
    for (int id = 0; id < block.size; id++)
        if (states[id] == AT_BARRIER) states[id] = READY;
    block.barrier_pending = false;
    block.warp_turn = 0;
}

/* Called when every lane of the warp has had its turn. False if the block has ended. */
static bool begin_next_round(void) {
    block.lane_turn = 0;
    if (block.shuffle_pending) {
        finish_shuffle();
    } else if (++block.warp_turn == block.warps) {
        if (!block.barrier_pending) return false;
        finish_barrier();
    }
    return true;
}

static inline int next_thread(void) {
    while (block.lane_turn < SIM_WARP || begin_next_round()) {
        int turn = block.lane_turn++;
        int id = first_of_warp() + (block.descending ? SIM_WARP - 1 - turn : turn);
        if (states[id] <= READY) return id;
    }
    return NO_THREAD;
}

/* Most launches have one axis, and are spared the divisions. */
static inline sim_index index_of(uint64_t id, const sim_index *size) {
    if (size->y <= 1 && size->z <= 1) return (sim_index){id, 0, 0};
    uint64_t row = id / size->x;
    return (sim_index){id % size->x, row % size->y, row / size->y};
}

static inline void make_current(int id) {
    block.current = id;
    machine.thread = index_of((uint64_t)id, &machine.block_size);
}

static void run_threads(void);

static void switch_to(int id, sim_fiber *from) {
    if (id == NO_THREAD) {
        sim_fiber_switch(from, &grid_fiber);
        return;
    }
    if (states[id] == UNSTARTED)
        sim_fiber_prepare(&threads[id].fiber, block.stacks_used++, run_threads);
    make_current(id);
    sim_fiber_switch(from, &threads[id].fiber);
}

/* A thread that ends hands its stack to one that has yet to start, so a kernel that never waits
 * is a plain loop. */
static void run_threads(void) {
    for (;;) {
        block.kernel->run_thread(block.arguments);
        states[block.current] = FINISHED;
        int next = next_thread();
        if (next != NO_THREAD && states[next] == UNSTARTED)
            make_current(next);
        else
            switch_to(next, &threads[block.current].fiber);
    }
}

static void wait_in(thread_state state) {
    int self = block.current;
    states[self] = state;
    int next = next_thread();
    if (next != self) switch_to(next, &threads[self].fiber);
}

static void barrier(int line) {
    if (block.barrier_pending && block.barrier_line != line)
        sim_fault(cudaErrorLaunchFailure, "threads wait at different barriers, on lines %d and %d",
                  block.barrier_line, line);
    block.barrier_pending = block.cooperated = true;
    block.barrier_line = line;
    wait_in(AT_BARRIER);
}

static unsigned long long shuffle_xor(unsigned mask, unsigned long long bits, int lane_mask) {
    if (mask != ~0U || lane_mask < 0 || lane_mask >= SIM_WARP)
        sim_fault(cudaErrorLaunchFailure, "only shuffles within a whole warp are simulated");
    gpu_thread *self = &threads[block.current];
    self->offered = bits;
    self->partner = block.current ^ lane_mask;
    block.shuffle_pending = true;
    wait_in(AT_SHUFFLE);
    return self->received;
}

static void misaligned(const char *file, unsigned line) {
    sim_fault(cudaErrorMisalignedAddress, "a misaligned access at %s:%u", file, line);
}

static void index_out_of_bounds(const char *file, unsigned line) {
    sim_fault(cudaErrorIllegalAddress, "an array index is out of bounds at %s:%u", file, line);
}

static void run_block(const sim_kernel *kernel, const void *arguments) {
    int size = (int)(machine.block_size.x * machine.block_size.y * machine.block_size.z);
    int warps = (size + SIM_WARP - 1) / SIM_WARP;
    block = (struct block){kernel, arguments, size, warps, .descending = sim_coin()};
    memset(states, FINISHED, (size_t)warps * SIM_WARP);
    memset(states, UNSTARTED, (size_t)size);
    switch_to(next_thread(), &grid_fiber);
}

void sim_run_grid(const sim_grid *grid, const void *arguments) {
    sim_library_state *library = grid->library;
    machine = (sim_machine){.block_size = grid->block_size,
                            .grid_size = grid->size,
                            .barrier = barrier,
                            .shuffle_xor = shuffle_xor,
                            .misaligned = misaligned,
                            .index_out_of_bounds = index_out_of_bounds};
    library->machine = &machine;
    uint64_t blocks = (uint64_t)grid->size.x * grid->size.y * grid->size.z;
    bool descending = sim_coin();
    for (uint64_t turn = 0; turn < blocks; turn++) {
        machine.block = index_of(descending ? blocks - 1 - turn : turn, &grid->size);
        /* A block with no barrier most likely left shared memory alone. */
        if (turn == 0 || block.cooperated)
            memset(library->shared_begin, SIM_POISON, library->shared_end - library->shared_begin);
        run_block(grid->kernel, arguments);
    }
}
