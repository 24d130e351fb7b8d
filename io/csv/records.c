#include "io/csv/records.h"

#include "io/printable.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

enum { END = -1, CHUNK = 1 << 15 };

struct rl_csv_reader {
    rl_csv_source source;
    iconv_t decoder;
    int64_t offset, length, line;
    char declared_separator;
    rl_csv_record record;
    const char *at, *end; /* what is left of `decoded` */
    char raw[CHUNK], decoded[CHUNK + 1];
};

static void fail_not_text(const rl_csv_reader *self, const char *found) {
    static const char for_a_table[] = "Set the option encoding, to WINDOWS-1252 or UTF-16LE for "
                                      "example, or save the table as CSV in UTF-8";
    reel_fail(REEL_ERROR_FORMAT, "%s, line %" PRId64 " has %s, so it is not %s text. %s",
              self->source.file->path, self->line, found, self->source.encoding,
              self->source.advice ? self->source.advice : for_a_table);
}

/* Bad bytes end a chunk, and are reported when they begin the next, so the line is right. */
static bool decode_more(rl_csv_reader *self) {
    const rl_file *file = self->source.file;
    size_t bytes = (size_t)RL_MIN(self->length - self->offset, CHUNK), room = CHUNK;
    if (bytes == 0 ||
        !rl_check_io(rl_file_read(file, self->offset, self->raw, bytes), "read", file->path))
        return false;
    char *from = self->raw, *to = self->decoded;
    iconv(self->decoder, &from, &bytes, &to, &room);
    *to = '\0';
    self->offset += from - self->raw;
    self->at = self->decoded;
    self->end = to;
    if (to == self->decoded) fail_not_text(self, "an invalid byte");
    return reel_ok();
}

static inline int peek(rl_csv_reader *self) {
    return self->at < self->end || decode_more(self) ? (unsigned char)*self->at : END;
}

/* Each kind of line end comes as one '\n'. */
static inline int take(rl_csv_reader *self) {
    int c = peek(self);
    if (c == END) return END;
    self->at++;
    if (c > '\r') return c;
    if (c == '\0') {
        fail_not_text(self, "a zero byte");
        return END;
    }
    if (c != '\r' && c != '\n') return c;
    self->line++;
    if (c == '\r' && peek(self) == '\n') self->at++;
    return '\n';
}

static inline bool append(rl_csv_reader *self, int c) {
    if (self->record.text.count < RL_CSV_MAX_ROW_BYTES) return RL_PUSH(self->record.text, (char)c);
    reel_fail(REEL_ERROR_FORMAT,
              "%s, line %" PRId64 ", column %d: the row passes the limit of %d bytes. Is a quote "
              "left open?",
              self->source.file->path, self->record.line, self->record.starts.count,
              RL_CSV_MAX_ROW_BYTES);
    return false;
}

static void note_flaw(rl_csv_record *record, const char *flaw) {
    if (record->flaw) return;
    record->flaw = flaw;
    record->flaw_column = record->starts.count - 1;
}

static bool is_space(int c) { return c == ' ' || c == '\t'; }

/* From after the opening quote to after the closing one. Two quotes stand for one. */
static void read_quoted(rl_csv_reader *self) {
    for (int c; (c = take(self)) != END;) {
        if (c == '"' && peek(self) != '"') return;
        if (!append(self, c == '"' ? take(self) : c)) return;
    }
    note_flaw(&self->record, "a quote opens here and never closes");
}

static void trim_last_cell(rl_csv_record *record) {
    int *start = &record->starts.items[record->starts.count - 1], *end = &record->text.count;
    while (*end > *start && is_space(record->text.items[*end - 1])) --*end;
    while (*end > *start && is_space(record->text.items[*start])) ++*start;
    if (*end > *start) record->extent = record->starts.count;
}

/* Returns whether another cell follows in this row. */
static bool read_cell(rl_csv_reader *self, bool *quoted) {
    rl_csv_record *record = &self->record;
    if (!RL_PUSH(record->starts, record->text.count)) return false;
    int separator = (unsigned char)self->source.separator, c = take(self);
    while (c == ' ' || (c == '\t' && separator != '\t')) c = take(self);
    *quoted = c == '"';
    if (*quoted) {
        read_quoted(self);
        c = take(self);
    }
    for (; c != separator && c != '\n' && c != END; c = take(self)) {
        if (*quoted && !is_space(c))
            note_flaw(record, "text follows a closing quote. Within quotes, write a quote twice");
        if (!append(self, c)) return false;
    }
    trim_last_cell(record);
    return append(self, '\0') && c == separator;
}

/* Returns whether the row holds anything. A lone "" does: a missing cell in a table of one column.
 */
static bool read_record(rl_csv_reader *self) {
    rl_csv_record *record = &self->record;
    record->line = self->line;
    record->text.count = record->starts.count = record->extent = 0;
    record->flaw = NULL;
    bool quoted = false;
    while (read_cell(self, &quoted))
        if (record->starts.count == RL_CSV_MAX_COLUMNS) {
            reel_fail(REEL_ERROR_FORMAT, "%s, line %" PRId64 " passes the limit of %d columns",
                      self->source.file->path, record->line, RL_CSV_MAX_COLUMNS);
            break;
        }
    return record->extent > 0 || record->flaw || (quoted && record->starts.count == 1);
}

const rl_csv_record *rl_csv_next(rl_csv_reader *reader) {
    while (reader && reel_ok()) {
        reader->record.starts.count = 0;
        if (peek(reader) == END) break;
        if (read_record(reader) && reel_ok()) return &reader->record;
    }
    return NULL;
}

static const char *encoding_of(const rl_csv_source *source) {
    unsigned char mark[3] = {0};
    rl_file_read(source->file, 0, mark, sizeof mark);
    if (memcmp(mark, "\xFF\xFE", 2) == 0) return "UTF-16LE";
    if (memcmp(mark, "\xFE\xFF", 2) == 0) return "UTF-16BE";
    return source->encoding && memcmp(mark, "\xEF\xBB\xBF", 3) != 0 ? source->encoding : "UTF-8";
}

static void pass_top_lines(rl_csv_reader *self) {
    if (peek(self) == END) return;
    if (strncmp(self->at, "\xEF\xBB\xBF", 3) == 0) self->at += 3;
    const char *line = self->at + (*self->at == '"');
    if (strncmp(line, "sep=", 4) == 0 && line[4] && strchr(",;\t|: ", line[4]))
        self->declared_separator = line[4];
    int64_t lines = RL_MAX(self->source.skip, self->declared_separator ? 1 : 0);
    while (self->line <= lines && take(self) != END) continue;
}

rl_csv_reader *rl_csv_open(rl_csv_source source) {
    rl_csv_reader *self = reel_ok() ? rl_calloc(1, sizeof *self) : NULL;
    if (!self) return NULL;
    source.encoding = encoding_of(&source);
    self->source = source;
    self->line = 1;
    self->decoder = iconv_open("UTF-8", source.encoding);
    if (self->decoder == (iconv_t)-1) {
        reel_fail(errno == EINVAL ? REEL_ERROR_ARGUMENT : REEL_ERROR_MEMORY,
                  "cannot decode %s from \"%s\": `iconv -l` lists the encodings", source.file->path,
                  RL_PRINTABLE(source.encoding));
        free(self);
        return NULL;
    }
    if (rl_check_io(rl_file_length(source.file, &self->length), "read", source.file->path))
        pass_top_lines(self);
    return self;
}

char rl_csv_declared_separator(const rl_csv_reader *reader) {
    if (!reader) return 0;
    return reader->declared_separator;
}

void rl_csv_close(rl_csv_reader *reader) {
    if (!reader) return;
    iconv_close(reader->decoder);
    free(reader->record.text.items);
    free(reader->record.starts.items);
    free(reader);
}
