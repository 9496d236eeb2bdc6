/* Has the files of chains read, each user's by a reader of their own. Nothing here waits for one, unless it
 * says so. */
#pragma once

#include "collect/census/mappings.h"
#include "collect/sysroot.h"

/* A process that uses the files. */
struct file_user {
    int64_t uid, gid;
    int64_t pid, parent_pid;
};

struct readers;

/* Borrows the root. With switches_users, a reader is started as reader.h says, and otherwise it is a fork. */
struct readers *readers_new(struct sysroot *root, bool switches_users);
void readers_free(struct readers *readers);

/* Asks about the files that are new, and about a user's own that were last checked before a time on the
 * monotonic clock. */
void readers_want(struct readers *readers, struct chain *chain, const struct file_user *user,
                  int64_t stale_before_ms);
/* Takes in answers and sends questions. Returns how long it may be until the next call. */
int64_t readers_go_on(struct readers *readers);
/* Waits for all answers, at most this long. */
void readers_finish(struct readers *readers, int64_t patience_ms);
/* Whether any of a chain's files is yet to be answered for. */
bool chain_is_awaited(const struct chain *chain, int64_t uid);
/* How many readers hung or crashed. */
int64_t readers_failures(const struct readers *readers);
