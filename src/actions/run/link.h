/*
 * `jobsight run` is three processes. The front is the one that the user started: it passes on signals and
 * ends as the command did. Its child, the recorder, is the command's parent and adopts its orphans. So the
 * recorder can fail without harm to the command, and can stay on for processes that outlive it. This is how
 * the two talk.
 */
#pragma once

#include "collect/children.h"

#include "base/error.h"

#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>

enum message_kind {
    /* To the recorder */
    MESSAGE_SIGNAL,
    /* To the front */
    MESSAGE_STARTED, /* the number is the command's pid */
    MESSAGE_STOPPED, /* by this signal */
    MESSAGE_CONTINUED,
    MESSAGE_EXITED, /* with this wait status */
    MESSAGE_WARNING,
    MESSAGE_REPORT,
    MESSAGE_STAYING, /* the recorder goes on alone */
};

#define MESSAGE_TEXT_BYTES 16384

struct message {
    enum message_kind kind;
    int number;
    char text[MESSAGE_TEXT_BYTES];
};

/* Both ends are above the standard descriptors, and close on exec. */
bool link_open(int ends[2]);
/* An end that is yet to be bound or connected, and never blocks. */
int link_socket(void);
/* The process that made the other end, or 0 if that is another user's. */
pid_t link_peer(int link);
/* text may be NULL. The other side may have gone, which is no error. */
void link_send(int link, enum message_kind kind, int number, const char *text);
/* False when the other side has gone. */
bool link_receive(int link, struct message *message);

/* How to start the command, so that it finds all as the front did. */
struct launch {
    char **command;
    sigset_t signal_mask;
    struct sigaction on_child;
};

/* Blocks all signals, to be read from a signalfd, and notes what to restore. */
void launch_prepare(struct launch *launch, char **command);
/* Returns errno, if it returns. */
int launch_exec(const struct launch *launch);
/* Says why the command did not start, and returns the wait status that a shell would give. */
int launch_failure(const struct launch *launch, int errnum, char **message);

/* Reads all signals. Negative on failure. */
int signals_open(void);
