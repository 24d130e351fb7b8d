/* Files that the module carries inside it. */
#ifndef RL_BACKEND_CUDA_EMBEDDED_H
#define RL_BACKEND_CUDA_EMBEDDED_H

/* kernels/all.cu, compiled. */
extern const char rl_kernel_image[];
/* The text that every generated kernel begins with. */
extern const char rl_map_prelude[];

#endif
