#include "ld/driver.h"

#include "base/text.h"
#include "software/list.h"

#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

/* Between a wrapper and the linker there may be a compiler, ccache and collect2, and a shell for each. */
#define MOST_ANCESTORS 6

/* Without a target before it and a version after it. */
static char *compiler_in(const char *name)
{
    g_auto(GStrv) words = g_strsplit(name, "-", -1);
    for (char **word = words; *word; word++)
        if (words_contain("gcc g++ gfortran cc c++ f77 f95 clang clang++ flang icc icpc ifort icx icpx ifx "
                          "nvc nvc++ nvfortran pgcc pgc++ pgf90 pgfortran amdclang amdclang++ amdflang "
                          "armclang armflang craycc crayCC crayftn gnatlink",
                          *word))
            return g_strdup(*word);
    return NULL;
}

/* The name by which it was started, which for a script is the script's. The caller frees it. */
static char *read_ancestor(int64_t *pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%" PRId64 "/stat", *pid), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !strchr(text, '(') || !strrchr(text, ')'))
        return NULL;
    const char *start = strchr(text, '(') + 1, *end = strrchr(text, ')');
    struct cursor rest = cursor_of(end);
    cursor_until(&rest, ' ');
    cursor_until(&rest, ' ');
    g_autofree char *program = g_strdup_printf("/proc/%" PRId64 "/exe", *pid);
    if (end < start || !cursor_natural(&rest, pid))
        return NULL;
    g_autofree char *name = g_strndup(start, (size_t)(end - start));
    /* The kernel cuts a name such as x86_64-linux-gnu-gcc short, and cc may be any compiler. */
    g_autofree char *whole =
        (strlen(name) == 15 && strchr(name, '-')) || words_contain("cc c++ f77 f95", name)
            ? g_file_read_link(program, NULL)
            : NULL;
    g_autofree char *compiler = whole ? compiler_in(file_name(whole)) : NULL;
    return compiler ? g_steal_pointer(&compiler) : g_steal_pointer(&name);
}

static bool is_wrapper(const char *name)
{
    /* Debian has names such as mpicc.mpich. */
    g_autofree char *stem =
        g_strndup(name, g_str_has_prefix(name, "mpi") ? strcspn(name, ".") : strlen(name));
    return words_contain(
        "mpicc mpicxx mpic++ mpiCC mpif77 mpif90 mpifort mpifc mpigcc mpigxx mpiicc mpiicpc mpiicx mpiicpx "
        "mpiifort mpiifx cc CC ftn nvcc hipcc oshcc oshfort h5cc h5pcc h5fc h5pfc",
        stem);
}

char *driver_name(void)
{
    g_autofree char *compiler = NULL;
    int64_t pid = getppid();
    for (int i = 0; i < MOST_ANCESTORS && pid > 1; i++) {
        g_autofree char *name = read_ancestor(&pid);
        if (!name)
            break;
        if (compiler && is_wrapper(name))
            return g_strdup_printf("%s(%s)", name, compiler);
        g_autofree char *found = compiler_in(name);
        /* Whatever started the build has no part in it. */
        if (!found && !words_contain("collect2 ccache sh bash ld", name))
            break;
        compiler = compiler ? compiler : g_steal_pointer(&found);
    }
    return g_steal_pointer(&compiler);
}

char *user_name_of_self(void)
{
    const struct passwd *own = getpwuid(getuid());
    return own ? g_strdup(own->pw_name) : g_strdup_printf("_user_%u", (unsigned)getuid());
}
