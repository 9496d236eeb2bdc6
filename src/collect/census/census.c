#include "collect/census/census.h"

#include "base/order.h"
#include "collect/census/setups.h"

#include <inttypes.h>

enum {
    LAST_PATIENCE_MS = 3 * SECOND_MS,
    /* Then it is recorded with what is known. */
    LONGEST_WAIT_MS = MINUTE_MS,
    FEW_LAUNCHES = 1024,
};

struct tally {
    struct owner owner;
    struct chain *chain;
    struct launch_facts *launch;
    int64_t tasks;
    int64_t from_us, until_us;
    int64_t threads;
    int64_t used[USE_SUMS];
    int64_t made_ms;
    bool has_use, has_gpu, has_setup;
};

struct written_setup {
    int64_t id;
    int64_t digest;
    int64_t hour;
};

static uint64_t id_of(int64_t uid, const struct chain *chain, const struct launch_facts *launch,
                      int64_t tasks)
{
    return hash_step(hash_step(hash_step(chain->hash, launch->hash), (uint64_t)uid), (uint64_t)tasks);
}

static guint tally_hash(gconstpointer key)
{
    const struct tally *tally = key;
    return (guint)hash_step(tally->chain->hash ^ tally->launch->hash, (uint64_t)tally->owner.job.id);
}

static gboolean tally_equal(gconstpointer a, gconstpointer b)
{
    const struct tally *left = a, *right = b;
    return left->chain == right->chain && left->launch == right->launch && left->tasks == right->tasks &&
           owner_equal(&left->owner, &right->owner);
}

struct census_maker *census_maker_new(struct sysroot *root, struct users *users, bool switches_users)
{
    struct census_maker *census = g_new(struct census_maker, 1);
    *census = (struct census_maker){mappings_new(),
                                    launches_new(),
                                    readers_new(root, switches_users),
                                    users,
                                    g_hash_table_new_full(tally_hash, tally_equal, g_free, NULL),
                                    g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                    time_monotonic(),
                                    false};
    return census;
}

void census_maker_free(struct census_maker *census)
{
    g_hash_table_unref(census->tallies);
    g_hash_table_unref(census->written);
    readers_free(census->readers);
    g_hash_table_unref(census->launches);
    mappings_free(census->mappings);
    g_free(census);
}

/* A rank's children have its variables too, but are ranks only if they use MPI. */
int64_t image_tasks(const struct image *image)
{
    return image->launch && image->chain && (image->is_task || image->chain->has_mpi)
               ? MAX(1, image->launch->tasks)
               : 1;
}

static struct tally *tally_of(struct census_maker *census, const struct owner *owner,
                              const struct image *image)
{
    const struct tally key = {*owner, image->chain, image->launch, image_tasks(image), .from_us = INT64_MAX};
    struct tally *tally = g_hash_table_lookup(census->tallies, &key);
    if (tally)
        return tally;
    tally = g_new(struct tally, 1);
    *tally = key;
    tally->made_ms = time_monotonic();
    g_hash_table_add(census->tallies, tally);
    census->has_unwritten = true;
    return tally;
}

void census_count(struct census_maker *census, const struct owner *owner, struct image *image,
                  int64_t until_us)
{
    struct tally *tally = tally_of(census, owner, image);
    until_us = MAX(until_us, image->from_us);
    bool is_run = image->until_us && !image->is_copy;
    image->used[USE_PROCESSES] = is_run;
    image->used[USE_RUNS] = is_run && (tally->tasks == 1 || image->rank == 0);
    image->used[USE_ALIVE_US] = until_us - image->from_us;
    image->used[USE_HELD_US] = image->is_copy ? 0 : until_us - image->from_us;
    for (int i = 0; i < USE_SUMS; i++)
        tally->used[i] = MIN(tally->used[i] + MIN(image->used[i], INT64_MAX / 4), INT64_MAX / 4);
    tally->from_us = MIN(tally->from_us, image->from_us);
    tally->until_us = MAX(tally->until_us, until_us);
    tally->threads = MAX(tally->threads, MAX(image->threads, image->launch->threads));
    tally->has_gpu |= image->has_gpu;
    tally->has_use = true;
    memset(image->used, 0, sizeof image->used);
    image->from_us = until_us;
    image->was_counted = true;
}

static void spell_id(const struct tally *tally, char id[SETUP_ID_BYTES])
{
    uint64_t number = id_of(tally->owner.uid, tally->chain, tally->launch, tally->tasks);
    for (int i = 0; i < SETUP_ID_BYTES - 1; i++, number <<= 4)
        id[i] = "0123456789abcdef"[number >> 60];
    id[SETUP_ID_BYTES - 1] = '\0';
}

void census_name_setup(struct census_maker *census, const struct owner *owner, const struct image *image,
                       char id[SETUP_ID_BYTES])
{
    spell_id(tally_of(census, owner, image), id);
}

/* Once an hour, so that each day has its own, and a lost block spoils little. */
static void write_setup(struct census_maker *census, struct tally *tally, const struct census_output *output)
{
    int64_t uid = tally->owner.uid;
    const struct written_setup now = {(int64_t)id_of(uid, tally->chain, tally->launch, tally->tasks),
                                      setup_version(tally->chain, uid), output->now_ms / HOUR_MS};
    struct written_setup *written = g_hash_table_lookup(census->written, &now.id);
    tally->has_setup = true;
    if (written && written->digest == now.digest && written->hour == now.hour)
        return;
    if (!written) {
        *(written = g_new(struct written_setup, 1)) = now;
        g_hash_table_add(census->written, written);
    }
    *written = now;
    char id[SETUP_ID_BYTES], *parts[SETUP_PARTS] = {0};
    spell_id(tally, id);
    setup_make(&(struct setup_source){tally->chain, tally->launch, uid, output->policy, census->users},
               parts);
    struct record record;
    record_begin(&record, KIND_SETUP, output->now_ms);
    record_set_text(&record, METRIC_USER, users_name(census->users, uid));
    record_set_text(&record, METRIC_SETUP, id);
    setup_describe(parts, &record);
    builder_add(output->builder, &record);
    setup_clear(parts);
}

void census_write_setups(struct census_maker *census, const struct census_output *output)
{
    GHashTableIter all;
    if (!census->has_unwritten)
        return;
    census->has_unwritten = false;
    g_hash_table_iter_init(&all, census->tallies);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        struct tally *tally = key;
        if (!tally->has_setup && !chain_is_awaited(tally->chain, tally->owner.uid))
            write_setup(census, tally, output);
        census->has_unwritten |= !tally->has_setup;
    }
}

static void write_use(const struct tally *tally, const struct census_output *output)
{
    static const enum metric metrics[USE_SUMS] = {
        [USE_RUNS] = METRIC_JOINED,         [USE_PROCESSES] = METRIC_PROCESSES,
        [USE_HELD_US] = METRIC_HELD_US,     [USE_ALIVE_US] = METRIC_ALIVE_US,
        [USE_CPU_US] = METRIC_CPU_US,       [USE_BOOKED_CPU_US] = METRIC_BOOKED_CPU_US,
        [USE_UNREAD_US] = METRIC_UNREAD_US, [USE_GPU_US] = METRIC_GPU_US};
    const struct launch_facts *launch = tally->launch;
    char id[SETUP_ID_BYTES];
    spell_id(tally, id);
    struct record record;
    record_begin(&record, KIND_USE, output->now_ms);
    output->describe_owner(output->context, &tally->owner, &record);
    record_set_text(&record, METRIC_SETUP, id);
    record_set(&record, METRIC_BEGAN_AT_MS, output->booted_at_ms + tally->from_us / 1000);
    record_set(&record, METRIC_ENDED_AT_MS, output->booted_at_ms + tally->until_us / 1000 + 1);
    record_set(&record, METRIC_TASKS, tally->tasks);
    record_set(&record, METRIC_THREADS, tally->threads > 0 ? tally->threads : UNKNOWN);
    record_set_text(&record, METRIC_ACCOUNT, launch->project);
    record_set(&record, METRIC_ALLOCATED_CPUS, launch->cpus ? launch->cpus : UNKNOWN);
    record_set(&record, METRIC_ALLOCATED_GPUS, launch->cards ? launch->cards : UNKNOWN);
    for (int i = 0; i < USE_SUMS; i++)
        record_set(&record, metrics[i], i == USE_GPU_US && !tally->has_gpu ? UNKNOWN : tally->used[i]);
    builder_add(output->builder, &record);
}

void census_write(struct census_maker *census, const struct census_output *output, bool is_last)
{
    if (is_last)
        readers_finish(census->readers, LAST_PATIENCE_MS);
    census->sampled_ms = time_monotonic();
    GHashTableIter all;
    g_hash_table_iter_init(&all, census->tallies);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        struct tally *tally = key;
        if (!is_last && census->sampled_ms - tally->made_ms < LONGEST_WAIT_MS &&
            chain_is_awaited(tally->chain, tally->owner.uid))
            continue;
        write_setup(census, tally, output);
        if (tally->has_use)
            write_use(tally, output);
        g_hash_table_iter_remove(&all);
    }
}

bool census_needs_sweep(const struct census_maker *census)
{
    return mappings_need_sweep(census->mappings) ||
           g_hash_table_size(census->launches) + g_hash_table_size(census->written) > 8 * FEW_LAUNCHES;
}

void census_keep(struct census_maker *census, const struct image *image)
{
    for (; image; image = image->earlier) {
        mappings_keep(census->mappings, image->chain);
        if (image->launch)
            image->launch->is_kept = true;
    }
}

static gboolean is_past(gpointer written, gpointer value, gpointer hour)
{
    (void)value;
    return ((const struct written_setup *)written)->hour < *(const int64_t *)hour;
}

void census_sweep(struct census_maker *census)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, census->tallies);
    for (gpointer tally; g_hash_table_iter_next(&all, &tally, NULL);)
        census_keep(census, &(struct image){.chain = ((struct tally *)tally)->chain,
                                            .launch = ((struct tally *)tally)->launch});
    mappings_sweep(census->mappings);
    launches_sweep(census->launches);
    g_hash_table_foreach_remove(
        census->written, is_past,
        &(int64_t){g_hash_table_size(census->written) > 4 * FEW_LAUNCHES ? INT64_MAX : time_now() / HOUR_MS});
}
