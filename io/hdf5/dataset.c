/* Tensors to and from datasets, a piece at a time, so that the lock is never held for long. */
#include "autograd/tensor.h"
#include "io/file.h"
#include "io/hdf5/internal.h"
#include "io/pieces.h"
#include "io/printable.h"

enum { WRITEBACK_BYTES = 1 << 23 };

typedef struct dataset {
    rl_hdf5 *hdf5;
    const char *path;
    hid_t id;
    reel_shape shape;
    reel_dtype dtype;
} dataset;

static const hsize_t *as_sizes(const reel_shape *shape, hsize_t sizes[REEL_MAX_RANK]) {
    for (int axis = 0; axis < shape->rank; axis++) sizes[axis] = (hsize_t)shape->dim[axis];
    return sizes;
}

static hid_t space_of(const reel_shape *shape) {
    hsize_t sizes[REEL_MAX_RANK] = {0};
    return H5Screate_simple(shape->rank, as_sizes(shape, sizes), NULL);
}

static void read_piece(const dataset *set, const rl_box *part, void *buffer) {
    if (!reel_ok()) return;
    hsize_t start[REEL_MAX_RANK] = {0}, count[REEL_MAX_RANK] = {0};
    hid_t type = set->hdf5->types[set->dtype];
    rl_hdf5_lock();
    hid_t in_memory = space_of(&part->shape), in_file = H5Dget_space(set->id);
    if (set->shape.rank > 0)
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, as_sizes(&part->start, start), NULL,
                            as_sizes(&part->shape, count), NULL);
    H5Dread(set->id, type, in_memory, in_file, H5P_DEFAULT, buffer);
    H5Sclose(in_file);
    H5Sclose(in_memory);
    rl_hdf5_unlock(set->hdf5, set->path);
}

void rl_hdf5_keep_sums(rl_hdf5 *hdf5, rl_sums *sums) { hdf5->sums = sums; }

/* Values go straight to their place in the file, so no other thread's HDF5 call waits for the disk.
 */
static void write_values(rl_hdf5 *hdf5, int64_t offset, reel_tensor tensor) {
    rl_pieces pieces = {tensor, reel_dtype_of(tensor)};
    while (rl_next_piece(&pieces)) {
        rl_check_io(rl_file_write(hdf5->file, offset, pieces.data, pieces.bytes), "write",
                    hdf5->file->path);
        if (hdf5->sums) rl_note_sum(hdf5->sums, offset, pieces.data, (int64_t)pieces.bytes);
        offset += (int64_t)pieces.bytes;
        if (offset - hdf5->written_back < WRITEBACK_BYTES) continue;
        rl_file_start_writeback(hdf5->file, hdf5->written_back, offset - hdf5->written_back);
        hdf5->written_back = offset;
    }
    rl_pieces_end(&pieces);
}

static void read_pieces(const dataset *set, char *data) {
    int64_t size = (int64_t)reel_dtype_size(set->dtype);
    for (int64_t done = 0; reel_ok() && done < rl_numel(&set->shape);) {
        rl_box part = rl_box_at(&set->shape, done, RL_PIECE_BYTES / size);
        read_piece(set, &part, data + done * size);
        done += rl_numel(&part.shape);
    }
}

static bool close_dataset(const dataset *set) {
    rl_hdf5_lock();
    H5Dclose(set->id);
    return rl_hdf5_unlock(set->hdf5, set->path);
}

/* Returns where in the file its values belong, if it has any. */
static int64_t create_dataset(const dataset *set) {
    rl_hdf5 *hdf5 = set->hdf5;
    rl_hdf5_lock();
    hid_t space = space_of(&set->shape), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    hid_t link = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(link, true);
    hid_t id = H5Dcreate2(hdf5->id, set->path, hdf5->types[set->dtype], space, link, creation,
                          H5P_DEFAULT);
    haddr_t offset = rl_numel(&set->shape) > 0 ? H5Dget_offset(id) : 0;
    H5Dclose(id);
    H5Pclose(link);
    H5Pclose(creation);
    H5Sclose(space);
    rl_hdf5_unlock(hdf5, set->path);
    return (int64_t)offset;
}

bool rl_hdf5_add_tensor(rl_hdf5 *hdf5, const char *path, reel_tensor tensor) {
    dataset set = {hdf5, path, .shape = reel_shape_of(tensor), .dtype = reel_dtype_of(tensor)};
    if (!reel_ok()) return false;
    write_values(hdf5, create_dataset(&set), tensor);
    return reel_ok();
}

static reel_dtype stored_dtype(const dataset *set) {
    reel_dtype found = REEL_AUTO;
    hid_t type = H5Dget_type(set->id);
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++)
        if (H5Tequal(type, set->hdf5->types[dtype]) > 0) found = dtype;
    H5Tclose(type);
    return found;
}

/* False for a shape that no tensor has: one with too many axes, or HDF5's null shape. */
static bool read_shape(dataset *set) {
    hsize_t sizes[H5S_MAX_RANK] = {0};
    hid_t space = H5Dget_space(set->id);
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    bool fits = rank <= REEL_MAX_RANK && H5Sget_simple_extent_type(space) != H5S_NULL;
    H5Sclose(space);
    set->shape.rank = fits ? rank : 0;
    for (int axis = 0; axis < set->shape.rank; axis++) set->shape.dim[axis] = (int64_t)sizes[axis];
    return fits;
}

static bool is_stored_here(const dataset *set) {
    hid_t creation = H5Dget_create_plist(set->id);
    bool here = H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0;
    H5Pclose(creation);
    return here;
}

/* Call close_dataset whatever the outcome. */
static bool open_dataset(dataset *set) {
    rl_hdf5_lock();
    set->id = H5Dopen2(set->hdf5->id, set->path, set->hdf5->link_access);
    set->dtype = stored_dtype(set);
    bool here = is_stored_here(set), fits = here && read_shape(set);
    return rl_hdf5_unlock(set->hdf5, set->path) &&
           RL_REQUIRE(fits, REEL_ERROR_FORMAT, "cannot read %s in %s: %s", RL_PRINTABLE(set->path),
                      set->hdf5->file->path,
                      here ? "no tensor has such a shape" : "its data lies in another file");
}

bool rl_hdf5_describe(rl_hdf5 *hdf5, const char *path, reel_shape *shape, reel_dtype *dtype) {
    if (!reel_ok()) return false;
    dataset set = {hdf5, path};
    open_dataset(&set);
    *shape = set.shape;
    *dtype = set.dtype;
    return close_dataset(&set);
}

/* Where the values lie in the file, if they do so in one run of `bytes`; otherwise 0. */
static int64_t contiguous_offset(const dataset *set, size_t bytes) {
    if (!reel_ok()) return 0;
    rl_hdf5_lock();
    hid_t creation = H5Dget_create_plist(set->id);
    bool whole = H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Dget_storage_size(set->id) == bytes;
    haddr_t offset = whole ? H5Dget_offset(set->id) : 0;
    H5Pclose(creation);
    return rl_hdf5_unlock(set->hdf5, set->path) ? (int64_t)offset : 0;
}

static void read_values(const dataset *set, char *data) {
    size_t bytes = reel_ok() ? (size_t)rl_numel(&set->shape) * reel_dtype_size(set->dtype) : 0;
    int64_t offset = bytes > RL_PIECE_BYTES ? contiguous_offset(set, bytes) : 0;
    const rl_file *file = set->hdf5->file;
    if (offset > 0)
        rl_check_io(rl_file_read_in_parallel(file, offset, data, bytes), "read", file->path);
    else
        read_pieces(set, data);
}

reel_tensor rl_hdf5_read_tensor(rl_hdf5 *hdf5, const char *path) {
    if (!reel_ok()) return rl_invalid;
    dataset set = {hdf5, path};
    if (open_dataset(&set) && set.dtype == REEL_AUTO)
        reel_fail(REEL_ERROR_FORMAT, "cannot read %s in %s: Reel has no such element type",
                  RL_PRINTABLE(path), hdf5->file->path);
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    reel_tensor tensor = rl_empty(set.dtype, rl_row_major(&set.shape));
    read_values(&set, rl_read(tensor).data);
    close_dataset(&set);
    return rl_scope_leave_returning(scope, tensor);
}
