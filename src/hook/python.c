/* Tells of Python's imports, from an audit hook. That needs no Python file, so -I and -S do not turn it off.
 */
#include "hook/hook.h"
#include "note/note.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/types.h>

/* These are null in any other program. */
#define FROM_PYTHON extern __attribute__((weak, visibility("default")))
FROM_PYTHON int PySys_AddAuditHook(int (*hook)(const char *event, void *arguments, void *context),
                                   void *context);
FROM_PYTHON void *PyTuple_GetItem(void *tuple, ssize_t index);
FROM_PYTHON const char *PyUnicode_AsUTF8(void *text);
FROM_PYTHON void PyErr_Clear(void);

enum {
    TOLD_SLOTS = 2048,
    LONGEST_PATH = 1024,
};

/* TOLD_SLOTS hashes of the paths that were told of. Threads that race here only tell of one twice. As a
 * static array it would cost every exec a mapping. */
static uint64_t *told;
static const char *cache_prefix; /* may be NULL */

static uint64_t hash_byte(uint64_t hash, char byte)
{
    return (hash ^ (unsigned char)byte) * UINT64_C(0x100000001b3) + 1;
}

/* Its slot or a free one; NULL once all are taken. */
static uint64_t *slot_of(uint64_t hash)
{
    for (size_t i = 0; i < TOLD_SLOTS; i++) {
        uint64_t *slot = &told[((hash >> 32) + i) % TOLD_SLOTS],
                 held = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (held == hash || held == 0)
            return slot;
    }
    return NULL;
}

/* What lies below a package that was told of is part of it. */
static void tell_once(enum note_tag tag, const char *path, size_t length)
{
    uint64_t hash = 1, *slot = NULL;
    for (size_t i = 0; i < length; i++) {
        hash = hash_byte(hash, path[i]);
        if ((i + 1 == length || (path[i + 1] == '/' && tag == NOTE_PYTHON_PATH)) &&
            (!(slot = slot_of(hash)) || __atomic_load_n(slot, __ATOMIC_RELAXED) == hash))
            return;
    }
    if (!slot)
        return;
    __atomic_store_n(slot, hash, __ATOMIC_RELAXED);
    char buffer[2 * LONGEST_PATH];
    struct note note = note_begin(buffer, sizeof buffer);
    note_add(&note, tag, path, length);
    note_send(&note);
}

static const char *after_site_directory(const char *path)
{
    const char *found = strstr(path, "/site-packages/");
    found = found ? found : strstr(path, "/dist-packages/");
    return found ? found + strlen("/site-packages/") : NULL;
}

static bool is_standard(const char *path)
{
    return !after_site_directory(path) && (strstr(path, "/lib/python3") || strstr(path, "/lib64/python3"));
}

/* An import looks for DIRECTORY/__pycache__/NAME.TAG.pyc first, or for PREFIX/DIRECTORY/NAME.TAG.pyc. A
 * program that reads sources as data does not. */
static void take_opened(const char *path)
{
    size_t length = strlen(path);
    if (length >= LONGEST_PATH || path[0] != '/' || length < strlen("/.pyc") ||
        strcmp(path + length - strlen(".pyc"), ".pyc") != 0)
        return;
    const char *name = strrchr(path, '/'), *end = strstr(path, "/__pycache__/");
    if (!end && cache_prefix && strncmp(path, cache_prefix, strlen(cache_prefix)) == 0) {
        path += strlen(cache_prefix);
        path -= *path != '/';
        end = name;
    }
    if (!end || end < path || is_standard(path))
        return;
    const char *top = after_site_directory(path);
    bool is_in_package = top && top < end;
    char module[LONGEST_PATH];
    length = 0;
    for (const char *at = path; at < (is_in_package ? strchr(top, '/') : end); at++)
        module[length++] = *at;
    for (const char *at = name;
         !is_in_package && *at != '.' && strncmp(name, "/__init__.", strlen("/__init__.")) != 0; at++)
        module[length++] = *at;
    /* Those that begin with "_" are what .pth files load into every interpreter. */
    if (!top || (is_in_package ? top : name + 1)[0] != '_')
        tell_once(NOTE_PYTHON_PATH, module, length);
}

static int audit(const char *event, void *arguments, void *unused)
{
    (void)unused;
    bool is_open = strcmp(event, "open") == 0;
    if (!is_open && strcmp(event, "import") != 0)
        return 0;
    int errnum = errno;
    /* Only the import of a compiled module names a file. */
    void *item = PyTuple_GetItem(arguments, is_open ? 0 : 1);
    const char *path = item ? PyUnicode_AsUTF8(item) : NULL;
    if (!path)
        PyErr_Clear();
    else if (is_open)
        take_opened(path);
    else if (path[0] == '/' && !is_standard(path))
        tell_once(NOTE_LIBRARY, path, strlen(path));
    errno = errnum;
    return 0;
}

/* At exit Python frees the hook's entry with the allocator that it has then, which must be the one it has
 * now. */
static bool may_change_allocator(const char *program, int argc, char **argv)
{
    for (int i = 1; i < argc && argv[i]; i++) {
        const char *option = argv[i][0] == '-' ? strchr(argv[i], 'X') : NULL;
        const char *value = option && !option[1] ? argv[i + 1] : option ? option + 1 : NULL;
        if (value && strncmp(value, "dev", strlen("dev")) == 0)
            return true;
    }
    const char *name = strrchr(program, '/');
    return getenv("PYTHONMALLOC") || getenv("PYTHONDEVMODE") || !name || !strstr(name, "python");
}

void python_watch_imports(const char *program, int argc, char **argv)
{
    /* A hook that is loaded into a running interpreter would call it without its lock. */
    FROM_PYTHON int Py_IsInitialized(void);
    if (PySys_AddAuditHook && PyTuple_GetItem && PyUnicode_AsUTF8 && PyErr_Clear && Py_IsInitialized &&
        !Py_IsInitialized() && !may_change_allocator(program, argc, argv) &&
        (told = mmap(NULL, TOLD_SLOTS * sizeof *told, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                     0)) != MAP_FAILED) {
        const char *prefix = getenv("PYTHONPYCACHEPREFIX");
        cache_prefix = prefix && *prefix == '/' ? prefix : NULL;
        PySys_AddAuditHook(audit, NULL);
    }
}
