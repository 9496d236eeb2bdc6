#include "import/sonar_json.h"

static const struct {
    const char *name;
    const char *node_key;
    bool (*read)(const struct envelope *envelope, struct log_context *log, GError **error);
} types[] = {
    {"sample", "node", sonar_sample_read}, {"sysinfo", "node", sonar_sysinfo_read},
    {"job", NULL, sonar_jobs_read},        {"jobs", NULL, sonar_jobs_read},
    {"cluster", NULL, sonar_cluster_read},
};

static bool read_time_and_node(struct envelope *envelope, const char *time_key, const char *node_key,
                               GError **error)
{
    envelope->time_text = json_string(json_member(envelope->attributes, time_key));
    if (!envelope->time_text || !sonar_time_parse(cursor_of(envelope->time_text), &envelope->time_ms))
        return fail(error, "there is no valid '%s'", time_key);
    envelope->node = cursor_of("");
    if (!node_key)
        return true;
    const char *node = json_string(json_member(envelope->attributes, node_key));
    envelope->node = cursor_of(node ? node : "");
    return harvest_accepts_name(envelope->node) || fail(error, "there is no valid '%s'", node_key);
}

bool sonar_json_read(const struct json *value, struct log_context *log, GError **error)
{
    /* On stdout, Sonar's daemon wraps each envelope with its topic. */
    if (json_member(value, "topic") && json_member(value, "value"))
        value = json_member(value, "value");
    if (json_member(value, "hostname") && json_member(value, "timestamp")) {
        struct envelope old = {.attributes = value};
        return read_time_and_node(&old, "timestamp", "hostname", error) &&
               sonar_old_sysinfo_read(&old, log, error);
    }

    const struct json *data = json_member(value, "data");
    const char *type = json_string(json_member(data, "type"));
    if (!type && !json_member(value, "errors"))
        return fail(error, "this JSON is neither an envelope nor a node description of Sonar's");
    struct envelope envelope = {
        .attributes = json_member(data, "attributes"),
        .version = json_string(json_member(json_member(value, "meta"), "version")),
        .cluster = json_string(json_member(json_member(data, "attributes"), "cluster")),
    };
    for (size_t i = 0; type && i < G_N_ELEMENTS(types); i++)
        if (strcmp(type, types[i].name) == 0)
            return read_time_and_node(&envelope, "time", types[i].node_key, error) &&
                   types[i].read(&envelope, log, error);
    log->counts.others++;
    return true;
}
