/* A line on the terminal of standard error that is drawn again and again, and makes way for
 * messages. Any thread may call these. */
#ifndef RL_BASE_STATUS_LINE_H
#define RL_BASE_STATUS_LINE_H

/* `text` must be narrower than the window. */
void rl_draw_status_line(const char *text);
/* These do nothing unless it is shown. The second leaves it standing, and goes on below it. */
void rl_erase_status_line(void);
void rl_keep_status_line(void);

#endif
