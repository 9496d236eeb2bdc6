#include "software/interpreter.h"

#include "base/text.h"
#include "software/list.h"

struct interpreter {
    const char *names; /* without the version at their ends */
    const char *language;
    const char *suffixes; /* of its scripts */
    /* Short options: */
    const char *ends_search; /* that give code, or say that it comes from elsewhere */
    const char *takes_value;
    const char *may_take_value;
    const char *long_flags;    /* the word after any other long option may be its value */
    const char *script_option; /* if set, only this names a script, or the next word after its short form */
    const char *short_script_option;
};

#define SHELL "Shell"

static const struct interpreter interpreters[] = {
    {"sh bash dash zsh ksh mksh csh tcsh fish", SHELL, "sh bash", "cs", "oO", "",
     "--login --norc --noprofile --posix --verbose", NULL, NULL},
    {"python pypy platform-python", "Python", "py", "c", "WX", "", "", NULL, NULL},
    {"perl", "Perl", "pl", "eE", "IMmFi", "dDlx0C", "", NULL, NULL},
    {"ruby", "Ruby", "rb", "e", "IrCEF", "ix0", "", NULL, NULL},
    {"node nodejs", "JavaScript", "js mjs cjs", "ep", "rC", "", "--no-warnings --enable-source-maps", NULL,
     NULL},
    {"julia", "Julia", "jl", "eE", "tpJLC", "Og", "--project --quiet", NULL, NULL},
    {"lua luajit", "Lua", "lua", "e", "l", "", "", NULL, NULL},
    {"tclsh wish", "Tcl", "tcl", "e", "", "", "", NULL, NULL},
    {"R", "R", "", "", "", "", "", "--file=", "-f"},
    {"java", "Java", "", "", "", "", "", "", "-jar"},
    {"MATLAB", "MATLAB", "", "", "", "", "", "", NULL},
    {"octave-cli octave-gui", "Octave", "m", "", "p", "", "--quiet --norc --no-gui", NULL, NULL},
};

const struct interpreter *interpreter_of(const char *program)
{
    char name[32];
    size_t length = g_strlcpy(name, file_name(program), sizeof name);
    if (length >= sizeof name)
        return NULL;
    /* Such as python3.13t, python3.6m and lua5.4. */
    size_t version = strcspn(name, "0123456789");
    if (length - version - strspn(name + version, "0123456789.") <= 1 && version > 0)
        name[version - (version < length && name[version - 1] == '-')] = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(interpreters); i++)
        if (words_contain(interpreters[i].names, name))
            return &interpreters[i];
    return NULL;
}

const char *interpreter_language(const struct interpreter *interpreter)
{
    return interpreter->language;
}

bool interpreter_is_shell(const struct interpreter *interpreter)
{
    return strcmp(interpreter->language, SHELL) == 0;
}

static char *copy_of(struct cursor word)
{
    return cursor_done(word) ? NULL : g_strndup(word.at, cursor_left(word));
}

static char *named_by_option(const struct interpreter *interpreter, struct cursor arguments)
{
    while (!cursor_done(arguments)) {
        struct cursor word = cursor_until(&arguments, '\0');
        if (cursor_equals(word, "--args"))
            break;
        if (interpreter->short_script_option && cursor_equals(word, interpreter->short_script_option))
            return copy_of(cursor_until(&arguments, '\0'));
        if (*interpreter->script_option && cursor_literal(&word, interpreter->script_option))
            return copy_of(word);
    }
    return NULL;
}

struct script_search {
    struct cursor arguments;
    bool is_unsure; /* the next word may be an option's value, so only a suffix tells a script */
    bool is_over;
    char *module;
};

static void pass_short_options(const struct interpreter *interpreter, const char *letters,
                               struct script_search *search)
{
    for (const char *letter = letters; *letter && !search->is_over; letter++) {
        bool is_module = *letter == 'm' && strcmp(interpreter->language, "Python") == 0;
        search->is_over = is_module || strchr(interpreter->ends_search, *letter);
        search->is_unsure |= strchr(interpreter->may_take_value, *letter) != NULL;
        if (!is_module && !strchr(interpreter->takes_value, *letter))
            continue;
        /* Perl's -i has its value attached, or none. */
        struct cursor value =
            letter[1] || *letter == 'i' ? cursor_of(letter + 1) : cursor_until(&search->arguments, '\0');
        search->module = is_module ? g_strdup_printf("-m %.*s", (int)cursor_left(value), value.at) : NULL;
        return;
    }
}

static bool has_suffix_of(const struct interpreter *interpreter, const char *word)
{
    const char *dot = strrchr(word, '.');
    return dot && !strchr(word, ' ') && words_contain(interpreter->suffixes, dot + 1);
}

char *interpreter_find_script(const struct interpreter *interpreter, struct cursor arguments)
{
    cursor_until(&arguments, '\0');
    if (interpreter->script_option)
        return named_by_option(interpreter, arguments);
    struct script_search search = {arguments, false, false, NULL};
    while (!cursor_done(search.arguments) && !search.is_over) {
        g_autofree char *word = copy_of(cursor_until(&search.arguments, '\0'));
        if (!word || strcmp(word, "-") == 0 || g_str_has_prefix(word, "--eval") ||
            g_str_has_prefix(word, "--print") || g_str_has_prefix(word, "--command"))
            return NULL;
        if (strcmp(word, "--") == 0)
            return copy_of(cursor_until(&search.arguments, '\0'));
        if (g_str_has_prefix(word, "--"))
            search.is_unsure |= !strchr(word, '=') && !words_contain(interpreter->long_flags, word);
        else if (*word == '-' || *word == '+')
            pass_short_options(interpreter, word + 1, &search);
        else if (!search.is_unsure || has_suffix_of(interpreter, word))
            return g_steal_pointer(&word);
    }
    return search.module;
}

const char *program_name(const char *program, const char *script)
{
    const struct interpreter *interpreter = script && *script != '-' ? interpreter_of(program) : NULL;
    return file_name(interpreter && (interpreter_is_shell(interpreter) || !strchr(file_name(script), '.'))
                         ? script
                         : program);
}
