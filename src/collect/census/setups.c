#include "collect/census/setups.h"

#include "base/order.h"
#include "software/interpreter.h"
#include "software/packages.h"

int64_t setup_version(const struct chain *chain, int64_t uid)
{
    uint64_t version = 0;
    for (; chain; chain = chain->before) {
        const struct file_facts *facts = file_facts_of(chain->file, uid);
        version = hash_step(version + 1, facts ? facts->version : 0);
    }
    return (int64_t)version;
}

static bool program_passes(const struct policy *policy, const char *program, const char *script)
{
    return (!*policy->software_programs || path_matches(program, policy->software_programs) ||
            (script && path_matches(script, policy->software_programs))) &&
           !path_matches(program, policy->skipped_programs) &&
           !(script && path_matches(script, policy->skipped_programs));
}

static bool package_matches(const char *item, char *const *patterns)
{
    struct package package = package_parse(cursor_of(item));
    g_autofree char *name = g_strndup(package.name.at, cursor_left(package.name)),
                    *inside = g_strconcat(package.directory.at, "/", NULL);
    return path_matches(name, patterns) || path_matches(package.directory.at, patterns) ||
           path_matches(inside, patterns);
}

/* A hook knows the version of a package of which a mapped file tells only the name. */
static bool has_fuller_twin(const GPtrArray *items, const char *item)
{
    struct package package = package_parse(cursor_of(item));
    for (guint i = 0; cursor_done(package.version) && i < items->len; i++) {
        const char *other = items->pdata[i];
        if (strncmp(other, item, (size_t)(package.version.at - item)) == 0 &&
            !cursor_done(package_parse(cursor_of(other)).version))
            return true;
    }
    return false;
}

static char *join_packages(GPtrArray *items, const struct settings *settings)
{
    for (guint i = items->len; i-- > 0;)
        if ((*settings->packages && !package_matches(items->pdata[i], settings->packages)) ||
            package_matches(items->pdata[i], settings->skipped_packages) ||
            has_fuller_twin(items, items->pdata[i]))
            g_ptr_array_remove_index_fast(items, i);
    return list_join(items);
}

static void add_file(const struct code_file *file, const struct file_facts *facts, GPtrArray *libraries,
                     GPtrArray *packages)
{
    const char *path =
        file_fact(facts, FACT_REAL_PATH) ? file_fact(facts, FACT_REAL_PATH) : file->key.path.at;
    const struct package_search by_path = {NULL, "", path};
    if (file->key.role == FILE_LIBRARY)
        list_add(libraries, cursor_of(path));
    list_add_all(libraries, file_fact(facts, FACT_ARCHIVES));
    if (file->key.role == FILE_PACKAGE)
        list_add_all(packages, path);
    else if (facts && facts->texts)
        list_add_all(packages, file_fact(facts, FACT_PACKAGES));
    else
        (file->key.role == FILE_PYTHON_PATH ? packages_of_python_path : packages_of_file)(&by_path, packages);
}

static const char *builder_of(const struct setup_source *source, const struct file_facts *facts)
{
    if (file_fact(facts, FACT_BUILDER) || !facts || facts->owner < 0)
        return file_fact(facts, FACT_BUILDER);
    return facts->owner != source->uid && facts->owner < source->policy->settings->least_uid
               ? BUILT_BY_SYSTEM
               : users_name(source->users, facts->owner);
}

void setup_make(const struct setup_source *source, char *parts[SETUP_PARTS])
{
    const struct launch_facts *launch = source->launch;
    const char *program = source->chain->program->key.path.at;
    if (!program_passes(source->policy, program, launch->script)) {
        parts[SETUP_NAME] = g_strdup(OTHER_PROGRAMS);
        return;
    }
    const struct file_facts *binary = file_facts_of(source->chain->program, source->uid);
    /* Where a script is the program, that is the file whose owner and place count. */
    const char *name = program_name(program, launch->script);
    const struct file_facts *named = name == file_name(program) ? binary : NULL;
    g_autoptr(GPtrArray) libraries = list_new(), packages = list_new();
    for (const struct chain *chain = source->chain; chain; chain = chain->before) {
        const struct file_facts *facts = file_facts_of(chain->file, source->uid);
        named = chain->file->key.role == FILE_SCRIPT ? facts : named;
        add_file(chain->file, facts, libraries, packages);
    }
    const struct interpreter *interpreter = interpreter_of(program);
    parts[SETUP_NAME] = g_strdup(name);
    parts[SETUP_PROGRAM] = g_strdup(*program == '/' ? program : NULL);
    parts[SETUP_SCRIPT] = g_strdup(launch->script);
    parts[SETUP_BINARY] = g_strdup(file_fact(binary, FACT_BINARY_ID));
    parts[SETUP_BUILD] = g_strdup(file_fact(binary, FACT_BUILD_ID));
    parts[SETUP_COMPILER] = g_strdup(file_fact(binary, FACT_COMPILER));
    parts[SETUP_LANGUAGE] =
        g_strdup(interpreter ? interpreter_language(interpreter) : file_fact(binary, FACT_LANGUAGE));
    parts[SETUP_BUILDER] = g_strdup(builder_of(source, named));
    parts[SETUP_CONTAINER] = g_strdup(launch->container);
    parts[SETUP_FILE_SYSTEM] = g_strdup(file_fact(named, FACT_FILE_SYSTEM));
    parts[SETUP_LIBRARIES] = list_join(libraries);
    parts[SETUP_PACKAGES] = join_packages(packages, source->policy->settings);
    parts[SETUP_MODULES] = g_strdup(launch->modules);
    parts[SETUP_FUNCTIONS] = g_strdup(file_fact(binary, FACT_FUNCTIONS));
}
