/* A text as tokens. A token is a byte, so any encoding serves; only those that occur are numbered.
 */
#ifndef EXAMPLES_TEXT_H
#define EXAMPLES_TEXT_H

#include <reel/reel.h>

typedef struct text {
    reel_tensor tokens; /* u8, on the default device */
    int64_t length, checksum;
    int vocabulary;
    uint8_t byte_of[256];
    int token_of[256]; /* -1 for a byte that does not occur */
} text;

text text_read(const char *path);
/* i64 tokens. A byte that the text lacks is an error. */
reel_tensor text_encode(const text *source, const char *string);
void text_print(const text *source, reel_tensor tokens);

#endif
