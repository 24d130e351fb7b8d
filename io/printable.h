/* Text from files that anyone may have made, as a message may show it. */
#ifndef RL_IO_PRINTABLE_H
#define RL_IO_PRINTABLE_H

#include <reel/files.h>

#define RL_PRINTABLE(name) reel_printable(name, (char[256]){0}, 256)
#define RL_PRINTABLE_PATH(path) reel_printable(path, (char[1024]){0}, 1024)

#endif
