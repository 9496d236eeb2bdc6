#include "actions/capture.h"

#include "render/printer.h"

#include <stdlib.h>

char *verb_capture(const struct request *request, const struct verb *verb, const char *const *words,
                   GError **error)
{
    g_autoptr(Options) options = options_new(verb->options);
    g_autofree char *output = NULL;
    size_t length = 0;
    FILE *file =
        options_parse(options, (char **)words, true, error) ? open_memstream(&output, &length) : NULL;
    if (!file)
        return NULL;
    g_autoptr(Printer) printer = printer_new(file, false);
    struct settings settings = *request->settings;
    settings.store = (char *)request_store(request);
    bool is_done =
        verb_run(&(struct request){verb, options, &dialect_jobsight, &settings, request->viewer,
                                   request->now_ms, .sink = printer_sink(printer), request->warner},
                 error);
    (void)fclose(file);
    return is_done ? g_steal_pointer(&output) : NULL;
}
