#include "analysis/moments.h"

#include "analysis/capacity.h"
#include "model/commands.h"

enum {
    MOMENTS = DAY_MS / MOMENT_MS,
    /* Sonar's samples in one moment are told apart to this. */
    SAMPLE_SLOT_MS = MOMENT_MS / 30,
};

#define AT_WORK_CORES 0.1

struct coverage {
    uint32_t instants; /* a bit for each slot with a sample of Sonar's */
    int64_t spans_ms;  /* the most that any one track of ours covers */
};

struct walk {
    struct analysis *analysis;
    moments_handler *handler;
    void *context;
    struct coverage coverage[MOMENTS];
    GPtrArray *users;
    GArray *moments; /* a day's for the node, and then for each user */
};

static size_t place_of(const struct point *point)
{
    return (size_t)(point->time_ms % DAY_MS / MOMENT_MS);
}

static void cover(struct walk *walk, const struct track *track)
{
    int64_t spans_ms = 0;
    for (const struct point *first = (const struct point *)(void *)track->points->data, *point = first;
         point < first + track->points->len; point++) {
        struct coverage *coverage = &walk->coverage[place_of(point)];
        spans_ms = (point > first && place_of(point - 1) == place_of(point) ? spans_ms : 0) + point->span_ms;
        if (point->is_instant)
            coverage->instants |= 1U << point->time_ms % MOMENT_MS / SAMPLE_SLOT_MS;
        else
            coverage->spans_ms = MAX(coverage->spans_ms, spans_ms);
    }
}

static struct moment *moments_at(struct walk *walk, guint index)
{
    return &g_array_index(walk->moments, struct moment, (size_t)index * MOMENTS);
}

static struct moment *moments_of(struct walk *walk, const char *user)
{
    guint index = 0;
    if (!g_ptr_array_find(walk->users, user, &index)) {
        index = walk->users->len;
        g_ptr_array_add(walk->users, (gpointer)user);
        g_array_set_size(walk->moments, walk->users->len * MOMENTS);
    }
    return moments_at(walk, index);
}

static void add_moment(struct moment *sum, const struct moment *part)
{
    sum->time = sum->points ? sum->time : part->time;
    window_widen(&sum->time, part->time);
    for (int i = 0; i < MOMENT_FIGURES; i++)
        sum->of[i] = i == MOMENT_LARGEST_CARDLESS ? MAX(sum->of[i], part->of[i]) : sum->of[i] + part->of[i];
    if (part->job_rank > sum->job_rank) {
        sum->job = part->job;
        sum->command = part->command;
        sum->job_rank = part->job_rank;
    }
    sum->interval_ms = MAX(sum->interval_ms, part->interval_ms);
    sum->gpu_set |= part->gpu_set;
    sum->is_batch |= part->is_batch;
    sum->gpu_is_failing |= part->gpu_is_failing;
    sum->points += part->points;
}

/* Takes the points of one moment off the front. */
static struct moment moment_of_job(const struct walk *walk, const struct point **next,
                                   const struct point *end)
{
    size_t place = place_of(*next);
    const struct coverage *coverage = &walk->coverage[place];
    struct moment moment = {.time = {point_start(*next), 0}};
    for (; *next < end && place_of(*next) == place; ++*next) {
        const struct point *point = *next;
        double weight = point->is_instant ? 1.0 / __builtin_popcount(coverage->instants)
                                          : (double)point->span_ms / (double)MAX(1, coverage->spans_ms);
        moment.of[MOMENT_CORES] += point->level[LEVEL_CPU_PCT] / 100 * weight;
        moment.of[MOMENT_KIB] += point->level[LEVEL_RESIDENT_KIB] * weight;
        moment.of[MOMENT_BUSY_GPUS] += point->level[LEVEL_GPU_PCT] / 100 * weight;
        moment.of[MOMENT_GPU_KIB] += point->level[LEVEL_GPU_KIB] * weight;
        moment.of[MOMENT_ZOMBIE_JOBS] = point->has_zombie;
        moment.gpu_set |= point->gpu_set;
        moment.gpu_is_failing |= point->gpu_failing;
        moment.interval_ms = MAX(moment.interval_ms, point->span_ms);
        moment.time.to_ms = point->time_ms;
        moment.points++;
    }
    return moment;
}

static void add_track(struct walk *walk, const struct node *node, const struct track *track)
{
    const char *user = track->users->len > 0 && strcmp(track->users->pdata[0], SONAR_HEARTBEAT_USER) != 0
                           ? track->users->pdata[0]
                           : NULL,
               *command = main_command(track->commands);
    struct moment *moments = moments_of(walk, user);
    /* Old versions of Sonar do not say, but the configuration does. */
    bool is_batch = track->is_batch || (track->job.epoch == UNKNOWN && node->configured &&
                                        node->configured->has_cross_node_jobs);
    for (const struct point *next = (const struct point *)(void *)track->points->data,
                            *end = next + track->points->len;
         next < end;) {
        size_t place = place_of(next);
        struct moment job = moment_of_job(walk, &next, end);
        double *of = job.of;
        bool has_card = job.gpu_set || of[MOMENT_BUSY_GPUS] > 0 || of[MOMENT_GPU_KIB] > 0;
        of[MOMENT_JOBS] =
            user && (has_card || of[MOMENT_CORES] >= AT_WORK_CORES || !is_session_command(command));
        of[MOMENT_CARDLESS_CORES] = of[MOMENT_LARGEST_CARDLESS] = has_card ? 0 : of[MOMENT_CORES];
        job.is_batch = user && is_batch;
        job.job = track->job.id;
        job.command = command;
        job.job_rank = user ? 1 + of[MOMENT_CORES] + of[MOMENT_BUSY_GPUS] + of[MOMENT_ZOMBIE_JOBS] * 1e6 : 0;
        add_moment(&moments[place], &job);
    }
}

static void visit_day(void *context, struct node *node, const GPtrArray *tracks)
{
    struct walk *walk = context;
    memset(walk->coverage, 0, sizeof walk->coverage);
    g_ptr_array_set_size(walk->users, 0);
    g_array_set_size(walk->moments, 0);
    moments_of(walk, NULL);
    for (guint t = 0; t < tracks->len; t++)
        cover(walk, tracks->pdata[t]);
    for (guint t = 0; t < tracks->len; t++)
        add_track(walk, node, tracks->pdata[t]);
    struct capacity capacity = capacity_at(walk->analysis, node, tracks_time(tracks));
    g_autofree const struct moment **present = g_new(const struct moment *, walk->users->len);
    for (size_t place = 0; place < MOMENTS; place++) {
        struct moment *whole = &moments_at(walk, 0)[place];
        size_t count = 0;
        for (guint u = 1; u < walk->users->len; u++) {
            struct moment *moment = &moments_at(walk, u)[place];
            if (!moment->points)
                continue;
            moment->node = node;
            moment->user = walk->users->pdata[u];
            moment->capacity = capacity;
            moment->of[MOMENT_USERS] =
                moment->of[MOMENT_CORES] >= AT_WORK_CORES || moment->of[MOMENT_BUSY_GPUS] > 0;
            add_moment(whole, present[count++] = moment);
        }
        whole->node = node;
        whole->capacity = capacity;
        if (whole->points)
            walk->handler(walk->context, whole, present, count);
    }
}

void moments_walk(struct analysis *analysis, const struct record_filter *filter, struct window window,
                  moments_handler *handler, void *context)
{
    g_autoptr(GPtrArray) users = g_ptr_array_new();
    g_autoptr(GArray) moments = g_array_new(FALSE, TRUE, sizeof(struct moment));
    struct walk walk = {analysis, handler, context, .users = users, .moments = moments};
    scan_samples(analysis,
                 &(struct scan_plan){.filter = filter,
                                     .grouping = GROUP_BY_RULE,
                                     .corrects_shells = true,
                                     .has_heartbeats = true,
                                     .window = &window},
                 &(struct scan_visitor){&walk, .on_tracks = visit_day});
}

struct orphan_walk {
    moments_handler *handler;
    void *context;
    struct moment moment; /* one sample of all cards */
};

static void hand_on(struct orphan_walk *walk)
{
    if (walk->moment.points)
        walk->handler(walk->context, &walk->moment, (const struct moment *[]){&walk->moment}, 1);
    walk->moment.points = 0;
    walk->moment.of[MOMENT_ORPHANED_KIB] = 0;
}

static bool add_card(void *context, const struct record_ref *record)
{
    struct orphan_walk *walk = context;
    if (record->time_ms != walk->moment.time.to_ms)
        hand_on(walk);
    walk->moment.time = (struct window){record->time_ms, record->time_ms};
    walk->moment.of[MOMENT_ORPHANED_KIB] += (double)MAX(0, ref_number(record, METRIC_ORPHANED_KIB));
    walk->moment.points++;
    return true;
}

void moments_walk_orphans(struct analysis *analysis, const struct record_filter *filter, struct window window,
                          moments_handler *handler, void *context)
{
    for (guint n = 0; n < analysis->nodes->len; n++) {
        struct node *node = analysis->nodes->pdata[n];
        if (!node_has_source(node, SOURCE_AGENT) || !filter_takes_node(filter, node))
            continue;
        struct orphan_walk walk = {
            handler,
            context,
            {node, .interval_ms = MOMENT_MS,
             .capacity = capacity_at(analysis, node, MIN(window.to_ms, analysis->now_ms))}};
        if (walk.moment.capacity.cards > 0 || !walk.moment.capacity.description)
            records_walk(analysis, node, TOPIC_SAMPLES, KIND_CARD_SAMPLE, window, add_card, &walk);
        hand_on(&walk);
    }
}

double moment_cards(const struct moment *moment)
{
    return moment->gpu_set == GPU_SET_UNNAMED ? NAN : (double)__builtin_popcountll((uint64_t)moment->gpu_set);
}
