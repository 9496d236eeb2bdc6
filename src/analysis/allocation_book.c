#include "analysis/allocation_book.h"

#include "analysis/steps.h"
#include "base/order.h"
#include "base/text.h"

/* All that has one id, in any cluster. */
struct entry {
    GPtrArray *runs;
    GArray *steps;
    GArray *members; /* the ids of an array's tasks or a job's parts, or the id of a SLUID */
    bool is_joined;  /* the steps are in the runs */
};

struct allocation_book {
    struct analysis *analysis;
    struct record_filter filter;
    bool tells_runs_apart;
    GPtrArray *clusters; /* the nodes that hold such records */
    GHashTable *entries;
    GHashTable *read_days;
    bool has_read_loose;
    GHashTable *short_jobs; /* arrays of their starts, by user; NULL until it is needed */
};

static void entry_free(gpointer data)
{
    struct entry *entry = data;
    g_ptr_array_unref(entry->runs);
    g_clear_pointer(&entry->steps, g_array_unref);
    g_clear_pointer(&entry->members, g_array_unref);
    g_free(entry);
}

struct allocation_book *book_new(struct analysis *analysis, const struct record_filter *filter,
                                 bool tells_runs_apart)
{
    struct allocation_book *book = g_new(struct allocation_book, 1);
    *book = (struct allocation_book){analysis,
                                     {.cluster = filter->cluster,
                                      .visible_clusters = filter->visible_clusters,
                                      .guard = filter->guard,
                                      .users = filter->users,
                                      .excluded_users = filter->excluded_users},
                                     tells_runs_apart,
                                     g_ptr_array_new(),
                                     g_hash_table_new_full(NULL, NULL, NULL, entry_free),
                                     g_hash_table_new(NULL, NULL),
                                     false,
                                     NULL};
    for (guint i = 0; i < analysis->nodes->len; i++)
        if (node_is_cluster(analysis->nodes->pdata[i]) &&
            filter_takes_node(&book->filter, analysis->nodes->pdata[i]))
            g_ptr_array_add(book->clusters, analysis->nodes->pdata[i]);
    return book;
}

void book_free(struct allocation_book *book)
{
    if (!book)
        return;
    g_ptr_array_unref(book->clusters);
    g_hash_table_unref(book->entries);
    g_hash_table_unref(book->read_days);
    g_clear_pointer(&book->short_jobs, g_hash_table_unref);
    g_free(book);
}

static struct entry *entry_of(struct allocation_book *book, int64_t id)
{
    struct entry *entry = g_hash_table_lookup(book->entries, GSIZE_TO_POINTER(id));
    if (!entry) {
        entry = g_new0(struct entry, 1);
        entry->runs = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(book->entries, GSIZE_TO_POINTER(id), entry);
    }
    return entry;
}

static void add_step(struct allocation_book *book, struct entry *entry, const struct record_ref *record)
{
    struct step step = step_of_record(book->analysis, record);
    entry->steps = entry->steps ? entry->steps : g_array_new(FALSE, FALSE, sizeof step);
    /* A job may have run very many steps, of which only the latest can be listed again. */
    for (guint i = entry->steps->len; i-- > 0 && entry->steps->len - i <= 64;) {
        struct step *known = &g_array_index(entry->steps, struct step, i);
        if (known->id == step.id && known->cluster == step.cluster &&
            (!book->tells_runs_apart || known->began_ms == step.began_ms)) {
            *known = step.version > known->version ? step : *known;
            return;
        }
    }
    g_array_append_val(entry->steps, step);
}

/* A requeue keeps the id, and submits the job anew. */
static int64_t run_mark(const struct allocation *run)
{
    int64_t submitted_ms = allocation_number(run, METRIC_SUBMITTED_AT_MS);
    return submitted_ms != UNKNOWN ? submitted_ms : allocation_number(run, METRIC_BEGAN_AT_MS);
}

static void note_member(struct allocation_book *book, int64_t group, int64_t id)
{
    struct entry *entry = group > 0 ? entry_of(book, group) : NULL;
    if (entry)
        g_array_append_val(
            entry->members ? entry->members : (entry->members = g_array_new(FALSE, FALSE, sizeof id)), id);
}

static void add_run(struct allocation_book *book, struct entry *entry, const struct allocation *run)
{
    guint place = 0;
    for (guint i = 0; i < entry->runs->len; i++) {
        struct allocation *known = entry->runs->pdata[i];
        place += run_mark(known) <= run_mark(run);
        if (book->tells_runs_apart
                ? !clusters_match(known->cluster, run->cluster) || run_mark(known) != run_mark(run)
                : known->cluster != run->cluster)
            continue;
        /* Slurm's database can still say that a job runs after the time at which it ended. */
        int order =
            book->tells_runs_apart ? ORDER(allocation_has_ended(run), allocation_has_ended(known)) : 0;
        if (order > 0 || (order == 0 && run->version > known->version))
            *known = *run;
        return;
    }
    g_ptr_array_insert(entry->runs, (gint)place, memcpy(g_new(struct allocation, 1), run, sizeof *run));
    note_member(book, allocation_number(run, METRIC_ARRAY_JOB), run->id);
    note_member(book, allocation_number(run, METRIC_HET_JOB), run->id);
    note_member(book, run->sluid, run->id);
}

static bool add_record(void *context, const struct record_ref *record)
{
    struct allocation_book *book = context;
    const char *user = ref_text(record, METRIC_USER);
    if (user && !filter_takes_user(&book->filter, NULL, user, ref_batch_job(record)))
        return true;
    struct entry *entry = entry_of(book, ref_number(record, METRIC_JOB));
    entry->is_joined = false;
    if (user)
        add_run(book, entry, (struct allocation[]){allocation_of_record(book->analysis, record)});
    else
        add_step(book, entry, record);
    return true;
}

static void read_day(struct allocation_book *book, int64_t time_ms)
{
    struct window day = {time_floor(time_ms, DAY_MS), time_floor(time_ms, DAY_MS) + DAY_MS - 1};
    if (!g_hash_table_add(book->read_days, GSIZE_TO_POINTER(day.from_ms / DAY_MS)))
        return;
    g_clear_pointer(&book->short_jobs, g_hash_table_unref);
    for (guint i = 0; i < book->clusters->len; i++)
        records_walk(book->analysis, book->clusters->pdata[i], TOPIC_ALLOCATIONS, KIND_ALLOCATION, day,
                     add_record, book);
}

static void read_days(struct allocation_book *book, struct window window, bool only_loose)
{
    for (guint c = 0; c < book->clusters->len; c++) {
        g_autoptr(GArray) blocks =
            node_entries(book->analysis->catalog, book->clusters->pdata[c], TOPIC_ALLOCATIONS, window);
        for (guint i = 0; i < blocks->len; i++)
            if (!only_loose || catalog_entry_is_unindexed(&g_array_index(blocks, struct catalog_entry, i)))
                read_day(book, g_array_index(blocks, struct catalog_entry, i).head.first_ms);
    }
}

void book_read(struct allocation_book *book, struct window window)
{
    read_days(book, window, false);
}

/* A step names no user, so only its cluster and time keep it out of another's job with the same id. */
static bool may_have_step(const struct allocation *run, const struct step *step)
{
    int64_t began_ms = allocation_number(run, METRIC_BEGAN_AT_MS);
    return run->cluster == step->cluster &&
           (step->began_ms == UNKNOWN ||
            (step->began_ms + DAY_MS >= (began_ms == UNKNOWN ? run_mark(run) : began_ms) &&
             step->began_ms <=
                 allocation_time(run).to_ms + (allocation_has_ended(run) ? DAY_MS : ID_REUSE_MS)));
}

/* The last run that had begun when the step did. May be NULL. */
static const struct allocation *run_of_step(const struct entry *entry, const struct step *step)
{
    const struct allocation *run = NULL;
    for (guint i = 0; i < entry->runs->len; i++) {
        const struct allocation *other = entry->runs->pdata[i];
        if (may_have_step(other, step) &&
            (!run || (allocation_number(other, METRIC_BEGAN_AT_MS) != UNKNOWN &&
                      allocation_number(other, METRIC_BEGAN_AT_MS) <= step->began_ms)))
            run = other;
    }
    return run;
}

static struct entry *joined(struct allocation_book *book, struct entry *entry)
{
    if (entry->is_joined || !entry->steps)
        return entry;
    g_autoptr(GHashTable) by_run = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint s = 0; s < entry->steps->len; s++) {
        struct step *step = &g_array_index(entry->steps, struct step, s);
        gpointer run = (gpointer)run_of_step(entry, step);
        if (!g_hash_table_contains(by_run, run))
            g_hash_table_insert(by_run, run, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_run, run), step);
    }
    for (guint i = 0; i < entry->runs->len; i++)
        if (g_hash_table_contains(by_run, entry->runs->pdata[i]))
            steps_join(book->analysis, g_hash_table_lookup(by_run, entry->runs->pdata[i]),
                       entry->runs->pdata[i]);
    entry->is_joined = true;
    return entry;
}

/* Reads all the days that may have it. */
static struct entry *look_up(struct allocation_book *book, int64_t id)
{
    struct catalog *catalog = book->analysis->catalog;
    if (book->tells_runs_apart && book->clusters->len > 0) {
        g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(int64_t));
        GError *failure = NULL;
        if (!book->has_read_loose)
            read_days(book, ALL_TIME, true);
        book->has_read_loose = true;
        if (catalog_database(catalog))
            index_find_allocation(catalog_database(catalog), id, days, &failure);
        catalog_note_failure(catalog, failure);
        for (guint i = 0; i < days->len; i++)
            read_day(book, g_array_index(days, int64_t, i));
    }
    struct entry *entry = g_hash_table_lookup(book->entries, GSIZE_TO_POINTER(id));
    return entry ? joined(book, entry) : NULL;
}

static gint compare_runs(gconstpointer a, gconstpointer b)
{
    const struct allocation *left = *(struct allocation *const *)a, *right = *(struct allocation *const *)b;
    int order = left->id != right->id ? ORDER(left->id, right->id) : strcmp(left->cluster, right->cluster);
    return order ? order : ORDER(run_mark(left), run_mark(right));
}

static void append_all(GPtrArray *list, const GPtrArray *more)
{
    for (guint i = 0; i < more->len; i++)
        g_ptr_array_add(list, more->pdata[i]);
}

GPtrArray *book_list(struct allocation_book *book)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, book->entries);
    for (gpointer entry; g_hash_table_iter_next(&all, NULL, &entry);)
        append_all(list, joined(book, entry)->runs);
    g_ptr_array_sort(list, compare_runs);
    return list;
}

GPtrArray *book_runs(struct allocation_book *book, int64_t id)
{
    GPtrArray *runs = g_ptr_array_new();
    const struct entry *entry = look_up(book, id);
    if (entry && entry->runs->len == 0 && entry->members && id > UINT32_MAX)
        entry = look_up(book, g_array_index(entry->members, int64_t, 0));
    if (entry)
        append_all(runs, entry->runs);
    return runs;
}

GPtrArray *book_parts(struct allocation_book *book, int64_t id)
{
    GPtrArray *parts = g_ptr_array_new();
    struct entry *group = look_up(book, id);
    const struct allocation *newest =
        group && group->runs->len > 0 ? group->runs->pdata[group->runs->len - 1] : NULL;
    if (!group || !group->members || (newest && allocation_group(newest) != id))
        return parts;
    ids_sort(group->members);
    int64_t latest_ms = UNKNOWN;
    for (guint m = 0; m < group->members->len; m++) {
        const GPtrArray *runs = joined(book, entry_of(book, g_array_index(group->members, int64_t, m)))->runs;
        guint count = runs->len;
        while (count > 0 && allocation_group(runs->pdata[count - 1]) != id)
            count--;
        if (count > 0)
            g_ptr_array_add(parts, runs->pdata[count - 1]);
        latest_ms = count > 0 ? MAX(latest_ms, run_mark(runs->pdata[count - 1])) : latest_ms;
    }
    for (guint i = parts->len; latest_ms != UNKNOWN && i-- > 0;)
        if (run_mark(parts->pdata[i]) < latest_ms - ID_REUSE_MS)
            g_ptr_array_remove_index(parts, i);
    return parts;
}

const struct allocation *book_find(struct allocation_book *book, const struct job *job)
{
    /* Sonar before 0.13 does not say whether an id is the scheduler's. */
    if (job->key.boot_id || job->key.epoch > 0)
        return NULL;
    g_autoptr(GPtrArray) runs = book_runs(book, job->key.id);
    const struct allocation *best = NULL;
    int64_t most_ms = -HOUR_MS;
    for (guint i = 0; i < runs->len; i++) {
        const struct allocation *run = runs->pdata[i];
        struct window time = allocation_time(run);
        int64_t overlap_ms =
            MIN(allocation_has_ended(run) ? time.to_ms : time.to_ms + ID_REUSE_MS, job->totals.end_ms) -
            MAX(time.from_ms, job->totals.start_ms);
        if (!clusters_match(run->cluster, job->key.cluster))
            continue;
        if (!book->tells_runs_apart)
            return run;
        if (overlap_ms > most_ms ||
            (overlap_ms == most_ms && allocation_number(run, METRIC_BEGAN_AT_MS) != UNKNOWN)) {
            best = run;
            most_ms = overlap_ms;
        }
    }
    return best;
}

static void list_short_jobs(struct allocation_book *book)
{
    g_autoptr(GPtrArray) all = book_list(book);
    book->short_jobs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < all->len; i++) {
        const struct allocation *run = all->pdata[i];
        struct window time = allocation_time(run);
        if (!allocation_has_ended(run) || allocation_number(run, METRIC_BEGAN_AT_MS) == UNKNOWN ||
            time.to_ms - time.from_ms >= HOUR_MS)
            continue;
        if (!g_hash_table_contains(book->short_jobs, run->user))
            g_hash_table_insert(book->short_jobs, (gpointer)run->user,
                                g_array_new(FALSE, FALSE, sizeof(int64_t)));
        g_array_append_val((GArray *)g_hash_table_lookup(book->short_jobs, run->user), time.from_ms);
    }
    GHashTableIter users;
    g_hash_table_iter_init(&users, book->short_jobs);
    for (gpointer starts; g_hash_table_iter_next(&users, NULL, &starts);)
        g_array_sort(starts, order_int64);
}

static guint count_before(const GArray *starts, int64_t time_ms)
{
    guint low = 0;
    for (guint high = starts ? starts->len : 0; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(starts, int64_t, middle) < time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t book_count_short_jobs(struct allocation_book *book, const struct allocation *allocation)
{
    int64_t began_ms = allocation_time(allocation).from_ms;
    const char *user = allocation->user;
    for (int64_t time_ms = MAX(0, began_ms - DAY_MS / 2); time_ms <= began_ms + DAY_MS / 2 + HOUR_MS;
         time_ms += DAY_MS / 2 + HOUR_MS / 2)
        read_day(book, time_ms);
    if (!book->short_jobs)
        list_short_jobs(book);
    const GArray *starts = g_hash_table_lookup(book->short_jobs, user);
    return count_before(starts, began_ms + DAY_MS / 2) - count_before(starts, began_ms - DAY_MS / 2);
}
