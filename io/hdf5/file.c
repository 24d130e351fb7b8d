/* Opening and closing HDF5 files, and their groups. */
#include "io/hdf5/internal.h"

enum { NAMES_PER_TURN = 1024, LIMITED_CACHE_BYTES = 1 << 19 };

static herr_t refuse_link(const char *from_file, const char *from_group, const char *to_file,
                          const char *to_object, unsigned *flags, hid_t access, void *context) {
    (void)from_file, (void)from_group, (void)to_file, (void)to_object;
    (void)flags, (void)access, (void)context;
    return -1;
}

/* With no time stamps, equal contents give equal files. The order in which members were added is
 * kept, so that other programs list a model's layers in the model's order. */
static hid_t group_creation_list(hid_t list_class) {
    hid_t creation = H5Pcreate(list_class);
    H5Pset_obj_track_times(creation, false);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    /* Names go to a table of their own. In the group's header they would make it spill into more
     * blocks, and after a failed read of one of those HDF5 leaks, and complains at exit. */
    H5Pset_link_phase_change(creation, 0, 0);
    return creation;
}

/* HDF5 believes that every write succeeds (driver.c), so it must never read one back. */
static void keep_metadata_in_memory(hid_t access) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access, &cache);
    cache.evictions_enabled = false;
    cache.incr_mode = H5C_incr__off;
    cache.flash_incr_mode = H5C_flash_incr__off;
    cache.decr_mode = H5C_decr__off;
    H5Pset_mdc_config(access, &cache);
}

static hid_t create_file(const char *path, hid_t access, size_t user_block) {
    hid_t creation = group_creation_list(H5P_FILE_CREATE);
    H5Pset_userblock(creation, user_block);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18); /* whichever HDF5 writes it */
    keep_metadata_in_memory(access);
    hid_t id = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    H5Pclose(creation);
    return id;
}

static hid_t extend_file(const char *path, hid_t access) {
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    keep_metadata_in_memory(access);
    return H5Fopen(path, H5F_ACC_RDWR, access);
}

static rl_hdf5 *begin(const rl_file *file, bool writing, size_t user_block, int64_t old_length) {
    rl_hdf5 *hdf5 = reel_ok() ? rl_calloc(1, sizeof *hdf5) : NULL;
    if (!hdf5) return NULL;
    *hdf5 = (rl_hdf5){
        .file = file, .writing = writing, .written_back = old_length, .old_length = old_length};

    rl_hdf5_lock();
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++)
        hdf5->types[dtype] = rl_hdf5_type_for(dtype);
    hdf5->link_access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(hdf5->link_access, refuse_link, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    hdf5->driver = rl_hdf5_use_driver(hdf5, access);
    /* Another driver would open the path by itself, and empty the file that is to be replaced. */
    if (H5Pget_driver(access) != hdf5->driver)
        hdf5->id = H5I_INVALID_HID;
    else if (old_length > 0)
        hdf5->id = extend_file(file->path, access);
    else if (writing)
        hdf5->id = create_file(file->path, access, user_block);
    else
        hdf5->id = H5Fopen(file->path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    if (rl_hdf5_unlock(hdf5, NULL)) return hdf5;
    rl_hdf5_close(hdf5);
    return NULL;
}

rl_hdf5 *rl_hdf5_create(const rl_file *file, size_t user_block) {
    return begin(file, true, user_block, 0);
}

rl_hdf5 *rl_hdf5_open(const rl_file *file) { return begin(file, false, 0, 0); }

rl_hdf5 *rl_hdf5_extend(const rl_file *file) {
    int64_t length = 0;
    rl_check_io(rl_file_length(file, &length), "write", file->path);
    return begin(file, true, 0, length);
}

bool rl_hdf5_limit_cache(rl_hdf5 *hdf5) {
    if (!reel_ok()) return false;
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    rl_hdf5_lock();
    H5Fget_mdc_config(hdf5->id, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size = LIMITED_CACHE_BYTES;
    H5Fset_mdc_config(hdf5->id, &cache);
    return rl_hdf5_unlock(hdf5, NULL);
}

bool rl_hdf5_close(rl_hdf5 *hdf5) {
    if (!hdf5) return reel_ok();
    rl_hdf5_lock();
    H5Fclose(hdf5->id);
    H5FDunregister(hdf5->driver);
    H5Pclose(hdf5->link_access);
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++) H5Tclose(hdf5->types[dtype]);
    rl_hdf5_unlock(hdf5, NULL);
    rl_hdf5_end_extension(hdf5);
    free(hdf5);
    return reel_ok();
}

bool rl_hdf5_add_group(rl_hdf5 *hdf5, const char *path) {
    if (!reel_ok()) return false;
    rl_hdf5_lock();
    hid_t creation = group_creation_list(H5P_GROUP_CREATE);
    H5Gclose(H5Gcreate2(hdf5->id, path, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Pclose(creation);
    return rl_hdf5_unlock(hdf5, path);
}

bool rl_hdf5_add_root_attribute(rl_hdf5 *hdf5, const char *name, int64_t value) {
    if (!reel_ok()) return false;
    rl_hdf5_lock();
    hid_t space = H5Screate(H5S_SCALAR), type = hdf5->types[REEL_I64];
    hid_t attribute = H5Acreate2(hdf5->id, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, &value);
    H5Aclose(attribute);
    H5Sclose(space);
    return rl_hdf5_unlock(hdf5, name);
}

/* A positive result makes HDF5 pause the listing. */
static herr_t take_name(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)group, (void)link;
    rl_names *names = context;
    return rl_names_add(names, name) ? names->count % NAMES_PER_TURN == 0 : -1;
}

bool rl_hdf5_list(rl_hdf5 *hdf5, const char *group, rl_names *names) {
    hsize_t next = 0;
    for (bool more = reel_ok(); more;) {
        H5G_info_t info = {0};
        rl_hdf5_lock();
        H5Gget_info_by_name(hdf5->id, group, &info, hdf5->link_access);
        more = next < info.nlinks &&
               H5Literate_by_name(hdf5->id, group, H5_INDEX_NAME, H5_ITER_NATIVE, &next, take_name,
                                  names, hdf5->link_access) > 0;
        more = rl_hdf5_unlock(hdf5, group) && more;
    }
    return reel_ok();
}
