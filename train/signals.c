#include "train/signals.h"

#include "base/heap.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "a signal handler can take no lock");

static struct watched_signal {
    int number;
    reel_stop_reason reason;
    atomic_bool caught;
    struct sigaction earlier;
} watched[] = {
    {SIGINT, REEL_STOP_SIGINT}, {SIGTERM, REEL_STOP_SIGTERM}, {SIGUSR1, REEL_STOP_SIGUSR1}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;

/* By the signal itself, which tells a shell to end its script too. A container's first process is
 * immune to that. */
static _Noreturn void die_of_interrupt(void) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(SIGINT);
    _exit(128 + SIGINT);
}

static void acknowledge_interrupt(void) {
    static const char words[] = "\nreel: stopping after this step. Ctrl-C again exits at once.\n";
    int before = errno;
    ssize_t written = write(STDERR_FILENO, words, sizeof words - 1);
    (void)written;
    errno = before;
}

static void note_signal(int number) {
    struct watched_signal *which = watched;
    while (which->number != number) which++;
    bool again = atomic_exchange(&which->caught, true);
    if (number == SIGINT && again) die_of_interrupt();
    if (number == SIGINT) acknowledge_interrupt();
}

static bool is_handled_by(int number, void (*handler)(int)) {
    struct sigaction now;
    return sigaction(number, NULL, &now) == 0 && now.sa_handler == handler;
}

/* Whoever ignores a signal means it, as a shell does with SIGINT for a job in the background.
 * SA_NODEFER lets a second SIGINT in while the first is stuck in its write. */
static void install(struct watched_signal *which) {
    struct sigaction ours = {.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_NODEFER};
    sigemptyset(&ours.sa_mask);
    which->caught = false;
    if (!is_handled_by(which->number, SIG_IGN)) sigaction(which->number, &ours, &which->earlier);
}

/* Ctrl-C ends the tee of `train | tee log` too, and the next message would then end the run before
 * its save. A handler, unlike SIG_IGN, does not pass to the programs that this one starts. */
static void outlive_reader(int number) { (void)number; }

static void replace_handler(int number, void (*found)(int), void (*wanted)(int)) {
    if (is_handled_by(number, found))
        sigaction(number, &(struct sigaction){.sa_handler = wanted, .sa_flags = SA_RESTART}, NULL);
}

void rl_catch_signals(void) {
    pthread_mutex_lock(&lock);
    if (users++ == 0) {
        replace_handler(SIGPIPE, SIG_DFL, outlive_reader);
        for (int i = 0; i < RL_COUNT(watched); i++) install(&watched[i]);
    }
    pthread_mutex_unlock(&lock);
}

/* A handler that the program has installed meanwhile stays. */
void rl_release_signals(void) {
    pthread_mutex_lock(&lock);
    if (--users == 0) {
        for (int i = 0; i < RL_COUNT(watched); i++)
            if (is_handled_by(watched[i].number, note_signal))
                sigaction(watched[i].number, &watched[i].earlier, NULL);
        replace_handler(SIGPIPE, outlive_reader, SIG_DFL);
    }
    pthread_mutex_unlock(&lock);
}

reel_stop_reason rl_signal_caught(void) {
    for (int i = 0; i < RL_COUNT(watched); i++)
        if (watched[i].caught) return watched[i].reason;
    return REEL_STOP_NONE;
}
