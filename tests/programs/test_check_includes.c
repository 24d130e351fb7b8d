#include "tests/programs/process.h"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void write_sound_tree(void) {
    assert_succeeded(RUN("mkdir", "-p", "base", "nn", "optim", "examples", "include/reel"));
    write_file("base/a.h", "#include <reel/error.h>\n#include <sys/stat.h>\n");
    write_file("nn/a.h", "#include \"base/a.h\"\n#include <reel/nn.h>\n#include <reel/ops.h>\n");
    write_file("optim/a.h", "#include \"base/a.h\"\n");
    write_file("include/reel/nn.h", "#include <reel/tensor.h>\n");
    write_file("examples/a.c", "#include \"flags.h\"\n#include <reel/reel.h>\n");
}

TEST(a_sound_tree_passes) {
    write_sound_tree();
    assert_succeeded(RUN(PROGRAM, "."));
}

TEST(each_planted_violation_is_found) {
    static const char *const planted[][3] = {
        {"base/b.c", "\n#include \"nn/a.h\"", "base/b.c:2: nn/a.h is not from a row below"},
        {"base/b.c", "#  include <reel/nn.h>", "reel/nn.h is not from a row below"},
        {"nn/b.c", "#include \"optim/a.h\"", "optim/a.h is not from a row below"},
        {"nn/b.c", "#include <reel/reel.h>", "reel/reel.h is not from a row below"},
        {"nn/b.c", "#include \"../optim/a.h\"", "from the top of the tree"},
        {"examples/b.c", "#include \"base/a.h\"", "base/a.h is private"},
        {"include/reel/ops.h", "#include \"base/a.h\"", "base/a.h is private"},
        {"include/reel/ops.h", "#include <reel/nn.h>", "reel/nn.h is not from a row below"},
        {"include/reel/new.h", "", "include/reel/new.h: has no row"},
    };
    write_sound_tree();
    for (size_t i = 0; i < sizeof planted / sizeof *planted; i++) {
        write_file(planted[i][0], planted[i][1]);
        assert_ended(RUN(PROGRAM, "."), 1, planted[i][2]);
        assert_int_equal(remove(planted[i][0]), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(a_sound_tree_passes),
        FOLDER_CASE(each_planted_violation_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
