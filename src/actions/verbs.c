#include "actions/verbs.h"

#include "actions/actions.h"
#include "base/suggestion.h"
#include "base/text.h"

const struct verb *const all_verbs[] = {
    &verb_run_command, &verb_job,      &verb_jobs,     &verb_compare, &verb_fit,      &verb_rules,
    &verb_profile,     &verb_curves,   &verb_search,   &verb_runs,    &verb_software, &verb_builds,
    &verb_inspect,     &verb_sacct,    &verb_usage,    &verb_report,  &verb_projects, &verb_alerts,
    &verb_subscribe,   &verb_overview, &verb_load,     &verb_uptime,  &verb_top,      &verb_gpu,
    &verb_devices,     &verb_nodeprof, &verb_diskprof, &verb_metrics, &verb_agents,   &verb_node,
    &verb_card,        &verb_config,   &verb_cluster,  &verb_queue,   &verb_snode,    &verb_spart,
    &verb_parse,       &verb_metadata, &verb_import,   &verb_slurm,   &verb_compact,  &verb_check,
    &verb_ship,        &verb_export,   &verb_login,    &verb_token,   &verb_address,  &verb_settings,
    &verb_backup,      &verb_restore,  &verb_migrate,  &verb_forget,  &verb_doctor,   NULL,
};

/* sonalyze's, which this program does not have. */
static const struct {
    const char *name;
    const char *advice;
} replaced_verbs[] = {
    {"daemon", "jobsight-server takes Sonar's uploads and answers queries; 'jobsight import' reads its logs"},
    {"add", "'jobsight import' takes in Sonar's logs"},
};

const struct verb *verb_find(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(replaced_verbs); i++) {
        if (strcmp(replaced_verbs[i].name, name) == 0) {
            (void)fail_usage(error, "%s", replaced_verbs[i].advice);
            return NULL;
        }
    }
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; all_verbs[i]; i++) {
        if (strcmp(all_verbs[i]->name, name) == 0 || words_contain(all_verbs[i]->aliases, name))
            return all_verbs[i];
        suggestion_offer(&suggestion, all_verbs[i]->name);
    }
    g_autofree char *hint = suggestion_text(&suggestion, "");
    (void)fail_usage(error, "there is no verb '%s'%s", name, *hint ? hint : "; --help lists them");
    return NULL;
}

void help_append_overview(GString *out, const struct dialect *dialect)
{
    g_string_append_printf(out, "Usage: %s VERB [OPTION...]\n\n", dialect->name);
    for (size_t i = 0; all_verbs[i]; i++)
        g_string_append_printf(out, "  %-10s %s\n", all_verbs[i]->name, all_verbs[i]->summary);
    g_string_append_printf(out, "  %-10s %s\n  %-10s %s\n", "version", "Print the version", "help",
                           "Print this, or with a verb's name its options");
}

void help_append_verb(GString *out, const struct dialect *dialect, const struct verb *verb)
{
    g_string_append_printf(out, "Usage: %s %s [OPTION...]%s%s\n\n%s.\n\n", dialect->name, verb->name,
                           verb->operands ? " " : "", verb->operands ? verb->operands : "", verb->summary);
    options_append_help(out, verb->options);
}
