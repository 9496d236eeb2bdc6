/* Reads ELF files and archives that anyone may have made. Nothing is mapped, and no part above 64 MiB is
 * read. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Opens a regular file without ever waiting for a device or a pipe. Sets errno. */
int regular_file_open(const char *path);

struct elf_file;

/* Borrows the descriptor. NULL unless it is an ELF file or an archive. */
struct elf_file *elf_file_open(int fd);
void elf_file_close(struct elf_file *file);
typedef struct elf_file ElfFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_close)

bool elf_file_is_archive(const struct elf_file *file);

/* What these give lasts as long as the file, and is empty if there is no such thing. */
struct cursor elf_file_section(struct elf_file *file, const char *name);
struct cursor elf_file_note(struct elf_file *file, const char *owner, uint32_t type);
bool elf_file_has_section(struct elf_file *file, const char *name);

/* Its GNU build id in hex, or else a digest of its code, which `strip` also leaves alone. The caller frees
 * it. */
char *elf_file_id(struct elf_file *file);

enum elf_symbols {
    SYMBOLS_UNDEFINED,
    SYMBOLS_OF_FUNCTIONS, /* that it offers; of an archive, all that its index has */
    SYMBOLS_ALL,
};

/* Takes the names from the dynamic table if there is one, and from each member of an archive. */
void elf_file_list_symbols(struct elf_file *file, enum elf_symbols which,
                           void (*take)(void *context, const char *name), void *context);
