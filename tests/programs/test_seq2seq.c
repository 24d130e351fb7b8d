#include "tests/programs/process.h"

#include <string.h>

/* The strings that it is judged on are fresh ones. */
TEST(learns_to_reverse_strings) {
    outcome run = RUN(PROGRAM);
    assert_succeeded(run);
    const char *last = strstr(run.out, "step  400");
    assert_non_null(last);
    assert_true(number_after(last, "exact match ") > 0.9);
}

int main(void) {
    const struct CMUnitTest tests[] = {FOLDER_CASE(learns_to_reverse_strings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
