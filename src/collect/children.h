/* Child processes of our own that may hang. One that cannot be killed at once is left to end, and counted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Like fork(), for a child that leads a process group, dies with us, has no signal blocked and no descriptor
 * but the one. Fails while too many of those that were given up (pid_t) are still there.
 */
pid_t child_start(GArray *given_up, int kept_fd);
/* Kills it and its process group. */
void child_give_up(GArray *given_up, pid_t child);
/* Whether it was started here, and has not been waited for. */
bool child_is_ours(pid_t child);
bool children_are_started(void);
/* Waits for one of those, if it has ended. True if it is gone. */
bool child_reap(pid_t child);
/* The same for those that were given up. Returns how many are left. */
guint children_reap(GArray *given_up);
void child_drop_capabilities(void);
/* If we may. For root, a failure ends the child. Any other user is left with no capabilities. */
void child_become(uid_t uid, gid_t gid);

/*
 * Lets go of the command's descriptors, so that its pipes close when it closes them. The standard ones are
 * then /dev/null, unless they are kept.
 */
void descriptors_keep_only(const int *kept, size_t count);
