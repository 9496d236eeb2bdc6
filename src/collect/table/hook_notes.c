/* What the notes of hooks say of their senders. No note can change what is recorded of any other user's
 * process. */
#include "collect/table/private.h"

#include "software/list.h"
#include "software/setup.h"
#include "software/stamp.h"

#include <unistd.h>

/* Without events, a process that a hook told of is read again at each such part of its age, to learn of its
 * end. */
#define READINGS_PER_AGE 10

static bool is_users(struct process_table *table, const struct process *process, int64_t uid)
{
    struct process_reading reading;
    /* The pid may have passed on since the note was sent, or its process may have changed its user since it
     * was read. */
    return process->now.uid == uid ||
           (process_read(table->root, process->now.pid, NULL, &reading) == PROCESS_READ ? reading.uid == uid
                                                                                        : !process->read_us);
}

/* With events, all that are ours to watch are in the table. */
static struct process *admit_sender(struct process_table *table, const struct heard_note *note)
{
    struct process *parent = table_find(table, note->parent_pid);
    bool is_confined = table_is_of_run(table) || table->scope.cgroup;
    bool is_of_run =
        table_is_of_run(table) && (note->parent_pid == table->own_pid ||
                                   g_hash_table_contains(table->reapers, GINT_TO_POINTER(note->parent_pid)));
    struct process_reading reading;
    if (!parent && note->parent_pid && !is_confined &&
        process_read(table->root, note->parent_pid, NULL, &reading) == PROCESS_READ &&
        reading.uid == note->uid)
        parent = table_admit(table, &reading);
    parent = parent && parent->now.uid == note->uid ? parent : NULL;
    if (table->band || (is_confined && !parent && !is_of_run))
        return NULL;
    if (process_read(table->root, note->pid, NULL, &reading) == PROCESS_READ)
        return reading.uid == note->uid ? table_admit(table, &reading) : NULL;
    const char *program = heard_note_text(note, NOTE_PROGRAM);
    if (!program)
        return NULL;
    struct process *process = table_add(table, note->pid, note->time_us);
    process->now.uid = note->uid;
    process->now.gid = note->gid;
    process->now.parent_pid = process->history.first_parent_pid = parent || is_of_run ? note->parent_pid : 0;
    process->end.at_us = note->time_us + 1;
    g_strlcpy(process->now.command, file_name(program), sizeof process->software.image.name);
    return process;
}

static void take_exec(struct process_table *table, struct process *process, const struct heard_note *note,
                      const char *program)
{
    struct image *image = &process->software.image;
    bool is_known = image->chain && !image->is_copy &&
                    cursor_equals(path_undeleted(program), image->chain->program->key.path.at);
    /* The kernel's word goes before a hook's. */
    if (!is_known && image->has_events)
        return;
    if (!image->has_events && (!is_known || image->is_noted)) {
        bool was_named_only = image->chain && *image->chain->program->key.path.at != '/' &&
                              g_str_has_prefix(file_name(program), image->chain->program->key.path.at);
        image->chain = was_named_only && !image->was_counted ? NULL : image->chain;
        image_replace(process, process->now.command, note->time_us);
        image_add_file(table, process, &(struct file_key){FILE_PROGRAM, .path = path_undeleted(program)});
        g_free(process->program);
        process->program = g_strdup(program);
        process->history.is_sensitive |= process_matches(process, table->policy->sensitive_programs);
    }
    g_autoptr(GString) arguments = g_string_new(NULL), variables = g_string_new(NULL);
    heard_note_gather(note, NOTE_ARGUMENT, arguments);
    heard_note_gather(note, NOTE_VARIABLE, variables);
    image->is_noted = true;
    image_set_launch(table, process, image,
                     &(struct launch_words){cursor_over(arguments->str, arguments->len),
                                            cursor_over(variables->str, variables->len),
                                            heard_note_text(note, NOTE_DIRECTORY)});
}

static void take_files(struct process_table *table, struct process *process, const struct heard_note *note,
                       enum note_tag tag, enum file_role role)
{
    g_autoptr(GString) paths = g_string_new(NULL);
    heard_note_gather(note, tag, paths);
    for (struct cursor rest = cursor_over(paths->str, paths->len); !cursor_done(rest);) {
        struct cursor path = cursor_until(&rest, '\0');
        if (role == FILE_LIBRARY   ? path_is_library(path.at)
            : role == FILE_PACKAGE ? strchr(path.at, '\t') && !strchr(path.at, '\n')
                                   : *path.at == '/')
            image_add_file(table, process, &(struct file_key){role, .path = path});
    }
}

static void take_build(struct process_table *table, const struct process *sender,
                       const struct heard_note *note, const char *text)
{
    g_auto(Build) build = {.time_ms = table->booted_at_ms + note->time_us / 1000};
    build_from_text(&build, cursor_of(text));
    if (!build.parts[BUILD_ID] || !build.parts[BUILD_PATH] || (sender && sender->history.is_sensitive) ||
        policy_hides_user(table->policy, table->users, note->uid) ||
        path_matches(build.parts[BUILD_PATH], table->policy->sensitive_programs))
        return;
    build.user = g_strdup(users_name(table->users, note->uid));
    struct record record;
    build_describe(&build, &record);
    builder_add(table->software, &record);
}

void table_take_note(struct process_table *table, const struct heard_note *note)
{
    const char *program = heard_note_text(note, NOTE_PROGRAM), *build = heard_note_text(note, NOTE_BUILD);
    /* A site's own software is built by accounts below the uid floor. */
    if (!table->takes_census ||
        !(table_is_of_run(table) ? note->uid == getuid()
                                 : policy_watches(table->policy, note->uid, build != NULL)))
        return;
    struct process *process = table_find(table, note->pid);
    if (build && (process || !table->scope.cgroup))
        take_build(table, process, note, build);
    if (build || (program && *program != '/'))
        return;
    process = process ? process : admit_sender(table, note);
    if (!process || process->history.is_remnant || !is_users(table, process, note->uid))
        return;
    if (program)
        take_exec(table, process, note, program);
    if (!process->software.image.has_events)
        take_files(table, process, note, NOTE_LIBRARY, FILE_LIBRARY);
    take_files(table, process, note, NOTE_PYTHON_PATH, FILE_PYTHON_PATH);
    take_files(table, process, note, NOTE_PACKAGE, FILE_PACKAGE);
    table_queue(table, process);
}

bool table_follow_noted(struct process_table *table)
{
    bool any_is_young = false;
    FOR_EACH_PROCESS (process, table) {
        int64_t age_us = table->now_us - process->history.born_us;
        if (!process->software.image.is_noted || process->end.is_gone)
            continue;
        any_is_young |= age_us < READINGS_PER_AGE * MICRO;
        if (table->now_us - MAX(process->read_us, process->history.recorded_us) >= age_us / READINGS_PER_AGE)
            table_queue(table, process);
    }
    return any_is_young;
}
