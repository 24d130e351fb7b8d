/* libreel.so as a foreign caller meets it: through dlopen, in a process that is already running. */
#include "tests/support/support.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static int add_thread_locals(struct dl_phdr_info *library, size_t size, void *total) {
    (void)size;
    if (strcmp(library->dlpi_name, PROGRAM) != 0) return 0;
    for (int i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += library->dlpi_phdr[i].p_memsz;
    return 0;
}

/* glibc keeps some 1,600 bytes for all that is loaded late and was built as Reel is. */
TEST(it_loads_late_and_leaves_room_for_other_libraries) {
    void *library = dlopen(PROGRAM, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    bool (*is_ok)(void) = NULL;
    *(void **)&is_ok = dlsym(library, "reel_ok");
    assert_true(is_ok && is_ok());
    size_t bytes = 0;
    dl_iterate_phdr(add_thread_locals, &bytes);
    assert_in_range(bytes, 1, 512);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_loads_late_and_leaves_room_for_other_libraries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
