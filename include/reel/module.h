/* A module is a forward function with named parameters, buffers and children. NULL is the module
 * that returns its input. */
#ifndef REEL_MODULE_H
#define REEL_MODULE_H

#include <reel/params.h>
#include <reel/tensor.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_module);

/* Runs the module in a scope of its own, so that only the result stays. */
REEL_API reel_tensor reel_forward(reel_module module, reel_tensor x);
/* The same with several tensors. An optional input may be NULL, or left off the end; outputs after
 * the first `outputs` are dropped. So reel_forward suits any module that requires one input. */
REEL_API reel_status reel_forward_many(reel_module module, const reel_tensor *in, int inputs,
                                       reel_tensor *out, int outputs);

/* With several inputs, and the first output: reel_call(decoder, x, memory). */
#define reel_call(module, ...) reel_call_of(module, REEL_TENSORS(__VA_ARGS__))
REEL_API reel_tensor reel_call_of(reel_module module, const reel_tensor *in, int inputs);

/* Holds its modules, and runs them in turn. They are named by their places, "0", "1" and so on, and
 * a NULL one is skipped. reel_add_module appends another. */
#define reel_sequential(...) \
    reel_sequential_of((const reel_module[]){__VA_ARGS__}, REEL_COUNT_(reel_module, __VA_ARGS__))
REEL_API reel_module reel_sequential_of(const reel_module *modules, int count);

/* A plain function as a module. */
REEL_API reel_module reel_nn_function(reel_tensor (*function)(reel_tensor x));

enum { REEL_ALL_INPUTS = -1 };

typedef struct reel_module_options {
    size_t struct_size;
    /* Give one of the two. `self` is the module's copy of your struct. */
    reel_tensor (*forward)(void *self, reel_tensor x);
    void (*forward_many)(void *self, const reel_tensor *in, reel_tensor *out);
    int inputs, outputs; /* of forward_many: 1 to 8 each */
    int required_inputs; /* those after this many are optional: NULL if the caller gives none */
} reel_module_options;
#define REEL_MODULE_DEFAULTS_() .inputs = 1, .outputs = 1, .required_inputs = REEL_ALL_INPUTS,

/* A module of your own, from a copy of `self_size` bytes at `self`. Fill the struct first. Add each
 * handle in it with one of the three functions below, which keeps it alive and gives it its name:
 *
 *     block b = {.fc = reel_nn_linear(64, 64)};
 *     reel_module m = reel_module_new("Block", &b, sizeof b, .forward = block_forward);
 *     reel_add_module(m, "fc", b.fc);
 */
#define reel_module_new(...) \
    REEL_CALL3_(reel_module_new_with, reel_module_options, REEL_MODULE_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_module_new_with(const char *kind, const void *self, size_t self_size,
                                          const reel_module_options *options);
REEL_API void reel_module_defaults(reel_module_options *options, size_t size);

/* A name holds no '.' or '/', and is new to the module. NULL members are left out. A parameter is
 * made to require a gradient; a buffer is saved and moved with the module, but not trained. Neither
 * may be the result of a recorded op. */
REEL_API void reel_add_module(reel_module module, const char *name, reel_module child);
REEL_API void reel_add_parameter(reel_module module, const char *name, reel_tensor parameter);
REEL_API void reel_add_buffer(reel_module module, const char *name, reel_tensor buffer);

/* A new list, of the module and all below it, named by path ("blocks.3.fc.weight"). A tied one
 * comes once. */
REEL_API reel_params reel_parameters(reel_module module);
REEL_API reel_params reel_buffers(reel_module module);
/* A member by path; to have none is an error. It is valid for as long as the module is. */
REEL_API reel_module reel_submodule(reel_module module, const char *path);
REEL_API reel_tensor reel_module_tensor(reel_module module, const char *path);
/* Such as "Linear", and "Identity" for NULL. It is valid for as long as the module is. */
REEL_API const char *reel_module_kind(reel_module module);
/* The modules directly below it, in the order in which they were added. It holds them and their
 * names. */
REEL_API int reel_module_child_count(reel_module module);
REEL_API reel_module reel_module_child_at(reel_module module, int index);
REEL_API const char *reel_module_child_name(reel_module module, int index);

/* Sets the mode of the module and all below it. A new module is in training. Both work while an
 * error stands. */
REEL_API void reel_train(reel_module module);
REEL_API void reel_eval(reel_module module);
REEL_API bool reel_is_training(reel_module module);
/* reel_eval until the current scope closes, when each module below gets its own mode back. */
REEL_API void reel_eval_in_scope(reel_module module);
/* Inside a forward function: the module that is running. */
REEL_API reel_module reel_running_module(void);

/* Activation checkpointing: the tape keeps only the module's inputs, and backward runs its forward
 * again, with the same autocast and random numbers. No result changes by a bit, and running
 * statistics move once; but the forward hooks of the modules below it run twice. */
REEL_API void reel_set_recompute(reel_module module, bool enabled);

/* Moves all parameters and buffers, or converts the floating-point ones. Their handles stay valid
 * and their gradients are cleared. On failure none has changed. Make optimizers afterwards. */
REEL_API reel_status reel_module_to_device(reel_module module, reel_device device);
REEL_API reel_status reel_module_to_dtype(reel_module module, reel_dtype dtype);

/* One call of a module, as a hook sees it. A forward hook gets all the inputs (NULL for one that
 * was left out) and outputs, and may replace outputs. A backward hook gets their gradients, NULL
 * where none is computed, and may replace those of inputs. */
typedef struct reel_module_call {
    reel_module module;
    int inputs, outputs;
    reel_tensor *in, *out;
} reel_module_call;
typedef void (*reel_module_hook)(void *context, reel_module_call *call);

/* Return a positive number that names the hook, or 0 on failure. */
REEL_API int64_t reel_on_forward(reel_module module, reel_module_hook hook, void *context);
REEL_API int64_t reel_on_backward(reel_module module, reel_module_hook hook, void *context);
REEL_API void reel_remove_module_hook(reel_module module, int64_t hook);

REEL_END_DECLS
#endif
