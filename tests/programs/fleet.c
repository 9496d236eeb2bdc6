/*
 * The agents of many nodes, each with two jobs of ten processes. Minutes count from 1970.
 *
 * fleet fill STORE NODES FROM UNTIL STEP LENGTH
 *     puts a sample of every STEP minutes into a database, in blocks of LENGTH minutes.
 * fleet send PORT NODES FROM UNTIL SPEED TOKEN
 *     uploads each sample, and prints the seconds taken, the failures and the longest wait.
 *     $FLEET_SENDERS is how many it sends at a time.
 */
#include "base/files.h"
#include "base/order.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "store/database.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PROCESSES = 20,
    USERS = 2000,
    JOB_MINUTES = 240,
    USUAL_SENDERS = 128,
};

static int64_t nodes, from, until, step;

static void add_process(struct builder *builder, int64_t node, int64_t minute, int64_t number)
{
    int64_t turn = (minute + node) / JOB_MINUTES, age = (minute + node) % JOB_MINUTES,
            job = turn % 1000 * 100000 + node * 2 + number / 10 + 1;
    int64_t noise =
                (int64_t)(hash_step(hash_step(1, (uint64_t)(node * PROCESSES + number)), (uint64_t)minute) >>
                          44),
            uid = (int64_t)(hash_step(1, (uint64_t)job) >> 32) % USERS;
    char user[16], command[16];
    g_snprintf(user, sizeof user, "user%d", (int)uid);
    g_snprintf(command, sizeof command, "solver%d", (int)(job % 50));
    struct record record;
    record_begin(&record, KIND_PROCESS_SAMPLE, minute * MINUTE_MS);
    record_set_text(&record, METRIC_BOOT_ID, "6f1c2a0e");
    record_set_text(&record, METRIC_SCHEDULER, "slurm");
    record_set_text(&record, METRIC_USER, user);
    record_set_text(&record, METRIC_COMMAND, command);
    record_set(&record, METRIC_JOB, job);
    record_set(&record, METRIC_UID, 1000 + uid);
    record_set(&record, METRIC_PID, 2000 + turn % 1000 * PROCESSES + number);
    record_set(&record, METRIC_BIRTH_MS, turn % 1000 * JOB_MINUTES * MINUTE_MS + number);
    record_set(&record, METRIC_STARTED_AT_MS, (minute - age) * MINUTE_MS - SECOND_MS);
    record_set(&record, METRIC_CPU_MS, age * 57000 + noise % 900);
    record_set(&record, METRIC_RESIDENT_KIB, 500000 + age * 40 + noise % 256 * 4);
    record_set(&record, METRIC_VIRTUAL_KIB, 900000);
    record_set(&record, METRIC_WRITTEN_BYTES, age * 4096 * (number % 10));
    record_set(&record, METRIC_THREADS, 1);
    record_set(&record, METRIC_STATE, 'R');
    record_set(&record, METRIC_ENDED_AT_MS, age + step >= JOB_MINUTES ? minute * MINUTE_MS : UNKNOWN);
    builder_add(builder, &record);
}

static struct block *make_block(int64_t node, int64_t first, int64_t end)
{
    g_autofree char *name = g_strdup_printf("c%d", (int)node);
    g_autoptr(Builder) builder =
        builder_new(&(struct origin){SOURCE_AGENT, TOPIC_SAMPLES, "fleet", name, ""}, "");
    for (int64_t minute = first; minute < end; minute += step) {
        struct record record;
        record_begin(&record, KIND_NODE_SAMPLE, minute * MINUTE_MS);
        record_set(&record, METRIC_INTERVAL_MS, step * MINUTE_MS);
        record_set(&record, METRIC_USED_MEMORY_KIB, 12000000 + minute % 977);
        builder_add(builder, &record);
        for (int64_t number = 0; number < PROCESSES; number++)
            add_process(builder, node, minute, number);
    }
    return builder_finish(builder);
}

static void fill(const char *store, int64_t length)
{
    g_autoptr(Database) database = database_open_to_write(store, NULL);
    g_assert_true(database && database_serve(database, NULL));
    for (int64_t first = from; first < until; first += length) {
        for (int64_t node = 0; node < nodes; node++) {
            g_autoptr(Block) block = make_block(node, first, first + length);
            g_assert_true(database_put(database, block,
                                       length == 1    ? GRAIN_ARRIVAL
                                       : length == 60 ? GRAIN_HOUR
                                                      : GRAIN_DAY,
                                       NULL, NULL) &&
                          database_commit_if_due(database, NULL));
        }
    }
    g_assert_true(database_commit(database, NULL));
}

static const char *token;
static int64_t port, speed, began_ms;
static atomic_int_least64_t next, failures, longest_ms;

static bool upload(int64_t node, int64_t minute)
{
    g_autoptr(Block) block = make_block(node, minute, minute + 1);
    g_autoptr(GBytes) body = block_encode(block, NULL);
    g_autoptr(GString) request = g_string_new(NULL);
    g_string_printf(
        request,
        "POST /api/v1/blocks HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %zu\r\n\r\n",
        token, g_bytes_get_size(body));
    g_string_append_len(request, g_bytes_get_data(body, NULL), (gssize)g_bytes_get_size(body));
    g_auto(FileDescriptor) fd = socket(AF_INET, SOCK_STREAM, 0);
    const struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    char reply[1024] = "";
    return connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
           write_all(fd, request->str, request->len) && recv(fd, reply, sizeof reply - 1, MSG_WAITALL) > 0 &&
           strstr(reply, "\"stored\":1");
}

static void *send_in_turn(void *unused)
{
    for (int64_t number; (number = next++) < (until - from) * nodes;) {
        int64_t due_ms = began_ms + number * MINUTE_MS / nodes / speed;
        g_usleep((gulong)MAX(0, due_ms - time_monotonic()) * 1000);
        failures += !upload(number % nodes, from + number / nodes);
        for (int64_t wait_ms = time_monotonic() - due_ms, known_ms = 0;
             wait_ms > known_ms && !atomic_compare_exchange_weak(&longest_ms, &known_ms, wait_ms);)
            continue;
    }
    return unused;
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 8);
    bool fills = strcmp(argv[1], "fill") == 0;
    nodes = strtol(argv[3], NULL, 10);
    from = strtol(argv[4], NULL, 10);
    until = strtol(argv[5], NULL, 10);
    speed = strtol(argv[6], NULL, 10);
    step = fills ? speed : 1;
    if (fills) {
        fill(argv[2], strtol(argv[7], NULL, 10));
        return 0;
    }
    port = strtol(argv[2], NULL, 10);
    token = argv[7];
    began_ms = time_monotonic();
    const char *wanted = getenv("FLEET_SENDERS");
    long count = wanted ? strtol(wanted, NULL, 10) : USUAL_SENDERS;
    g_autofree pthread_t *senders = g_new(pthread_t, count);
    for (int i = 0; i < count; i++)
        pthread_create(&senders[i], NULL, send_in_turn, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(senders[i], NULL);
    return printf("%.1f %d %d\n", (double)(time_monotonic() - began_ms) / SECOND_MS, (int)failures,
                  (int)longest_ms) < 0;
}
