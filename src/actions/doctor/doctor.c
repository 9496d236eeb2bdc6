/* jobsight doctor: goes through a machine's set-up, and says how to mend each fault. */
#include "actions/actions.h"
#include "actions/doctor/checkup.h"
#include "base/json_write.h"
#include "base/site_paths.h"
#include "base/text.h"
#include "base/times.h"

#include <pwd.h>
#include <unistd.h>

enum {
    TEXT_COLUMN = 17
};

static const char *const verdict_names[] = {"ok", "note", "fault"};

static const struct option_spec doctor_options[] = {
    {"json", NULL, OPTION_FLAG, NULL, "Print the results as JSON"},
    {0},
};

struct result {
    enum verdict verdict;
    const char *topic;
    char *finding, *remedy;
};

static void result_free(gpointer data)
{
    struct result *result = data;
    g_free(result->finding);
    g_free(result->remedy);
    g_free(result);
}

static void add_result(struct checkup *checkup, struct result result)
{
    /* A node's store and its server's can show the same. */
    for (guint i = 0; i < checkup->results->len; i++)
        if (strcmp(((struct result *)checkup->results->pdata[i])->finding, result.finding) == 0) {
            g_free(result.finding);
            g_free(result.remedy);
            return;
        }
    g_ptr_array_add(checkup->results, memcpy(g_new(struct result, 1), &result, sizeof result));
}

void checkup_pass(struct checkup *checkup, const char *topic, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_result(checkup, (struct result){VERDICT_OK, topic, g_strdup_vprintf(format, values), NULL});
    va_end(values);
}

void checkup_flag(struct checkup *checkup, enum verdict verdict, const char *topic, char *remedy,
                  const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_result(checkup, (struct result){verdict, topic, g_strdup_vprintf(format, values), remedy});
    va_end(values);
}

const char *checkup_duration(int64_t duration_ms)
{
    g_autoptr(GString) text = g_string_new(NULL);
    duration_append(text, duration_ms);
    return g_intern_string(text->str);
}

/* A server may have been given the agent along with all else, and need not be watched. */
static void check_that_agent_began(struct checkup *checkup)
{
    g_autofree char *agent = g_find_program_in_path("jobsight-agent");
    bool is_hidden = access(NODE_STORE, R_OK | X_OK) != 0 && errno == EACCES;
    if (agent && getpwnam(NODE_USER) && !checkup->has_agent && !is_hidden)
        checkup_flag(checkup, access(SERVER_STORE, F_OK) == 0 ? VERDICT_NOTE : VERDICT_FAULT, "Agent",
                     MEND("Run systemctl enable --now jobsight-agent jobsight-ship, and if that fails "
                          "journalctl -u jobsight-agent. If it has another store, name that with --store."),
                     "It is installed, and has never taken a sample");
}

static void check_stores(struct checkup *checkup)
{
    bool is_named = options_has(checkup->request->options, "store") || g_getenv("JOBSIGHT_STORE"),
         has_any = false;
    for (const char *const *store = (const char *const[]){NODE_STORE, SERVER_STORE, NULL};
         !is_named && *store; store++) {
        if (access(*store, R_OK | X_OK) == 0) {
            check_store(checkup, *store);
            has_any = true;
        } else if (errno == EACCES) {
            checkup_flag(checkup, VERDICT_NOTE, "Store", MEND("Run this as root to check it too."),
                         "%s is not yours to read", *store);
        }
    }
    if (!has_any)
        check_store(checkup, request_store(checkup->request));
    if (!is_named)
        check_that_agent_began(checkup);
}

static void append_text(GString *out, const struct result *result)
{
    g_string_append_printf(out, "%-6s %-*s",
                           result->verdict == VERDICT_FAULT ? "FAULT" : verdict_names[result->verdict],
                           TEXT_COLUMN - 7, result->topic);
    text_append_wrapped(out, result->finding, TEXT_COLUMN, TEXT_COLUMN);
    if (!result->remedy)
        return;
    g_string_append_printf(out, "%*s", TEXT_COLUMN + 3, "-> ");
    text_append_wrapped(out, result->remedy, TEXT_COLUMN + 3, TEXT_COLUMN + 3);
}

static void append_json(GString *out, const GPtrArray *results)
{
    g_autoptr(JsonWriter) json = json_writer_new(out);
    json_open_array(json);
    for (guint i = 0; i < results->len; i++) {
        const struct result *result = results->pdata[i];
        json_open_object(json);
        json_put_string(json_key(json, "verdict"), verdict_names[result->verdict]);
        json_put_string(json_key(json, "topic"), result->topic);
        json_put_string(json_key(json, "finding"), result->finding);
        json_put_string(json_key(json, "remedy"), result->remedy);
        json_close_object(json);
    }
    json_close_array(json);
    g_string_append_c(out, '\n');
}

static bool run_doctor(const struct request *request, GError **error)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func(result_free);
    struct checkup checkup = {.request = request, .results = results};
    check_settings(&checkup);
    check_stores(&checkup);
    check_services_settings(&checkup);
    check_clock(&checkup);
    check_gpus(&checkup);
    check_scheduler(&checkup);
    check_server(&checkup);
    check_mail(&checkup);

    g_autoptr(GString) text = g_string_new(NULL);
    size_t faults = 0;
    for (guint i = 0; i < results->len; i++) {
        faults += ((const struct result *)results->pdata[i])->verdict == VERDICT_FAULT;
        append_text(text, results->pdata[i]);
    }
    if (options_flag(request->options, "json"))
        append_json(g_string_truncate(text, 0), results);
    request->sink->text(request->sink->context, text->str);
    return faults == 0 || fail(error, "found %zu fault%s", faults, text_plural(faults));
}

const struct verb verb_doctor = {
    .name = "doctor",
    .summary = "Check this machine's set-up, and say how to mend it",
    .options = (const struct option_spec *const[]){doctor_options, common_options, NULL},
    .privacy = PRIVACY_OWNER,
    .checks_set_up = true,
    .run = run_doctor,
};
