/* XALT's records in a syslog, where each is cut into chunks that may come in any order, twice, or not at all.
 */
#pragma once

#include "import/lines.h"
#include "import/log_context.h"

/* Whether a line is a syslog's, or a message of XALT's without its head. */
bool syslog_matches(struct cursor line);

struct xalt_syslog;

struct xalt_syslog *xalt_syslog_new(void);
/* Other programs' lines are passed over. before is where the line begins. */
bool xalt_syslog_read(struct xalt_syslog *syslog, struct cursor line, struct line_mark before,
                      struct log_context *log, GError **error);
/* Frees it. Returns how many records lack chunks, and moves the mark back to the first whose rest may yet be
 * written. */
size_t xalt_syslog_finish(struct xalt_syslog *syslog, struct line_mark *mark, size_t *first_line);
