#include "ld/link_line.h"

#include "base/files.h"
#include "base/text.h"
#include "software/elf_file.h"
#include "software/list.h"
#include "software/setup.h"

#include <stdlib.h>

enum {
    DEEPEST_RESPONSE_FILE = 16,
    DEEPEST_SCRIPT = 4,
    MOST_WORDS = 1 << 20,
};

/* Of those that take the next word, the ones whose value can look like an input. */
static const char options_with_values[] =
    "o output L library-path l library h soname plugin plugin-opt dynamic-linker I rpath rpath-link R Map T "
    "script version-script dynamic-list f F just-symbols out-implib dependency-file";

static void add_word(GPtrArray *words, const char *word, int depth);

/* The syntax is that of GNU's tools: blanks separate, quotes group, and a backslash takes the next byte as it
 * is. */
static void add_response_file(GPtrArray *words, const char *text, int depth)
{
    g_autoptr(GString) word = g_string_new(NULL);
    while (*(text += strspn(text, " \t\n\r\f\v"))) {
        for (char quote = 0; *text && (quote || !g_ascii_isspace(*text)); text++) {
            if (*text == '\\' && text[1])
                g_string_append_c(word, *++text);
            else if (quote ? *text == quote : *text == '\'' || *text == '"')
                quote = (char)(quote ? 0 : *text);
            else
                g_string_append_c(word, *text);
        }
        add_word(words, word->str, depth);
        g_string_truncate(word, 0);
    }
}

/* A pipe can be read only once, and that is for the linker. */
static void add_word(GPtrArray *words, const char *word, int depth)
{
    g_autofree char *text = NULL;
    if (words->len >= MOST_WORDS)
        return;
    if (*word == '@' && depth < DEEPEST_RESPONSE_FILE && g_file_test(word + 1, G_FILE_TEST_IS_REGULAR) &&
        g_file_get_contents(word + 1, &text, NULL, NULL))
        add_response_file(words, text, depth + 1);
    else
        g_ptr_array_add(words, g_strdup(word));
}

/* Long options take one dash or two. NULL for an input. */
static const char *option_name(const char *word)
{
    return word[0] != '-' ? NULL : word + 1 + (word[1] == '-');
}

/* The value of -X VALUE, -XVALUE, --NAME VALUE or --NAME=VALUE at a word, or NULL. */
static const char *value_at(const GPtrArray *words, guint index, char letter, const char *name)
{
    const char *word = words->pdata[index], *option = option_name(word),
               *next = index + 1 < words->len ? words->pdata[index + 1] : NULL;
    if (!option)
        return NULL;
    if (strcmp(option, name) == 0 || (word[1] == letter && !word[2]))
        return next;
    if (g_str_has_prefix(option, name) && option[strlen(name)] == '=')
        return option + strlen(name) + 1;
    return word[1] == letter ? word + 2 : NULL;
}

static guint words_taken(const char *word)
{
    return option_name(word) && words_contain(options_with_values, option_name(word)) ? 2 : 1;
}

static bool is_probe(const char *output)
{
    const char *name = file_name(output);
    return g_str_has_prefix(name, "conftest") || g_str_has_prefix(name, "cmTC_") ||
           strstr(output, "/CompilerId") || g_str_has_prefix(name, "CMakeDetermine") ||
           strstr(output, "/meson-private/") || strstr(output, "/_CMakeLTOTest");
}

struct link_line link_line_parse(char *const *words)
{
    struct link_line line = {NULL, true, list_new(), list_new(), list_new()};
    for (; *words; words++)
        add_word(line.words, *words, 0);
    const char *output = "a.out";
    for (guint i = 0; i < line.words->len; i += words_taken(line.words->pdata[i])) {
        const char *option = option_name(line.words->pdata[i]),
                   *value = value_at(line.words, i, 'o', "output");
        output = value ? value : output;
        line.is_recorded &= !option || !words_contain("r i Ur relocatable", option);
    }
    g_autofree char *here = g_get_current_dir();
    line.output = *output == '/'
                      ? g_strdup(output)
                      : g_build_filename(here, output + (g_str_has_prefix(output, "./") ? 2 : 0), NULL);
    line.is_recorded &= !is_probe(line.output);
    return line;
}

struct search {
    GPtrArray *found;
    const GPtrArray *directories;
    const char *sysroot; /* a real path; may be NULL */
    bool is_static;
    int depth; /* of scripts */
};

static bool add_if_there(struct search search, const char *path);

/* As the linker does: the first directory that has either kind, and there the shared one. */
static void find_library(struct search search, const char *name)
{
    for (guint i = 0; i < search.directories->len; i++) {
        const char *directory = search.directories->pdata[i];
        g_autofree char *shared = g_strconcat(directory, "/lib", name, ".so", NULL);
        g_autofree char *archive = *name == ':' ? g_strconcat(directory, "/", name + 1, NULL)
                                                : g_strconcat(directory, "/lib", name, ".a", NULL);
        if ((!search.is_static && *name != ':' && add_if_there(search, shared)) ||
            add_if_there(search, archive))
            return;
    }
}

static void find_named_by_script(struct search search, const char *script, const char *name)
{
    if (g_str_has_prefix(name, "-l")) {
        find_library(search, name + 2);
    } else if (*name == '/') {
        bool is_in_sysroot = search.sysroot && g_str_has_prefix(script, search.sysroot) &&
                             script[strlen(search.sysroot)] == '/';
        g_autofree char *path = g_strconcat(is_in_sysroot ? search.sysroot : "", name, NULL);
        add_if_there(search, path);
    } else {
        g_autofree char *directory = g_path_get_dirname(script);
        g_autofree char *beside = g_build_filename(directory, name, NULL);
        g_autofree char *exact = g_strconcat(":", name, NULL);
        if (!add_if_there(search, beside) && !add_if_there(search, name))
            find_library(search, exact);
    }
}

/* A library can be a script that names the real ones, as in INPUT(libncurses.so.6 -ltinfo). */
static bool add_from_script(struct search search, const char *path)
{
    char text[1024] = "";
    g_auto(FileDescriptor) fd = regular_file_open(path);
    if (search.depth++ == DEEPEST_SCRIPT || fd < 0 || read(fd, text, sizeof text - 1) <= 0 ||
        g_str_has_prefix(text, "!<") || g_str_has_prefix(text, "\177ELF"))
        return false;
    guint before = search.found->len;
    bool is_in_list = false;
    int open_brackets = 0;
    for (const char *at = text; at && *at;) {
        size_t length = strcspn(at, " \t\r\n(),\"");
        g_autofree char *word = g_strndup(at, length);
        open_brackets += (*at == '(') - (*at == ')');
        if (g_str_has_prefix(at, "/*")) {
            at = strstr(at + 2, "*/");
            at = at ? at + 2 : NULL;
            continue;
        }
        if (length > 0 && open_brackets == 0)
            is_in_list = words_contain("INPUT GROUP", word);
        else if (length > 0 && is_in_list && strcmp(word, "AS_NEEDED") != 0)
            find_named_by_script(search, path, word);
        at += MAX(length, 1);
    }
    return search.found->len > before;
}

static bool add_if_there(struct search search, const char *path)
{
    g_autofree char *real = access(path, F_OK) == 0 ? realpath(path, NULL) : NULL;
    bool is_there = real != NULL;
    if (real && !add_from_script(search, real))
        g_ptr_array_add(search.found, g_steal_pointer(&real));
    return is_there;
}

/* The caller frees it. NULL if there is none. */
static char *sysroot_of(const GPtrArray *words)
{
    for (guint i = words->len; i-- > 0;)
        if (g_str_has_prefix(words->pdata[i], "--sysroot="))
            return realpath((const char *)words->pdata[i] + strlen("--sysroot="), NULL);
    return NULL;
}

void link_line_find_libraries(struct link_line *line)
{
    static const char *const usual[] = {"/usr/local/lib64", "/usr/local/lib", "/usr/lib64", "/usr/lib"};
    const GPtrArray *words = line->words;
    g_autoptr(GPtrArray) directories = g_ptr_array_new();
    for (guint i = 0; i < words->len; i += words_taken(words->pdata[i]))
        if (value_at(words, i, 'L', "library-path"))
            g_ptr_array_add(directories, (gpointer)value_at(words, i, 'L', "library-path"));
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        g_ptr_array_add(directories, (gpointer)usual[i]);
    g_autofree char *sysroot = sysroot_of(words);
    /* Its lowest bit says whether only archives are taken, and those above are what --push-state has saved.
     */
    uint64_t states = 0;
    for (guint i = 0; i < words->len; i += words_taken(words->pdata[i])) {
        const char *word = words->pdata[i], *option = option_name(word),
                   *library = value_at(words, i, 'l', "library");
        g_autofree char *absolute = option ? NULL : g_strconcat("/", word, NULL);
        const struct search search = {line->libraries, directories, sysroot, states & 1, 0};
        if (!option && (g_str_has_suffix(word, ".a") || path_is_library(absolute)))
            add_if_there(search, word);
        else if (!option)
            g_ptr_array_add(line->objects, g_strdup(word));
        else if (library)
            find_library(search, library);
        else if (words_contain("Bstatic dn non_shared static", option))
            states |= 1;
        else if (words_contain("Bdynamic dy call_shared", option))
            states &= ~UINT64_C(1);
        else if (words_contain("push-state pop-state", option))
            states = option[1] == 'u' ? states << 1 | (states & 1) : states >> 1;
    }
}

void link_line_clear(struct link_line *line)
{
    g_clear_pointer(&line->output, g_free);
    g_clear_pointer(&line->words, g_ptr_array_unref);
    g_clear_pointer(&line->objects, g_ptr_array_unref);
    g_clear_pointer(&line->libraries, g_ptr_array_unref);
}
