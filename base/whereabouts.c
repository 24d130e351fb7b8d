/* Frames live on the other thread's stack, and names in objects that it may free. So every read
 * goes through a pipe: for a bad address the kernel gives an error, where a load would crash. */
#include "base/whereabouts.h"

#include "base/place.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FRAMES = 64, LONGEST_NAME = 200, TEXT_SIZE = 1024, MOST_LOOKS = 16 };

bool rl_whereabouts_open(rl_whereabouts *self) {
    *self = (rl_whereabouts){rl_frame_slot(), {-1, -1}};
    return RL_REQUIRE(pipe2(self->pipe, O_CLOEXEC | O_NONBLOCK) == 0, REEL_ERROR_IO,
                      "cannot make a pipe: %s", strerror(errno));
}

void rl_whereabouts_close(const rl_whereabouts *self) {
    for (int i = 0; i < 2; i++)
        if (self->pipe[i] >= 0) close(self->pipe[i]);
}

/* Not by write(), in which a sanitizer would look at the memory first. */
static bool peek(const rl_whereabouts *self, void *to, const void *from, size_t bytes) {
    long sent = syscall(SYS_write, self->pipe[1], from, bytes);
    return sent > 0 && read(self->pipe[0], to, (size_t)sent) == (ssize_t)bytes;
}

void rl_append_foreign(const rl_whereabouts *self, const char *foreign, char *text, size_t size) {
    size_t used = strlen(text);
    char next = 0;
    for (int i = 0; i < LONGEST_NAME && used + 1 < size; i++) {
        if (!peek(self, &next, foreign + i, 1) || (unsigned char)next < ' ') break;
        text[used++] = next;
    }
    text[used] = '\0';
}

static void append(char *text, const char *more) {
    strncat(text, more, TEXT_SIZE - 1 - strlen(text));
}

static void append_name(const rl_whereabouts *self, char *text, const char *before,
                        const char *name) {
    append(text, before);
    rl_append_foreign(self, name, text, TEXT_SIZE);
}

/* The innermost first. Returns their count. */
static int copy_frames(const rl_whereabouts *self, rl_frame *frames) {
    const void *next = NULL;
    int count = 0;
    peek(self, (void *)&next, (const void *)self->innermost, sizeof next);
    while (next && count < MOST_FRAMES && peek(self, &frames[count], next, sizeof *frames))
        next = frames[count++].outer;
    return count;
}

static void append_ops(const rl_whereabouts *self, const rl_frame *frames, int count, char *text) {
    for (int i = 0; i < count && frames[i].kind < RL_FRAME_MODULE; i++) {
        if (i > 0 && frames[i].kind == frames[i - 1].kind && frames[i].name == frames[i - 1].name)
            continue;
        append(text, *text ? ", in " : "in ");
        append_name(self, text, frames[i].kind == RL_FRAME_GRADIENT ? "gradient of " : "",
                    frames[i].name);
    }
}

static void append_path(const rl_whereabouts *self, const rl_frame *frames, int count, char *text) {
    int outermost = 0;
    while (outermost + 1 < count && frames[outermost].kind != RL_FRAME_SITE) outermost++;
    const char *before = *text ? ", in module " : "in module ";
    for (int i = count ? outermost : -1; i >= 0; i--) {
        char first = 0;
        if (frames[i].kind < RL_FRAME_MODULE || !peek(self, &first, frames[i].name, 1) || !first)
            continue;
        append_name(self, text, before, frames[i].name);
        before = ".";
    }
}

static void look(const rl_whereabouts *self, char *text) {
    rl_frame frames[MOST_FRAMES];
    int count = copy_frames(self, frames);
    const char *collective = rl_this_process.waiting_at;
    *text = '\0';
    if (collective) append_name(self, text, "waiting for the other ranks at ", collective);
    append_ops(self, frames, count, text);
    append_path(self, frames, count, text);
}

/* A thread that is slow, not stuck, changes its frames under the reader. Two looks must agree. */
void rl_describe_whereabouts(const rl_whereabouts *self, char *text, size_t size) {
    char looks[2][TEXT_SIZE];
    look(self, looks[0]);
    bool settled = false;
    for (int i = 1; i < MOST_LOOKS && !settled; i++) {
        look(self, looks[i % 2]);
        settled = strcmp(looks[0], looks[1]) == 0;
    }
    *text = '\0';
    strncat(text, settled ? looks[0] : "still running, from op to op", size - 1);
}
