#include "backend/cuda/embedded.h"

#define BEGIN(name) \
    ".pushsection .rodata\n.balign 64\n.globl " #name "\n.hidden " #name "\n" #name ":\n"
#define FILE_AT(path) ".incbin \"" path "\"\n"
#define END ".byte 0\n.popsection\n"

/* clang-format off */
__asm__(BEGIN(rl_kernel_image) FILE_AT(RL_KERNEL_IMAGE) END);
__asm__(BEGIN(rl_map_prelude)
        FILE_AT(RL_KERNEL_FOLDER "/device.cuh")
        FILE_AT(RL_KERNEL_FOLDER "/map_args.h")
        FILE_AT(RL_KERNEL_FOLDER "/map.cuh")
        END);
/* clang-format on */
