/* What the parts of the process table share. Times in microseconds are since boot. */
#pragma once

#include "collect/census/census.h"
#include "collect/job_cgroups.h"
#include "collect/memory_shares.h"
#include "collect/process_table.h"
#include "collect/sums.h"

/* What seldom changes is read, and a node with events is searched, only once in this many samples. */
#define SLOW_ROUND 16

struct thread {
    int64_t id;
    int64_t pid;
    int64_t born_us;
    struct process_end end;
    bool is_announced;
};

struct process_table {
    struct sysroot *root;
    struct process_scope scope;
    const struct policy *policy;
    struct users *users;
    struct details *details;
    struct surveyor surveyor;
    char *boot_id;
    int64_t own_pid;
    int64_t tick_us;
    bool saves_space;

    /*
     * Oldest first. Reading a parent before its children means that a child is never seen both alive and
     * in its parent's counters.
     */
    GQueue processes;
    GHashTable *by_pid;
    GPtrArray *pending; /* to be read and labelled, parents first */
    GPtrArray *dying;   /* gone, and not yet retired */
    GPtrArray *retired; /* whose last row waits for the next sample */
    GHashTable *cgroups;
    GHashTable *sums;     /* of usage, by command */
    GHashTable *run_sums; /* of runs, by program */
    struct builder *runs, *software;
    GHashTable *reapers; /* their pids */

    struct side_band *band;
    struct exit_records *exits;
    struct notes *notes;

    GHashTable *threads;         /* by id; only where they are recorded, or exit records name no process */
    GHashTable *sensitive_ended; /* the pids of those that may still be zombies */
    int64_t drained_us;
    int64_t event_count; /* in the last drain */
    int64_t lost_events;
    bool needs_search;
    bool follows_noted; /* a process that a hook told of is young */

    bool takes_census;
    struct census_maker *census;

    struct traffic *traffic;
    GHashTable *links;
    GHashTable *missing_gpu_pids; /* that a card's driver listed at the sample before */
    GHashTable *lately_ended;     /* struct device_user by pid, since the cards were last read */
    bool has_cards;
    bool has_rdma;
    double cpu_mj_per_us;

    int64_t sampled_us; /* at the sample before */
    int64_t now_us;
    int64_t booted_at_ms; /* may be UNKNOWN */

    unsigned sample_count;
    int64_t unmapped;
};

#define FOR_EACH_PROCESS(each, table)                                                                        \
    for (struct process *each = g_queue_peek_head((GQueue *)&(table)->processes); each;                      \
         each = each->link.next ? each->link.next->data : NULL)

static inline bool table_is_of_run(const struct process_table *table)
{
    return table->scope.run.root != 0;
}

/* members.c */
void table_set_clock(struct process_table *table, int64_t now_ms);
struct process *table_find(const struct process_table *table, int64_t pid);
struct process *table_find_parent(const struct process_table *table, const struct process *process,
                                  int64_t parent_pid);
/* One that had the pid is taken to be gone. */
struct process *table_add(struct process_table *table, int64_t pid, int64_t born_us);
struct process *table_admit(struct process_table *table, const struct process_reading *reading);
void table_update(struct process_table *table, struct process *process,
                  const struct process_reading *reading);
bool table_is_same(const struct process *process, const struct process_reading *reading);
/* Reads it again, or finds that it is gone. */
void table_refresh(struct process_table *table, struct process *process, bool is_routine);
void table_read_placement(struct process_table *table, struct process *process);
void table_mark_gone(struct process_table *table, struct process *process);
typedef bool retirement_test(const struct process_table *table, const struct process *process,
                             bool is_among_first);
/* Records and forgets those of the dying that pass a test, and returns their count. */
guint table_retire(struct process_table *table, retirement_test *passes, guint first_count);
/* Books what it has used since the last time, and tells its job's cgroup. */
void table_book(struct process_table *table, struct process *process, int64_t fresh[INHERITED_COUNT]);
void process_free(gpointer data);

struct process *table_find_with_retired(const struct process_table *table, int64_t pid);
/* Where to add what a process has used of a device, though it may have ended since. NULL if it is not
 * recorded. */
struct charges *table_charges_of(struct process_table *table, const struct device_user *user);
struct device_user device_user_of(const struct process *process);

/* reaping.c */
/* Whether a rank's recorder is yet to tell of its end. */
bool table_awaits_reaper(const struct process_table *table, const struct process *process);

/* open_devices.c */
/* Looks at most once in a sample. */
const struct open_devices *table_open_devices(struct process_table *table, struct process *process);
/* Notes who uses verbs, and returns the descriptors of cards (struct card_descriptor) if they are wanted. */
GArray *table_survey_devices(struct process_table *table, const GPtrArray *living, bool wants_descriptors);

/* given_cards.c */
bool table_was_given(struct process_table *table, struct process *process, const struct placed_card *placed);

/* card_use.c */
void table_share_cards(struct process_table *table, const struct gpu_view *view, const GPtrArray *living,
                       int64_t now_ms, struct builder *builder);

/* traffic.c */
struct traffic *traffic_new(struct process_table *table);
void traffic_free(struct traffic *traffic);
void traffic_meet(struct traffic *traffic, struct process *process);
/* Takes all those (struct side_band_event) of one drain. */
void traffic_take_events(struct traffic *traffic, const GArray *events);

void traffic_sample(struct traffic *traffic, const GPtrArray *living);

/* links.c */
GHashTable *links_new(void);
void links_add_verbs(GHashTable *links, const struct owner *owner, const char *adapter);
void links_add_tcp(GHashTable *links, const struct owner *owner, const char *interface,
                   const struct address *peer, int64_t sent, int64_t received);
/* Empties them. */
void table_record_links(struct process_table *table, int64_t now_ms, struct builder *builder);

/* labels.c */
void table_queue(struct process_table *table, struct process *process);
/* Gives the pending their jobs, and empties the list. */
void table_label_pending(struct process_table *table);

/* images.c */
/* At a fork. The parent may be NULL. */
void image_begin(struct process *process, const struct process *parent, int64_t time_us);
/* At an exec. */
void image_replace(struct process *process, const char *name, int64_t time_us);
void image_forget_earlier(struct process *process);
/* True if it is new to the process. */
bool image_add_file(struct process_table *table, struct process *process, const struct file_key *key);
void image_set_launch(struct process_table *table, struct process *process, struct image *image,
                      const struct launch_words *words);
/* Reads what no event or hook has told, and has its files read. */
void image_complete(struct process_table *table, struct process *process);

/* software_use.c */
/* Once it is labelled, and after each change. */
void software_meet(struct process_table *table, struct process *process);
void software_book(struct process *process, int64_t fresh_cpu_us);
void software_sample(struct process_table *table, struct process *process, bool is_last);
void software_end(struct process_table *table, struct process *process, int64_t until_us);
/* The record borrows the id. */
void software_describe_run(struct process_table *table, struct process *process, char id[SETUP_ID_BYTES],
                           struct record *record);
void software_record(struct process_table *table, int64_t now_ms, bool is_last);

/* hook_notes.c */
void table_take_note(struct process_table *table, const struct heard_note *note);
/* Queues those that are due to be read again. Returns whether any is young. */
bool table_follow_noted(struct process_table *table);

/* search.c */
void table_search(struct process_table *table);
/* Admits a process with its unknown ancestors. Else it would have no job to join, and they would count its
 * time again once it has ended. */
void table_search_upwards(struct process_table *table, int64_t pid);
/* Also finds zombies, which no cgroup lists. */
void table_search_children(struct process_table *table, const struct process *parent);

/* sample_records.c */
const char *process_command(const struct process *process);
/* Fixes when it started, by the wall clock, if it has had no row yet. */
void table_date_start(const struct process_table *table, struct process *process);
void table_record_process(const struct process_table *table, const struct process *process, int64_t now_ms,
                          struct builder *builder);
void table_record_sum(const struct process_table *table, const struct sum *sum, int64_t now_ms,
                      struct builder *builder);
void table_record_cgroup(const struct process_table *table, const struct job_cgroup *cgroup, int64_t now_ms,
                         struct builder *builder);
void table_describe_owner(const struct process_table *table, const struct owner *owner,
                          struct record *record);

/* run_records.c */
/* With no event, it ended at some time after it was last seen. */
int64_t process_ended_us(const struct process *process);
void table_record_start(struct process_table *table, struct process *process);
void table_record_end(struct process_table *table, struct process *process);
void table_record_thread(struct process_table *table, const struct thread *thread);
void table_record_files(struct process_table *table, struct process *process);
void table_record_run_sums(struct process_table *table);
