/* Whether the user of a service, who owns its store, can use the files that the settings name for it. */
#include "actions/doctor/checkup.h"

#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

static bool become_owner(const struct stat *store)
{
    const struct passwd *user = getpwuid(store->st_uid);
    gid_t group = user ? user->pw_gid : store->st_gid;
    return (user ? initgroups(user->pw_name, group) : setgroups(0, NULL)) == 0 && setgid(group) == 0 &&
           setuid(store->st_uid) == 0;
}

/* A child tries it, since only the kernel knows what all directories and ACLs on the way allow. */
static bool is_closed_to_owner(const struct stat *store, const char *path, int use)
{
    pid_t child = fork();
    if (child == 0)
        _exit((getuid() == store->st_uid || become_owner(store)) && access(path, use) != 0 &&
              errno == EACCES);
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status);
}

static void check_files(struct checkup *checkup, const struct stat *store, const char *service,
                        const char *const *paths)
{
    for (; *paths; paths++)
        if (**paths && is_closed_to_owner(store, *paths, R_OK))
            checkup_flag(checkup, VERDICT_FAULT, "Settings",
                         MEND("Run chgrp %u and chmod g+r on it, and see that this group may enter its "
                              "directories.",
                              (unsigned)store->st_gid),
                         "The %s's user cannot read %s", service, *paths);
}

void check_servers_files(struct checkup *checkup, const struct stat *store)
{
    const struct settings *settings = checkup->request->settings;
    check_files(checkup, store, "server",
                (const char *const[]){settings->certificate, settings->key, settings->smtp_login,
                                      settings->kafka_properties, NULL});
    const char *log = settings->access_log;
    g_autofree char *written = access(log, F_OK) == 0 ? g_strdup(log) : g_path_get_dirname(log);
    if (*log && is_closed_to_owner(store, written, W_OK))
        checkup_flag(checkup, VERDICT_FAULT, "Settings", MEND("Run chown %u on it.", (unsigned)store->st_uid),
                     "The server's user cannot write to %s, so staff are shown nobody else's data", written);
}

void check_shippers_files(struct checkup *checkup, const struct stat *store)
{
    g_autofree char *token = settings_node_token_path();
    check_files(checkup, store, "shipper",
                (const char *const[]){token, checkup->request->settings->ca_file, NULL});
}
