#include "actions/run/launcher.h"

#include "actions/run/recording.h"

#include "base/store_name.h"
#include "base/text.h"

#include <inttypes.h>

/* Options are named without their dashes. Of one that is not listed, the next word tells what it takes. */
struct launcher {
    const char *names;
    const char *flags;
    const char *valued;         /* at least those whose value may be the name of a program */
    const char *pairs;          /* take a name and a value */
    const char *unwrappable;    /* they name programs in a file, copy the program, or start no ranks */
    const char *valued_letters; /* NULL if letters cannot be run together */
    const char *optional_letters;
};

static const struct launcher srun = {
    .names = "srun",
    .flags = "compress contiguous disable-status exact exclusive external-launcher hold immediate "
             "kill-on-bad-exit label nice no-allocate no-kill oom-kill-step overcommit overlap oversubscribe "
             "preserve-env propagate quiet quit-on-interrupt reboot resv-ports send-libs spread-job stepmgr "
             "unbuffered use-min-nodes verbose whole x11",
    .valued = "account chdir clusters comment constraint cpu-bind distribution epilog error exclude export "
              "gres input job-name "
              "licenses mpi network nodefile nodelist open-mode output partition profile prolog qos "
              "reservation task-epilog "
              "task-prolog wckey",
    .pairs = "",
    .unwrappable = "bcast multi-prog pty test-only help usage version h V",
    .valued_letters = "ABCDFGJLMNSTWbcdeimnopqrtwx",
    .optional_letters = "IKk",
};

static const struct launcher mpirun = {
    .names = "mpirun mpiexec orterun prterun mpiexec.hydra mpirun.openmpi mpiexec.openmpi mpirun.mpich "
             "mpiexec.mpich",
    .flags = "allow-run-as-root bycore bynode byslot display-allocation display-map envall envnone genvall "
             "genvnone l "
             "merge-stderr-to-stdout nolocal nooversubscribe ordered-output oversubscribe pernode "
             "prepend-rank print-rank-map q "
             "quiet report-bindings tag-output timestamp-output use-hwthread-cpus v verbose",
    .valued = "H bind-to binding bootstrap c default-hostfile envlist f genvlist host hostfile hosts iface "
              "launcher machinefile "
              "map-by n np output output-filename path prefix rank-by rankfile rf stdin tune wd wdir x",
    .pairs = "env genv gmca mca pmixmca prtemca",
    .unwrappable = "app configfile preload-binary s help version h V",
};

/* If a node does not have jobsight, its ranks run all the same. */
#define RANK_SCRIPT "[ -x \"$0\" ] || { shift %u; exec \"$@\"; }; exec \"$0\" \"$@\""

static const struct launcher *launcher_named(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    return words_contain(srun.names, name) ? &srun : words_contain(mpirun.names, name) ? &mpirun : NULL;
}

bool launcher_spreads(const char *program)
{
    const struct launcher *launcher = launcher_named(program);
    /* Outside a job, mpirun's ranks on this host are its descendants, and others have no job in common with
     * them. */
    return launcher == &srun || (launcher && job_label_of_self(&(struct job_label){0}));
}

static bool is_on_path(const char *word)
{
    g_autofree char *path = g_find_program_in_path(word);
    return path != NULL;
}

/* Launchers look in the working directory too. */
static bool is_program(const char *word)
{
    return is_on_path(word) ||
           (g_file_test(word, G_FILE_TEST_IS_EXECUTABLE) && !g_file_test(word, G_FILE_TEST_IS_DIR));
}

enum {
    UNKNOWN_OPTION = -1,
    UNWRAPPABLE = -2
};

/* How many of the next words are an option's values, or one of those. */
static int count_values(const struct launcher *launcher, const char *option, const char *next)
{
    const char *text = option + strspn(option, "-");
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    if (*name && words_contain(launcher->unwrappable, name))
        return UNWRAPPABLE;
    if (launcher->valued_letters && option[1] != '-') {
        text += strcspn(text, launcher->valued_letters);
        return *text && !text[1] && strcspn(option, launcher->optional_letters) > (size_t)(text - option);
    }
    if (!*name || strchr(text, '=') || words_contain(launcher->flags, name))
        return 0;
    if (words_contain(launcher->pairs, name))
        return strchr(next, '=') ? 1 : 2;
    return words_contain(launcher->valued, name) ? 1 : UNKNOWN_OPTION;
}

/* Moves on to the program, or to the end of a section that has none. */
static bool find_program(const struct launcher *launcher, char *const *words, guint count, guint *at,
                         GError **error)
{
    bool is_certain = true;
    while (*at < count && words[*at][0] == '-') {
        const char *option = words[(*at)++], *next = *at < count ? words[*at] : "-";
        int values = count_values(launcher, option, next);
        if (values == UNWRAPPABLE)
            return fail(error, "it has %s", option);
        if (values == UNKNOWN_OPTION && is_program(next))
            return fail(error, "'%s' may be the program or the value of %s", next, option);
        is_certain &= values != UNKNOWN_OPTION || *next == '-' || g_ascii_isdigit(*next);
        *at += values != UNKNOWN_OPTION ? (guint)values : *next != '-';
    }
    *at = MIN(*at, count);
    if (*at == count || strcmp(words[*at], ":") == 0 || is_program(words[*at]) ||
        (is_certain && strchr(words[*at], '/')))
        return true;
    return fail(error, "no program '%s' is found here", words[*at]);
}

static void add_words(GPtrArray *command, const char *const *words, guint count)
{
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(command, g_strdup(words[i]));
}

static bool has_exported_functions(void)
{
    g_auto(GStrv) names = g_listenv();
    char **name = names;
    while (*name && !g_str_has_prefix(*name, "BASH_FUNC_"))
        name++;
    return *name != NULL;
}

static void add_wrapped(GPtrArray *command, const struct request *request, const char *step,
                        const char *program)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL), *here = g_get_current_dir();
    const char *named = request_store(request);
    g_autofree char *store = g_path_is_absolute(named) || store_is_shared(named)
                                 ? g_strdup(named)
                                 : g_build_filename(here, named, NULL);
    g_autofree char *interval =
        g_strdup_printf("--interval=%" PRId64 "ms", options_number(request->options, "interval", 0));
    const char *own[7] = {"run", "--rank-of", step, "--store", store};
    guint own_count = 5;
    if (options_has(request->options, "interval"))
        own[own_count++] = interval;
    if (options_flag(request->options, "hook"))
        own[own_count++] = "--hook";
    /* Debian's sh drops them, and `module` is one. With -p, bash passes them on and reads no start-up file.
     */
    if (has_exported_functions())
        add_words(command, (const char *[]){"/bin/bash", "-pc"}, 2);
    else
        add_words(command, (const char *[]){"/bin/sh", "-c"}, 2);
    g_ptr_array_add(command, g_strdup_printf(RANK_SCRIPT, own_count + 1));
    g_ptr_array_add(command, g_strdup(self ? self : "jobsight"));
    add_words(command, own, own_count);
    g_ptr_array_add(command, g_strdup("--"));
    g_ptr_array_add(command,
                    g_strconcat(strchr(program, '/') || is_on_path(program) ? "" : "./", program, NULL));
}

/* Slurm names a job or step after its program, which is now a shell. The user's own option comes later, and
 * wins. */
static void keep_name(GPtrArray *command, const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    if (g_getenv("SLURM_JOB_ID") || !g_getenv("SLURM_JOB_NAME"))
        g_ptr_array_insert(command, 1, g_strconcat("--job-name=", name, NULL));
}

GPtrArray *launcher_wrap(const struct request *request, const char *step)
{
    const GPtrArray *operands = options_operands(request->options);
    char *const *words = (char *const *)operands->pdata;
    const struct launcher *launcher = launcher_named(words[0]);
    g_autoptr(GPtrArray) command = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    bool has_program = false;
    /* They are the same as --bcast and --multi-prog. */
    const char *variable = g_getenv("SLURM_BCAST") ? "SLURM_BCAST" : "SLURM_SRUN_MULTI";
    if (launcher == &srun && g_getenv(variable))
        (void)fail(&error, "%s is set", variable);
    /* Each section begins with the launcher or a colon. */
    for (guint start = 0, at = 1; !error && start < operands->len; start = at++) {
        if (!find_program(launcher, words, operands->len, &at, &error))
            break;
        add_words(command, (const char *const *)words + start, at - start);
        if (at == operands->len || strcmp(words[at], ":") == 0)
            continue;
        if (launcher == &srun && !has_program)
            keep_name(command, words[at]);
        has_program = true;
        add_wrapped(command, request, step, words[at]);
        while (++at < operands->len && strcmp(words[at], ":") != 0)
            g_ptr_array_add(command, g_strdup(words[at]));
    }
    if (error)
        warn_user(
            request->warner,
            "only %s itself is recorded, since %s. For its ranks, put 'jobsight run --' before the program",
            words[0], error->message);
    g_ptr_array_add(command, NULL);
    return error || !has_program ? NULL : g_steal_pointer(&command);
}
