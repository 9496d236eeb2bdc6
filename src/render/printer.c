#include "render/printer.h"

#include "render/cell.h"
#include "render/format.h"
#include "render/job_report.h"

#include <poll.h>
#include <unistd.h>

enum {
    FLUSH_BYTES = 64 << 10
};

static const struct format *const formats[] = {
    [FORMAT_TYPED_JSON] = &format_json, [FORMAT_CSV_NAMED] = &format_separated,
    [FORMAT_CSV] = &format_separated,   [FORMAT_STRING_JSON] = &format_json,
    [FORMAT_AWK] = &format_separated,   [FORMAT_NATIVE_JSON] = &format_json,
    [FORMAT_HTML] = &format_html,       [FORMAT_FIXED] = &format_fixed,
};

struct printer {
    struct sink sink;

    const struct format *format;
    struct table_writer writer;
    bool has_reported;
    bool is_terminal;
};

const char *writer_cell(struct table_writer *writer, guint index, const struct value *value)
{
    cell_append(g_string_truncate(writer->cell, 0), writer->layout, writer_field(writer, index), value);
    return writer->cell->str;
}

static void flush(struct table_writer *writer)
{
    GString *out = writer->out;
    if (!writer->write_error &&
        (fwrite(out->str, 1, out->len, writer->file) != out->len || fflush(writer->file) != 0))
        writer->write_error = errno;
    g_string_truncate(out, 0);
}

void writer_flush_if_full(struct table_writer *writer)
{
    if (writer->out->len >= FLUSH_BYTES)
        flush(writer);
}

static void begin(void *context, const struct layout *layout)
{
    struct printer *printer = context;
    printer->format = formats[layout->format];
    printer->writer.layout = layout;
    printer->writer.sections = 0;
    if (printer->format->begin)
        printer->format->begin(&printer->writer);
}

static void end_section(struct printer *printer)
{
    if (printer->writer.sections > 0 && printer->format->end_section)
        printer->format->end_section(&printer->writer);
}

static void begin_section(void *context, const struct table_section *section)
{
    struct printer *printer = context;
    end_section(printer);
    printer->writer.sections++;
    printer->format->begin_section(&printer->writer, section);
}

static void add_row(void *context, const struct value *values)
{
    struct printer *printer = context;
    printer->format->row(&printer->writer, values);
    writer_flush_if_full(&printer->writer);
}

static void end(void *context)
{
    struct printer *printer = context;
    end_section(printer);
    if (printer->format->end)
        printer->format->end(&printer->writer);
    flush(&printer->writer);
}

static void print_text(void *context, const char *text)
{
    struct printer *printer = context;
    g_string_append(printer->writer.out, text);
    flush(&printer->writer);
}

static GString *begin_report(struct printer *printer, bool refreshes, bool json)
{

    const char *before = json                                ? ""
                         : refreshes && printer->is_terminal ? "\033[H\033[2J"
                         : printer->has_reported             ? "\n"
                                                             : "";
    printer->has_reported = true;
    return g_string_append(printer->writer.out, before);
}

static void end_report(struct printer *printer, GError *const *failure)
{
    if (failure && *failure)
        g_string_truncate(printer->writer.out, 0);
    flush(&printer->writer);
}

static void print_report(void *context, const struct job_view *view, bool json)
{
    (json ? job_report_append_json : job_report_append_text)(begin_report(context, view->refreshes, json),
                                                             view);
    end_report(context, view->failure);
}

static void print_array(void *context, const struct array_view *view, bool json)
{
    (json ? array_report_append_json : array_report_append_text)(begin_report(context, view->refreshes, json),
                                                                 view);
    end_report(context, view->failure);
}

static bool is_open(void *context)
{
    const struct table_writer *writer = &((struct printer *)context)->writer;
    return !writer->write_error && poll(&(struct pollfd){.fd = fileno(writer->file)}, 1, 0) == 0;
}

bool file_is_terminal(FILE *file)
{
    return isatty(fileno(file)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

struct printer *printer_new(FILE *file, bool is_terminal)
{
    struct printer *printer = g_new0(struct printer, 1);
    printer->is_terminal = is_terminal;
    printer->sink = (struct sink){printer,    begin,        begin_section, add_row, end,
                                  print_text, print_report, print_array,   is_open, is_terminal};
    printer->writer.file = file;
    printer->writer.out = g_string_new(NULL);
    printer->writer.cell = g_string_new(NULL);

    return printer;
}

void printer_free(struct printer *printer)
{
    if (!printer)
        return;
    g_string_free(printer->writer.out, TRUE);
    g_string_free(printer->writer.cell, TRUE);

    g_free(printer);
}

const struct sink *printer_sink(const struct printer *printer)
{
    return &printer->sink;
}

bool printer_finish(struct printer *printer, GError **error)
{
    errno = printer->writer.write_error;
    return !printer->writer.write_error || fail_errno(error, "cannot write the answer");
}
