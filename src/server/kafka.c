#include "server/kafka.h"

#include "server/admission.h"
#include "server/allowance.h"
#include "server/sonar_topic.h"

#ifndef HAS_KAFKA

bool kafka_start(struct server *server, struct kafka **started, GError **error)
{
    (void)server;
    g_autoptr(HeldSettings) settings = current_settings();
    *started = NULL;
    return !*settings->kafka_brokers || fail(error, "[kafka] needs a server that was built with librdkafka");
}

void kafka_stop(struct kafka *kafka)
{
    (void)kafka;
}

#else

#include <librdkafka/rdkafka.h>

enum {
    POLL_MS = 200,
    BATCH_MS = SECOND_MS,
    BATCH_BYTES = 4 << 20,
};

struct kafka {
    struct server *server;
    const struct settings *settings; /* as at the start */
    rd_kafka_t *consumer;
    pthread_t thread;
};

static struct allowance log_lines = ALLOWANCE(10, MINUTE_MS);

static void log_message(const rd_kafka_t *consumer, int level, const char *facility, const char *text)
{
    (void)consumer;
    (void)facility;
    if (level <= 4 && allowance_spend(&log_lines, "", 1))
        warn_user(&server_log, "Kafka: %s", text);
}

/* One that can never be taken must not stop those behind it. False if it may be taken later. */
static bool admit_message(struct kafka *kafka, const rd_kafka_message_t *message, struct admission *admission)
{
    const char *topic = rd_kafka_topic_name(message->rkt);
    const struct identity sender = {VIEWER_NODE, NULL,
                                    (char *)sonar_topic_cluster(topic, kafka->settings->kafka_clusters),
                                    .way = "none"};
    g_autoptr(GPtrArray) complaints = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    admission->sender = &sender;
    kafka->server->counters[COUNT_RECEIVED_BYTES] += (int64_t)message->len;
    bool is_admitted = admit_log(admission, cursor_over(message->len ? message->payload : "", message->len),
                                 &(struct log_result){.complaints = complaints}, &error);
    admission->sender = NULL;
    kafka->server->counters[COUNT_REFUSED_BLOCKS] += !is_admitted;
    if (!is_admitted && allowance_spend(&log_lines, "", 1))
        warn_user(&server_log, "Kafka: message %lld of %s is refused: %s", (long long)message->offset, topic,
                  error->message);
    return is_admitted || error->code != ERROR_OF_STORE;
}

static int64_t gather(struct kafka *kafka, struct admission *admission)
{
    int64_t count = 0;
    for (int64_t until_ms = time_monotonic() + BATCH_MS; time_monotonic() < until_ms &&
                                                         admission->admitted->len < BATCH_BYTES &&
                                                         !kafka->server->is_stopping;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(kafka->consumer, POLL_MS);
        if (!message)
            continue;
        if (message->err)
            log_message(NULL, 0, NULL, rd_kafka_message_errstr(message));
        bool is_done = message->err;
        while (!is_done && !(is_done = admit_message(kafka, message, admission)) &&
               !kafka->server->is_stopping)
            g_usleep(BATCH_MS * 1000);
        count = is_done ? count + !message->err : 0;
        rd_kafka_message_destroy(message);
    }
    return count;
}

/* Of all that was polled. There are none if a rebalance has taken the partitions. */
static bool commit_offsets(const struct kafka *kafka)
{
    rd_kafka_resp_err_t result = rd_kafka_commit(kafka->consumer, NULL, 0);
    bool is_done = !result || result == RD_KAFKA_RESP_ERR__NO_OFFSET;
    if (!is_done && allowance_spend(&log_lines, "", 1))
        warn_user(&server_log, "Kafka: cannot commit the offsets, so messages may come again: %s",
                  rd_kafka_err2str(result));
    return is_done;
}

/* It then gives no message ever again. Joining anew would throw out the member that has taken its place. */
static bool has_failed_for_good(const struct kafka *kafka)
{
#if RD_KAFKA_VERSION >= 0x01000000
    char reason[512];
    if (rd_kafka_fatal_error(kafka->consumer, reason, sizeof reason) &&
        !atomic_exchange(&kafka->server->counters[GAUGE_KAFKA_FAILS], 1))
        warn_user(&server_log, "Kafka is not read until a restart: %s", reason);
#endif
    return kafka->server->counters[GAUGE_KAFKA_FAILS];
}

static void *consume(void *context)
{
    struct kafka *kafka = context;
    for (bool owes_commit = false; !kafka->server->is_stopping && !has_failed_for_good(kafka);) {
        g_autoptr(GByteArray) admitted = g_byte_array_new();
        struct admission admission = {kafka->server, kafka->settings, .admitted = admitted};
        int64_t count = gather(kafka, &admission);
        bool is_durable = false;
        while (count > 0 && !(is_durable = admission_commit(&admission, NULL)) && !kafka->server->is_stopping)
            g_usleep(BATCH_MS * 1000);
        /* Only a stop leaves anything that was polled unwritten. */
        if (is_durable || (owes_commit && !kafka->server->is_stopping))
            owes_commit = !commit_offsets(kafka);
        kafka->server->counters[COUNT_KAFKA_MESSAGES] += is_durable ? count : 0;
    }
    return NULL;
}

static bool set(rd_kafka_conf_t *configuration, const char *name, const char *value, GError **error)
{
    char reason[512];
    return rd_kafka_conf_set(configuration, name, value, reason, sizeof reason) == RD_KAFKA_CONF_OK ||
           fail(error, "Kafka: %s", reason);
}

static bool configure(rd_kafka_conf_t *configuration, const struct settings *settings, GError **error)
{
    g_autofree char *text = NULL;
    bool is_set = (!*settings->kafka_properties ||
                   g_file_get_contents(settings->kafka_properties, &text, NULL, error)) &&
                  set(configuration, "bootstrap.servers", settings->kafka_brokers, error) &&
                  set(configuration, "group.id", settings->kafka_group, error) &&
                  set(configuration, "auto.offset.reset", "earliest", error);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; is_set && *line; line++) {
        g_auto(GStrv) sides = g_strsplit(g_strstrip(*line), "=", 2);
        if (**line && **line != '#')
            is_set = sides[1] ? set(configuration, g_strstrip(sides[0]), g_strstrip(sides[1]), error)
                              : fail(error, "%s: line %d is not NAME=VALUE", settings->kafka_properties,
                                     (int)(line - lines) + 1);
    }
    rd_kafka_conf_set_log_cb(configuration, log_message);
    /* Before 1.0, it would by default give an error each time that it has caught up. */
    return is_set && set(configuration, "enable.partition.eof", "false", error) &&
           set(configuration, "enable.auto.commit", "false", error) &&
           set(configuration, "enable.auto.offset.store", "true", error);
}

static bool subscribe(const struct kafka *kafka, GError **error)
{
    const struct settings *settings = kafka->settings;
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(4);
    for (char **cluster = settings->kafka_clusters; *cluster; cluster++) {
        for (const char *const *type = (const char *const[]){"sample", "sysinfo", "job", "cluster", NULL};
             *type; type++) {
            g_autofree char *topic = g_strconcat(settings->kafka_prefix, *settings->kafka_prefix ? "." : "",
                                                 *cluster, ".", *type, NULL);
            rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
        }
    }
    rd_kafka_poll_set_consumer(kafka->consumer);
    rd_kafka_resp_err_t result = rd_kafka_subscribe(kafka->consumer, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return !result || fail(error, "Kafka: %s", rd_kafka_err2str(result));
}

bool kafka_start(struct server *server, struct kafka **started, GError **error)
{
    g_autoptr(HeldSettings) settings = current_settings();
    *started = NULL;
    if (!*settings->kafka_brokers || !*settings->kafka_clusters)
        return !*settings->kafka_brokers || fail(error, "[kafka] needs the names of its clusters");
    char reason[512] = "";
    rd_kafka_conf_t *configuration = rd_kafka_conf_new();
    bool is_configured = configure(configuration, settings, error);
    g_autofree struct kafka *kafka = g_new(struct kafka, 1);
    *kafka = (struct kafka){
        server, settings,
        is_configured ? rd_kafka_new(RD_KAFKA_CONSUMER, configuration, reason, sizeof reason) : NULL, 0};
    if (!kafka->consumer) {
        rd_kafka_conf_destroy(configuration);
        return is_configured && fail(error, "Kafka: %s", reason);
    }
    if (!subscribe(kafka, error) || (pthread_create(&kafka->thread, NULL, consume, kafka) != 0 &&
                                     !fail(error, "cannot start a thread"))) {
        rd_kafka_destroy(kafka->consumer);
        return false;
    }
    settings = NULL;
    *started = g_steal_pointer(&kafka);
    return true;
}

void kafka_stop(struct kafka *kafka)
{
    if (!kafka)
        return;
    pthread_join(kafka->thread, NULL);
    /* In 2.0, destroying one that has failed never ends. */
    if (!has_failed_for_good(kafka)) {
        rd_kafka_consumer_close(kafka->consumer);
        rd_kafka_destroy(kafka->consumer);
    }
    settings_release(kafka->settings);
    g_free(kafka);
}

#endif
