/* The sink that writes answers to a file. */
#pragma once

#include "query/sink.h"

#include <stdio.h>

struct printer;

bool file_is_terminal(FILE *file);
struct printer *printer_new(FILE *file, bool is_terminal);
void printer_free(struct printer *printer);
typedef struct printer Printer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Printer, printer_free)

const struct sink *printer_sink(const struct printer *printer);
/* Fails if anything could not be written. */
bool printer_finish(struct printer *printer, GError **error);
