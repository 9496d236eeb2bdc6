/* The metrics that cost a reading of their own, and are taken only if the settings ask for them. */
#pragma once

#include "collect/details.h"
#include "model/record.h"

void process_extras_read(struct process *process, struct sysroot *root, struct details *details,
                         unsigned wanted);
/* Adds those, and the wanted ones of its ordinary reading. */
void process_extras_record(const struct process *process, unsigned wanted, struct record *record);

typedef void file_change_handler(void *context, const struct process *process, const char *path,
                                 const char *change);

/* Tells what it has opened, closed or seen deleted since the last call. One that has gone has closed all. */
void process_extras_follow_files(struct process *process, struct details *details,
                                 const struct detail_settings *settings, file_change_handler *handler,
                                 void *context);

void process_extras_free(struct process_extras *extras);
/* May be UNKNOWN. */
int64_t process_runnable_threads(const struct process *process);
