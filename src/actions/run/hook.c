#include "actions/run/hook.h"

#include "base/files.h"
#include "collect/events/notes.h"

#include <unistd.h>

#define HOOK_NAME "libjobsight-hook.so"

/* Beside the program in a build, and in ../lib/jobsight once it is installed. */
static char *hook_path(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL),
                    *directory = g_path_get_dirname(self ? self : "");
    g_autofree char *beside = g_build_filename(directory, HOOK_NAME, NULL);
    return access(beside, F_OK) == 0 ? g_steal_pointer(&beside)
                                     : path_tidy(directory, "../lib/jobsight/" HOOK_NAME);
}

bool hook_prepare(const struct request *request)
{
    const char *preloaded = g_getenv("LD_PRELOAD");
    bool is_wanted = request->settings->software && request->settings->notes;
    if (!is_wanted || (preloaded && strstr(preloaded, HOOK_NAME)) || !options_flag(request->options, "hook"))
        return is_wanted && preloaded && strstr(preloaded, HOOK_NAME);
    g_autofree char *hook = hook_path();
    /* The loader would split such a path, and complain in every program. */
    if (access(hook, R_OK) != 0 || strpbrk(hook, " :")) {
        warn_user(request->warner,
                  "the command runs without the hook: %s is missing, or has a blank or a colon", hook);
        return false;
    }
    g_autofree char *all =
        g_strconcat(preloaded ? preloaded : "", preloaded && *preloaded ? ":" : "", hook, NULL);
    return g_setenv("LD_PRELOAD", all, TRUE);
}

int hook_listen(pid_t front)
{
    g_autofree char *address = notes_address_of_run(front);
    return notes_bind(address);
}

void hook_point_at(pid_t front)
{
    g_autofree char *address = notes_address_of_run(front);
    g_setenv(NOTE_RUN_VARIABLE, address, TRUE);
}
