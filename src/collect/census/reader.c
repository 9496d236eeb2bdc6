#include "collect/census/reader.h"

#include "base/files.h"
#include "base/order.h"
#include "base/text.h"
#include "base/times.h"
#include "collect/census/mappings.h"
#include "collect/children.h"
#include "software/packages.h"
#include "software/stamp.h"
#include "software/toolchain.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define NOBODY 65534
/* For this long, packages' metadata is taken not to change. */
#define FINDER_LIFE_MS (10 * SECOND_MS)
/* The answer to a whole question must fit a helper's limit. */
#define LONGEST_FACT (256 << 10)

struct wanted_file {
    guchar role;
    gint64 pid;
    guint64 inode, known_version;
    const char *path;
    /* Where it was found: */
    char *root;
    int handle; /* which outlasts the process that led to it */
    struct stat status;
};

static bool is_at(struct wanted_file *file, const char *root, const char *path)
{
    g_auto(FileDescriptor) handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, &file->status) != 0 ||
        (file->inode && file->status.st_ino != file->inode))
        return false;
    file->root = g_strdup(root);
    file->handle = handle;
    handle = -1;
    return true;
}

/* While the process lives, the kernel leads to its own view of the files, and to a program that is deleted.
 */
static bool locate(struct wanted_file *file)
{
    g_autofree char *root = g_strdup_printf("/proc/%" PRId64 "/root", file->pid),
                    *exe = g_strdup_printf("/proc/%" PRId64 "/exe", file->pid);
    g_autofree char *mounts = g_strdup_printf("/proc/%" PRId64 "/ns/mnt", file->pid);
    g_autofree char *theirs = g_file_read_link(mounts, NULL),
                    *ours = g_file_read_link("/proc/self/ns/mnt", NULL);
    const char *view = theirs && g_strcmp0(theirs, ours) != 0 ? root : "";
    g_autofree char *viewed = g_strconcat(view, file->path, NULL), *running = g_file_read_link(exe, NULL);
    if (file->role == FILE_PYTHON_PATH) {
        /* An installation changes the directory that has the package. */
        g_autofree char *site = g_path_get_dirname(viewed);
        return is_at(file, view, site);
    }
    return (running && cursor_equals(path_undeleted(running), file->path) && is_at(file, view, exe)) ||
           is_at(file, view, viewed) || is_at(file, "", file->path);
}

/* The mount point of the file system, as the process's own table has it. */
static char *mount_point_of(const struct wanted_file *file)
{
    g_autofree char *table = *file->root ? g_strdup_printf("/proc/%" PRId64 "/mountinfo", file->pid)
                                         : g_strdup("/proc/self/mountinfo"),
                    *text = NULL;
    char *longest = NULL;
    g_file_get_contents(table, &text, NULL, NULL);
    FOR_EACH_ITEM (line, text) {
        for (int i = 0; i < 4; i++)
            cursor_until(&line, ' ');
        struct cursor field = cursor_until(&line, ' ');
        g_autofree char *escaped = g_strndup(field.at, cursor_left(field)), *point = g_strcompress(escaped);
        size_t length = strlen(point);
        if (g_str_has_prefix(file->path, point) && (length == 1 || file->path[length] == '/') &&
            (!longest || length > strlen(longest))) {
            g_free(longest);
            longest = g_steal_pointer(&point);
        }
    }
    return longest;
}

static void read_binary(const struct wanted_file *file, char *facts[FILE_FACTS])
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file->handle);
    g_auto(FileDescriptor) fd = regular_file_open(path);
    g_autoptr(ElfFile) elf = elf_file_open(fd);
    if (!elf || elf_file_is_archive(elf))
        return;
    g_auto(Build) build = {0};
    stamp_read(elf, &build, NULL);
    g_autoptr(GPtrArray) archives = list_new();
    FOR_EACH_ITEM (name, build.parts[BUILD_LIBRARIES])
        if (text_matches(cursor_of("*.a"), name))
            list_add(archives, name);
    facts[FACT_BINARY_ID] = elf_file_id(elf);
    facts[FACT_COMPILER] = toolchain_compiler(elf, build.parts[BUILD_COMPILER]);
    facts[FACT_LANGUAGE] = g_strdup(toolchain_language(elf));
    facts[FACT_ARCHIVES] = list_join(archives);
    facts[FACT_BUILD_ID] = g_steal_pointer(&build.parts[BUILD_ID]);
    facts[FACT_FUNCTIONS] = g_steal_pointer(&build.parts[BUILD_FUNCTIONS]);
    facts[FACT_BUILDER] = g_steal_pointer(&build.user);
}

static struct package_finder *current_finder(void)
{
    static struct package_finder *finder;
    static int64_t made_ms;
    if (!finder || time_monotonic() - made_ms > FINDER_LIFE_MS) {
        package_finder_free(finder);
        finder = package_finder_new();
        made_ms = time_monotonic();
    }
    return finder;
}

static void read_facts(const struct wanted_file *file, char *facts[FILE_FACTS])
{
    g_autoptr(GPtrArray) packages = list_new();
    /* The kernel tells real paths, and a hook those that the loader was given. */
    if (file->role == FILE_LIBRARY && !file->inode && !*file->root)
        facts[FACT_REAL_PATH] = realpath(file->path, NULL);
    const struct package_search search = {current_finder(), file->root,
                                          facts[FACT_REAL_PATH] ? facts[FACT_REAL_PATH] : file->path};
    (file->role == FILE_PYTHON_PATH ? packages_of_python_path : packages_of_file)(&search, packages);
    facts[FACT_PACKAGES] = list_join(packages);
    if (file->role == FILE_PROGRAM || file->role == FILE_SCRIPT)
        facts[FACT_FILE_SYSTEM] = mount_point_of(file);
    if (file->role == FILE_PROGRAM)
        read_binary(file, facts);
}

static void answer_for(struct wanted_file *file, GVariantBuilder *answers)
{
    char *facts[FILE_FACTS] = {0};
    const char *texts[FILE_FACTS + 1] = {0};
    const struct stat *status = &file->status;
    bool is_there = locate(file);
    uint64_t version =
        is_there
            ? hash_step(hash_step(status->st_ino, (uint64_t)status->st_size),
                        (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec) |
                  1
            : 0;
    bool is_new = is_there && version != file->known_version;
    if (is_new)
        read_facts(file, facts);
    for (int i = 0; is_new && i < FILE_FACTS; i++)
        texts[i] = facts[i] && strlen(facts[i]) <= LONGEST_FACT ? facts[i] : "";
    g_variant_builder_add(answers, "(tx^aay)", (guint64)version,
                          is_there ? (gint64)status->st_uid : (gint64)-1, texts);
    for (int i = 0; i < FILE_FACTS; i++)
        g_free(facts[i]);
    g_free(file->root);
    if (is_there)
        close(file->handle);
}

bool reader_answer(void *context, const struct question *question, GByteArray *answer)
{
    (void)context;
    g_autoptr(GVariant) files = g_variant_ref_sink(g_variant_new_from_data(
        G_VARIANT_TYPE(READER_QUESTION), question->data, question->length, FALSE, NULL, NULL));
    GVariantBuilder answers;
    g_variant_builder_init(&answers, G_VARIANT_TYPE(READER_ANSWER));
    for (gsize i = 0; i < g_variant_n_children(files); i++) {
        struct wanted_file file = {0};
        g_variant_get_child(files, i, "(yxtt^&ay)", &file.role, &file.pid, &file.inode, &file.known_version,
                            &file.path);
        answer_for(&file, &answers);
    }
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_builder_end(&answers));
    return g_byte_array_append(answer, g_variant_get_data(all), (guint)g_variant_get_size(all));
}

/* Only the effective uid is the user's, so that they cannot signal or trace us. Root's files are read as
 * nobody. */
static bool become(int64_t uid, int64_t gid, struct cursor list)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
    for (int64_t group = 0; uid != 0 && (cursor_skip_blanks(&list), cursor_natural(&list, &group));)
        g_array_append_vals(groups, &(gid_t){(gid_t)group}, 1);
    bool was_root = geteuid() == 0;
    bool has_become = setgroups(groups->len, (const gid_t *)(void *)groups->data) == 0 &&
                      setresgid(NOBODY, uid ? (gid_t)gid : NOBODY, NOBODY) == 0 &&
                      setresuid(NOBODY, uid ? (uid_t)uid : NOBODY, NOBODY) == 0;
    child_drop_capabilities();
    prctl(PR_SET_DUMPABLE, 0);
    return has_become || !was_root;
}

void reader_main(char **words)
{
    int64_t uid = 0, gid = 0;
    if (g_strv_length(words) != 3 || !parse_natural(cursor_of(words[0]), &uid) ||
        !parse_natural(cursor_of(words[1]), &gid) || !become(uid, gid, cursor_of(words[2])))
        _exit(1);
    helper_serve(reader_answer, NULL, STDIN_FILENO);
}
