/* Seeded sequences of public calls, right and wrong, get errors and never crash or leak.
 *
 * REEL_TEST_SEEDS says how many to run, and REEL_TEST_FIRST_SEED where to begin. To see each call
 * and each error, set REEL_TEST_TRACE. */
#include "tests/api/allocations.h"
#include "tests/api/random_calls/table.h"
#include "tests/io/scratch.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_SEEDS = 200, CALLS_PER_SEED = 400, MEMORY_LIMIT = 4 << 20, SECONDS_PER_SEED = 30 };
enum { MOST_ROWS = 1024, MOST_WEIGHT = 4096, MOST_DEPTH = 3 };

typedef struct row {
    const char *name;
    void (*make)(void);
    long succeeded, failed;
} row;

static row rows[MOST_ROWS], *lots[MOST_WEIGHT];
static int row_count, lot_count;

static int seed, depth;
static long calls;
static bool traces;
static const char *running = "";
static bool logged_by_call;
static _Atomic bool logged_in_background;
static _Thread_local bool makes_calls;

void add_call(const char *name, void (*make)(void), int weight) {
    if (row_count == MOST_ROWS || lot_count + weight > MOST_WEIGHT) abort();
    while (weight-- > 0) lots[lot_count++] = &rows[row_count];
    rows[row_count++] = (row){name, make};
}

long calls_made(void) { return calls; }

void require(bool holds, const char *promise) {
    if (holds) return;
    fprintf(stderr, "not so: %s. The error is \"%s\"\n", promise, reel_error_message());
    abort();
}

static void log_message(void *context, reel_log_level level, const char *message) {
    (void)context;
    require(message && *message, "a message has text");
    if (level == REEL_LOG_ERROR && makes_calls) logged_by_call = true;
    if (level == REEL_LOG_ERROR && !makes_calls) logged_in_background = true;
    if (traces) fprintf(stderr, "%*s  ! %s\n", 2 * depth, "", message);
}

FILE *discarded(void) {
    static FILE *stream;
    if (!stream) stream = fopen("/dev/null", "w");
    return stream;
}

static reel_object newest;
static kind newest_kind;
static bool returned_failure;

void note_handle(kind of, const void *result) {
    reel_object handle;
    memcpy(&handle, result, sizeof handle);
    require(!reel_ok() || !handle || reel_is_live(handle), "a dead handle comes with an error");
    keep(of, handle);
    newest = handle;
    newest_kind = of;
}

void note_status(kind of, const void *result) {
    (void)of;
    returned_failure = *(const reel_status *)result != REEL_OK;
}

void note_nothing(kind of, const void *result) { (void)of, (void)result; }

static void check_standing_error(reel_status before) {
    reel_status status = reel_error_status();
    require(before == REEL_OK || status == before, "the first error stays");
    require(status <= REEL_ERROR_RANKS, "an error has a status");
    require((status == REEL_OK) == (*reel_error_message() == '\0'), "an error has a message");
    require(!returned_failure || !reel_ok() || logged_by_call || logged_in_background,
            "a failure that does not stick is logged");
}

static void make_a_call(void) {
    row *chosen = lots[below(lot_count)];
    const char *outer = running;
    reel_status before = reel_error_status();
    running = chosen->name;
    calls++;
    if (traces) fprintf(stderr, "%*s%s\n", 2 * depth, "", running);
    begin_arguments();
    newest = NULL;
    returned_failure = false;
    if (depth == 0) logged_by_call = false;
    chosen->make();
    check_standing_error(before);
    if (before == REEL_OK)
        ++*(reel_ok() && !returned_failure ? &chosen->succeeded : &chosen->failed);
    if (reel_ok() && reel_is_live(newest) && one_in(2)) put_to_use(newest_kind, newest);
    if (before == REEL_OK || depth == 0) /* a callback leaves its caller's error alone */
        if (!one_in(4)) reel_clear_error();
    running = outer;
    returned_failure = false;
}

void meddle(void) {
    if (!makes_calls || depth == MOST_DEPTH) return;
    depth++;
    while (one_in(2)) make_a_call();
    if (one_in(8)) let_go();
    depth--;
}

static void make_a_call_short_of_memory(void) {
    ration allowed = any_ration();
    use_ration(&allowed);
    make_a_call();
    use_ration(NULL);
}

static void *make_calls(void *context) {
    makes_calls = true;
    reel_set_threads(1);
    bool is_short = seed % 4 == 3;
    for (int i = 0; i < CALLS_PER_SEED; i++)
        (is_short ? make_a_call_short_of_memory : make_a_call)();
    makes_calls = false;
    running = "the end";
    let_go();
    return context;
}

static void check_and_remove_files(void) {
    DIR *folder = opendir(".");
    require(folder, "the scratch folder opens");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        require(!strstr(entry->d_name, ".tmp-"), "no temporary file is left");
        unlink(entry->d_name);
    }
    closedir(folder);
}

static void run_seed(void) {
    alarm(SECONDS_PER_SEED);
    seed_arguments((uint64_t)seed);
    logged_in_background = false;
    empty_pool();
    forget_scopes_and_memory();
    const char *left_live = run_afresh(make_calls, NULL);
    alarm(0);
    if (left_live) fail_msg("seed %d left a live %s", seed, left_live);
    check_and_remove_files();
}

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
enum { FATAL_SIGNALS = sizeof fatal_signals / sizeof *fatal_signals };
static struct sigaction before_cmocka[NSIG];

static void name_the_seed(int number) {
    dprintf(STDERR_FILENO, "seed %d failed in %s, by signal %d\n", seed, running, number);
    sigaction(number, &before_cmocka[number], NULL);
    if (number == SIGALRM) raise(number); /* the others come again by themselves */
}

static int from_environment(const char *name, int usual) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : usual;
}

static void check_shares(void) {
    long succeeded = 0, failed = 0;
    int ever_succeeded = 0, ever_failed = 0;
    for (const row *each = rows; each < rows + row_count; each++) {
        succeeded += each->succeeded;
        failed += each->failed;
        ever_succeeded += each->succeeded > 0;
        if (traces && !each->succeeded) fprintf(stderr, "%s never succeeded\n", each->name);
        ever_failed += each->failed > 0;
    }
    print_message("%ld calls succeeded and %ld failed; of %d rows, %d succeeded and %d failed\n",
                  succeeded, failed, row_count, ever_succeeded, ever_failed);
    assert_true(succeeded > failed / 2 && failed > succeeded / 4);
    assert_true(ever_succeeded > row_count * 9 / 10 && ever_failed > row_count * 8 / 10);
}

TEST(any_sequence_of_calls_gets_errors_and_leaves_nothing) {
    for (int i = 0; i < FATAL_SIGNALS; i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = name_the_seed}, NULL);
    reel_set_logger(log_message, NULL);
    reel_set_memory_limit(REEL_CPU, MEMORY_LIMIT);
    traces = getenv("REEL_TEST_TRACE") != NULL;
    int first = from_environment("REEL_TEST_FIRST_SEED", 0),
        count = from_environment("REEL_TEST_SEEDS", USUAL_SEEDS);
    for (seed = first; seed < first + count; seed++) run_seed();
    if (count >= USUAL_SEEDS) check_shares();
}

int main(void) {
    for (int i = 0; i < FATAL_SIGNALS; i++)
        sigaction(fatal_signals[i], NULL, &before_cmocka[fatal_signals[i]]);
    const struct CMUnitTest tests[] = {
        FILE_CASE(any_sequence_of_calls_gets_errors_and_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
