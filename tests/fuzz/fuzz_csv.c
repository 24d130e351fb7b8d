#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

void fuzz_seeds(void) {
    static const char utf16[] = "\xFF\xFEx\0,\0y\0\n\0\x31\0,\0z\0\n";
    fuzz_seed(utf16, sizeof utf16);
    fuzz_seed_text("a,b,label\n1.5,-2e3,cat\n\"1,234.5\",9007199254740993,\"d\"\"ög\"\n");
    fuzz_seed_text(
        "\xEF\xBB\xBFsep=;\r\nTitle;;\r\n\r\nA;B;label\r\n1,5;1.234,5;1\r\nNA;true;2\r\n");
    fuzz_seed_text("0\t1\t2\r0.5\tinf\t1.234\r1'000\t#DIV/0!\t12345678901234567890.5\r");
}

static void check_labels(reel_dataset dataset) {
    if (!reel_ok() || reel_dataset_class_count(dataset) == 0) return;
    reel_tensor y =
        reel_loader_next(reel_loader_new(dataset, .batch_size = reel_dataset_size(dataset))).y;
    if (reel_item(reel_min(y, REEL_ALL_AXES, false)) != 0 ||
        reel_item(reel_max(y, REEL_ALL_AXES, false)) !=
            (double)reel_dataset_class_count(dataset) - 1)
        abort();
}

/* The input's last byte also chooses the options. */
void fuzz_one(const uint8_t *data, size_t size) {
    static const reel_dtype dtypes[] = {REEL_AUTO, REEL_F32, REEL_F64, REEL_I64};
    const char *path = fuzz_file("input.csv", data, size);
    unsigned choice = size > 0 ? data[size - 1] : 0;
    if (choice % 4 == 0) {
        fuzz_archive(path);
        return;
    }
    check_labels(reel_dataset_csv(
        path, .y = choice & 16 ? "Label" : "-1", .x = choice % 7 == 0 ? "A,2-2" : NULL,
        .dtype = dtypes[choice % 4], .missing = choice & 8 ? "0" : NULL,
        .decimal = choice & 32 ? "," : NULL, .encoding = choice & 128 ? "WINDOWS-1252" : NULL,
        .header = (reel_csv_header)(choice % 5 % 3),
        .labels = choice & 64 ? REEL_LABELS_CLASSES : REEL_LABELS_AUTO));
}
