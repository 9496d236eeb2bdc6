/*
 * A note is what a hook or the linker wrapper tells the agent or `jobsight run`: one packet on a connection
 * of its own, so that the kernel vouches for the sender. This folder runs inside users' programs. It uses
 * only the C library, and allocates nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

#define NOTE_VERSION 1
#define NOTE_MAX_BYTES (128 << 10)

/* Abstract addresses. An agent that watches named users takes the first followed by "-UID". */
#define NOTE_AGENT_ADDRESS "jobsight-notes"
/* Holds the address of a `jobsight run`. */
#define NOTE_RUN_VARIABLE "JOBSIGHT_NOTES"

struct note_head {
    int32_t version;
    int32_t parent_pid;
    int64_t time_us; /* since boot */
};

/* Items follow the head, each a tag and a text that ends in NUL. Unknown tags are passed over. */
enum note_tag {
    /* Of an exec: */
    NOTE_PROGRAM = 'X',
    NOTE_DIRECTORY = 'd',
    NOTE_ARGUMENT = 'a',
    NOTE_VARIABLE = 'v',
    NOTE_LIBRARY = 'l',
    /* Of an import: */
    NOTE_PYTHON_PATH = 'y', /* of a top-level package, or of a module without its suffix */
    NOTE_PACKAGE = 'k',     /* as in software/packages.h */
    /* Of a link: KEY=VALUE, as in software/stamp.h */
    NOTE_BUILD = 'B',
};

struct note {
    char *data;
    size_t length, size;
};

struct note note_begin(char *buffer, size_t size);
/* An item that does not fit is left out. */
void note_add(struct note *note, enum note_tag tag, const char *text, size_t length);
/* Never waits, and leaves errno as it was. True if anyone took it. */
bool note_send(const struct note *note);

/* Returns its length. */
unsigned note_address(struct sockaddr_un *address, const char *name);
