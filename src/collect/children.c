#include "collect/children.h"

#include "collect/sysroot.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_STUCK = 2
};

/* Those that have not been waited for. */
static GHashTable *own_children;

bool child_is_ours(pid_t child)
{
    return own_children && g_hash_table_contains(own_children, GINT_TO_POINTER(child));
}

bool children_are_started(void)
{
    return own_children && g_hash_table_size(own_children) > 0;
}

bool child_reap(pid_t child)
{
    if (child_is_ours(child) && waitpid(child, NULL, WNOHANG) != 0)
        g_hash_table_remove(own_children, GINT_TO_POINTER(child));
    return !child_is_ours(child);
}

guint children_reap(GArray *given_up)
{
    for (guint i = given_up->len; i-- > 0;)
        if (child_reap(g_array_index(given_up, pid_t, i)))
            g_array_remove_index_fast(given_up, i);
    return given_up->len;
}

pid_t child_start(GArray *given_up, int kept_fd)
{
    own_children = own_children ? own_children : g_hash_table_new(NULL, NULL);
    pid_t child = children_reap(given_up) < MOST_STUCK ? fork() : -1;
    if (child >= 0)
        setpgid(child, child);
    if (child > 0)
        g_hash_table_add(own_children, GINT_TO_POINTER(child));
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_DFL);
    descriptors_keep_only(&kept_fd, 1);
    return 0;
}

void child_give_up(GArray *given_up, pid_t child)
{
    if (child_is_ours(child))
        kill(-child, SIGKILL);
    g_array_append_val(given_up, child);
}

/* The ambient ones go with the rest. */
static void clear_capabilities(void)
{
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, none);
}

void child_become(uid_t uid, gid_t gid)
{
    bool was_root = geteuid() == 0;
    /* An agent that is not root may have the capabilities for this, and would keep them through it. */
    if ((setgroups(0, NULL) != 0 || setgid(gid) != 0 || setuid(uid) != 0) && was_root)
        _exit(1);
    if (geteuid() != 0)
        clear_capabilities();
    /* A change of user clears this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void child_drop_capabilities(void)
{
    clear_capabilities();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void descriptors_keep_only(const int *kept, size_t count)
{
    g_autoptr(GArray) open_fds = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_append_vals(open_fds, (int64_t[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 3);
    sysroot_list_numbers(AT_FDCWD, "/proc/self/fd", "", open_fds);
    for (guint i = 0; i < open_fds->len; i++) {
        int fd = (int)g_array_index(open_fds, int64_t, i);
        bool keep = false;
        for (size_t k = 0; k < count; k++)
            keep = keep || kept[k] == fd;
        if (!keep)
            close(fd);
    }
    int null_fd = 0;
    do
        null_fd = open("/dev/null", O_RDWR);
    while (null_fd >= 0 && null_fd <= STDERR_FILENO);
    if (null_fd >= 0)
        close(null_fd);
}
