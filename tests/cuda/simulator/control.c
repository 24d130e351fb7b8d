#include "tests/cuda/simulator/control.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct tally {
    char function[48];
    int64_t calls, failing_call;
} tally;

sim_settings sim_setting;
simulator_counts sim_counts;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static tally tallies[256];
static _Thread_local char complaint[512];

static int setting(const char *name, int fallback) {
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : fallback;
}

/* At the first call rather than on loading, so that a test that links us can still set them. */
static void read_settings(void) {
    int devices = setting("REEL_SIMULATOR_DEVICES", 2);
    sim_setting = (sim_settings){
        .devices = devices < SIM_MAX_DEVICES ? devices : SIM_MAX_DEVICES,
        .driver = setting("REEL_SIMULATOR_DRIVER", CUDART_VERSION),
        .capability = setting("REEL_SIMULATOR_CAPABILITY", 90),
        .memory = (size_t)setting("REEL_SIMULATOR_MEMORY_MIB", 4096) << 20,
        .protection_keys = setting("REEL_SIMULATOR_PROTECTION_KEYS", 1),
        .quick = setting("REEL_SIMULATOR_QUICK", 0),
        .trace = setting("REEL_SIMULATOR_TRACE", 0),
    };
}

int sim_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return pthread_mutex_lock(&lock);
}

void sim_unlock(const int *held) {
    (void)held;
    pthread_mutex_unlock(&lock);
}

static tally *tally_of(const char *function) {
    size_t slot = strlen(function);
    while (tallies[slot].function[0] && strcmp(tallies[slot].function, function) != 0)
        slot = (slot + 37) % SIM_LENGTH(tallies);
    if (!tallies[slot].function[0])
        snprintf(tallies[slot].function, sizeof tallies->function, "%s", function);
    return &tallies[slot];
}

bool sim_call_fails(const char *function) {
    tally *entry = tally_of(function);
    if (++entry->calls != entry->failing_call) return false;
    snprintf(complaint, sizeof complaint, "a test made %s fail", function);
    return true;
}

void sim_complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
    fprintf(stderr, "CUDA simulator: %s\n", complaint);
    SIM_LOCKED;
    sim_counts.complaints++;
}

void *sim_new(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (memory) return memory;
    sim_complain("the host has no room for %zu bytes", bytes);
    abort();
}

void *sim_copy(const void *data, size_t bytes) { return memcpy(sim_new(bytes), data, bytes); }

bool sim_coin(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 63;
}

simulator_counts simulator_count(void) {
    SIM_LOCKED;
    return sim_counts;
}

int64_t simulator_calls(const char *function) {
    SIM_LOCKED;
    return tally_of(function)->calls;
}

void simulator_fail_call(const char *function, int skipped) {
    SIM_LOCKED;
    tally *entry = tally_of(function);
    entry->failing_call = entry->calls + skipped + 1;
}

const char *simulator_last_complaint(void) { return complaint; }
