/* What writers and consumers agree on. A file is STORE/inbox/TIME-RANDOM[.MARK]@MACHINE plus one of the
 * endings. */
#pragma once

#include "base/times.h"

#define INBOX_DIRECTORY "inbox"
#define INBOX_REFUSED_DIRECTORY "refused"
#define INBOX_OPEN ".open"
#define INBOX_SEALED ".blocks"

/* A writer never appends to a file that is older or larger than this. */
#define INBOX_SEAL_AGE_MS HOUR_MS
#define INBOX_SEAL_BYTES (4 << 20)

/* Names the running kernel, since only its own file locks can be trusted. The caller frees it. */
char *inbox_machine_name(void);
/* The caller frees it. */
char *inbox_sealed_path(const char *open_path);
