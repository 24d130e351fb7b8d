/* Writing numbers with a decimal point, whatever the program's locale. This changes the calling
 * thread's alone. */
#ifndef RL_BASE_PLAIN_LOCALE_H
#define RL_BASE_PLAIN_LOCALE_H

#include <locale.h>

/* Returns the one to restore. */
static inline locale_t rl_enter_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void rl_leave_plain_locale(locale_t before) {
    locale_t plain = uselocale(before);
    if (plain != before) freelocale(plain);
}

#endif
