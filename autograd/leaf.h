/* Leaves: where gradients gather between one update and the next. */
#ifndef RL_AUTOGRAD_LEAF_H
#define RL_AUTOGRAD_LEAF_H

#include "autograd/tape.h"

/* How many samples a set of gradients covers. An optimizer's leaves share one, so that a
 * micro-batch counts even for a parameter that it did not reach. */
typedef struct rl_tally {
    rl_object object;
    int leaves_with_grad;
    uint64_t last_pass;
    bool counted;
    double total;
} rl_tally;

rl_tally *rl_tally_new(void);

/* How one backward pass weighs its gradients. */
typedef struct rl_weighting {
    uint64_t pass; /* a number of its own, above 0 */
    double loss_scale;
    int64_t count; /* or REEL_UNCOUNTED */
} rl_weighting;

/* The hook through which dist/ follows backward. At its start, a pass says which leaves it will
 * reach. Each of them is then ready once, after its last use. */
typedef struct rl_leaf_listener {
    void (*expect)(struct rl_leaf_listener *self, int place, uint64_t pass);
    void (*ready)(struct rl_leaf_listener *self, int place);
} rl_leaf_listener;

typedef struct rl_leaf {
    bool requires_grad, has_grad;
    bool has_no_master; /* if it is bf16, updates round it stochastically */
    /* Dense, in the tensor's memory order. The memory stays when the gradient is cleared. */
    rl_array grad;
    double grad_scale; /* `grad` is this multiple of the sum of count * gradient over the passes */
    double loss_scale; /* the largest among the passes: the likeliest cause of an overflow */
    rl_tally *tally;
    rl_array low_copy; /* the weight as autocast last wanted it */
    uint64_t low_copy_version;
    rl_leaf_listener *listener; /* may be NULL */
    int place;                  /* by which that knows the leaf */
} rl_leaf;

/* The leaf of a tensor; NULL if it is none. rl_make_leaf makes it one, frozen, or fails. */
rl_leaf *rl_leaf_of(const rl_tensor *tensor);
rl_leaf *rl_make_leaf(rl_tensor *tensor);
void rl_leaf_destroy(rl_leaf *leaf);

/* Gives a tensor another value, of any dtype and device. Its gradient is cleared, and tapes and
 * optimizers that knew it keep the old leaf. `fresh` is computed, and off the tape or a leaf, as
 * from rl_replacement_for. It cannot fail. */
reel_tensor rl_replacement_for(reel_tensor x, reel_tensor value);
void rl_replace(reel_tensor x, reel_tensor fresh);

/* Moves the gradient's memory to `home`, which it takes over, and its count to `tally`. */
void rl_leaf_rehouse(rl_leaf *leaf, rl_array home, rl_tally *tally);
/* The gradient's memory, made if there is none yet. */
const rl_array *rl_leaf_home(const rl_node *node);

/* `gradient` has the leaf's shape, dtype and device. It may be the leaf's own memory, just written.
 */
void rl_leaf_accumulate(const rl_node *node, const rl_array *gradient,
                        const rl_weighting *weighting);
/* Says that `grad` has been overwritten with this multiple of the true gradient. */
void rl_leaf_restate(rl_leaf *leaf, double grad_scale, double loss_scale);
void rl_leaf_clear(rl_leaf *leaf);
/* `grad` times this is the true gradient. */
double rl_leaf_unscale(const rl_leaf *leaf);

/* `x` in a half-precision dtype. A leaf keeps the copy until its value changes. */
reel_tensor rl_low_precision(reel_tensor x, reel_dtype dtype);

#endif
