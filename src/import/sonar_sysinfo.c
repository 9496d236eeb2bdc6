/* Node descriptions: the envelope of type "sysinfo", and the older bare object. */
#include "import/json_fields.h"
#include "import/sonar_json.h"

#define KIB_PER_GIB (1 << 20)
#define MAX_TOPOLOGY_COUNT (1 << 20)

static const struct json_field node_fields[] = {
    {"os_name", METRIC_OS_NAME, FIELD_TEXT, 0, UNKNOWN},
    {"os_release", METRIC_OS_RELEASE, FIELD_TEXT, 0, UNKNOWN},
    {"architecture", METRIC_ARCHITECTURE, FIELD_TEXT, 0, UNKNOWN},
    {"numa_nodes", METRIC_NUMA_NODES, FIELD_NATURAL, 0, UNKNOWN},
    {"sockets", METRIC_SOCKETS, FIELD_NATURAL, 0, UNKNOWN},
    {"cores_per_socket", METRIC_CORES_PER_SOCKET, FIELD_NATURAL, 0, UNKNOWN},
    {"threads_per_core", METRIC_THREADS_PER_CORE, FIELD_NATURAL, 0, UNKNOWN},
    {"cpu_model", METRIC_CPU_MODEL, FIELD_TEXT, 0, UNKNOWN},
    {"memory", METRIC_MEMORY_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"topo_svg", METRIC_TOPOLOGY_SVG, FIELD_TEXT, 0, UNKNOWN},
    {"topo_text", METRIC_TOPOLOGY_TEXT, FIELD_TEXT, 0, UNKNOWN},
    {0},
};

static const struct json_field old_node_fields[] = {
    {"mem_gb", METRIC_MEMORY_KIB, FIELD_NATURAL, KIB_PER_GIB, UNKNOWN},
    {0},
};

static const struct json_field card_fields[] = {
    {"index", METRIC_INDEX, FIELD_NATURAL, 0, 0},
    {"uuid", METRIC_DEVICE, FIELD_TEXT, 0, UNKNOWN},
    {"address", METRIC_BUS_ADDRESS, FIELD_TEXT, 0, UNKNOWN},
    {"manufacturer", METRIC_MANUFACTURER, FIELD_TEXT, 0, UNKNOWN},
    {"model", METRIC_MODEL, FIELD_TEXT, 0, UNKNOWN},
    {"architecture", METRIC_ARCHITECTURE, FIELD_TEXT, 0, UNKNOWN},
    {"driver", METRIC_DRIVER, FIELD_TEXT, 0, UNKNOWN},
    {"firmware", METRIC_FIRMWARE, FIELD_TEXT, 0, UNKNOWN},
    {"memory", METRIC_MEMORY_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"power_limit", METRIC_POWER_LIMIT_MW, FIELD_NATURAL, 1000, UNKNOWN},
    {"max_power_limit", METRIC_MAX_POWER_LIMIT_MW, FIELD_NATURAL, 1000, UNKNOWN},
    {"min_power_limit", METRIC_MIN_POWER_LIMIT_MW, FIELD_NATURAL, 1000, UNKNOWN},
    {"max_ce_clock", METRIC_MAX_CLOCK_MHZ, FIELD_NATURAL, 0, UNKNOWN},
    {"max_memory_clock", METRIC_MAX_MEMORY_CLOCK_MHZ, FIELD_NATURAL, 0, UNKNOWN},
    {0},
};

static const struct json_field old_card_fields[] = {
    {"index", METRIC_INDEX, FIELD_NATURAL, 0, 0},
    {"uuid", METRIC_DEVICE, FIELD_TEXT, 0, UNKNOWN},
    {"bus_addr", METRIC_BUS_ADDRESS, FIELD_TEXT, 0, UNKNOWN},
    {"manufacturer", METRIC_MANUFACTURER, FIELD_TEXT, 0, UNKNOWN},
    {"model", METRIC_MODEL, FIELD_TEXT, 0, UNKNOWN},
    {"arch", METRIC_ARCHITECTURE, FIELD_TEXT, 0, UNKNOWN},
    {"driver", METRIC_DRIVER, FIELD_TEXT, 0, UNKNOWN},
    {"firmware", METRIC_FIRMWARE, FIELD_TEXT, 0, UNKNOWN},
    {"mem_size_kib", METRIC_MEMORY_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"power_limit_watt", METRIC_POWER_LIMIT_MW, FIELD_NATURAL, 1000, UNKNOWN},
    {"max_power_limit_watt", METRIC_MAX_POWER_LIMIT_MW, FIELD_NATURAL, 1000, UNKNOWN},
    {"min_power_limit_watt", METRIC_MIN_POWER_LIMIT_MW, FIELD_NATURAL, 1000, UNKNOWN},
    {"max_ce_clock_mhz", METRIC_MAX_CLOCK_MHZ, FIELD_NATURAL, 0, UNKNOWN},
    {"max_mem_clock_mhz", METRIC_MAX_MEMORY_CLOCK_MHZ, FIELD_NATURAL, 0, UNKNOWN},
    {0},
};

/* With no builder, this only checks them. */
static bool read_cards(const struct json *cards, const struct json_field *fields,
                       const struct envelope *envelope, struct builder *builder, GError **error)
{
    for (const struct json *card = json_items(cards); card; card = card->next) {
        struct record record;
        record_begin(&record, KIND_CARD_INFO, envelope->time_ms);
        record_set_text(&record, METRIC_TIME_AS_WRITTEN, envelope->time_text);
        if (!json_fields_copy(card, fields, &record, error))
            return false;
        if (builder)
            builder_add(builder, &record);
    }
    return true;
}

static int64_t logical_cores(const struct record *node)
{
    static const enum metric factors[] = {METRIC_SOCKETS, METRIC_CORES_PER_SOCKET, METRIC_THREADS_PER_CORE};
    int64_t cores = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(factors); i++) {
        int64_t factor = record_number(node, factors[i]);
        if (factor == UNKNOWN || factor > MAX_TOPOLOGY_COUNT)
            return UNKNOWN;
        cores *= factor;
    }
    return cores;
}

/* Such as "[[10 21] [21 10]]". A node that gives none has one NUMA node. */
static char *distances_text(const struct json *matrix)
{
    if (!json_items(matrix))
        return g_strdup("[[10]]");
    GString *text = g_string_new("[");
    for (const struct json *row = json_items(matrix); row; row = row->next) {
        g_string_append_c(text, '[');
        for (const struct json *cell = json_items(row); cell; cell = cell->next)
            g_string_append_printf(text, "%s%s", cell->type == JSON_NUMBER ? cell->text : "?",
                                   cell->next ? " " : "");
        g_string_append(text, row->next ? "] " : "]]");
    }
    return g_string_free(text, FALSE);
}

static struct builder *add_node(const struct envelope *envelope, struct record *node, struct log_context *log)
{
    record_set_text(node, METRIC_TIME_AS_WRITTEN, envelope->time_text);
    struct builder *builder =
        harvest_builder(log->harvest, envelope->cluster, envelope->node, TOPIC_INVENTORY, envelope->time_ms);
    builder_add(builder, node);
    log->counts.node_descriptions++;
    return builder;
}

bool sonar_sysinfo_read(const struct envelope *envelope, struct log_context *log, GError **error)
{
    const struct json *cards = json_member(envelope->attributes, "cards");
    struct record node;
    record_begin(&node, KIND_NODE_INFO, envelope->time_ms);
    if (!json_fields_copy(envelope->attributes, node_fields, &node, error) ||
        !read_cards(cards, card_fields, envelope, NULL, error))
        return false;
    g_autofree char *distances = distances_text(json_member(envelope->attributes, "distances"));
    record_set_text(&node, METRIC_NUMA_DISTANCES, distances);
    record_set(&node, METRIC_CORES, logical_cores(&node));
    return read_cards(cards, card_fields, envelope, add_node(envelope, &node, log), error);
}

/* Reads "SxC[ (hyperthreaded)] MODEL, M GiB", and leaves the text after it. */
static bool read_processors(struct cursor *text, struct record *node)
{
    int64_t sockets = 0, cores = 0;
    if (!cursor_natural(text, &sockets) || !cursor_char(text, 'x') || !cursor_natural(text, &cores))
        return false;
    int64_t threads = cursor_literal(text, " (hyperthreaded)") ? 2 : 1;
    cursor_skip_blanks(text);
    struct cursor model = *text;
    if (!cursor_find(text, " GiB") || !(model.end = memrchr(model.at, ',', (size_t)(text->at - model.at))))
        return false;
    record_set(node, METRIC_SOCKETS, sockets);
    record_set(node, METRIC_CORES_PER_SOCKET, cores);
    record_set(node, METRIC_THREADS_PER_CORE, threads);
    record_set_span(node, METRIC_CPU_MODEL, model);
    return true;
}

/* Cards that have no list are told by ", Nx CARD @ GGiB" in the description, or else by their totals. */
static void add_unlisted_cards(const struct envelope *envelope, struct cursor text, struct builder *builder)
{
    int64_t count = 0, gib = 0, each_kib = UNKNOWN;
    struct cursor model = {0};
    if (cursor_literal(&text, ", ") && cursor_natural(&text, &count) && cursor_literal(&text, "x ")) {
        model = text;
        if (cursor_find(&text, " @ "))
            model.end = text.at - strlen(" @ ");
        if (cursor_natural(&text, &gib) && gib < MAX_TOPOLOGY_COUNT)
            each_kib = gib * KIB_PER_GIB;
    } else if (json_integer(json_member(envelope->attributes, "gpu_cards"), &count) && count > 0 &&
               json_integer(json_member(envelope->attributes, "gpumem_gb"), &gib) && gib > 0 &&
               gib < MAX_TOPOLOGY_COUNT) {
        each_kib = gib * KIB_PER_GIB / count;
    }
    for (int64_t index = 0; index < MIN(count, 256); index++) {
        struct record card;
        record_begin(&card, KIND_CARD_INFO, envelope->time_ms);
        record_set_text(&card, METRIC_TIME_AS_WRITTEN, envelope->time_text);
        record_set(&card, METRIC_INDEX, index);
        record_set(&card, METRIC_MEMORY_KIB, each_kib);
        if (model.at)
            record_set_span(&card, METRIC_MODEL, model);
        builder_add(builder, &card);
    }
}

bool sonar_old_sysinfo_read(const struct envelope *envelope, struct log_context *log, GError **error)
{
    const struct json *cards = json_member(envelope->attributes, "gpu_info");
    struct record node;
    record_begin(&node, KIND_NODE_INFO, envelope->time_ms);
    if (!json_fields_copy(envelope->attributes, old_node_fields, &node, error) ||
        !read_cards(cards, old_card_fields, envelope, NULL, error))
        return false;
    const char *description = json_string(json_member(envelope->attributes, "description"));
    struct cursor text = cursor_of(description ? description : "");
    int64_t cores = UNKNOWN;
    if (read_processors(&text, &node))
        cores = logical_cores(&node);
    else if (!json_integer(json_member(envelope->attributes, "cpu_cores"), &cores) || cores < 0)
        return fail(error, "neither 'description' nor 'cpu_cores' gives the number of cores");
    record_set(&node, METRIC_CORES, cores);

    struct builder *builder = add_node(envelope, &node, log);
    if (!json_items(cards))
        add_unlisted_cards(envelope, text, builder);
    return read_cards(cards, old_card_fields, envelope, builder, error);
}
