#include "actions/run/node_sampler.h"

#include "actions/run/link.h"
#include "actions/run/rank.h"
#include "actions/run/recording.h"

#include "actions/run/step.h"
#include "collect/job_rule.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#define STORE_PATIENCE_MS (5 * SECOND_MS)
/* The rank that started us may have been killed before it joined. */
#define FIRST_RANK_PATIENCE_MS (10 * SECOND_MS)

struct member {
    int link;
    pid_t recorder; /* 0 until it has begun */
};

struct node_sampler {
    int listener; /* negative once no more may join */
    GArray *members;
    int64_t joined;
    int last_link; /* of the latest to leave, which is not answered until it is known not to be the last */
    struct recording *recording; /* NULL if it could not begin */
    char *trouble;
};

static void keep_trouble(void *context, const char *message)
{
    struct node_sampler *sampler = context;
    if (!sampler->trouble)
        sampler->trouble = g_strdup_printf("on %s, %s", g_get_host_name(), message);
}

static void accept_ranks(struct node_sampler *sampler)
{
    for (int link; (link = accept4(sampler->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        bool is_own = link_peer(link) != 0;
        sampler->joined += is_own;
        if (is_own)
            g_array_append_vals(sampler->members, &(struct member){.link = link}, 1);
        else
            close(link);
    }
}

static void answer_last(struct node_sampler *sampler, bool is_to_report, const char *trouble)
{
    if (sampler->last_link < 0)
        return;
    link_send(sampler->last_link, MESSAGE_REPORT, is_to_report, trouble);
    close(sampler->last_link);
    sampler->last_link = -1;
}

/* False once it has left. */
static bool hear(struct node_sampler *sampler, struct member *member)
{
    struct process_table *table = sampler->recording ? recording_processes(sampler->recording) : NULL;
    struct rank_note note;
    ssize_t length = 0;
    while ((length = recv(member->link, &note, sizeof note, 0)) == sizeof note && note.kind != NOTE_LEAVES) {
        member->recorder = note.recorder;
        if (table && note.kind == NOTE_BEGINS)
            process_table_set_reaper(table, member->recorder, true);
        else if (table)
            process_table_add_end(table, &note.end);
    }
    if (length < 0 && errno == EAGAIN)
        return true;
    if (table)
        process_table_set_reaper(table, member->recorder, false);
    if (length == sizeof note) {
        answer_last(sampler, false, NULL);
        sampler->last_link = member->link;
    } else {
        close(member->link);
    }
    return false;
}

static void wait_and_hear(struct node_sampler *sampler)
{
    GArray *members = sampler->members;
    g_autofree struct pollfd *ready = g_new(struct pollfd, members->len + 1 + EVENT_FDS);
    for (guint i = 0; i <= members->len; i++)
        ready[i] = (struct pollfd){.fd = i < members->len ? g_array_index(members, struct member, i).link
                                                          : sampler->listener,
                                   .events = POLLIN};
    int64_t wait_ms =
        sampler->recording ? recording_prepare_poll(sampler->recording, ready + members->len + 1) : HOUR_MS;
    poll(ready, members->len + 1 + (sampler->recording ? EVENT_FDS : 0), (int)wait_ms);
    accept_ranks(sampler);
    for (guint i = members->len; i-- > 0;)
        if (!hear(sampler, &g_array_index(members, struct member, i)))
            g_array_remove_index_fast(members, i);
}

/* A rank that comes from now on is refused, and starts a sampler of its own. */
static void close_door(struct node_sampler *sampler)
{
    shutdown(sampler->listener, SHUT_RD);
    accept_ranks(sampler);
    close(sampler->listener);
    sampler->listener = -1;
}

static void serve(struct node_sampler *sampler)
{

    poll(&(struct pollfd){.fd = sampler->listener, .events = POLLIN}, 1, FIRST_RANK_PATIENCE_MS);
    accept_ranks(sampler);
    while (sampler->members->len > 0) {
        answer_last(sampler, false, NULL);
        wait_and_hear(sampler);
        if (sampler->members->len == 0 && sampler->listener >= 0)
            close_door(sampler);
        if (sampler->recording && sampler->members->len > 0)
            recording_go_on(sampler->recording);
    }
}

/* Out of the first rank's process group, which its launcher may kill, and off the cores that it is bound to.
 */
static void detach(int listener, int notes, pid_t root)
{
    g_autofree char *name = g_strdup_printf(RANKS_NAME_PREFIX "%d", (int)root);
    prctl(PR_SET_NAME, name);
    setsid();
    descriptors_keep_only((int[]){listener, notes}, 2);
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}

void node_sampler_run(int listener, const struct recording_plan *plan, int64_t started_at_ms)
{
    detach(listener, plan->notes, plan->front);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    struct node_sampler sampler = {.listener = listener, .members = members, .last_link = -1};
    const struct warner warner = {keep_trouble, &sampler};
    g_autoptr(GError) error = NULL;
    sampler.recording = recording_new(plan, plan->front, started_at_ms, NULL, &warner, &error);
    if (error)
        warn_user(&warner, "the ranks run unrecorded: %s", error->message);

    /* A launcher reports on ranks that were killed too. */
    if (plan->step_ranks == 0)
        step_mark(plan, 0);
    serve(&sampler);
    if (sampler.recording) {
        recording_sample(sampler.recording, true);
        if (recording_drain(sampler.recording, STORE_PATIENCE_MS))
            recording_free(sampler.recording);
    }
    answer_last(&sampler, plan->step_ranks > 0 && step_mark(plan, sampler.joined) >= plan->step_ranks,
                sampler.trouble);
    g_free(sampler.trouble);
}
