/* libjobsight-hook.so: tells of the exec of each program into which it is preloaded. Nothing runs at exit. */
#include "hook/hook.h"

#include "note/note.h"
#include "note/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    EXEC_NOTE_BYTES = 16 << 10,
    /* A script is named among the first. */
    MOST_ARGUMENTS = 12,
    LONGEST_ARGUMENT = 1024,
    LONGEST_PATH = 1024,
};

static int add_library(struct dl_phdr_info *object, size_t size, void *note)
{
    (void)size;
    if (object->dlpi_name && object->dlpi_name[0] == '/')
        note_add(note, NOTE_LIBRARY, object->dlpi_name, strlen(object->dlpi_name));
    return 0;
}

static void tell_of_exec(int argc, char **argv, char **environment)
{
    char buffer[EXEC_NOTE_BYTES], path[LONGEST_PATH];
    long length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path);
    if (length <= 0 || length >= LONGEST_PATH)
        return;
    struct note note = note_begin(buffer, sizeof buffer);
    note_add(&note, NOTE_PROGRAM, path, (size_t)length);
    path[length] = '\0';
    python_watch_imports(path, argc, argv);

    length = argc > 1 ? syscall(SYS_getcwd, path, sizeof path) : 0;
    if (length > 0)
        note_add(&note, NOTE_DIRECTORY, path, (size_t)length - 1);
    for (int i = 0; i < argc && i < MOST_ARGUMENTS && argv[i]; i++) {
        size_t bytes = strlen(argv[i]);
        note_add(&note, NOTE_ARGUMENT, argv[i], bytes < LONGEST_ARGUMENT ? bytes : LONGEST_ARGUMENT);
    }
    for (; environment && *environment; environment++)
        if (variable_of(*environment, SIZE_MAX))
            note_add(&note, NOTE_VARIABLE, *environment, strlen(*environment));
    dl_iterate_phdr(add_library, &note);
    note_send(&note);
}

extern __attribute__((weak, visibility("default"))) const char *gnu_get_libc_version(void);

/* glibc gives a constructor the arguments of main(). musl loads us too, and gives it none. */
__attribute__((constructor)) static void begin(int argc, char **argv, char **environment)
{
    int errnum = errno;
    if (gnu_get_libc_version && !getauxval(AT_SECURE))
        tell_of_exec(argc, argv, environment);
    errno = errnum;
}

void jobsight_hook_package(const char *line)
{
    char buffer[2 * LONGEST_PATH];
    struct note note = note_begin(buffer, sizeof buffer);
    note_add(&note, NOTE_PACKAGE, line, strlen(line));
    note_send(&note);
}

void jobsight_hook_packages(char *const *lines, const int *count)
{
    for (int i = 0; i < *count; i++)
        jobsight_hook_package(lines[i]);
}
