/* A report on its way to a stream or a file. */
#include "base/plain_locale.h"
#include "base/terminal.h"
#include "diff/report/report.h"
#include "io/file.h"
#include "io/replace.h"

/* A program's locale may write a decimal comma, which SVG would misread. */
static void write_report(const rl_diff *diff, reel_diff_format format, FILE *stream) {
    locale_t before = rl_enter_plain_locale();
    if (format == REEL_DIFF_TEXT)
        rl_diff_write_text(diff, stream, rl_wants_colour(fileno(stream)));
    else if (format == REEL_DIFF_JSON)
        rl_diff_write_json(diff, stream);
    else if (format == REEL_DIFF_HTML)
        rl_diff_write_html(diff, stream);
    else
        reel_fail(REEL_ERROR_ARGUMENT, "there is no format %d of a report", (int)format);
    rl_leave_plain_locale(before);
}

reel_status reel_diff_print(reel_diff diff, FILE *stream, reel_diff_format format) {
    const rl_diff *self = rl_use(diff, &rl_diff_class);
    if (!self || !RL_REQUIRE(stream, REEL_ERROR_ARGUMENT, "the stream for a report is NULL"))
        return reel_error_status();
    write_report(self, format, stream);
    rl_check_stream(stream, "the report");
    return reel_error_status();
}

reel_status reel_diff_save(reel_diff diff, const char *path, reel_diff_format format) {
    const rl_diff *self = rl_use(diff, &rl_diff_class);
    if (!self || !rl_check_path(path)) return reel_error_status();
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    if (stream) write_report(self, format, stream);
    bool is_whole = stream && !ferror(stream);
    if (stream && fclose(stream) != 0) is_whole = false;
    if (RL_REQUIRE(is_whole, REEL_ERROR_MEMORY, "out of memory for the report")) {
        rl_replacement replacement;
        if (rl_replace_begin(&replacement, path))
            rl_check_io(rl_file_write(&replacement.file, 0, text, bytes), "write", path);
        rl_replace_end(&replacement);
    }
    free(text);
    return reel_error_status();
}
