#include "software/toolchain.h"

#include "base/text.h"

/* A Fortran program may use C++ libraries, and every one uses C's. */
static const struct {
    const char *language;
    const char *hints; /* how names begin */
} languages[] = {
    {"Go", ""},
    {"Rust", "rustc rust_ __rust_"},
    {"Fortran", "gfortran ifort ifx nvfortran pgf flang ftn mpif mpiif  "
                "_gfortran_ MAIN__ for_set_reentrancy _FortranA"},
    {"C++", "g++ c++ clang++ icpc icpx nvc++ mpicxx mpic++ mpiicp _ZNSt _ZSt _Znw __gxx_personality"},
    {"C", "gcc cc clang icc icx nvc mpicc mpiic"},
};

const char *language_hinted_by(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(languages); i++) {
        for (struct cursor hints = cursor_of(languages[i].hints); !cursor_done(hints);) {
            struct cursor hint = cursor_until(&hints, ' ');
            if (*name == *hint.at && strncmp(name, hint.at, cursor_left(hint)) == 0)
                return languages[i].language;
        }
    }
    return NULL;
}

const char *language_prefer(const char *one, const char *other)
{
    for (size_t i = 0; one && other && i < G_N_ELEMENTS(languages); i++)
        if (one == languages[i].language || other == languages[i].language)
            return languages[i].language;
    return one ? one : other;
}

static bool has_text(struct cursor text, const char *wanted)
{
    return cursor_find(&text, wanted);
}

/* A program's own functions may be named anything, but seldom like these. */
static void take_symbol(void *language, const char *name)
{
    if (*name == '_' || *name == 'M' || g_str_has_prefix(name, "for_") || g_str_has_prefix(name, "rust_"))
        *(const char **)language = language_prefer(*(const char **)language, language_hinted_by(name));
}

const char *toolchain_language(struct elf_file *file)
{
    if (elf_file_has_section(file, ".go.buildinfo") || elf_file_has_section(file, ".note.go.buildid"))
        return "Go";
    if (has_text(elf_file_section(file, ".comment"), "rustc version"))
        return "Rust";
    const char *language = NULL;
    elf_file_list_symbols(file, SYMBOLS_ALL, take_symbol, &language);
    if (language || elf_file_has_section(file, ".dynsym") || elf_file_has_section(file, ".symtab"))
        return language ? language : "C";
    /* A static program that is stripped still has the messages of its run-time library. */
    struct cursor constants = elf_file_section(file, ".rodata");
    return has_text(constants, "Fortran runtime error") || has_text(constants, "forrtl: ") ? "Fortran"
           : has_text(constants, "terminate called")                                       ? "C++"
           : cursor_done(constants)                                                        ? NULL
                                                                                           : "C";
}

/* The first word that begins with a digit and has a dot. */
static struct cursor version_in(struct cursor text)
{
    for (; !cursor_done(text); text.at++) {
        struct cursor version = {text.at, text.at};
        while (version.end < text.end &&
               (g_ascii_isdigit(*version.end) || (*version.end == '.' && version.end > version.at)))
            version.end++;
        if (memchr(version.at, '.', cursor_left(version)))
            return cursor_over(version.at, MIN(cursor_left(version), 20));
        text.at = MAX(text.at, version.end - 1);
    }
    return text;
}

/* Each object leaves a line in .comment. The C library's start-up files are GCC's, so any other compiler goes
 * first. */
static const struct mark {
    const char *text, *name;
    const char *commands;
} marks[] = {{"rustc version", "rustc", "rustc"},
             {"Intel(R) Fortran", "ifort", "ifort ifx"},
             {"Intel(R) oneAPI", "icx", "icx icpx"},
             {"Intel(R) C", "icc", "icc icpc"},
             {"Cray", "cray", "craycc crayCC crayftn"},
             {"NVIDIA", "nvhpc", "nvc nvc++ nvfortran"},
             {"AMD clang version", "amdclang", "amdclang amdclang++"},
             {"flang version", "flang", "flang"},
             {"clang version", "clang", "clang clang++"},
             {"GCC: (", "gcc", "gcc g++ gfortran"}};

/* The program's own objects come after the start-up files. */
static bool find_mark(struct cursor comments, const struct mark *mark, struct cursor *version)
{
    bool is_found = false;
    for (; cursor_find(&comments, mark->text); is_found = true) {
        struct cursor line = cursor_until(&comments, '\0');
        if (g_str_has_suffix(mark->text, "("))
            cursor_find(&line, ") ");
        *version = version_in(line);
    }
    return is_found;
}

static char *spell(const char *name, struct cursor version)
{
    return !name || cursor_done(version)
               ? g_strdup(name)
               : g_strdup_printf("%s %.*s", name, (int)cursor_left(version), version.at);
}

char *toolchain_compiler(struct elf_file *file, const char *stamped)
{
    struct cursor version = cursor_of(""), go = elf_file_section(file, ".go.buildinfo"),
                  comments = elf_file_section(file, ".comment");
    /* Go and Rust only link through another compiler. */
    if (!cursor_done(go))
        return spell("go",
                     cursor_find(&go, "go1.") ? version_in((struct cursor){go.at - 2, go.end}) : version);
    if (find_mark(comments, marks, &version))
        return spell(marks->name, version);
    const char *inner = stamped && strchr(stamped, '(') ? strchr(stamped, '(') + 1 : stamped;
    g_autofree char *command = inner ? g_strndup(inner, strcspn(inner, ")")) : NULL;
    for (const struct mark *mark = marks; mark < marks + G_N_ELEMENTS(marks); mark++)
        if ((!command || words_contain(mark->commands, command)) && find_mark(comments, mark, &version))
            return spell(stamped ? stamped : mark->name, version);
    return g_strdup(stamped);
}
