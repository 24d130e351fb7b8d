#include "tests/fuzz/fuzz.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "fuzz: expected %s\n%s\n", what, reel_error_message());
    abort();
}

const char *fuzz_file(const char *name, const void *data, size_t size) {
    (void)remove(name); /* truncating a file makes some file systems flush it */
    FILE *file = fopen(name, "wb");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, "to write a file");
    return name;
}

void fuzz_seed(const void *data, size_t size) {
    static int count;
    char name[32];
    snprintf(name, sizeof name, "corpus/seed-%d", count++);
    fuzz_file(name, data, size);
}

void fuzz_seed_text(const char *text) { fuzz_seed(text, strlen(text)); }

void fuzz_seed_file(const char *path) {
    static char contents[1 << 20];
    FILE *file = fopen(path, "rb");
    require(file, "to read a seed");
    fuzz_seed(contents, fread(contents, 1, sizeof contents, file));
    fclose(file);
}

void fuzz_seed_fixtures(const char *pattern) {
    char full[4096];
    snprintf(full, sizeof full, "%s/%s", REEL_TESTS_DIR, pattern);
    glob_t found;
    require(glob(full, 0, NULL, &found) == 0, "fixtures");
    for (size_t i = 0; i < found.gl_pathc; i++) fuzz_seed_file(found.gl_pathv[i]);
    globfree(&found);
}

reel_params fuzz_tensors(void) {
    reel_params all = reel_params_new();
    reel_params_add(all, "weight", reel_reshape(reel_arange(6, REEL_F32), REEL_SHAPE(2, 3)));
    reel_params_add(all, "ids", reel_arange(3, REEL_I64));
    reel_params_add(all, "mask", reel_ones(REEL_SHAPE(2, 1, 2), REEL_BOOL));
    reel_params_add(all, "scale", reel_ones(REEL_NO_DIMS, REEL_F16));
    reel_params_add(all, "none", reel_zeros(REEL_SHAPE(0, 2), REEL_U8));
    return all;
}

static void check_message(void) {
    for (const char *at = reel_error_message(); *at; at++)
        require((unsigned char)*at >= ' ' || *at == '\n', "a message with no control codes");
}

static bool same_bits(reel_tensor a, reel_tensor b) {
    size_t bytes = (size_t)reel_numel(a) * reel_dtype_size(reel_dtype_of(a));
    char *left = calloc(bytes + 1, 1), *right = calloc(bytes + 1, 1);
    require(left && right, "memory");
    reel_copy_out(a, left, reel_dtype_of(a), NULL);
    reel_copy_out(b, right, reel_dtype_of(a), NULL);
    bool same = memcmp(left, right, bytes) == 0;
    free(left);
    free(right);
    return same || !reel_ok();
}

static void read_entry(reel_archive archive, reel_entry entry) {
    reel_scope scope = reel_scope_open();
    reel_tensor whole = reel_archive_read(archive, entry.name);
    int64_t last = entry.shape.rank > 0 ? entry.shape.dim[0] - 1 : -1;
    if (last >= 0) {
        check_message();
        bool was_read = reel_ok();
        reel_clear_error();
        reel_tensor row = reel_archive_read_rows(archive, entry.name, last, last + 1);
        if (was_read && reel_ok())
            require(same_bits(row, reel_slice(whole, 0, last, last + 1, 1)), "the same last row");
    }
    check_message();
    reel_clear_error();
    reel_scope_close(scope);
}

void fuzz_archive(const char *path) {
    reel_archive archive = reel_archive_open(path);
    for (int i = 0; reel_ok() && i < reel_archive_count(archive); i++)
        read_entry(archive, reel_archive_at(archive, i));
}

static void ignore(void *context, reel_log_level level, const char *message) {
    (void)level, (void)message, (void)context;
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    reel_set_logger(ignore, NULL);
    reel_set_threads(1);
    reel_set_memory_limit(REEL_CPU, 64 << 20);
    reel_scope scope = reel_scope_open();
    fuzz_seeds();
    require(reel_scope_close(scope) == REEL_OK, "to make the seeds");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (memmem(data, size, "\x89HDF", 4)) return 0; /* it would test HDF5's parser, and not ours */
    size_t live = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    reel_scope scope = reel_scope_open();
    fuzz_one(data, size);
    reel_scope_close(scope);
    check_message();
    reel_clear_error();
    require(reel_memory(REEL_CPU, REEL_MEMORY_LIVE) == live, "all tensors to be freed");
    return 0;
}
