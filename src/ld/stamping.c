#include "ld/stamping.h"

#include "base/files.h"
#include "software/list.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#define NATIVE_ORDER (G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)
#define LARGEST_NAME_TABLE (16 << 20)

/* The same inputs must give the same bytes, so the stamp says nothing of who, where or when. */
static char *stamp_text(const struct build *build)
{
    g_autoptr(GPtrArray) names = list_new();
    FOR_EACH_ITEM (path, build->parts[BUILD_LIBRARIES]) {
        const char *slash = memrchr(path.at, '/', cursor_left(path));
        list_add(names, (struct cursor){slash ? slash + 1 : path.at, path.end});
    }
    g_autofree char *libraries = list_join(names);
    struct build timeless = *build;
    timeless.parts[BUILD_PATH] = timeless.parts[BUILD_HOST] = timeless.parts[BUILD_DIRECTORY] = NULL;
    timeless.parts[BUILD_LIBRARIES] = libraries;
    return build_to_text(&timeless);
}

static void append_padded(GByteArray *out, const void *data, size_t length, size_t alignment)
{
    g_byte_array_append(out, data, (guint)length);
    while (out->len % alignment)
        g_byte_array_append(out, (const uint8_t *)"", 1);
}

static bool append_from_file(GByteArray *out, int fd, uint64_t offset, size_t length)
{
    g_byte_array_set_size(out, (guint)(out->len + length));
    return pread(fd, out->data + out->len - length, length, (off_t)offset) == (ssize_t)length;
}

/* The note, the sections' names and their headers, to be written at an offset. Updates the file's header. */
static bool make_tail(int fd, Elf64_Ehdr *header, uint64_t offset, const char *text, GByteArray *tail)
{
    g_autoptr(GByteArray) table = g_byte_array_new();
    if (!append_from_file(table, fd, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return false;
    Elf64_Shdr *names = (Elf64_Shdr *)(void *)table->data + header->e_shstrndx;
    append_padded(tail, &(Elf64_Nhdr){sizeof STAMP_OWNER, (Elf64_Word)strlen(text), STAMP_TYPE},
                  sizeof(Elf64_Nhdr), 4);
    append_padded(tail, STAMP_OWNER, sizeof STAMP_OWNER, 4);
    append_padded(tail, text, strlen(text), 4);
    const Elf64_Shdr note = {.sh_name = (Elf64_Word)names->sh_size,
                             .sh_type = SHT_NOTE,
                             .sh_offset = offset,
                             .sh_size = tail->len,
                             .sh_addralign = 4};
    if (names->sh_size > LARGEST_NAME_TABLE || !append_from_file(tail, fd, names->sh_offset, names->sh_size))
        return false;
    names->sh_offset = offset + note.sh_size;
    names->sh_size += sizeof STAMP_SECTION;
    append_padded(tail, STAMP_SECTION, sizeof STAMP_SECTION, sizeof(uint64_t));
    header->e_shoff = offset + tail->len;
    header->e_shnum++;
    g_byte_array_append(g_byte_array_append(tail, table->data, table->len), (const uint8_t *)&note,
                        sizeof note);
    return true;
}

/* The header is written last, so the file is sound at every moment. */
static void add_note(const char *path, const char *text)
{
    g_auto(FileDescriptor) fd = open(path, O_RDWR | O_CLOEXEC);
    Elf64_Ehdr header;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || pread(fd, &header, sizeof header, 0) != sizeof header ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != NATIVE_ORDER ||
        header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shnum >= SHN_LORESERVE - 1 ||
        header.e_shstrndx == SHN_UNDEF || header.e_shstrndx >= header.e_shnum)
        return;
    off_t offset = (status.st_size + 7) / 8 * 8;
    g_autoptr(GByteArray) tail = g_byte_array_new();
    if (!make_tail(fd, &header, (uint64_t)offset, text, tail))
        return;
    if (pwrite(fd, tail->data, tail->len, offset) != (ssize_t)tail->len ||
        pwrite(fd, &header, sizeof header, 0) != sizeof header)
        (void)!ftruncate(fd, status.st_size);
}

bool stamp_output(struct build *build)
{
    g_auto(FileDescriptor) fd = regular_file_open(build->parts[BUILD_PATH]);
    g_autoptr(ElfFile) file = elf_file_open(fd);
    /* Another wrapper of ours, further along the PATH, has done all. */
    if (!file || elf_file_is_archive(file) || elf_file_has_section(file, STAMP_SECTION))
        return false;
    build->parts[BUILD_ID] = elf_file_id(file);
    g_autofree char *text = stamp_text(build);
    add_note(build->parts[BUILD_PATH], text);
    return true;
}
