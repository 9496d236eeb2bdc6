/* What the census takes from users: a binary, the metadata of packages, and a hook's note. */
#include "fuzz.h"

#include "base/files.h"
#include "collect/census/launch.h"
#include "collect/events/notes.h"
#include "software/packages.h"
#include "software/stamp.h"
#include "software/toolchain.h"

static void ignore_symbol(void *context, const char *name)
{
    (void)context;
    g_assert_nonnull(name);
}

static void read_binary(void)
{
    g_auto(FileDescriptor) fd = regular_file_open("binary");
    g_autoptr(ElfFile) file = elf_file_open(fd);
    if (file)
        elf_file_list_symbols(file, SYMBOLS_OF_FUNCTIONS, ignore_symbol, NULL);
    if (!file || elf_file_is_archive(file))
        return;
    g_auto(Build) build = {0};
    stamp_read(file, &build, NULL);
    g_free(elf_file_id(file));
    g_free(toolchain_compiler(file, build.parts[BUILD_COMPILER]));
    (void)toolchain_language(file);
}

static void read_metadata(const uint8_t *data, size_t size)
{
    static const char *const files[] = {"conda/conda-meta/p-1-0.json",
                                        "spack/.spack/spec.json",
                                        "eb/easybuild/p-1.eb",
                                        "conda/lib/site-packages/q-1.dist-info/METADATA",
                                        "conda/lib/site-packages/q-1.dist-info/RECORD",
                                        "r/p/DESCRIPTION"};
    static const char *const libraries[] = {"conda/lib/site-packages/p/p.so", "spack/p.so", "eb/p.so",
                                            "r/p/libs/p.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        fuzz_write(files[i], data, size);
    g_autoptr(PackageFinder) finder = package_finder_new();
    g_autoptr(GPtrArray) items = list_new();
    g_autofree char *here = g_get_current_dir();
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        g_autofree char *path = g_build_filename(here, libraries[i], NULL);
        packages_of_file(&(struct package_search){finder, "", path}, items);
    }
}

static void read_note(const uint8_t *data, size_t size)
{
    struct heard_note note = {0};
    if (!heard_note_parse(&note, (const char *)data, size))
        return;
    g_autoptr(GString) arguments = g_string_new(NULL), variables = g_string_new(NULL);
    heard_note_gather(&note, NOTE_ARGUMENT, arguments);
    heard_note_gather(&note, NOTE_VARIABLE, variables);
    g_auto(LaunchFacts) launch = {0};
    launch_read_variables(&launch, cursor_over(variables->str, variables->len), (char *[]){NULL});
    for (const char *const *program = (const char *const[]){"/python3", "/perl", "/bash", "/R", NULL};
         *program; program++)
        g_free(launch_find_script(*program, cursor_over(arguments->str, arguments->len),
                                  heard_note_text(&note, NOTE_DIRECTORY)));
    const char *text = heard_note_text(&note, NOTE_BUILD);
    g_auto(Build) build = {0};
    build_from_text(&build, cursor_of(text ? text : ""));
    g_bytes_unref(note.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("binary", data, size);
    read_binary();
    read_metadata(data, size);
    read_note(data, size);
    return 0;
}
