#include "base/status_line.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

/* The cursor rests at the line's start, and all below it is erased. So a line that a shrinking
 * window has wrapped goes whole. */
#define ERASE "\r\033[J"

static atomic_bool is_shown;

void rl_draw_status_line(const char *text) {
    flockfile(stderr);
    fprintf(stderr, ERASE "%s\r", text);
    fflush(stderr);
    is_shown = true;
    funlockfile(stderr);
}

static void leave(const char *how) {
    if (!atomic_exchange(&is_shown, false)) return;
    fputs(how, stderr);
    fflush(stderr);
}

void rl_erase_status_line(void) { leave(ERASE); }
void rl_keep_status_line(void) { leave("\n"); }
