#include "query/software_names.h"

#include "base/text.h"
#include "software/interpreter.h"
#include "software/packages.h"

#define NOT_KNOWN "(unknown)"

const char *const dimension_names[DIMENSIONS] = {
    "application", "framework", "discipline",    "task",       "unwanted", "program",
    "script",      "module",    "loaded-module", "library",    "package",  "compiler",
    "language",    "function",  "container",     "filesystem", "origin"};

struct profile {
    GArray *names[DIMENSIONS]; /* each is NULL until it is asked for */
    GPtrArray *holding;        /* likewise */
    const GPtrArray *tested_patterns;
    bool is_used;
};

struct namer {
    struct analysis *analysis;
    struct census *census;
    struct software_rules *rules;
    struct module_map *modules;
    const char *sole_user;
    GHashTable *profiles; /* by setup */
    GHashTable *lists;    /* the names in lists, by the list, since many setups share one */
};

static void profile_free(gpointer data)
{
    struct profile *profile = data;
    for (int i = 0; i < DIMENSIONS; i++)
        g_clear_pointer(&profile->names[i], g_array_unref);
    g_clear_pointer(&profile->holding, g_ptr_array_unref);
    g_free(profile);
}

struct namer *namer_new(struct analysis *analysis, struct census *census, struct rules *rules,
                        char *const *reverse_maps, const char *sole_user)
{
    struct namer *namer = g_new(struct namer, 1);
    *namer = (struct namer){analysis,
                            census,
                            rules_of_software(rules),
                            module_map_new(analysis, reverse_maps),
                            sole_user,
                            g_hash_table_new_full(NULL, NULL, NULL, profile_free),
                            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    module_map_free(namer->modules);
    g_hash_table_unref(namer->profiles);
    g_hash_table_unref(namer->lists);
    g_free(namer);
}

const struct module_map *namer_modules(const struct namer *namer)
{
    return namer->modules;
}

static struct profile *profile_of(struct namer *namer, const struct setup *setup)
{
    struct profile *profile = g_hash_table_lookup(namer->profiles, setup);
    if (!profile)
        g_hash_table_insert(namer->profiles, (gpointer)setup, profile = g_new0(struct profile, 1));
    return profile;
}

static const char *kept(const struct namer *namer, struct cursor text)
{
    g_autofree char *copy = cursor_done(text) ? NULL : g_strndup(text.at, cursor_left(text));
    return copy ? analysis_name(namer->analysis, copy) : NULL;
}

static void add(GArray *names, struct software_name name)
{
    if (name.name)
        g_array_append_val(names, name);
}

static void add_text(const struct namer *namer, GArray *names, const char *text, const char *path)
{
    add(names, (struct software_name){text ? analysis_name(namer->analysis, text) : NULL, .path = path});
}

static void add_item(const struct namer *namer, GArray *names, enum dimension dimension, struct cursor item)
{
    const char *text = dimension == BY_PACKAGE ? NULL : kept(namer, cursor_until(&item, '\t'));
    struct package package = package_parse(item);
    if (dimension == BY_PACKAGE)
        add(names, (struct software_name){kept(namer, package.name), kept(namer, package.version),
                                          kept(namer, package.kind), kept(namer, package.directory)});
    else if (dimension == BY_LIBRARY && text)
        add_text(namer, names, file_name(text), *text == '/' ? text : NULL);
    else
        add(names, (struct software_name){text, .path = kept(namer, item)});
}

static const struct build *build_of(const struct namer *namer, const struct setup *setup)
{
    return setup->parts[SETUP_BUILD] ? census_build(namer->census, setup->parts[SETUP_BUILD],
                                                    setup->parts[SETUP_PROGRAM], setup->parts[SETUP_BUILDER])
                                     : NULL;
}

/* A build's record adds the paths of its archives, and XALT's functions. */
static GArray *names_in_list(struct namer *namer, const struct setup *setup, enum dimension dimension,
                             const char *list)
{
    const struct build *build =
        dimension == BY_LIBRARY || (dimension == BY_FUNCTION && !list) ? build_of(namer, setup) : NULL;
    build = build && (!namer->sole_user || g_strcmp0(build->user, namer->sole_user) == 0) ? build : NULL;
    gpointer key = GSIZE_TO_POINTER((uintptr_t)list * DIMENSIONS + dimension);
    GArray *names = build ? NULL : g_hash_table_lookup(namer->lists, key);
    if (names)
        return g_array_ref(names);
    names = g_array_new(FALSE, FALSE, sizeof(struct software_name));
    const char *built =
        build ? build->parts[dimension == BY_LIBRARY ? BUILD_LIBRARIES : BUILD_FUNCTIONS] : NULL;
    FOR_EACH_ITEM (item, list)
        if (!built || *item.at == '/')
            add_item(namer, names, dimension, item);
    FOR_EACH_ITEM (item, built)
        if (dimension == BY_FUNCTION || text_matches(cursor_of("*.a"), item))
            add_item(namer, names, dimension, item);
    if (!build)
        g_hash_table_insert(namer->lists, key, g_array_ref(names));
    return names;
}

/* The file that the run is named after. May be NULL. */
static const char *path_of(const struct setup *setup)
{
    const char *program = setup->parts[SETUP_PROGRAM], *script = setup->parts[SETUP_SCRIPT];
    return program && script && program_name(program, script) == file_name(script)
               ? (*script == '/' ? script : NULL)
               : program;
}

static const char *module_of(const struct namer *namer, const char *path)
{
    return path ? module_map_find(namer->modules, cursor_of(path)) : NULL;
}

#define FOR_EACH_NAME(name, names)                                                                           \
    for (const GArray *name##_all = (names); name##_all; name##_all = NULL)                                  \
        for (const struct software_name *name = (const void *)name##_all->data,                              \
                                        *name##_end = name ? name + name##_all->len : NULL;                  \
             name < name##_end; name++)

static void add_modules(struct namer *namer, const struct setup *setup, GArray *names)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    const char *const own[] = {module_of(namer, setup->parts[SETUP_PROGRAM]),
                               module_of(namer, setup->parts[SETUP_SCRIPT])};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        if (own[i])
            names_add(modules, own[i]);
    for (enum dimension dimension = BY_LIBRARY; dimension <= BY_PACKAGE; dimension++) {
        FOR_EACH_NAME(name, namer_names(namer, setup, dimension, NULL))
        {
            const char *module = module_of(namer, name->path);
            if (module)
                names_add(modules, module);
        }
    }
    for (guint i = 0; i < modules->len; i++)
        add(names, (struct software_name){modules->pdata[i], .path = NULL});
}

static bool is_installed_by_tool(struct namer *namer, const struct setup *setup, const char *path)
{
    FOR_EACH_NAME(package, namer_names(namer, setup, BY_PACKAGE, NULL))
    if (package->kind && package->path && words_contain("spack easybuild", package->kind) &&
        g_str_has_prefix(path, package->path))
        return true;
    return false;
}

static const char *origin_of(struct namer *namer, const struct setup *setup, const char *user)
{
    const char *path = path_of(setup), *builder = setup->parts[SETUP_BUILDER];
    const struct build *build = path == setup->parts[SETUP_PROGRAM] ? build_of(namer, setup) : NULL;
    builder = build && build->user ? build->user : builder;
    /* Slurm's copy of a job's script is gone before anyone looks. */
    if (g_strcmp0(setup->parts[SETUP_NAME], "slurm_script") == 0)
        return "own";
    if (path && module_of(namer, path))
        return "module";
    if (path && path_is_system(path))
        return "system";
    if (g_strcmp0(builder, user) == 0)
        return "own";
    if (path && is_installed_by_tool(namer, setup, path))
        return "module";
    return !builder ? NOT_KNOWN : strcmp(builder, BUILT_BY_SYSTEM) == 0 ? "system" : "other-user";
}

static void match_name(struct namer *namer, enum dimension dimension, const struct software_name *name,
                       GHashTable *matched)
{
    static const enum clue clues[DIMENSIONS] = {
        [BY_PROGRAM] = CLUE_PROGRAM, [BY_SCRIPT] = CLUE_SCRIPT,   [BY_MODULE] = CLUE_MODULE,
        [BY_LIBRARY] = CLUE_LIBRARY, [BY_PACKAGE] = CLUE_PACKAGE, [BY_CONTAINER] = CLUE_CONTAINER};
    g_autofree char *versioned =
        dimension == BY_PACKAGE ? g_strconcat(name->name, "/", name->version, NULL) : NULL;
    if (clues[dimension] || dimension == BY_PROGRAM)
        software_rules_match(namer->rules, clues[dimension],
                             versioned    ? versioned
                             : name->path ? name->path
                                          : name->name,
                             matched);
}

static const GPtrArray *rules_of(struct namer *namer, const struct setup *setup)
{
    struct profile *profile = profile_of(namer, setup);
    if (profile->holding)
        return profile->holding;
    g_autoptr(GHashTable) matched = g_hash_table_new(NULL, NULL);
    for (enum dimension dimension = BY_PROGRAM; dimension <= BY_CONTAINER; dimension++)
        if (dimension != BY_FUNCTION && (dimension != BY_MODULE || !module_map_is_empty(namer->modules)))
            FOR_EACH_NAME(name, namer_names(namer, setup, dimension, NULL))
    match_name(namer, dimension, name, matched);
    return profile->holding = software_rules_holding(namer->rules, matched);
}

const char *namer_objection(struct namer *namer, enum dimension dimension, const struct software_name *name)
{
    g_autoptr(GHashTable) matched = g_hash_table_new(NULL, NULL);
    match_name(namer, dimension, name, matched);
    g_autoptr(GPtrArray) holding = software_rules_holding(namer->rules, matched);
    return software_label(holding, LABEL_UNWANTED);
}

/* What no rule names is its language's, or else its own. */
static const char *application_of(struct namer *namer, const struct setup *setup)
{
    const char *named = software_label(rules_of(namer, setup), LABEL_APPLICATION),
               *name = setup->parts[SETUP_NAME];
    const struct interpreter *interpreter =
        setup->parts[SETUP_PROGRAM] ? interpreter_of(setup->parts[SETUP_PROGRAM]) : NULL;
    return named ? named
           : interpreter &&
                   (interpreter_is_shell(interpreter) || path_of(setup) == setup->parts[SETUP_PROGRAM])
               ? interpreter_language(interpreter)
           : name ? name
                  : NOT_KNOWN;
}

static void add_compiler(const struct namer *namer, GArray *names, const char *compiler)
{
    struct cursor version = cursor_of(compiler ? compiler : NOT_KNOWN), name = cursor_until(&version, ' ');
    add(names, (struct software_name){kept(namer, name), kept(namer, version), NULL, NULL});
}

static GArray *find_names(struct namer *namer, const struct setup *setup, enum dimension dimension,
                          const char *user)
{
    static const enum setup_part parts[DIMENSIONS] = {
        [BY_MODULE] = SETUP_MODULES,      [BY_LOADED_MODULE] = SETUP_MODULES,
        [BY_LIBRARY] = SETUP_LIBRARIES,   [BY_PACKAGE] = SETUP_PACKAGES,
        [BY_FUNCTION] = SETUP_FUNCTIONS,  [BY_SCRIPT] = SETUP_SCRIPT,
        [BY_COMPILER] = SETUP_COMPILER,   [BY_LANGUAGE] = SETUP_LANGUAGE,
        [BY_CONTAINER] = SETUP_CONTAINER, [BY_FILE_SYSTEM] = SETUP_FILE_SYSTEM};
    const char *part = setup->parts[parts[dimension]];
    /* Without a map, the modules that were loaded are all that is known. */
    if (parts[dimension] >= SETUP_FIRST_LIST &&
        (dimension != BY_MODULE || module_map_is_empty(namer->modules)))
        return names_in_list(namer, setup, dimension, part);
    GArray *names = g_array_new(FALSE, FALSE, sizeof(struct software_name));
    if (dimension == BY_MODULE)
        add_modules(namer, setup, names);
    else if (dimension == BY_COMPILER)
        add_compiler(namer, names, part);
    else if (dimension == BY_SCRIPT)
        add_text(namer, names, part ? file_name(part) : NULL, part && *part == '/' ? part : NULL);
    else if (dimension == BY_APPLICATION)
        add_text(namer, names, application_of(namer, setup), NULL);
    else if (dimension <= BY_UNWANTED)
        add_text(namer, names, software_label(rules_of(namer, setup), (enum software_label)dimension), NULL);
    else if (dimension == BY_ORIGIN)
        add_text(namer, names, origin_of(namer, setup, user), NULL);
    else
        add_text(namer, names, part || dimension == BY_CONTAINER ? part : NOT_KNOWN,
                 dimension == BY_PROGRAM ? path_of(setup) : NULL);
    return names;
}

const GArray *namer_names(struct namer *namer, const struct setup *setup, enum dimension dimension,
                          const char *user)
{
    GArray **names = &profile_of(namer, setup)->names[dimension];
    if (dimension == BY_ORIGIN)
        g_clear_pointer(names, g_array_unref);
    if (!*names)
        *names = find_names(namer, setup, dimension, user);
    return *names;
}

static bool is_named(struct cursor text, const GPtrArray *patterns)
{
    g_autofree char *lower = g_ascii_strdown(text.at, (gssize)cursor_left(text));
    for (guint i = 0; i < patterns->len; i++) {
        g_autofree char *pattern = g_ascii_strdown(patterns->pdata[i], -1);
        if (text_matches(cursor_of(pattern), cursor_of(lower)))
            return true;
    }
    return false;
}

/* People leave out a module's version. Whoever uses NAME(PARENT:PARENT) uses those parents too. */
static bool names_module(const char *text, const GPtrArray *patterns)
{
    for (; *text; text += strspn(text, "(:)")) {
        size_t length = strcspn(text, "(:)");
        if (is_named(cursor_over(text, length), patterns) ||
            is_named(cursor_over(text, MIN(length, strcspn(text, "/"))), patterns))
            return true;
        text += length;
    }
    return false;
}

/* They leave out "lib", and the last parts of ".so.3.1". */
static bool names_library(const char *text, const GPtrArray *patterns)
{
    for (const char *dot = text; (dot = strchr(dot + 1, '.'));) {
        struct cursor stem = {text, dot};
        if (is_named(stem, patterns) || (cursor_literal(&stem, "lib") && is_named(stem, patterns)))
            return true;
    }
    return false;
}

static bool is_known_as(enum dimension dimension, const struct software_name *name, const GPtrArray *patterns)
{
    const char *text = name->name;

    g_autofree char *versioned = name->version ? g_strconcat(text, "/", name->version, NULL) : NULL;
    if (is_named(cursor_of(text), patterns) || (name->path && is_named(cursor_of(name->path), patterns)) ||
        (versioned && is_named(cursor_of(versioned), patterns)))
        return true;
    if (dimension == BY_MODULE || dimension == BY_LOADED_MODULE)
        return names_module(text, patterns);
    if (dimension == BY_LIBRARY)
        return names_library(text, patterns);
    return (dimension == BY_PACKAGE && name->path && g_strcmp0(name->kind, "python") == 0 &&
            is_named(cursor_of(file_name(name->path)), patterns)) ||
           (dimension == BY_CONTAINER && is_named(cursor_of(file_name(text)), patterns));
}

static bool find_use(struct namer *namer, const struct setup *setup, const GPtrArray *patterns,
                     bool counts_loading)
{
    static const enum dimension searched[] = {BY_APPLICATION, BY_FRAMEWORK, BY_DISCIPLINE, BY_TASK,
                                              BY_PROGRAM,     BY_SCRIPT,    BY_MODULE,     BY_LIBRARY,
                                              BY_PACKAGE,     BY_FUNCTION,  BY_CONTAINER,  BY_LOADED_MODULE};
    const GPtrArray *holding = rules_of(namer, setup);
    for (guint i = 0; i < holding->len; i++)
        if (is_named(cursor_of(((const struct software_rule *)holding->pdata[i])->name), patterns))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(searched) - !counts_loading; i++)
        FOR_EACH_NAME(name, namer_names(namer, setup, searched[i], NULL))
    if (is_known_as(searched[i], name, patterns))
        return true;
    /* A script's interpreter is used too. */
    const char *program = setup->parts[SETUP_PROGRAM];
    return program && (is_named(cursor_of(file_name(program)), patterns) ||
                       (interpreter_of(program) &&
                        is_named(cursor_of(interpreter_language(interpreter_of(program))), patterns)));
}

bool namer_uses(struct namer *namer, const struct setup *setup, const GPtrArray *patterns,
                bool counts_loading)
{
    struct profile *profile = profile_of(namer, setup);
    if (profile->tested_patterns != patterns)
        profile->is_used = find_use(namer, setup, patterns, counts_loading);
    profile->tested_patterns = patterns;
    return profile->is_used;
}
