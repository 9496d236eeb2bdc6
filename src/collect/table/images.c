/* Follows the programs that each process runs, and what they load. */
#include "collect/table/private.h"

#include "collect/job_rule.h"
#include "software/interpreter.h"
#include "software/list.h"
#include "software/setup.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

/* A process that goes on calling exec must not fill memory between two drains. */
#define MOST_EARLIER_IMAGES 1024

void image_begin(struct process *process, const struct process *parent, int64_t time_us)
{
    struct image *image = &process->software.image;
    if (!parent || image->chain)
        return;
    const struct image *original = &parent->software.image;
    *image = (struct image){.chain = original->chain,
                            .launch = original->launch,
                            .from_us = time_us,
                            .changed_us = time_us,
                            .rank = original->rank,
                            .is_copy = true,
                            .is_task = original->is_task,
                            .has_events = original->has_events};
}

void image_replace(struct process *process, const char *name, int64_t time_us)
{
    struct image *image = &process->software.image, *left = image->earlier;
    guint count = 0;
    for (const struct image *earlier = left; earlier; earlier = earlier->earlier)
        count++;
    if (image->chain && count < MOST_EARLIER_IMAGES) {
        *(left = g_new(struct image, 1)) = *image;
        left->until_us = MAX(time_us, image->from_us + 1);
    }
    *image = (struct image){.earlier = left, .from_us = time_us, .changed_us = time_us};
    g_strlcpy(image->name, name, sizeof image->name);
}

void image_forget_earlier(struct process *process)
{
    for (struct image *image = g_steal_pointer(&process->software.image.earlier), *next = NULL; image;
         image = next) {
        next = image->earlier;
        g_free(image);
    }
}

bool image_add_file(struct process_table *table, struct process *process, const struct file_key *key)
{
    struct image *image = &process->software.image;
    struct chain *before = image->chain;
    if (!table->takes_census || (key->role != FILE_PROGRAM && !before))
        return false;
    image->chain = mappings_extend(table->census->mappings, key->role == FILE_PROGRAM ? NULL : before, key);
    image->changed_us = image->chain == before ? image->changed_us : table->now_us;
    return image->chain != before;
}

static void read_mappings(struct process_table *table, struct process *process)
{
    struct image *image = &process->software.image;
    struct cursor text;
    if (image->has_events || process->end.is_gone || process->now.library_kib <= 0 ||
        process->now.library_kib == image->library_kib)
        return;
    image->library_kib = process->now.library_kib;
    if (!details_read(table->details, process->now.pid, "maps", &text))
        return;
    g_autoptr(GString) path = g_string_new(NULL);
    while (!cursor_done(text)) {
        struct cursor line = cursor_until(&text, '\n');
        int64_t inode = 0;
        cursor_until(&line, ' ');
        struct cursor access = cursor_until(&line, ' ');
        cursor_until(&line, ' ');
        cursor_until(&line, ' ');
        if (!memchr(access.at, 'x', cursor_left(access)) || !cursor_natural(&line, &inode))
            continue;
        cursor_skip_blanks(&line);
        g_string_append_len(g_string_truncate(path, 0), line.at, (gssize)cursor_left(line));
        g_string_truncate(path, cursor_left(path_undeleted(path->str)));
        if (path_is_library(path->str))
            image_add_file(table, process,
                           &(struct file_key){FILE_LIBRARY, (uint64_t)inode, 0, cursor_of(path->str)});
    }
}

static const char *program_of(const struct image *image)
{
    return image && image->chain ? image->chain->program->key.path.at : "";
}

/* Without events, an exec shows as another program, or as a copy that is one no more. */
static void find_program(struct process_table *table, struct process *process)
{
    struct image *image = &process->software.image;
    const char *known = program_of(image);
    struct cursor path =
        process->program ? path_undeleted(process->program) : cursor_of(process->now.command);
    bool is_copy = process->now.forked_without_exec;
    if (image->chain && !image->has_events && !process->end.is_gone &&
        ((image->is_copy && !is_copy) ||
         ((process->program || *known != '/') && !cursor_equals(path, known))))
        image_replace(process, process->now.command,
                      image->is_copy && !image->was_counted ? image->from_us : table->now_us);
    if (image->chain || cursor_done(path))
        return;
    image->is_copy = is_copy;
    image_add_file(table, process, &(struct file_key){FILE_PROGRAM, .path = path});
}

static char *container_after(struct process_table *table, const struct process *process,
                             const struct image *before, bool is_alive)
{
    const char *runtime = launch_runtime_of(program_of(before)), *label = process->placement.job.name;
    struct cursor mounts;
    if (before && before->launch && before->launch->container)
        return g_strdup(before->launch->container);
    if (!runtime)
        return !process->placement.in_container ? NULL
               : strchr(label, ':')             ? g_strndup(label, strcspn(label, ":"))
                                                : g_strdup("container");
    g_autofree char *source = is_alive && details_read(table->details, process->now.pid, "mountinfo", &mounts)
                                  ? launch_root_source(mounts)
                                  : NULL;
    return source ? g_strconcat(runtime, ":", source, NULL) : g_strdup(runtime);
}

/* An interpreter that the kernel starts for a script has that script's name. */
static const char *script_by_name(const struct image *image, const struct image *earlier)
{
    const struct image *named = earlier && strcmp(file_name(program_of(earlier)), "env") == 0 &&
                                        !earlier->is_copy && strcmp(earlier->name, "env") != 0
                                    ? earlier
                                    : image;
    return interpreter_of(program_of(image)) && *named->name && !interpreter_of(named->name) &&
                   !g_str_has_prefix(file_name(program_of(image)), named->name)
               ? named->name
               : NULL;
}

/* The image in which it began: the one that it replaced, or its parent's. May be NULL. */
static const struct image *predecessor(const struct image *image, const struct process *parent)
{
    return image->earlier && image->earlier->launch  ? image->earlier
           : parent && parent->software.image.launch ? &parent->software.image
                                                     : image->earlier;
}

static bool is_same_rank(const struct image *image, const struct image *other)
{
    return other->launch && other->launch->tasks == image->launch->tasks &&
           other->launch->launcher == image->launch->launcher && other->rank == image->rank;
}

/* A rank's orphan has its variables, and passes to init or to the launcher. */
static bool is_orphan_of_rank(struct process_table *table, const struct process *process,
                              const struct image *image)
{
    FOR_EACH_PROCESS (other, table)
        if (other != process && other->now.parent_pid == process->now.parent_pid && !other->end.is_gone &&
            other->software.image.is_task && !other->software.image.is_copy &&
            other->history.born_us <= process->history.born_us && is_same_rank(image, &other->software.image))
            return true;
    return process->now.parent_pid == 1 && process->history.first_parent_pid == 1;
}

static bool is_task(struct process_table *table, const struct process *process, const struct process *parent,
                    const struct image *image)
{
    const struct image *earlier = image->earlier;
    if (earlier && !earlier->is_copy && is_same_rank(image, earlier))
        return earlier->is_task;
    /* A recorder stands between a launcher and the rank that it was to start. */
    return (!parent || run_of_recorder(&parent->now).root || !is_same_rank(image, &parent->software.image)) &&
           !is_orphan_of_rank(table, process, image);
}

static void add_script_file(struct process_table *table, struct image *image)
{
    const char *script = image->launch->script;
    if (script && *script == '/' && program_name(program_of(image), script) == file_name(script))
        image->chain = mappings_extend(table->census->mappings, image->chain,
                                       &(struct file_key){FILE_SCRIPT, .path = cursor_of(script)});
}

void image_set_launch(struct process_table *table, struct process *process, struct image *image,
                      const struct launch_words *words)
{
    const struct process *parent = table_find_parent(table, process, process->history.first_parent_pid);
    const struct image *before = predecessor(image, parent);
    bool is_alive = !image->until_us && !process->end.is_gone;
    g_auto(LaunchFacts) own = {0};
    struct launch_facts launch = {0};
    if (words->variables.at) {
        image->rank =
            launch_read_variables(&own, words->variables, table->policy->settings->environment.drop);
        launch = own;
    } else if (before && before->launch) {
        launch = *before->launch;
        image->rank = before->rank;
    }
    g_autofree char *script = words->arguments.at
                                  ? launch_find_script(program_of(image), words->arguments, words->directory)
                                  : g_strdup(script_by_name(image, image->earlier));
    g_autofree char *container = launch.container ? NULL : container_after(table, process, before, is_alive);
    launch.script = script;
    launch.container = launch.container ? launch.container : container;
    image->launch = launches_intern(table->census->launches, &launch);
    image->is_task = launch.tasks > 1 && is_task(table, process, parent, image);
    process->history.is_sensitive |= script && path_matches(script, table->policy->sensitive_programs);
    add_script_file(table, image);
}

static GString *read_words(struct process_table *table, const struct process *process, const char *name)
{
    struct cursor text;
    return details_read(table->details, process->now.pid, name, &text)
               ? g_string_new_len(text.at, (gssize)cursor_left(text))
               : NULL;
}

static struct cursor words_of(const GString *text)
{
    return text ? cursor_over(text->str, text->len) : (struct cursor){0};
}

/* An exec of which we have yet to hear would make one of the next program's arguments pass for a script. */
static bool has_left_interpreter(const struct process_table *table, const struct process *process)
{
    const struct interpreter *known = interpreter_of(program_of(&process->software.image));
    if (!known || !process->program || !table->root->live)
        return false;
    g_autofree char *program = process_read_program(table->root, process->now.pid);
    if (!program)
        return errno != EACCES;
    program[cursor_left(path_undeleted(program))] = '\0';
    return interpreter_of(program) != known;
}

/* False in the middle of an exec, when there is nothing to read yet. */
static bool read_launch(struct process_table *table, struct process *process)
{
    g_autoptr(GString) arguments = read_words(table, process, "cmdline");
    if (arguments && (arguments->len == 0 || has_left_interpreter(table, process)))
        return false;
    g_autoptr(GString) environment = read_words(table, process, "environ");
    g_autofree char *link = g_strdup_printf("%" PRId64 "/cwd", process->now.pid);
    char directory[PATH_MAX + 1] = "";
    (void)!readlinkat(table->root->proc_fd, link, directory, PATH_MAX);
    image_set_launch(
        table, process, &process->software.image,
        &(struct launch_words){words_of(arguments), words_of(environment), *directory ? directory : NULL});
    return true;
}

/* What was not read in time has the variables of whoever started it. The oldest goes first. */
static void guess_launch(struct process_table *table, struct process *process, struct image *image)
{
    if (image->earlier)
        guess_launch(table, process, image->earlier);
    if (image->launch || !image->chain)
        return;
    const struct process *parent = table_find_parent(table, process, process->history.first_parent_pid);
    const struct image *original = image->is_copy && parent ? &parent->software.image : NULL;
    bool is_command = table_is_of_run(table) && process->now.pid == table->scope.run.root &&
                      !image->is_copy && (!image->earlier || image->earlier->is_copy);
    if (original && original->launch && strcmp(program_of(original), program_of(image)) == 0) {
        image->launch = original->launch;
        image->rank = original->rank;
        image->is_task = original->is_task;
        if (!image->has_events && image->chain->length == 1)
            image->chain = original->chain;
        add_script_file(table, image);
        return;
    }
    image_set_launch(table, process, image,
                     is_command && table->scope.command ? table->scope.command : &(struct launch_words){0});
}

void image_complete(struct process_table *table, struct process *process)
{
    struct image *image = &process->software.image;
    find_program(table, process);
    if (image->earlier)
        guess_launch(table, process, image->earlier);
    bool is_alive = !process->end.is_gone && process->now.state != 'Z' && !process->now.is_exiting;
    bool has_parent = table_find_parent(table, process, process->history.first_parent_pid) != NULL;
    if (!image->launch && image->chain &&
        !(is_alive && !(image->is_copy && has_parent) &&
          (read_launch(table, process) || process->is_in_exec || table->now_us - image->changed_us < MICRO)))
        guess_launch(table, process, image);
    if (image->chain)
        read_mappings(table, process);
    if (image->chain && !process->history.is_sensitive)
        readers_want(table->census->readers, image->chain,
                     &(struct file_user){process->history.owner.uid, process->now.gid, process->now.pid,
                                         process->now.parent_pid},
                     table->census->sampled_ms);
}
