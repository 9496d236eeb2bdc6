/* The clock, the cards and the scheduler. */
#include "actions/doctor/checkup.h"
#include "actions/slurm_call.h"
#include "base/text.h"
#include "collect/gpu/gpus.h"

#include <sys/timex.h>

#define SLURM_PATIENCE_S 20

void check_clock(struct checkup *checkup)
{
    struct timex clock = {0};
    int state = adjtimex(&clock);
    if (state == TIME_ERROR)
        checkup_flag(checkup, VERDICT_NOTE, "Clock", MEND("Run chrony or systemd-timesyncd."),
                     "The kernel knows of no time source, and nodes' samples line up by their clocks");
    else if (state >= 0)
        checkup_pass(checkup, "Clock", "It follows a time source");
}

void check_gpus(struct checkup *checkup)
{
    const struct settings *settings = checkup->request->settings;
    struct sysroot *root = settings->gpus ? sysroot_open(NULL, NULL) : NULL;
    if (!root)
        return;
    struct gpus *gpus = gpus_new(root, settings);
    bool is_sound = false;
    g_autofree char *state = gpus_try(gpus, settings->gpu_timeout_ms, &is_sound);
    if (is_sound || !gpus_exist(gpus))
        checkup_pass(checkup, "GPUs", "%s", state);
    else
        checkup_flag(
            checkup, VERDICT_FAULT, "GPUs",
            MEND("See that the maker's own tool, such as nvidia-smi, works. If NVIDIA's library is in an "
                 "unusual place, set nvml in [devices]."),
            "%s", state);
    gpus_free(gpus);
    sysroot_close(root);
}

static bool configuration_has(const char *configuration, const char *key, const char *value)
{
    g_autofree char *pattern = g_strdup_printf("^%s *= .*%s", key, value);
    return g_regex_match_simple(pattern, configuration, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

void check_scheduler(struct checkup *checkup)
{
    g_autofree char *program = g_find_program_in_path("scontrol");
    if (!program) {
        checkup_pass(checkup, "Slurm", "It is not on the PATH, so no requests are collected from here");
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autofree char *configuration =
        slurm_call_text((const char *const[]){"scontrol", "show", "config", NULL}, SLURM_PATIENCE_S, &error);
    if (configuration)
        g_free(slurm_call_text((const char *const[]){"sacct", "-n", "-X", "-S", "now", "-o", "jobid", NULL},
                               SLURM_PATIENCE_S, &error));
    bool has_cgroups = !configuration || configuration_has(configuration, "ProctrackType", "cgroup") ||
                       configuration_has(configuration, "TaskPlugin", "cgroup");
    if (!has_cgroups)
        checkup_flag(checkup, VERDICT_FAULT, "Slurm",
                     MEND("Set ProctrackType=proctrack/cgroup in slurm.conf."),
                     "Its jobs have no cgroups, by which the agent knows them");
    if (error)
        checkup_flag(checkup, VERDICT_FAULT, "Slurm",
                     MEND("%s", configuration
                                    ? "Set up slurmdbd. Without it, jobs have no requests or outcomes."
                                    : "See to slurmctld and slurm.conf."),
                     "%s", error->message);
    else if (has_cgroups)
        checkup_pass(checkup, "Slurm", "Its jobs have cgroups, and its accounting answers");
}
