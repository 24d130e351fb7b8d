/* What every entry point shares: the settings, one lock, the counters and planted failures. */
#ifndef TESTS_CUDA_SIMULATOR_CONTROL_H
#define TESTS_CUDA_SIMULATOR_CONTROL_H

#include "tests/cuda/simulator/simulator.h"

#include <stdbool.h>

#define SIM_LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum { SIM_MAX_DEVICES = 8 };

typedef struct sim_settings {
    int devices;
    int driver;     /* its version; 0 if there is none */
    int capability; /* 90 for 9.0 */
    size_t memory;  /* of each device, until a test sets another */
    bool protection_keys;
    bool quick; /* generated kernels are first compiled by TinyCC */
    bool trace; /* each job is named on stderr as it is queued */
} sim_settings;

extern sim_settings sim_setting;
extern simulator_counts sim_counts;

/* Holds the lock until the enclosing block ends. It guards all state, and devices work under it. */
#define SIM_LOCKED __attribute__((cleanup(sim_unlock), unused)) int sim_held = sim_lock()
int sim_lock(void);
void sim_unlock(const int *held);

/* Opens an entry point: locks, counts the call, and returns `failure` if a test asked for that. */
#define SIM_CALL(failure) \
    SIM_LOCKED;           \
    if (sim_call_fails(__func__)) return failure
bool sim_call_fails(const char *function);

/* Explains a refusal or a fault, and is `status`. */
#define SIM_REFUSE(status, ...) (sim_complain(__VA_ARGS__), status)
__attribute__((format(printf, 1, 2))) void sim_complain(const char *format, ...);

/* Zeroed host memory. The process ends if there is none. */
__attribute__((returns_nonnull)) void *sim_new(size_t bytes);
__attribute__((returns_nonnull)) void *sim_copy(const void *data, size_t bytes);

/* The same sequence in every run. It picks among the orders that CUDA leaves open. */
bool sim_coin(void);

#endif
