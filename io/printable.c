/* Names come from files that anyone may have written, and must not steer a terminal. */
#include "io/printable.h"

#include <stdio.h>
#include <string.h>

/* C0 and C1 controls, and the marks that reverse the direction of the text around them. */
static bool is_control(uint32_t point) {
    return point < 0x20 || (point >= 0x7F && point < 0xA0) ||
           (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

/* The length of the character at `text`, or 0 if it is a control or is not valid UTF-8. */
static int printable_length(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int length = text[0] < 0x80 ? 1 : __builtin_clz(~((unsigned)text[0] << 24));
    if (length > 4 || (length == 1 && text[0] >= 0x80)) return 0;
    uint32_t point = length == 1 ? text[0] : text[0] & 0x7FU >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        point = point << 6 | (text[i] & 0x3FU);
    }
    bool valid = point >= least[length] && point <= 0x10FFFF && (point & ~0x7FFU) != 0xD800;
    return valid && !is_control(point) ? length : 0;
}

const char *reel_printable(const char *name, char *buffer, size_t size) {
    if (!buffer || size == 0) return "";
    size_t used = 0;
    for (const unsigned char *at = (const unsigned char *)name; at && *at;) {
        int length = printable_length(at);
        size_t needed = length ? (size_t)length : strlen("\\xNN");
        if (used + needed >= size) break;
        if (length)
            memcpy(buffer + used, at, needed);
        else
            snprintf(buffer + used, size - used, "\\x%02x", *at);
        used += needed;
        at += length ? length : 1;
    }
    buffer[used] = '\0';
    return buffer;
}
