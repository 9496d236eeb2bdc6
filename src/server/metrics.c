/* /healthz and /metrics. */
#include "server/routes.h"

#include "server/intake.h"

#include <inttypes.h>

static const struct {
    const char *name, *help;
} descriptions[COUNTERS] = {
    [COUNT_REQUESTS] = {"requests_total", "Requests that were answered"},
    [COUNT_REFUSALS] = {"refusals_total", "Those with a status from 400 up"},
    [COUNT_FAILED_LOGINS] = {"failed_logins_total", "Credentials that were wrong"},
    [COUNT_QUERIES] = {"queries_total", "Queries that were begun"},
    [COUNT_RECEIVED_BYTES] = {"received_bytes_total", "Bytes in bodies and in messages from Kafka"},
    [COUNT_BLOCKS] = {"blocks_total", "Blocks that were acknowledged"},
    [COUNT_REFUSED_BLOCKS] = {"refused_blocks_total", "Blocks and envelopes that were refused"},
    [COUNT_FAILED_WRITES] = {"failed_writes_total", "Writes to the inbox that failed"},
    [COUNT_KAFKA_MESSAGES] = {"kafka_messages_total", "Messages from Kafka that are dealt with"},
    [COUNT_MOVED_BLOCKS] = {"moved_blocks_total", "Blocks moved from the inbox into the database"},
    [COUNT_MERGED_BLOCKS] = {"merged_blocks_total", "Blocks merged into those of an hour or a day"},
    [COUNT_ROUNDS] = {"upkeep_rounds_total", "Rounds of merging, summarising and ageing that were finished"},
    [COUNT_FAILED_UPKEEP] = {"upkeep_failures_total", "Steps of upkeep that failed"},
    [COUNT_ALERT_ROUNDS] = {"alert_rounds_total", "Rounds of alerts that were finished"},
    [COUNT_FAILED_ALERT_ROUNDS] = {"alert_round_failures_total", "Those that failed"},
    [COUNT_ALERT_CPU_SECONDS] = {"alert_round_cpu_seconds_total", "The CPU time of those that have ended"},
    [GAUGE_CONNECTIONS] = {"connections", "Connections that are open"},
    [GAUGE_QUERIES] = {"queries", "Queries that are running"},
    [GAUGE_ROUND_BEGAN] = {"upkeep_round_start_time_seconds", "When the present round began, or 0"},
    [GAUGE_UPKEEP_FAILS] = {"upkeep_failing", "1 if the last step of upkeep failed"},
    [GAUGE_KAFKA_FAILS] = {"kafka_failing", "1 if a fatal error has ended the reading from Kafka"},
    [GAUGE_ALERT_PEAK_BYTES] = {"alert_round_peak_bytes",
                                "The most memory that the last round of alerts had"},
};

void answer_metrics(struct exchange *exchange)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < COUNTERS; i++) {
        const char *name = descriptions[i].name;
        g_string_append_printf(text,
                               "# HELP jobsight_%s %s.\n# TYPE jobsight_%s %s\njobsight_%s %" PRId64 "\n",
                               name, descriptions[i].help, name, i < GAUGE_FIRST ? "counter" : "gauge", name,
                               (int64_t)exchange->server->counters[i]);
    }
    reply_text(exchange, 200, "text/plain; version=0.0.4", text);
}

void answer_health(struct exchange *exchange)
{
    g_autoptr(GError) error = NULL;
    if (!intake_has_room(exchange->server->intake, &error))
        reply_refusal(exchange, 503, "%s", error->message);
    else if (exchange->server->counters[GAUGE_UPKEEP_FAILS])
        reply_refusal(exchange, 503, "upkeep of the store fails; the server's log says why");
    else if (exchange->server->counters[GAUGE_KAFKA_FAILS])
        reply_refusal(exchange, 503, "Kafka is no longer read; the server's log says why");
    else
        reply_text(exchange, 200, TEXT_TYPE, &(GString){"ok\n", 3, 4});
}
