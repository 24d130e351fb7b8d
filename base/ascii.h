/* Comparing text whatever its case. strcasecmp follows the locale, and in a Turkish one "I8" is not
 * "i8". */
#ifndef RL_BASE_ASCII_H
#define RL_BASE_ASCII_H

#include <stdbool.h>
#include <string.h>

/* Whether `text` is the first `length` bytes of `word`, which is in lower case. */
static inline bool rl_is_word_of(const char *text, const char *word, size_t length) {
    for (; length > 0; length--, text++, word++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *word) return false;
    return !*text;
}

static inline bool rl_is_word(const char *text, const char *word) {
    return rl_is_word_of(text, word, strlen(word));
}

#endif
