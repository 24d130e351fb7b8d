#include "tests/programs/process.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_ended(pid_t process) {
    siginfo_t info = {0};
    waitid(P_PID, (id_t)process, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

static void run_until_the_first_save(void) {
    pid_t process = start_command(COMMAND(PROGRAM), NULL);
    while (!file_exists("run.h5") && !has_ended(process)) usleep(1000);
    kill(process, SIGKILL);
    wait_for(process);
    assert_true(file_exists("run.h5"));
}

TEST(learns_and_resumes_after_being_killed) {
    outcome unbroken = RUN(PROGRAM);
    assert_succeeded(unbroken);
    assert_true(number_after(unbroken.out, "step 200: loss ") < 1.2); /* guessing gives 2.3 */
    assert_true(number_after(unbroken.out, "step 1200: loss ") < 0.7);
    assert_int_equal(rename("run.h5", "unbroken.h5"), 0);

    run_until_the_first_save();
    outcome resumed = RUN(PROGRAM);
    assert_succeeded(resumed);
    assert_null(strstr(resumed.out, "step 200:"));
    assert_true(same_checkpoints("run.h5", "unbroken.h5"));
}

int main(void) {
    const struct CMUnitTest tests[] = {FOLDER_CASE(learns_and_resumes_after_being_killed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
