#include "tests/dist/launch.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const settings[][2] = {
    {"plm", "isolated"},
    {"pml", "ob1"},
    {"osc", "pt2pt"},
    {"oob_tcp_if_include", "lo"},
    {"btl_tcp_if_include", "lo"},
    {"btl_vader_single_copy_mechanism", "none"}, /* containers forbid the others */
    {"mpi_yield_when_idle", "0"}, /* on a busy host, each yield would cost a time slice */
    {"opal_signal", ""},          /* no backtrace after a failed assertion */
    {"odls_base_sigkill_timeout", "0"},
};

outcome launch(int ranks, carrier over, const char *const *words) {
    enum { MOST_WORDS = 80 };
    char count[16], folder[PATH_MAX];
    snprintf(count, sizeof count, "%d", ranks);
    assert_non_null(getcwd(folder, sizeof folder));
    /* Jobs that start together race to make and remove a session folder, so each has its own. */
    const char *command[MOST_WORDS] = {MPIRUN,
                                       "--allow-run-as-root",
                                       "--oversubscribe",
                                       "--bind-to",
                                       "none",
                                       "--timeout",
                                       "400",
                                       "-n",
                                       count,
                                       "--mca",
                                       "orte_tmpdir_base",
                                       folder,
                                       "--mca",
                                       "btl",
                                       over == TCP ? "self,tcp" : "self,vader"};
    int used = 0;
    while (command[used]) used++;
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        command[used++] = "--mca";
        command[used++] = settings[i][0];
        command[used++] = settings[i][1];
    }
    while (*words && used < MOST_WORDS - 1) command[used++] = *words++;
    assert_null(*words);
    return run_command(command);
}
