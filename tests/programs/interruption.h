/* Sending a signal to an example while it trains. */
#ifndef TESTS_PROGRAMS_INTERRUPTION_H
#define TESTS_PROGRAMS_INTERRUPTION_H

#include "tests/programs/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* In front of a command: each process writes its id to pid.RANK. */
#define NOTING_ITS_ID "sh", "-c", "echo $$ >pid.${OMPI_COMM_WORLD_RANK:-0} && exec \"$@\"", "sh"

typedef struct interruption {
    const char *id_file;
    const char *sign_of_training; /* a file that appears after the first step */
    int signal;
    pthread_t thread;
} interruption;

static inline void *interrupt_once_training(void *context) {
    const interruption *self = context;
    for (int i = 0; i < 20000 && !file_exists(self->sign_of_training); i++) usleep(5000);
    char id[32] = "";
    FILE *file = fopen(self->id_file, "r");
    if (!file) return NULL;
    pid_t process = fgets(id, sizeof id, file) ? (pid_t)strtol(id, NULL, 10) : 0;
    fclose(file);
    if (process > 1 && file_exists(self->sign_of_training)) kill(process, self->signal);
    return NULL;
}

static inline void begin_interruption(interruption *self) {
    assert_int_equal(pthread_create(&self->thread, NULL, interrupt_once_training, self), 0);
}

/* Checks how the run ended, and gives a flag that stops it a little further on. */
static inline const char *end_interruption(interruption *self, outcome run, const char *words) {
    static char flag[48];
    pthread_join(self->thread, NULL);
    assert_ended(run, REEL_EXIT_REQUEUE, words);
    assert_string_equal(run.out, "");
    double step = number_after(run.err, "stopped after step ");
    snprintf(flag, sizeof flag, "--stop-after=%.0f", step + 3);
    return flag;
}

#endif
