#include "text.h"

#include "whole_file.h"

#include <stdlib.h>
#include <string.h>

static void tokenise(text *result, uint8_t *bytes) {
    bool occurs[256] = {0};
    result->checksum = checksum_of(bytes, result->length);
    for (int64_t i = 0; i < result->length; i++) occurs[bytes[i]] = true;
    for (int byte = 0; byte < 256; byte++) {
        result->token_of[byte] = occurs[byte] ? result->vocabulary : -1;
        if (occurs[byte]) result->byte_of[result->vocabulary++] = (uint8_t)byte;
    }
    for (int64_t i = 0; i < result->length; i++) bytes[i] = (uint8_t)result->token_of[bytes[i]];
    result->tokens = reel_from_array(bytes, REEL_SHAPE(result->length), REEL_U8);
}

text text_read(const char *path) {
    text result = {0};
    uint8_t *bytes = read_whole_file(path, &result.length);
    if (bytes) tokenise(&result, bytes);
    free(bytes);
    return result;
}

reel_tensor text_encode(const text *source, const char *string) {
    for (const uint8_t *byte = (const uint8_t *)string; *byte; byte++)
        if (source->token_of[*byte] < 0)
            reel_fail(REEL_ERROR_ARGUMENT, "the text never has the byte 0x%02X of \"%s\"", *byte,
                      string);
    reel_tensor bytes = reel_from_array(string, REEL_SHAPE((int64_t)strlen(string)), REEL_U8);
    reel_tensor table = reel_from_array(source->token_of, REEL_SHAPE(256), REEL_I32);
    return reel_cast(reel_gather(table, 0, reel_cast(bytes, REEL_I64)), REEL_I64);
}

void text_print(const text *source, reel_tensor tokens) {
    int64_t count = reel_numel(tokens);
    uint8_t *each = calloc((size_t)count + 1, 1);
    if (!each) reel_fail(REEL_ERROR_MEMORY, "out of memory for the text to print");
    reel_copy_out(tokens, each, REEL_U8, NULL);
    for (int64_t i = 0; each && i < count && reel_ok(); i++) putchar(source->byte_of[each[i]]);
    free(each);
}
