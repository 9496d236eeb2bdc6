#include "collect/census/launch.h"

#include "base/files.h"
#include "base/order.h"
#include "base/text.h"
#include "note/variables.h"
#include "software/interpreter.h"
#include "software/list.h"

enum {
    LONGEST_MODULES = 16 << 10,
    LONGEST_NAME = 1024,
    MOST_TASKS = 1 << 24,
};

static int64_t count_in(struct cursor value)
{
    int64_t count = 0;
    return cursor_natural(&value, &count) && count <= MOST_TASKS ? count : 0;
}

static char *name_in(struct cursor value)
{
    return cursor_done(value) ? NULL : g_strndup(value.at, MIN(cursor_left(value), LONGEST_NAME));
}

static bool is_dropped(const struct variable *variable, char *const *dropped)
{
    for (; *dropped; dropped++)
        if (text_matches(cursor_of(*dropped), cursor_of(variable->name)))
            return true;
    return false;
}

int64_t launch_read_variables(struct launch_facts *launch, struct cursor entries, char *const *dropped)
{
    g_autofree struct cursor *values = g_new0(struct cursor, variable_count);
    while (!cursor_done(entries)) {
        struct cursor entry = cursor_until(&entries, '\0');
        const struct variable *variable = variable_of(entry.at, cursor_left(entry));
        if (variable && !is_dropped(variable, dropped))
            values[variable - variables] = (struct cursor){entry.at + strlen(variable->name) + 1, entry.end};
    }
    size_t first[VARIABLE_USES] = {0};
    struct cursor of[VARIABLE_USES] = {0};
    for (size_t i = variable_count; i-- > 0;) {
        if (cursor_done(values[i]))
            continue;
        first[variables[i].use] = i;
        of[variables[i].use] = values[i];
    }
    g_autoptr(GPtrArray) modules = list_new();
    for (struct cursor rest = of[VARIABLE_MODULES];
         !cursor_done(rest) && rest.at - of[VARIABLE_MODULES].at < LONGEST_MODULES;) {
        struct cursor module = cursor_until(&rest, ':');
        list_add(modules, cursor_over(module.at, MIN(cursor_left(module), LONGEST_NAME)));
    }
    launch->modules = list_join(modules);
    launch->container = name_in(of[VARIABLE_CONTAINER]);
    launch->project = name_in(of[VARIABLE_PROJECT]);
    launch->threads = count_in(of[VARIABLE_THREADS]);
    launch->cpus = count_in(of[VARIABLE_CPUS]);
    launch->cards = count_in(of[VARIABLE_CARDS]);
    launch->tasks = count_in(of[VARIABLE_TASKS]);
    launch->launcher = (int64_t)first[VARIABLE_TASKS];
    return launch->tasks ? count_in(values[first[VARIABLE_TASKS] + 1]) : 0;
}

char *launch_find_script(const char *program, struct cursor arguments, const char *directory)
{
    const struct interpreter *interpreter = interpreter_of(program);
    g_autofree char *script = interpreter ? interpreter_find_script(interpreter, arguments) : NULL;
    if (!script || strlen(script) > LONGEST_NAME || g_str_has_prefix(script, "/dev/") ||
        g_str_has_prefix(script, "/proc/"))
        return NULL;
    /* Slurm copies each job's script to a path of its own. */
    if (strcmp(file_name(script), "slurm_script") == 0)
        return g_strdup(file_name(script));
    return *script == '-' || (*script != '/' && !directory)
               ? g_steal_pointer(&script)
               : path_tidy(*script == '/' ? "" : directory, script);
}

const char *launch_runtime_of(const char *program)
{
    static const struct {
        const char *programs, *name;
    } runtimes[] = {{"bwrap", "bwrap"},
                    {"starter starter-suid", "apptainer"},
                    {"ch-run", "charliecloud"},
                    {"enroot-switchroot", "enroot"},
                    {"proot", "proot"}};
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        if (words_contain(runtimes[i].programs, file_name(program)))
            return runtimes[i].name;
    return NULL;
}

char *launch_root_source(struct cursor mounts)
{
    struct cursor source = cursor_of("/");
    while (!cursor_done(mounts)) {
        struct cursor line = cursor_until(&mounts, '\n');
        for (int i = 0; i < 3; i++)
            cursor_until(&line, ' ');
        struct cursor root = cursor_until(&line, ' ');
        source = cursor_equals(cursor_until(&line, ' '), "/") ? root : source;
    }
    /* The latter is bubblewrap's empty one. */
    g_autofree char *escaped =
        cursor_equals(source, "/") || cursor_equals(source, "/newroot") ? NULL : name_in(source);
    return escaped && !g_str_has_suffix(escaped, "\\") ? g_strcompress(escaped) : NULL;
}

void launch_facts_clear(struct launch_facts *launch)
{
    g_free(launch->script);
    g_free(launch->modules);
    g_free(launch->container);
    g_free(launch->project);
}

static void launch_free(gpointer launch)
{
    launch_facts_clear(launch);
    g_free(launch);
}

static guint launch_hash(gconstpointer launch)
{
    return (guint)((const struct launch_facts *)launch)->hash;
}

static gboolean launch_equal(gconstpointer a, gconstpointer b)
{
    const struct launch_facts *left = a, *right = b;
    return left->hash == right->hash && g_strcmp0(left->script, right->script) == 0 &&
           g_strcmp0(left->modules, right->modules) == 0 &&
           g_strcmp0(left->container, right->container) == 0 && g_strcmp0(left->project, right->project) == 0;
}

GHashTable *launches_new(void)
{
    return g_hash_table_new_full(launch_hash, launch_equal, launch_free, NULL);
}

struct launch_facts *launches_intern(GHashTable *launches, const struct launch_facts *launch)
{
    struct launch_facts copy = *launch;
    const char *const texts[] = {launch->script, launch->modules, launch->container, launch->project};
    const int64_t numbers[] = {launch->threads, launch->cpus, launch->cards, launch->tasks, launch->launcher};
    copy.hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        for (const char *at = texts[i] ? texts[i] : "";
             copy.hash = hash_step(copy.hash + 1, (unsigned char)*at), *at;)
            at++;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        copy.hash = hash_step(copy.hash + 1, (uint64_t)numbers[i]);
    struct launch_facts *known = g_hash_table_lookup(launches, &copy);
    if (known)
        return known;
    known = g_new(struct launch_facts, 1);
    *known = copy;
    known->script = g_strdup(launch->script);
    known->modules = g_strdup(launch->modules);
    known->container = g_strdup(launch->container);
    known->project = g_strdup(launch->project);
    g_hash_table_add(launches, known);
    return known;
}

static gboolean is_unused(gpointer data, gpointer value, gpointer unused)
{
    (void)value;
    (void)unused;
    struct launch_facts *launch = data;
    bool was_kept = launch->is_kept;
    launch->is_kept = false;
    return !was_kept;
}

void launches_sweep(GHashTable *launches)
{
    g_hash_table_foreach_remove(launches, is_unused, NULL);
}
