/* Reading pictures, and folders of them. */
#include "pictures.h"

#include <locale.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

static reel_tensor read_bytes(bytes contents) {
    write_file("picture", contents);
    return reel_read_image("picture");
}

static size_t find(bytes file, const char *mark) {
    const unsigned char *at = memmem(file.data, file.size, mark, strlen(mark));
    assert_non_null(at);
    return (size_t)(at - file.data);
}

static bytes insert(bytes file, size_t place, bytes piece) {
    bytes longer = new_bytes(file.size + piece.size);
    memcpy(longer.data, file.data, place);
    memcpy(longer.data + place, piece.data, piece.size);
    memcpy(longer.data + place + piece.size, file.data + place, file.size - place);
    return longer;
}

TEST(pixels_are_pillows) {
    reel_archive all = reel_archive_open(PICTURE("expected.safetensors"));
    int checked = 0;
    for (int i = 0; i < reel_archive_count(all); i++) {
        const char *name = reel_archive_at(all, i).name, *mode = strchr(name, ' ');
        if (!strchr(name, '.')) continue;
        char path[1024];
        snprintf(path, sizeof path, PICTURE("%.*s"), (int)(mode - name), name);
        assert_same_bits(reel_read_image(path, .channels = strcmp(mode, " L") == 0 ? 1 : 3),
                         reel_archive_read(all, name));
        checked++;
    }
    assert_int_equal(checked, 38);
}

TEST(orientation_can_be_ignored_and_a_bad_one_is) {
    reel_tensor stored = expected("rgb.jpg RGB");
    assert_same_bits(reel_read_image(PICTURE("phone.jpg"), .orient = false), stored);
    bytes file = read_file(PICTURE("phone.jpg"));
    memset(file.data + find(file, "MM") + 4, 0xFF, 4); /* the directory's offset */
    assert_same_bits(read_bytes(file), stored);
}

TEST(every_truncation_is_refused) {
    const char *paths[] = {PICTURE("phone.jpg"), PICTURE("progressive.jpg"), PICTURE("turn6.png")};
    for (int i = 0; i < 3; i++) {
        write_file("cut", read_file(paths[i]));
        for (off_t size = (off_t)read_file(paths[i]).size - 1; size >= 8; size--) {
            assert_int_equal(truncate("cut", size), 0);
            reel_read_image("cut");
            assert_error(REEL_ERROR_FORMAT, "cut is truncated");
        }
    }
}

TEST(damage_is_refused) {
    bytes png = read_file(PICTURE("turn6.png"));
    for (size_t i = 0; i < png.size; i++) {
        png.data[i] ^= 0x10;
        read_bytes(png);
        assert_error(REEL_ERROR_FORMAT, "picture ");
        png.data[i] ^= 0x10;
    }
    bytes jpeg = read_file(PICTURE("rgb.jpg"));
    read_bytes(insert(jpeg, jpeg.size - 100, BYTES(0xFF, 0xD9)));
    assert_error(REEL_ERROR_FORMAT, "picture is a damaged", "premature end");
    read_bytes(insert(jpeg, jpeg.size - 2, text_bytes("what a decoder gone astray leaves")));
    assert_error(REEL_ERROR_FORMAT, "picture is a damaged", "extraneous");
}

TEST(oddities_of_cameras_are_accepted) {
    bytes jpeg = read_file(PICTURE("rgb.jpg"));
    reel_tensor pixels = expected("rgb.jpg RGB");
    assert_same_bits(read_bytes(insert(jpeg, jpeg.size - 2, new_bytes(100))), pixels);
    assert_same_bits(read_bytes(insert(jpeg, find(jpeg, "\xFF\xDB"), BYTES(1, 2, 3))), pixels);
    assert_same_bits(read_bytes(insert(jpeg, jpeg.size, text_bytes("a video follows"))), pixels);
    jpeg.data[find(jpeg, "\xFF\xDA") + 12] = 0; /* the scan's last coefficient */
    assert_same_bits(read_bytes(jpeg), pixels);
}

static void put_big_endian(unsigned char *at, int size, unsigned long value) {
    for (int i = size; i-- > 0; value >>= 8) at[i] = (unsigned char)value;
}

static bytes png_claiming(unsigned width, unsigned height) {
    bytes png = read_file(PICTURE("rgb.png"));
    unsigned char *header = png.data + find(png, "IHDR");
    put_big_endian(header + 4, 4, width);
    put_big_endian(header + 8, 4, height);
    put_big_endian(header + 17, 4, crc32(0, header, 17));
    return png;
}

static bytes jpeg_claiming(unsigned side) {
    bytes jpeg = read_file(PICTURE("progressive.jpg"));
    put_big_endian(jpeg.data + find(jpeg, "\xFF\xC2") + 5, 4, side << 16 | side);
    return jpeg;
}

TEST(bombs_are_refused) {
    read_bytes(png_claiming(20000, 20000));
    assert_error(REEL_ERROR_FORMAT, "picture claims 20000 x 20000", "268435456");
    read_bytes(png_claiming(2000000, 1));
    assert_error(REEL_ERROR_FORMAT, "1000000 on a side");
    read_bytes(jpeg_claiming(65000));
    assert_error(REEL_ERROR_FORMAT, "picture claims 65000 x 65000");
    read_bytes(png_claiming(9000, 9000));
    assert_error(REEL_ERROR_FORMAT, "cannot hold 9000 x 9000");
    read_bytes(jpeg_claiming(9000));
    assert_error(REEL_ERROR_FORMAT, "cannot hold 9000 x 9000");
    bytes png = read_file(PICTURE("turn6.png"));
    png.data[find(png, "eXIf") - 4] = 0x7F; /* the chunk claims 2 GB */
    read_bytes(png);
    assert_error(REEL_ERROR_FORMAT, "picture is truncated");
    reel_read_image(PICTURE("rgb.jpg"), .max_pixels = 11 * 18);
    assert_ok();
    reel_read_image(PICTURE("rgb.jpg"), .max_pixels = 11 * 18 - 1);
    assert_error(REEL_ERROR_FORMAT, "rgb.jpg claims 18 x 11");
}

TEST(endless_scans_are_refused) {
    bytes jpeg = read_file(PICTURE("progressive.jpg"));
    size_t first = find(jpeg, "\xFF\xDA");
    bytes scan = {jpeg.data + first, jpeg.size - first};
    scan.size = find(scan, "\xFF\xC4");
    scan.data[13] = 0; /* a scan of all the bits may be repeated */
    jpeg = insert((bytes){jpeg.data, first}, first, BYTES(0xFF, 0xD9));
    for (int scans = 0; scans < 100; scans++) jpeg = insert(jpeg, first, scan);
    read_bytes(jpeg);
    assert_ok();
    read_bytes(insert(jpeg, first, scan));
    assert_error(REEL_ERROR_FORMAT, "picture has more than 100 scans");
}

TEST(other_files_are_refused) {
    read_bytes(text_bytes("<html>Not found</html>"));
    assert_error(REEL_ERROR_FORMAT, "picture is neither a JPEG nor a PNG");
    read_bytes(text_bytes(""));
    assert_error(REEL_ERROR_FORMAT, "picture is empty");
    reel_read_image("\x1b[2J.png");
    assert_error(REEL_ERROR_IO, "cannot open \\x1b[2J.png");
    assert_int_equal(mkfifo("pipe.png", 0600), 0);
    reel_read_image("pipe.png");
    assert_error(REEL_ERROR_IO, "pipe.png", "not a regular file");
    reel_read_image(PICTURE("rgb.png"), .channels = 4);
    assert_error(REEL_ERROR_ARGUMENT, "1 or 3 channels");
}

/* Copies of one picture, and the folders that they need. */
#define PUT(...) put((const char *const[]){__VA_ARGS__, NULL})
static void put(const char *const *paths) {
    for (; *paths; paths++) {
        for (const char *slash = *paths; (slash = strchr(slash, '/')); slash++) {
            char folder[256];
            snprintf(folder, sizeof folder, "%.*s", (int)(slash - *paths), *paths);
            mkdir(folder, 0700);
        }
        write_file(*paths, read_file(PICTURE("rgb.png")));
    }
}

static reel_batch everything(reel_dataset data) {
    return reel_loader_next(reel_loader_new(data, .batch_size = reel_dataset_size(data)));
}

static void keep_warning(void *context, reel_log_level level, const char *message) {
    if (level == REEL_LOG_WARNING) snprintf(context, 256, "%s", message);
}

TEST(a_folder_is_listed_in_torchvisions_order) {
    static const char *const order[] = {
        "all/Zebra/z.PNG",   "all/ant/10.jpg",     "all/ant/9.JpEg",
        "all/ant/z.png",     "all/ant/a/1.png",    "all/ant/a b/1.png",
        "all/ant/a/b/1.png", "all/\xC3\xA9/1.png", NULL,
    };
    static char warning[256];
    put(order);
    PUT("all/ant/._9.jpg", "all/ant/notes.txt", "all/ant/.cache/1.png", "all/ant/png",
        "all/__MACOSX/ant/1.png", "all/.git/1.png", "all/ant/1.webp", "all/stray.png");
    reel_set_logger(keep_warning, warning);
    reel_dataset data = reel_dataset_images("all/", .channels = 1);
    assert_non_null(strstr(warning, "2, such as all/ant/1.webp"));
    assert_int_equal(reel_dataset_size(data), 8);
    for (int i = 0; order[i]; i++) assert_string_equal(reel_dataset_image_path(data, i), order[i]);
    assert_int_equal(reel_dataset_class_count(data), 3);
    assert_string_equal(reel_dataset_class_name(data, 1), "ant");
    reel_batch batch = everything(data);
    assert_values(batch.y, 0, 0, 1, 1, 1, 1, 1, 1, 2);
    assert_same_bits(reel_select(batch.x, 0, 7), expected("rgb.png L"));
    reel_dataset_image_path(data, 8);
    assert_error(REEL_ERROR_ARGUMENT, "no picture 8");
    reel_dataset_image_path(reel_dataset_range(data, 0, 1), 0);
    assert_error(REEL_ERROR_ARGUMENT, "reel_dataset_images");
}

TEST(links_are_followed_but_not_in_circles) {
    PUT("all/a/in/1.png", "elsewhere/1.png");
    const char *links[][2] = {
        {"..", "all/a/in/up"},     {"..", "all/a/top"},      {".", "all/self"},
        {"../elsewhere", "all/b"}, {"1.png", "all/b/2.png"}, {"knot", "all/b/knot"},
    };
    for (int i = 0; i < 6; i++) assert_int_equal(symlink(links[i][0], links[i][1]), 0);
    assert_values(everything(reel_dataset_images("all")).y, 0, 0, 1, 1);
    assert_int_equal(symlink("gone", "all/b/3.png"), 0);
    everything(reel_dataset_images("all"));
    assert_error(REEL_ERROR_IO, "cannot open all/b/3.png");
}

TEST(a_second_folder_takes_the_classes_of_the_first) {
    PUT("train/a/1.png", "train/b/1.png", "train/c/1.png", "test/a/1.png", "test/c/1.png");
    reel_dataset train = reel_dataset_images("train");
    reel_dataset test = reel_dataset_images("test", .classes_of = train);
    assert_values(everything(test).y, 0, 0, 2);
    assert_string_equal(reel_dataset_class_name(test, 1), "b");
    PUT("test/d/1.png");
    reel_dataset_images("test", .classes_of = train);
    assert_error(REEL_ERROR_FORMAT, "test has the class \"d\"");
}

TEST(a_wrong_folder_is_named) {
    reel_dataset_images("absent");
    assert_error(REEL_ERROR_IO, "cannot list absent");
    PUT("flat/1.png", "all/a/1.png", "all/b\n/notes.txt");
    reel_dataset_images("flat");
    assert_error(REEL_ERROR_FORMAT, "flat has no sub-folders");
    reel_dataset_images("all");
    assert_error(REEL_ERROR_FORMAT, "all/b\\x0a holds no");
    write_file("all/b\n/2.jpg", text_bytes("GIF89a"));
    everything(reel_dataset_images("all"));
    assert_error(REEL_ERROR_FORMAT, "all/b\\x0a/2.jpg is neither");
}

static bool use_turkish_letters(void) {
    write_file("source", text_bytes("LC_CTYPE\ncopy \"tr_TR\"\nEND LC_CTYPE\n"));
    const char *command[] = {"localedef", "--quiet", "--force",   "-f", "ISO-8859-9",
                             "-i",        "source",  "./dotless", NULL};
    pid_t child = 0;
    if (posix_spawnp(&child, *command, NULL, NULL, (char *const *)command, environ) == 0)
        waitpid(child, NULL, 0);
    setenv("LOCPATH", ".", 1);
    bool found = setlocale(LC_CTYPE, "dotless");
    unsetenv("LOCPATH");
    return found;
}

TEST(a_turkish_locale_hides_no_picture) {
    PUT("all/a/1.png", "all/a/2.JFIF");
    if (!use_turkish_letters()) skip();
    int64_t size = reel_dataset_size(reel_dataset_images("all"));
    setlocale(LC_CTYPE, "C");
    assert_int_equal(size, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(pixels_are_pillows),
        FILE_CASE(orientation_can_be_ignored_and_a_bad_one_is),
        FILE_CASE(every_truncation_is_refused),
        FILE_CASE(damage_is_refused),
        FILE_CASE(oddities_of_cameras_are_accepted),
        FILE_CASE(bombs_are_refused),
        FILE_CASE(endless_scans_are_refused),
        FILE_CASE(other_files_are_refused),
        FILE_CASE(a_folder_is_listed_in_torchvisions_order),
        FILE_CASE(links_are_followed_but_not_in_circles),
        FILE_CASE(a_second_folder_takes_the_classes_of_the_first),
        FILE_CASE(a_wrong_folder_is_named),
        FILE_CASE(a_turkish_locale_hides_no_picture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
