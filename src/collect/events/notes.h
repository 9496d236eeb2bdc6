/* Takes in the notes of hooks and of the linker wrapper. Their texts are the sender's word, and the ids the
 * kernel's. */
#pragma once

#include "base/cursor.h"
#include "note/note.h"

#include <glib.h>

struct heard_note {
    int64_t time_us; /* since boot */
    int64_t pid, uid, gid;
    int64_t parent_pid; /* as it claims */
    GBytes *items;
};

/* The texts of the items with a tag, each ending in NUL. */
void heard_note_gather(const struct heard_note *note, enum note_tag tag, GString *texts);
/* The first, or NULL. */
const char *heard_note_text(const struct heard_note *note, enum note_tag tag);
/* False if the packet is no note. */
bool heard_note_parse(struct heard_note *note, const char *packet, size_t length);

/* A descriptor that listens at an abstract address, or -1. */
int notes_bind(const char *name);
/* The address of a `jobsight run`, by the pid that names it. The caller frees it. */
char *notes_address_of_run(int64_t pid);

struct notes;

/* Takes the descriptors (int). NULL if there are none. */
struct notes *notes_new(GArray *listeners);
void notes_free(struct notes *notes);
/* Readable when a note waits. */
int notes_fd(const struct notes *notes);

/* A new array of struct heard_note, in the order of time. */
GArray *notes_drain(struct notes *notes);
/* Whether the last drain found so many that the next must come soon. */
bool notes_are_many(const struct notes *notes);
/* How many were malformed, or beyond a user's limit. */
int64_t notes_refused(const struct notes *notes);
