/* The tape: a graph with a node for each recorded op, and one for each leaf. Tensors hold the
 * nodes that made them, and nodes hold those before them. A node saves arrays, never tensors, so
 * there are no cycles and a graph dies with its last tensor. */
#ifndef RL_AUTOGRAD_TAPE_H
#define RL_AUTOGRAD_TAPE_H

#include "autograd/hooks.h"
#include "autograd/tensor.h"

typedef struct rl_site rl_site;

/* An input or an output of a node. */
typedef struct rl_port {
    rl_array value;   /* always its dtype and layout; its storage only while saved */
    uint64_t version; /* of that storage when it was saved */
    rl_device *device;
    rl_edge source; /* of an input that needs a gradient */
} rl_port;

struct rl_node {
    atomic_int references;
    const reel_op *op; /* NULL for a leaf */
    uint64_t sequence; /* rises with time, so it sorts the graph; 0 for a leaf */
    int inputs, outputs;
    rl_port *in, *out;
    void *attrs;       /* a leaf's are its rl_leaf */
    rl_object *keep;   /* reel_op_call's */
    bool spent;        /* backward has freed what it saved */
    rl_hooks hooks;    /* their events are the outputs */
    rl_region *region; /* which will compute again what the node did not save, or NULL */
    int place_in_region;
    rl_origin origin;
    rl_units units; /* the op's, for its rule */
    rl_site *site;  /* where the op ran; NULL if nothing observed it */
    rl_node *next_to_free;
};

/* That of the newest node so far. */
uint64_t rl_tape_sequence(void);

/* With one reference, and zeroed ports and attrs. */
rl_node *rl_node_new(const reel_op *op, int inputs, int outputs, size_t attrs_size);
rl_node *rl_node_hold(rl_node *node);
void rl_node_drop(rl_node *node);

void rl_port_set(rl_port *port, const rl_array *value, bool save);
/* What the port saved, with no new reference. */
rl_array rl_port_value(const rl_port *port);
void rl_port_clear(rl_port *port);
/* Lets go of all that the node saved. */
void rl_node_spend(rl_node *node);

bool rl_tensor_requires_grad(const rl_tensor *tensor);

#endif
