/* Finds the datasets in a file. Links may form any graph, so each group is entered once, through
 * the first hard link to it. */
#include "base/index_map.h"
#include "io/hdf5/source.h"
#include "io/printable.h"

#include <string.h>

enum { LINKS_PER_TURN = 1 << 14 };

typedef struct member {
    char *name;
    H5L_type_t kind;
    int64_t order; /* of creation, or 0 if the group does not track it */
} member;

typedef RL_LIST(member) members;

typedef struct walk {
    rl_archive *archive;
    rl_hdf5_source *source;
    rl_index_map entered; /* groups, by address */
} walk;

/* A positive result makes HDF5 pause the listing. */
static herr_t take_member(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)group;
    members *all = context;
    member found = {rl_format("%s", name), link->type, link->corder_valid ? link->corder : 0};
    if (found.name && RL_PUSH(*all, found)) return all->count % LINKS_PER_TURN == 0;
    free(found.name);
    return -1;
}

static int compare_members(const void *a, const void *b) {
    const member *first = a, *second = b;
    if (first->order != second->order) return first->order < second->order ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* Asked for an order, HDF5 would sort the whole group again in each turn. */
static members members_of(rl_hdf5 *hdf5, hid_t group, const char *path) {
    members all = {0};
    hsize_t next = 0;
    for (bool more = reel_ok(); more;) {
        H5G_info_t info = {0};
        rl_hdf5_lock();
        H5Gget_info(group, &info);
        more = next < info.nlinks &&
               H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, &next, take_member, &all) > 0;
        more = rl_hdf5_unlock(hdf5, path) && more &&
               RL_REQUIRE(all.count <= RL_MAX_ENTRIES, REEL_ERROR_FORMAT,
                          "%s has a group of more than the limit of %d members", hdf5->file->path,
                          RL_MAX_ENTRIES);
    }
    if (all.items) qsort(all.items, (size_t)all.count, sizeof(member), compare_members);
    return all;
}

static uintptr_t address_of(hid_t object) {
    uintptr_t address = 0;
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info = {0}; /* H5O_info_t depends on which interface HDF5 was built to offer */
    H5Oget_info3(object, &info, H5O_INFO_BASIC);
    memcpy(&address, &info.token, sizeof address);
#else
    H5O_info_t info = {0};
    H5Oget_info2(object, &info, H5O_INFO_BASIC);
    address += info.addr;
#endif
    return address;
}

/* A soft link that leads nowhere, or out of the file, is no damage. */
static hid_t open_member(const rl_hdf5 *hdf5, hid_t group, const member *link) {
    hid_t object = H5I_INVALID_HID;
    if (link->kind == H5L_TYPE_HARD) return H5Oopen(group, link->name, hdf5->link_access);
    if (link->kind == H5L_TYPE_SOFT)
        RL_HDF5_TRY(object = H5Oopen(group, link->name, hdf5->link_access));
    return object;
}

/* HDF5 would take such a name for a path, and the entry's own path could lead to another dataset
 * than the one that was examined. */
static bool check_name(const rl_hdf5 *hdf5, const char *name) {
    return RL_REQUIRE(!strchr(name, '/'), REEL_ERROR_FORMAT,
                      "%s is damaged: a member of a group is named \"%s\"", hdf5->file->path,
                      RL_PRINTABLE(name));
}

static void visit(walk *self, hid_t parent, const member *link, char *path, int depth);

static void enter(walk *self, hid_t group, const char *path, int depth) {
    rl_hdf5 *hdf5 = self->source->hdf5;
    rl_hdf5_lock();
    const void *key = (const void *)~address_of(group); /* a key is never NULL */
    if (!rl_hdf5_unlock(hdf5, path) || rl_index_find(&self->entered, key) >= 0 ||
        !RL_REQUIRE(depth <= RL_MAX_GROUP_DEPTH, REEL_ERROR_FORMAT,
                    "%s nests groups deeper than the limit of %d", hdf5->file->path,
                    RL_MAX_GROUP_DEPTH) ||
        !rl_index_put(&self->entered, key, 0))
        return;
    members all = members_of(hdf5, group, path);
    for (int i = 0; i < all.count; i++) {
        const member *link = &all.items[i];
        char *inner = rl_format("%s%s%s", path ? path : "", path ? "/" : "", link->name);
        if (reel_ok() && check_name(hdf5, link->name)) visit(self, group, link, inner, depth);
        free(inner);
        free(link->name);
    }
    free(all.items);
}

static void visit(walk *self, hid_t parent, const member *link, char *path, int depth) {
    rl_hdf5_source *source = self->source;
    rl_archive_entry entry = {.name = path, .stored_type = "link", .place = source->layouts.count};
    rl_hdf5_layout layout = {0};
    rl_hdf5_lock();
    hid_t object = open_member(source->hdf5, parent, link);
    H5I_type_t kind = object < 0 ? H5I_BADID : H5Iget_type(object);
    if (kind == H5I_DATASET) rl_hdf5_examine(source->hdf5, object, &entry, &layout);
    if (object < 0) entry.obstacle = "it links to another file or to nothing";
    bool is_entry = rl_hdf5_unlock(source->hdf5, path) && (kind == H5I_DATASET || object < 0);
    if (is_entry && RL_PUSH(source->layouts, layout)) rl_archive_add(self->archive, entry);
    if (kind == H5I_GROUP && link->kind == H5L_TYPE_HARD) enter(self, object, path, depth + 1);
    if (object < 0) return;
    rl_hdf5_lock();
    H5Oclose(object);
    rl_hdf5_unlock(source->hdf5, path);
}

void rl_hdf5_list_datasets(rl_archive *archive) {
    walk self = {archive, archive->reader};
    enter(&self, self.source->hdf5->id, NULL, 0);
    rl_index_free(&self.entered);
}
