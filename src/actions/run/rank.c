#include "actions/run/rank.h"

#include "actions/run/hook.h"
#include "actions/run/link.h"
#include "actions/run/node_sampler.h"
#include "actions/run/recording.h"
#include "base/files.h"
#include "base/times.h"
#include "note/note.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/un.h>
#include <sys/wait.h>

enum {
    JOIN_PATIENCE_MS = 2 * SECOND_MS,
    /* Before Linux 5.4 only 128 connections can wait, and a sampler that asks Slurm first takes none yet. */
    QUEUE_PATIENCE_MS = 10 * SECOND_MS,
    JOIN_PAUSE_US = 2000,
    LEAVE_PATIENCE_MS = 10 * SECOND_MS,
};

/* An abstract address: whoever binds it is the one sampler, and nothing is left behind. */
struct place {
    struct sockaddr_un address;
    socklen_t length;
};

static struct place meeting_place(const struct recording_plan *plan, const struct job_label *job)
{
    g_autofree char *pids = g_file_read_link("/proc/self/ns/pid", NULL);
    g_autofree char *all =
        g_strdup_printf("%u %s %s %" PRId64 " %s %s", (unsigned)getuid(), g_get_host_name(), pids ? pids : "",
                        job->id, plan->step, request_store(plan->request));
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1);
    g_autofree char *name = g_strconcat("jobsight-", digest, NULL);
    struct place place = {0};
    place.length = note_address(&place.address, name);
    return place;
}

/* As a grandchild, so that no rank waits for it or is charged for it. */
static void start_sampler(const struct recording_plan *plan, const struct place *place)
{
    g_auto(FileDescriptor) listener = link_socket();
    bool is_first = bind(listener, (const struct sockaddr *)&place->address, place->length) == 0;
    /* Before any rank can join, and start its command. */
    g_auto(FileDescriptor) notes = is_first && plan->has_hook ? hook_listen(plan->front) : -1;
    if (!is_first || listen(listener, INT16_MAX) != 0) {
        g_usleep(JOIN_PAUSE_US);
        return;
    }
    struct recording_plan with_notes = *plan;
    with_notes.notes = notes;
    int64_t started_at_ms = time_now();
    pid_t child = fork();
    if (child == 0 && fork() == 0)
        node_sampler_run(listener, &with_notes, started_at_ms);
    if (child == 0)
        _exit(0);
    if (child > 0)
        waitpid(child, NULL, 0);
}

struct rank *rank_join(const struct recording_plan *plan)
{
    g_autoptr(Rank) rank = g_new(struct rank, 1);
    *rank = (struct rank){.sampler = -1};
    struct job_label job = {0};
    if (!job_label_of_self(&job))
        return NULL;
    const struct place place = meeting_place(plan, &job);
    for (int64_t began_ms = time_monotonic(), patience_ms = JOIN_PATIENCE_MS;
         time_monotonic() - began_ms < patience_ms; start_sampler(plan, &place)) {
        rank->sampler = link_socket();
        if (connect(rank->sampler, (const struct sockaddr *)&place.address, place.length) == 0)
            return (rank->root = link_peer(rank->sampler)) ? g_steal_pointer(&rank) : NULL;
        patience_ms = errno == EAGAIN ? QUEUE_PATIENCE_MS : patience_ms;
        rank_hang_up(rank);
    }
    return NULL;
}

void rank_hang_up(struct rank *rank)
{
    if (rank->sampler >= 0)
        close(rank->sampler);
    rank->sampler = -1;
}

void rank_free(struct rank *rank)
{
    rank_hang_up(rank);

    g_free(rank);
}

static void tell(const struct rank *rank, struct rank_note *note)
{
    note->recorder = getpid();
    (void)send(rank->sampler, note, sizeof *note, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void rank_begin(const struct rank *rank)
{
    tell(rank, &(struct rank_note){.kind = NOTE_BEGINS});
}

void rank_reap(const struct rank *rank, pid_t child)
{
    struct rank_note note = {.kind = NOTE_CHILD_ENDED};

    struct sysroot *system = sysroot_open(NULL, NULL);
    if (child_end_take(system, child, &note.end))
        tell(rank, &note);
    sysroot_close(system);
}

bool rank_leave(const struct rank *rank, const struct warner *warner)
{
    struct message answer;
    tell(rank, &(struct rank_note){.kind = NOTE_LEAVES});
    if (poll(&(struct pollfd){.fd = rank->sampler, .events = POLLIN}, 1, LEAVE_PATIENCE_MS) <= 0 ||
        !link_receive(rank->sampler, &answer))
        return false;
    if (*answer.text)
        warn_user(warner, "%s", answer.text);
    return answer.number;
}
