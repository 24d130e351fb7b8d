/* Writing a .npz. libzip pulls the members' bytes, one member after another, when it closes. */
#include "io/numpy/numpy.h"
#include "io/numpy/zip_file.h"
#include "io/pieces.h"
#include "io/printable.h"
#include "io/replace.h"

#include <string.h>

typedef struct member_source {
    reel_tensor tensor;
    rl_npy_header header;
    rl_pieces pieces;
    const char *next; /* in the header or the current piece */
    size_t left;
} member_source;

static zip_int64_t hand_over(member_source *self, void *data, size_t wanted) {
    if (self->left == 0) {
        if (!rl_next_piece(&self->pieces)) return reel_ok() ? 0 : -1;
        self->next = self->pieces.data;
        self->left = self->pieces.bytes;
    }
    size_t bytes = RL_MIN(wanted, self->left);
    memcpy(data, self->next, bytes);
    self->next += bytes;
    self->left -= bytes;
    return (zip_int64_t)bytes;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t bytes, zip_source_cmd_t command) {
    member_source *self = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size =
            self->header.bytes + (size_t)rl_bytes_as(self->tensor, self->header.dtype);
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_OPEN:
        self->pieces = (rl_pieces){self->tensor, self->header.dtype};
        self->next = self->header.text;
        self->left = self->header.bytes;
        return 0;
    case ZIP_SOURCE_READ: return hand_over(self, data, bytes);
    case ZIP_SOURCE_ERROR: return rl_zip_describe_error(data, bytes);
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE: rl_pieces_end(&self->pieces); return 0;
    default: return -1;
    }
}

/* Every member has the same date, so that the same tensors make the same file. */
static bool add_member(zip_t *zip, const rl_named_tensor *named, member_source *self,
                       bool compress) {
    enum { YEAR_1980 = 315532800 + 86400, DEFLATE_LEVEL = 6 };
    *self = (member_source){named->tensor, rl_npy_header_for(named)};
    char *name = rl_format("%s.npy", named->name);
    zip_source_t *source = reel_ok() ? zip_source_function(zip, serve, self) : NULL;
    zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_GUESS) : -1;
    free(name);
    if (index < 0) zip_source_free(source);
    return index >= 0 && zip_file_set_mtime(zip, (zip_uint64_t)index, YEAR_1980, 0) == 0 &&
           zip_set_file_compression(zip, (zip_uint64_t)index,
                                    compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                    compress ? DEFLATE_LEVEL : 0) == 0;
}

static void write_members(const rl_file *file, const rl_named_tensor *tensors, int count,
                          bool compress) {
    rl_zip zip;
    if (!rl_zip_open(&zip, file)) return;
    member_source *sources = rl_calloc((size_t)count, sizeof *sources);
    int added = 0;
    while (sources && added < count &&
           add_member(zip.handle, &tensors[added], &sources[added], compress))
        added++;
    if (added < count || zip_close(zip.handle) != 0) {
        reel_fail(REEL_ERROR_IO, "cannot write %s: %s", file->path, zip_strerror(zip.handle));
        zip_discard(zip.handle);
    }
    free(sources);
}

/* A member's name is a path to any program that unpacks the archive. */
static bool stays_in_folder(const char *name) {
    return *name != '/' && strncmp(name, "../", strlen("../")) != 0 && !strstr(name, "/../");
}

void rl_write_npz(const char *path, const rl_named_tensor *tensors, int count,
                  const reel_write_options *options) {
    static const char no_members[22] = "PK\5\6"; /* which libzip will not write */
    for (int i = 0; i < count; i++)
        if (!RL_REQUIRE(stays_in_folder(tensors[i].name), REEL_ERROR_FORMAT,
                        "cannot write %s: unpacking it would put \"%s\" outside its folder", path,
                        RL_PRINTABLE(tensors[i].name)))
            return;
    rl_replacement out;
    if (rl_replace_begin(&out, path)) {
        if (count > 0)
            write_members(&out.file, tensors, count, options->compress);
        else
            rl_check_io(rl_file_write(&out.file, 0, no_members, sizeof no_members), "write", path);
    }
    rl_replace_end(&out);
}
