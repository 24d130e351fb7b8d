/* Weights from other programs' files, and for them. */
#ifndef REEL_WEIGHTS_H
#define REEL_WEIGHTS_H

#include <reel/params.h>

REEL_BEGIN_DECLS

/* How a file's tensors correspond to an object's. A name is a path of parts, between which a '/' in
 * the file counts as a '.'. Rules and patterns are separated by spaces, and NULL means none. */
typedef struct reel_weights_options {
    size_t struct_size;
    const char *group;  /* of an HDF5 file; by default all of it, or a checkpoint's "model" */
    const char *prefix; /* only the file's names that begin with these parts count, without them */
    /* Rules THEIRS=OURS, as in "h=blocks layer*=stages.*". Wherever a name in the file has those
     * whole parts, the first rule that fits replaces them. With nothing for OURS it drops them.
     * A * stands for any text within a part, and a leading ^ for the start: "^=net" is a prefix. */
    const char *rename;
    /* Shell patterns, which a tensor's name on either side may match. One that matches a module
     * covers all within it. */
    const char *transpose; /* the matrices that the file stores transposed */
    const char *ignore;    /* tensors that are neither loaded nor missed */
    bool strict;           /* if not, what is missing, unexpected or misshapen is only logged */
} reel_weights_options;
#define REEL_WEIGHTS_DEFAULTS_() .strict = true,

/* Fills a module, a list of parameters or any other object that has state (reel/state.h) from any
 * file that reel_archive_open reads. Values are converted to the object's dtypes and devices, and
 * must fit them. A tied weight may be stored under any of its names, or equal under several.
 * Handles stay valid, so optimizers go on working. On failure nothing has changed. */
#define reel_load_weights(...) \
    REEL_CALL2_(reel_load_weights_with, reel_weights_options, REEL_WEIGHTS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_status reel_load_weights_with(reel_object object, const char *path,
                                            const reel_weights_options *options);

/* The other direction: views of the object's state, named and transposed as the file of those
 * options has it, for reel_write_tensors. A tied weight comes once, and dropped parts stay away.
 * It refuses a rule that cannot be reversed, as "layer*=block" cannot, and a name that would load
 * as another. */
#define reel_export_weights(...)                                                        \
    REEL_CALL1_(reel_export_weights_with, reel_weights_options, REEL_WEIGHTS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_params reel_export_weights_with(reel_object object,
                                              const reel_weights_options *options);
REEL_API void reel_weights_defaults(reel_weights_options *options, size_t size);

REEL_END_DECLS
#endif
