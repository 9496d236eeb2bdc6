/* What a store's records say of the nodes that send them. */
#include "actions/capture.h"
#include "actions/doctor/checkup.h"
#include "analysis/analysis.h"
#include "base/hostlist.h"
#include "base/json_read.h"
#include "base/text.h"

#define TOPIC "Nodes"
/* Sonar may send five minutes late, and only every five. */
#define SILENCE_MS (15 * MINUTE_MS)
/* A node that has been silent for longer is taken to be retired, as in the overview. */
#define RETIRED_MS (30 * DAY_MS)
#define MOST_AHEAD_MS MINUTE_MS

/* It lasts as long as the process. */
static const char *name_nodes(GPtrArray *names)
{
    g_autofree char *all = hostlist_compress(names, true);
    g_autofree char *some = g_strdup_printf("%.200s%s", all, strlen(all) > 200 ? "..." : "");
    return g_intern_string(some);
}

static void judge_times(struct checkup *checkup, struct analysis *analysis)
{
    g_autoptr(GPtrArray) silent = g_ptr_array_new(), ahead = g_ptr_array_new();
    guint count = 0;
    for (guint i = 0; i < analysis->nodes->len; i++) {
        struct node *node = analysis->nodes->pdata[i];
        if (node->is_uploaded ||
            !(node_has_source(node, SOURCE_AGENT) || node_has_source(node, SOURCE_SONAR)))
            continue;
        int64_t age_ms = analysis->now_ms - MAX(0, analysis_all_bounds(analysis, node).to_ms);
        count += age_ms < RETIRED_MS;
        if (age_ms < RETIRED_MS && (age_ms > SILENCE_MS || age_ms < -MOST_AHEAD_MS))
            g_ptr_array_add(age_ms > 0 ? silent : ahead, (gpointer)node->name);
    }
    if (silent->len > 0)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC,
                     MEND("Run 'jobsight doctor' on one that is up. 'jobsight uptime' tells since when."),
                     "%u of %u have sent nothing for %s: %s", silent->len, count,
                     checkup_duration(SILENCE_MS), name_nodes(silent));
    if (ahead->len > 0)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Keep their clocks and this one by NTP."),
                     "Samples from the future come from %s", name_nodes(ahead));
    if (count == 0)
        checkup_flag(checkup, VERDICT_NOTE, TOPIC, MEND("Start jobsight-agent and jobsight-ship on them."),
                     "None has sent a sample lately");
    else if (silent->len + ahead->len == 0)
        checkup_pass(checkup, TOPIC, "%u node%s, and none is silent", count, text_plural(count));
}

void check_silent_nodes(struct checkup *checkup, const char *store)
{
    const struct request *request = checkup->request;
    g_autoptr(GError) error = NULL;
    struct catalog *catalog =
        catalog_open_store(store, NULL, (struct catalog_trouble){request->warner, &error}, &error);
    g_autoptr(Analysis) analysis =
        catalog ? analysis_new(catalog, (struct window){MAX(0, request->now_ms - RETIRED_MS), TIME_MAX_MS},
                               request->now_ms)
                : NULL;
    if (analysis && !error)
        judge_times(checkup, analysis);
    if (error)
        checkup_flag_store(checkup, error);
}

static bool lacks_events(const struct json *agent, const char *key)
{
    const char *sources = json_string(json_member(agent, key));
    return !sources || !strstr(sources, "perf") || !strstr(sources, "taskstats");
}

static bool counts_any(const struct json *agent, const char *key)
{
    int64_t count = 0;
    return json_integer(json_member(agent, key), &count) && count > 0;
}

static const struct symptom {
    const char *field; /* of `agents` */
    bool (*shows)(const struct json *agent, const char *key);
    enum verdict verdict;
    const char *finding, *remedy;
} symptoms[] = {
    {"events", lacks_events, VERDICT_NOTE, "Short processes, or their paths or ends, are missed on",
     "'jobsight agents' shows which of perf and taskstats it lacks. Before Linux 5.8, and on Debian or "
     "Ubuntu, "
     "its unit needs CAP_SYS_ADMIN. 'jobsight-agent --check' finds other causes."},
    {"dropped", counts_any, VERDICT_FAULT, "Samples have been lost for want of room on",
     "See that the shipper runs there, or raise inbox-size in [agent]. Then restart the agent."},
    {"gpufailures", counts_any, VERDICT_FAULT, "The GPU driver has failed or hung on",
     "'jobsight agents --fmt host,gpufailure' says how. Restart the agent once it is mended."},
    {"unmapped", counts_any, VERDICT_FAULT, "Processes are in a scheduler's cgroups of an unknown form on",
     "Their jobs are not recognised. Report the form, which /proc/PID/cgroup shows."},
};

/* Each host's latest, since `agents` also lists those that were restarted since. */
static GPtrArray *latest_agents(const struct json *all)
{
    GPtrArray *latest = g_ptr_array_new();
    g_autoptr(GHashTable) met = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct json *agent = json_items(all); agent; agent = agent->next)
        if (g_hash_table_add(met, (gpointer)json_string(json_member(agent, "host"))))
            g_ptr_array_add(latest, (gpointer)agent);
    return latest;
}

void check_agents(struct checkup *checkup, const char *store)
{
    struct request quiet = *checkup->request;
    quiet.warner = NULL;
    g_autofree char *text = verb_capture(
        &quiet, &verb_agents,
        (const char *const[]){"--store", store, "--from", "15m", "--sort", "-time", "--json", NULL}, NULL);
    g_autoptr(JsonReader) reader = json_reader_new();
    struct cursor rest = cursor_of(text ? text : "");
    g_autoptr(GPtrArray) agents = latest_agents(
        json_reader_feed(reader, &rest, NULL) == JSON_COMPLETE ? json_reader_value(reader) : NULL);
    for (const struct symptom *symptom = symptoms; symptom < symptoms + G_N_ELEMENTS(symptoms); symptom++) {
        g_autoptr(GPtrArray) hosts = g_ptr_array_new();
        for (guint i = 0; i < agents->len; i++)
            if (symptom->shows(agents->pdata[i], symptom->field))
                g_ptr_array_add(hosts, (gpointer)json_string(json_member(agents->pdata[i], "host")));
        if (hosts->len > 0)
            checkup_flag(checkup, symptom->verdict, "Agent", g_strdup(symptom->remedy), "%s %s",
                         symptom->finding, name_nodes(hosts));
    }
}
