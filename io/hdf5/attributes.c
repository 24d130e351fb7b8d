/* Attributes of one string or one number. */
#include "io/hdf5/internal.h"
#include "io/printable.h"

#include <math.h>
#include <string.h>

static hid_t text_type(size_t size) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

/* Strings have a fixed length: the other kind lies in a heap, which HDF5 reads back. */
static void write_one(hid_t object, const rl_attribute *given) {
    bool whole = fabs(given->number) < 0x1p53 && given->number == floor(given->number);
    int64_t integer = whole ? (int64_t)given->number : 0;
    const void *number = whole ? (const void *)&integer : &given->number;
    hid_t type = given->text ? text_type(strlen(given->text) + 1)
                             : H5Tcopy(whole ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE);
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(object, given->name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, given->text ? given->text : number);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Tclose(type);
}

bool rl_hdf5_add_attributes(rl_hdf5 *hdf5, const char *path, const rl_attribute *attributes,
                            int count) {
    if (!reel_ok()) return false;
    rl_hdf5_lock();
    hid_t object = H5Oopen(hdf5->id, path, H5P_DEFAULT);
    for (int i = 0; i < count; i++) write_one(object, &attributes[i]);
    H5Oclose(object);
    return rl_hdf5_unlock(hdf5, path);
}

static char *read_text(hid_t attribute, hid_t type) {
    if (H5Tis_variable_str(type) <= 0) {
        char *text = rl_calloc(H5Tget_size(type) + 1, 1);
        if (text) H5Aread(attribute, type, text);
        return text;
    }
    char *theirs = NULL;
    H5Aread(attribute, type, (void *)&theirs);
    char *text = rl_format("%s", theirs ? theirs : "");
    H5free_memory(theirs);
    return text;
}

/* False unless it is one string or one number. h5py's bool is an enumeration, which converts. */
static bool read_one(hid_t object, rl_attribute *wanted) {
    hid_t attribute = H5Aopen(object, wanted->name, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    H5T_class_t kind = H5Tget_class(type);
    bool readable =
        H5Sget_simple_extent_npoints(space) == 1 &&
        (kind == H5T_STRING || kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM);
    if (readable && kind == H5T_STRING)
        wanted->text = read_text(attribute, type);
    else if (readable)
        H5Aread(attribute, H5T_NATIVE_DOUBLE, &wanted->number);
    H5Sclose(space);
    H5Tclose(type);
    H5Aclose(attribute);
    return readable;
}

bool rl_hdf5_read_attributes(rl_hdf5 *hdf5, const char *path, rl_attribute *attributes, int count) {
    if (!reel_ok()) return false;
    const char *unreadable = NULL;
    rl_hdf5_lock();
    hid_t object = H5Oopen(hdf5->id, path, hdf5->link_access);
    for (int i = 0; i < count; i++)
        if (H5Aexists(object, attributes[i].name) > 0 && !read_one(object, &attributes[i]))
            unreadable = attributes[i].name;
    H5Oclose(object);
    return rl_hdf5_unlock(hdf5, path) &&
           RL_REQUIRE(!unreadable, REEL_ERROR_FORMAT,
                      "in %s, the attribute '%s' of %s must be one string or one number",
                      hdf5->file->path, unreadable, RL_PRINTABLE(path));
}

void rl_attributes_free(rl_attribute *attributes, int count) {
    for (int i = 0; i < count; i++) free((char *)attributes[i].text);
}
