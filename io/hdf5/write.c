/* Tensors as a plain HDF5 file, with a dataset for each. A '/' in a name makes a group. */
#include "autograd/tensor.h"
#include "io/hdf5/source.h"
#include "io/printable.h"
#include "io/replace.h"

#include <string.h>

/* HDF5 would drop an empty part or a ".", and so store the tensor under another name. */
static bool check_name(const char *name, const char *path) {
    for (const char *part = name;; part++) {
        size_t length = strcspn(part, "/");
        if (!RL_REQUIRE(length > (*part == '.'), REEL_ERROR_FORMAT,
                        "cannot write %s: HDF5 cannot keep the name \"%s\"", path,
                        RL_PRINTABLE(name)))
            return false;
        part += length;
        if (!*part) return true;
    }
}

void rl_hdf5_write(const char *path, const rl_named_tensor *tensors, int count,
                   const reel_write_options *options) {
    (void)options;
    rl_replacement replacement;
    rl_hdf5 *hdf5 =
        rl_replace_begin(&replacement, path) ? rl_hdf5_create(&replacement.file, 0) : NULL;
    for (int i = 0; hdf5 && i < count && check_name(tensors[i].name, path); i++) {
        reel_scope scope = rl_scope_enter_plain(NULL);
        rl_hdf5_add_tensor(hdf5, tensors[i].name, rl_in_dtype(tensors[i].tensor, tensors[i].dtype));
        rl_scope_leave(scope);
    }
    rl_hdf5_close(hdf5);
    rl_replace_end(&replacement);
}
