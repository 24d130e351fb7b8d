#include "io/replace.h"
#include "tests/io/scratch.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void begin_with(rl_replacement *replacement, const char *path, const char *text) {
    if (rl_replace_begin(replacement, path))
        assert_int_equal(rl_file_write(&replacement->file, 0, text, strlen(text)), 0);
}

static bool replace(const char *path, const char *text) {
    rl_replacement replacement;
    begin_with(&replacement, path, text);
    return rl_replace_end(&replacement);
}

static mode_t mode_of(const char *path) {
    struct stat info = {0};
    assert_int_equal(lstat(path, &info), 0);
    return info.st_mode;
}

TEST(the_old_file_stays_until_the_end) {
    write_file("file", text_bytes("old and long"));
    rl_replacement replacement;
    begin_with(&replacement, "file", "new");
    assert_true(file_holds("file", text_bytes("old and long")));
    assert_true(rl_replace_end(&replacement));
    assert_true(file_holds("file", text_bytes("new")));
    assert_int_equal(count_files("."), 1);
}

TEST(an_error_discards_the_new_file) {
    write_file("file", text_bytes("old"));
    rl_replacement replacement;
    begin_with(&replacement, "file", "new");
    reel_fail(REEL_ERROR_IO, "the writer gave up");
    assert_false(rl_replace_end(&replacement));
    assert_error(REEL_ERROR_IO, "the writer gave up");
    assert_true(file_holds("file", text_bytes("old")));
    assert_int_equal(count_files("."), 1);
}

TEST(two_writers_do_not_mix) {
    rl_replacement first, second;
    begin_with(&first, "file", "the first");
    begin_with(&second, "file", "second");
    assert_true(rl_replace_end(&first));
    assert_true(file_holds("file", text_bytes("the first")));
    assert_true(rl_replace_end(&second));
    assert_true(file_holds("file", text_bytes("second")));
}

TEST(permissions_are_kept_and_new_files_follow_the_umask) {
    mode_t before = umask(027);
    assert_true(replace("file", "one"));
    assert_int_equal(mode_of("file") & ACCESSPERMS, 0640);
    assert_int_equal(chmod("file", 0466), 0);
    assert_true(replace("file", "two"));
    assert_int_equal(mode_of("file") & ACCESSPERMS, 0466);
    umask(before);
}

TEST(links_are_followed_and_stay_links) {
    assert_int_equal(mkdir("disk", 0700), 0);
    assert_int_equal(symlink("disk/latest", "link"), 0);
    assert_int_equal(symlink("real", "disk/latest"), 0);
    assert_true(replace("link", "made through a dangling link"));
    assert_true(replace("link", "replaced"));
    assert_true(S_ISLNK(mode_of("link")) && S_ISLNK(mode_of("disk/latest")));
    assert_true(file_holds("disk/real", text_bytes("replaced")));
    assert_int_equal(count_files("disk"), 2);
}

TEST(the_longest_name_works) {
    char name[NAME_MAX + 1] = "";
    memset(name, 'n', NAME_MAX);
    assert_true(replace(name, "text"));
    assert_true(file_holds(name, text_bytes("text")));
}

TEST(targets_that_cannot_be_files_are_refused) {
    assert_false(replace("absent/file", "text"));
    assert_error(REEL_ERROR_IO, "absent/file", "No such file");
    assert_int_equal(mkdir("folder", 0700), 0);
    assert_false(replace("folder", "text"));
    assert_error(REEL_ERROR_IO, "folder", "a directory");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_false(replace("pipe", "text"));
    assert_error(REEL_ERROR_IO, "pipe", "not a regular file");
    assert_int_equal(symlink("loop", "loop"), 0);
    assert_false(replace("loop", "text"));
    assert_error(REEL_ERROR_IO, "loop", "symbolic links");
    assert_int_equal(count_files("."), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(the_old_file_stays_until_the_end),
        FILE_CASE(an_error_discards_the_new_file),
        FILE_CASE(two_writers_do_not_mix),
        FILE_CASE(permissions_are_kept_and_new_files_follow_the_umask),
        FILE_CASE(links_are_followed_and_stay_links),
        FILE_CASE(the_longest_name_works),
        FILE_CASE(targets_that_cannot_be_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
