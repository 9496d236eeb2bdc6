#include "agent/check.h"

#include "agent/setup.h"
#include "base/text.h"
#include "collect/node.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

struct check {
    const struct setup *setup;
    struct sysroot *root;
    GString *out;
};

/* The advice is shown only for what is not seen. */
static void say(const struct check *check, const char *topic, bool is_seen, const char *what,
                const char *advice)
{
    g_autofree char *printable = text_printable(what);
    g_string_append_printf(check->out, "%-4s %-14s %s\n", is_seen ? "yes" : "no", topic, printable);
    if (!is_seen && advice)
        g_string_append_printf(check->out, "%-19s -> %s\n", "", advice);
}

static bool has_capability(struct sysroot *root, int capability)
{
    struct cursor text;
    if (!sysroot_read(root, root->proc_fd, "self/status", &text) || !cursor_find(&text, "\nCapEff:\t"))
        return false;
    g_autofree char *mask = g_strndup(text.at, MIN(cursor_left(text), 16));
    return g_ascii_strtoull(mask, NULL, 16) >> capability & 1;
}

static bool mounts_have(struct sysroot *root, const char *type, const char *option)
{
    struct cursor mounts;
    if (!sysroot_read(root, root->proc_fd, "self/mountinfo", &mounts))
        return false;
    while (!cursor_done(mounts)) {
        struct cursor line = cursor_until(&mounts, '\n');
        if (cursor_find(&line, " - ") && cursor_equals(cursor_until(&line, ' '), type) &&
            cursor_find(&line, option))
            return true;
    }
    return false;
}

static void check_processes(const struct check *check)
{
    bool can_trace = has_capability(check->root, CAP_SYS_PTRACE);
    bool can_open =
        has_capability(check->root, CAP_DAC_READ_SEARCH) || has_capability(check->root, CAP_DAC_OVERRIDE);
    g_autofree char *whose = policy_names_users(&check->setup->policy)
                                 ? g_strdup("Those of the named users")
                                 : g_strdup_printf("Those from uid %" PRId64 " up, and all in containers",
                                                   check->setup->settings.least_uid);
    if (mounts_have(check->root, "proc", "hidepid=") && !can_trace)
        say(check, "Processes", false, "hidepid on /proc may hide other users' processes",
            "Give it CAP_SYS_PTRACE, or the mount's gid= group");
    else
        say(check, "Processes", true, whose, NULL);
    say(check, "Their details", can_trace && can_open, "Other users' I/O, programs and shared memory",
        "Give it CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
}

static void check_source(const struct check *check, const char *topic, const char *gives, const GError *error,
                         const char *advice)
{
    g_autofree char *what = error ? g_strdup_printf("%s (%s)", gives, error->message) : g_strdup(gives);
    say(check, topic, !error, what, advice);
}

static void check_events(const struct check *check, const char *cgroup)
{
    if (!check->root->live || !check->setup->settings.events) {
        say(check, "Events", false, "Processes that live between two samples",
            check->root->live ? "Set events = yes in [processes]" : "Leave out --sysroot");
        return;
    }
    g_autoptr(GError) band_error = NULL, exits_error = NULL;
    struct event_sources sources = event_sources_open(check->setup, cgroup, &band_error, &exits_error);
    check_source(check, "Starts", "Each fork and exec, from perf", band_error,
                 "Give it CAP_PERFMON; before Linux 5.8, and on Debian or Ubuntu, CAP_SYS_ADMIN");
    check_source(check, "Ends", "Each status and use, from taskstats", exits_error,
                 has_capability(check->root, CAP_NET_ADMIN)
                     ? "Run it in the node's own PID and network namespaces"
                     : "Give it CAP_NET_ADMIN");
    say(check, "Short TCP", side_band_has_tcp(sources.band), "Whose each connection is, however short",
        !check->setup->settings.tcp ? NULL
        : sources.band              ? "Mount tracefs, and let it read that"
                                    : "Give it what Starts needs");
    side_band_close(sources.band);
    exit_records_close(sources.exits);
}

static void check_cgroups(const struct check *check)
{
    struct sysroot *root = check->root;
    bool has_unified = mounts_have(root, "cgroup2", ""),
         has_old_memory = mounts_have(root, "cgroup", "memory");
    g_autofree char *controllers = sysroot_read_line(root, "sys/fs/cgroup/cgroup.controllers");
    say(check, "Job CPU", has_unified || mounts_have(root, "cgroup", "cpuacct"),
        "Totals of batch jobs and containers, from cgroups", "Mount cgroup2, or the cpuacct controller");
    say(check, "Job memory", has_old_memory || (controllers && words_contain(controllers, "memory")),
        "Their cache, limits and kills, from cgroups", "Turn on the memory controller");
}

static void check_gpus(const struct check *check)
{
    struct gpus *gpus = gpus_new(check->root, &check->setup->settings);
    bool is_sound = false;
    g_autofree char *state = gpus_try(gpus, check->setup->settings.gpu_timeout_ms, &is_sound);
    say(check, "GPUs", is_sound, state,
        gpus_exist(gpus)              ? "Check the driver, or set nvml in [devices]"
        : check->setup->settings.gpus ? NULL
                                      : "Set gpus = yes in [devices]");
    gpus_free(gpus);
}

static void check_devices(const struct check *check)
{
    struct sysroot *root = check->root;
    check_gpus(check);
    say(check, "TCP", check->setup->settings.tcp, "Each job's bytes, by interface and peer",
        "Set tcp = yes in [devices]");
    say(check, "Container TCP", has_capability(root, CAP_SYS_ADMIN), "The same in other network namespaces",
        "Give it CAP_SYS_ADMIN");
    const char *rapl = "sys/class/powercap/intel-rapl:0";
    say(check, "CPU energy", sysroot_number_in(root, rapl, "energy_uj") != UNKNOWN, "From RAPL",
        sysroot_has(root, rapl) ? "Give it CAP_DAC_READ_SEARCH"
                                : "Load intel_rapl_msr, if the processor has RAPL");
}

static void check_software(const struct check *check)
{
    g_autofree char *node = node_name(check->root);
    struct notes *notes = check->root->live ? notes_open(check->setup) : NULL;
    say(check, "Software", policy_takes_census(&check->setup->policy, node),
        "Programs, libraries and packages", "Set record = yes in [software], and see to its hosts");
    say(check, "Private files",
        has_capability(check->root, CAP_SETUID) && has_capability(check->root, CAP_SETGID),
        "Binaries that only their users may read", "Give it CAP_SETUID and CAP_SETGID");
    say(check, "Hooks", notes != NULL, "Notes of imports, execs and links",
        check->setup->settings.notes ? "Another agent has their address; one is enough"
                                     : "Set hooks = yes in [software]");
    notes_free(notes);
}

static void check_settings(const struct check *check)
{
    const struct settings *settings = &check->setup->settings;
    say(check, "Threads", settings->threads, "The start and end of each", "Set threads = yes in [processes]");
    say(check, "All metrics", settings->metrics == 2 * WANTS_SYSTEM_CALL - 1,
        "Switches, system calls, PSS and more", "Set metrics = all in [processes], or name some");
    say(check, "Arguments", settings->arguments.record, "Each process's command line",
        "Set record = yes in [arguments]");
    say(check, "Environment", settings->environment.record, "Each process's variables",
        "Set record = yes in [environment]");
    say(check, "Files", settings->files.record, "Those opened, closed and deleted",
        "Set record = yes in [files]");
    say(check, "Site metrics", *settings->metrics_command, "Numbers that a command prints",
        "Set metrics-command in [agent]");
}

static void check_store(const struct check *check)
{
    g_autofree char *inbox = g_build_filename(check->setup->store, "inbox", NULL);
    g_autofree char *existing = g_strdup(inbox);
    struct stat status = {0};
    while (stat(existing, &status) != 0 && errno == ENOENT && strcmp(existing, ".") != 0) {
        g_autofree char *below = existing;
        existing = g_path_get_dirname(below);
    }
    struct statfs system = {0};
    g_autoptr(GString) what = g_string_new(inbox);
    text_append_size(g_string_append(what, ", up to "), (double)check->setup->settings.inbox_bytes);
    if (statfs(existing, &system) == 0 && system.f_type == TMPFS_MAGIC)
        g_string_append(what, " of memory");
    say(check, "Inbox",
        S_ISDIR(status.st_mode) && access(existing, W_OK | X_OK) == 0 && system.f_type != PROC_SUPER_MAGIC &&
            system.f_type != SYSFS_MAGIC,
        what->str, "Name a directory that it can write with --store");
    say(check, "Privacy", strcmp(existing, inbox) != 0 || !(status.st_mode & S_IRWXO),
        "Users cannot list the inbox", "Run chmod 700 on it");
}

bool check_node(const struct options *options, struct sysroot *root, const struct warner *warner,
                GString *out, GError **error)
{
    struct users *users = users_new(root, true);
    g_autoptr(Setup) setup = setup_new(options, users, warner, error);
    users_free(users);
    if (!setup)
        return false;
    const struct check check = {setup, root, out};
    check_processes(&check);
    check_events(&check, options_text(options, "cgroup"));
    check_cgroups(&check);
    check_devices(&check);
    check_software(&check);
    check_settings(&check);
    check_store(&check);
    return true;
}
