/* What a binary shows of the compiler and the language that made it. */
#pragma once

#include "software/elf_file.h"

/* Such as "gcc 12.2.0", for the caller to free. A name that a stamp gives, which may be NULL, goes first.
 * NULL if nothing tells. */
char *toolchain_compiler(struct elf_file *file, const char *stamped);
const char *toolchain_language(struct elf_file *file);

/* What the name of a compiler or a symbol says of the language, or NULL. */
const char *language_hinted_by(const char *name);
/* The one that says more. Either may be NULL. */
const char *language_prefer(const char *one, const char *other);
