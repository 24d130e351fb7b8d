/* What compiled kernels and the simulator know of each other. It includes nothing, since every
 * generated kernel pays for what it parses. */
#ifndef TESTS_CUDA_SIMULATOR_DEVICE_MACHINE_H
#define TESTS_CUDA_SIMULATOR_DEVICE_MACHINE_H

typedef struct sim_index {
    unsigned x, y, z;
} sim_index;

/* Where the running thread is, and the instructions that involve other threads. */
typedef struct sim_machine {
    sim_index thread, block, block_size, grid_size;
    void (*barrier)(int line);
    unsigned long long (*shuffle_xor)(unsigned mask, unsigned long long bits, int lane_mask);
    void (*misaligned)(const char *file, unsigned line);
    void (*index_out_of_bounds)(const char *file, unsigned line);
} sim_machine;

/* A library exports one of these under each kernel's name. */
typedef struct sim_kernel {
    void (*run_thread)(const void *arguments);
    unsigned long argument_bytes;
} sim_kernel;

/* And one of these, as "sim_library". */
typedef struct sim_library_state {
    const sim_machine *machine; /* set on loading */
    char *shared_begin, *shared_end;
} sim_library_state;

#endif
