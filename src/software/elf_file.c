#include "software/elf_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_PART = 64 << 20,
    DIGESTED_CODE_BYTES = 16 << 20,
    LONGEST_ID_BYTES = 64,
};

struct elf_file {
    Elf *elf;
    int fd;
    size_t names; /* the section that has the others' names */
};

int regular_file_open(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
}

/* A count of sections that does not fit the header could be billions, for each of which libelf takes memory.
 */
static bool has_extended_count(int fd)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header = {0};
    if (pread(fd, &header, sizeof header, 0) <= 0 || memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    return header.wide.e_ident[EI_CLASS] == ELFCLASS32 ? header.narrow.e_shoff && !header.narrow.e_shnum
                                                       : header.wide.e_shoff && !header.wide.e_shnum;
}

struct elf_file *elf_file_open(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 || has_extended_count(fd) ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(elf) != ELF_K_ELF && elf_kind(elf) != ELF_K_AR) {
        elf_end(elf);
        return NULL;
    }
    struct elf_file *file = g_new(struct elf_file, 1);
    *file = (struct elf_file){elf, fd, 0};
    elf_getshdrstrndx(elf, &file->names);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (file)
        elf_end(file->elf);
    g_free(file);
}

bool elf_file_is_archive(const struct elf_file *file)
{
    return elf_kind(file->elf) == ELF_K_AR;
}

static Elf_Data *data_of(Elf_Scn *section)
{
    GElf_Shdr header;
    Elf_Data *data = section && gelf_getshdr(section, &header) && header.sh_size <= LARGEST_PART &&
                             !(header.sh_flags & SHF_COMPRESSED)
                         ? elf_getdata(section, NULL)
                         : NULL;
    return data && data->d_buf ? data : NULL;
}

static const char *string_at(Elf *elf, size_t table, size_t offset)
{
    Elf_Data *data = data_of(elf_getscn(elf, table));
    return data && offset < data->d_size && ((const char *)data->d_buf)[data->d_size - 1] == '\0'
               ? (const char *)data->d_buf + offset
               : "";
}

static Elf_Scn *find_section(struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !elf_file_is_archive(file) && (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) &&
            strcmp(string_at(file->elf, file->names, header.sh_name), name) == 0)
            return section;
    return NULL;
}

bool elf_file_has_section(struct elf_file *file, const char *name)
{
    return find_section(file, name) != NULL;
}

struct cursor elf_file_section(struct elf_file *file, const char *name)
{
    const Elf_Data *data = data_of(find_section(file, name));
    return data ? cursor_over(data->d_buf, data->d_size) : cursor_of("");
}

static bool find_note(Elf_Data *data, const char *owner, uint32_t type, struct cursor *found)
{
    GElf_Nhdr note;
    for (size_t at = 0, name = 0, text = 0; data && (at = gelf_getnote(data, at, &note, &name, &text)) > 0;) {
        const char *bytes = data->d_buf;
        if (note.n_type == type && note.n_namesz == strlen(owner) + 1 &&
            memcmp(bytes + name, owner, note.n_namesz) == 0) {
            *found = cursor_over(bytes + text, note.n_descsz);
            return true;
        }
    }
    return false;
}

struct cursor elf_file_note(struct elf_file *file, const char *owner, uint32_t type)
{
    struct cursor found = cursor_of("");
    GElf_Shdr header;
    size_t room = LARGEST_PART;
    for (Elf_Scn *section = NULL;
         !elf_file_is_archive(file) && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE || header.sh_size > room)
            continue;
        room -= header.sh_size;
        if (find_note(data_of(section), owner, type, &found))
            break;
    }
    return found;
}

/* `strip` changes the header, which some linkers put into the segment of the code. */
static char *digest_of_code(struct elf_file *file)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    size_t room = DIGESTED_CODE_BYTES;
    GElf_Phdr segment;
    for (int i = 0; i < UINT8_MAX && gelf_getphdr(file->elf, i, &segment); i++) {
        size_t skipped = segment.p_offset == 0 ? MIN(segment.p_filesz, sizeof(Elf64_Ehdr)) : 0;
        size_t length = segment.p_type == PT_LOAD ? MIN(segment.p_filesz - skipped, room) : 0;
        g_autofree uint8_t *bytes = g_malloc(length + 1);
        ssize_t got = pread(file->fd, bytes, length, (off_t)(segment.p_offset + skipped));
        g_checksum_update(checksum, bytes, MAX(0, got));
        room -= length;
    }
    return g_strdup(g_checksum_get_string(checksum));
}

char *elf_file_id(struct elf_file *file)
{
    struct cursor id = elf_file_note(file, "GNU", NT_GNU_BUILD_ID);
    if (cursor_done(id) || cursor_left(id) > LONGEST_ID_BYTES)
        return digest_of_code(file);
    GString *hex = g_string_new(NULL);
    for (; !cursor_done(id); id.at++)
        g_string_append_printf(hex, "%02x", (unsigned char)*id.at);
    return g_string_free(hex, FALSE);
}

static bool is_listed(const GElf_Sym *symbol, enum elf_symbols which)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return which == SYMBOLS_ALL ||
           (which == SYMBOLS_UNDEFINED
                ? symbol->st_shndx == SHN_UNDEF
                : symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC));
}

static void list_symbols(Elf *elf, enum elf_symbols which, void (*take)(void *, const char *), void *context)
{
    Elf_Scn *table = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || (header.sh_type == SHT_SYMTAB && !table)))
            table = section;
    Elf_Data *data = data_of(table);
    if (!data || !gelf_getshdr(table, &header))
        return;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol); i++)
        if (is_listed(&symbol, which))
            take(context, string_at(elf, header.sh_link, symbol.st_name));
}

void elf_file_list_symbols(struct elf_file *file, enum elf_symbols which,
                           void (*take)(void *context, const char *name), void *context)
{
    if (!elf_file_is_archive(file)) {
        list_symbols(file->elf, which, take, context);
        return;
    }
    if (which == SYMBOLS_OF_FUNCTIONS) {
        for (const Elf_Arsym *symbol = elf_getarsym(file->elf, NULL); symbol && symbol->as_name; symbol++)
            take(context, symbol->as_name);
        return;
    }
    Elf_Cmd next = ELF_C_READ;
    for (Elf *member; (member = elf_begin(file->fd, next, file->elf)); elf_end(member)) {
        if (elf_kind(member) == ELF_K_ELF)
            list_symbols(member, which, take, context);
        next = elf_next(member);
    }
}
