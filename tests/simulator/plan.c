/* Decides every job and outage, with planted offenders and near misses. */
#include "simulate.h"

Options options = {.seed = 1, .nodes = 8, .days = 2, .interval = 300, .start = "2025-03-01"};
Span window;
Node *nodes;
int node_count, slurm_node_count, user_count;
Jobs jobs;
Verdicts verdicts;
i64 process_samples, node_samples;

bool is_slurm(const Job *job)
{
    return job->nodes[0] < slurm_node_count;
}
int memory_gib(const Node *node)
{
    return node->card_gib ? GPU_NODE_GIB : SLURM_NODE_GIB;
}

/* The earliest of the spans that meets the given one, or NULL. */
const Span *first_overlap(const Spans *spans, Span span)
{
    const Span *first = NULL;
    for (int i = 0; i < spans->count; i++) {
        const Span *s = &spans->items[i];
        if (s->start < span.end && span.start < s->end && (!first || s->start < first->start))
            first = s;
    }
    return first;
}

void build_cluster(void)
{
    node_count = (int)options.nodes;
    slurm_node_count = node_count - GPU_GROUP * (int)max(1, node_count / (8 * GPU_GROUP));
    user_count = (int)max(16, 2 * node_count);
    nodes = calloc((size_t)node_count, sizeof *nodes);
    if (!nodes)
        die("out of memory");
    for (int i = 0; i < node_count; i++) {
        int gpu = i - slurm_node_count;
        if (gpu >= 0)
            nodes[i].card_gib = gpu % GPU_GROUP == GPU_GROUP - 1 ? LARGE_CARD_GIB : SMALL_CARD_GIB;
        snprintf(nodes[i].name, sizeof nodes[i].name, "%c%d", gpu < 0 ? 'c' : 'g', 1 + (gpu < 0 ? i : gpu));
    }
}

/* Records a job, cut short by the first outage that strikes one of its nodes. */
static void add_job(Job job)
{
    for (int i = 0; i < job.node_count; i++) {
        const Span *outage = first_overlap(&nodes[job.nodes[i]].outages, job.span);
        if (outage) {
            job.span.end = outage->start;
            job.state = "FAILED";
        }
    }
    if (job.span.end <= job.span.start || job.span.start >= window.end)
        return;
    /* Batchless ids are process groups, kept apart from Slurm's numbers. */
    job.id = (is_slurm(&job) ? 10000000 : 100000) + jobs.count;
    for (int i = 0; i < job.node_count; i++)
        APPEND(nodes[job.nodes[i]].jobs, jobs.count);
    APPEND(jobs, job);
}

/* A scene is one user running `lanes` parallel chains of `repeats` equal jobs. */
typedef struct {
    const char *kind;
    bool guilty;
    int node; /* Place in the GPU group, or SLURM. */
    int start_hour, minutes, lanes, repeats, cores, gib;
    unsigned cards;
    int card_gib;
    const char *command, *story;
} Scene;

enum {
    SLURM = -1,
    EPISODE = 2 * DAY,
    EPISODE_PERIOD = 7 * DAY
};

static const Scene scenes[] = {
    /* kind, guilty, node, hour, minutes, lanes, repeats, cores, GiB, cards, card GiB */
    {"gpuhog", true, 0, 1, 1200, 1, 1, 8, 40, 0xf, 20, "python", "all four cards for 20 hours"},
    {"gpuhog", false, 0, 23, 180, 1, 1, 8, 40, 0xf, 20, "python", "all four cards, but for 3 hours"},
    {"gpuhog", false, 3, 20, 1200, 1, 1, 4, 30, 0xc, 60, "python", "20 hours, but on two cards"},
    {"cpuhog", true, 0, 28, 360, 1, 1, 32, 20, 0, 0, "matlab", "32 cores and no card for 6 hours"},
    {"cpuhog", false, 0, 36, 360, 1, 1, 5, 20, 0, 0, "matlab", "no card, but only 5 cores"},
    {"cpuhog", false, 2, 12, 360, 1, 1, 32, 20, 0x1, 16, "python", "32 cores, but they feed a card"},
    {"cpuhog", false, 2, 20, 7, 1, 1, 32, 8, 0, 0, "cc1plus", "32 cores and no card, but for 7 minutes"},
    {"whale", true, 1, 2, 960, 3, 1, 2, 145, 0x1, 6, "python", "three jobs fill 85% of memory for 16 hours"},
    {"whale", false, 1, 22, 960, 3, 1, 2, 100, 0x1, 6, "python",
     "three jobs fill 59% of memory for 16 hours"},
    {"vampire", true, 2, 1, 40, 6, 12, 3, 2, 0, 0, "Rscript", "3-core jobs, six at a time, for 8 hours"},
    {"vampire", false, 2, 22, 40, 1, 12, 3, 2, 0, 0, "Rscript", "3-core jobs, but one at a time"},
    {"mouse", true, 3, 2, 480, 1, 1, 2, 8, 0x1, 6, "python", "6 GiB on an 80 GiB card for 8 hours"},
    {"mouse", false, 3, 11, 480, 1, 1, 2, 8, 0x1, 28, "python", "28 GiB would not fit a small card"},
    {"mouse", false, 2, 2, 480, 1, 1, 2, 8, 0x2, 6, "python", "6 GiB, but on a small card"},
    {"zombie", true, 2, 31, 600, 1, 1, 0, 0, 0x8, 9, "python <defunct>",
     "dead, yet holds a card for 10 hours"},
    {"zombie", false, 1, 40, 6, 1, 1, 0, 0, 0, 0, "sh <defunct>", "dead, but reaped after 6 minutes"},
    {"greedy", true, SLURM, 3, 360, 1, 1, 1, 4, 0, 0, "python", "asks for a node, uses 1 core and 4 GiB"},
    {"greedy", false, SLURM, 14, 360, 1, 1, 1, 200, 0, 0, "spades", "uses 1 core, but needs the memory"},
    {"greedy", false, SLURM, 25, 360, 1, 1, 22, 4, 0, 0, "python", "uses a third of the cores it asks for"},
};

static void plant_scene(const Scene *scene, int node, i64 start)
{
    i64 length = scene->minutes * MINUTE;
    Verdict verdict = {scene->kind, scene->story, scene->guilty, jobs.count, scene->lanes * scene->repeats};
    Job job = {
        .user = user_count + verdicts.count, /* Each scene has a user of its own. */
        .command = scene->command,
        .nodes = {node},
        .node_count = 1,
        .ranks = 1,
        .threads = scene->cores,
        .busy = 940,
        .unrest = 60,
        .rank_kib = (i64)scene->gib * GIB,
        .habit = MEMORY_CHURNING,
        .cards = scene->cards,
        .card_busy = scene->cores ? 85 / scene->lanes : 0,
        .card_kib = (i64)scene->card_gib * GIB,
        .defunct = scene->cores == 0,
        .slots = SLOTS,
        .submitted = start - MINUTE,
        .time_limit = 2 * length,
        .state = "COMPLETED",
    };
    for (int lane = 0; lane < scene->lanes; lane++)
        for (int turn = 0; turn < scene->repeats; turn++) {
            job.span.start = start + lane * 3 * MINUTE + turn * length;
            job.span.end = job.span.start + length;
            add_job(job);
        }
    Span whole = {start, job.span.end};
    APPEND(nodes[node].planted, whole);
    for (int card = 0; card < CARDS; card++)
        if (scene->cards >> card & 1)
            APPEND(nodes[node].card_planted[card], whole);
    APPEND(verdicts, verdict);
}

/* Once a week, every GPU group and one Slurm node play all the scenes. */
void plant_scenes(void)
{
    int groups = (node_count - slurm_node_count) / GPU_GROUP;
    int share = slurm_node_count / groups;
    for (i64 week = window.start; week + EPISODE <= window.end; week += EPISODE_PERIOD)
        for (int group = 0; group < groups; group++) {
            i64 start = week + between(0, min(EPISODE_PERIOD, window.end - week) - EPISODE);
            int slurm_node = group * share + (int)between(0, share - 1);
            for (const Scene *s = scenes; s < scenes + COUNT(scenes); s++) {
                int gpu_node = slurm_node_count + group * GPU_GROUP + s->node;
                plant_scene(s, s->node == SLURM ? slurm_node : gpu_node,
                            start + s->start_hour * HOUR + between(0, 40 * MINUTE));
            }
        }
}

/* About one outage per 100 node-days, alternately on Slurm and GPU nodes at
 * first so that small runs have both. Planted scenes are spared. */
void plan_outages(void)
{
    i64 wanted = max(2, node_count * options.days / 100);
    for (i64 tries = 0, made = 0; made < wanted && tries < 1000 * wanted; tries++) {
        Node *node = &nodes[between(made == 1 ? slurm_node_count : 0,
                                    (made == 0 ? slurm_node_count : node_count) - 1)];
        Span outage = {.start = between(window.start + HOUR, window.end)};
        outage.end = outage.start + heavy_tail(30 * MINUTE, 60, 2 * DAY);
        Span padded = {outage.start - HOUR, outage.end + HOUR};
        if (padded.end > window.end || first_overlap(&node->planted, padded) ||
            first_overlap(&node->outages, padded))
            continue;
        APPEND(node->outages, outage);
        made++;
    }
}

static i64 slots_free_at(const Node *node, int first, int count)
{
    i64 when = 0;
    for (int slot = first; slot < first + count; slot++)
        when = max(when, node->slot_free_at[slot]);
    return when;
}

/* Gives the job the nodes that are free soonest, and returns when that is. */
static i64 choose_nodes(Island island, Job *job)
{
    i64 start = job->submitted;
    for (int chosen = 0; chosen < job->node_count; chosen++) {
        i64 best = -1;
        for (int node = island.first; node < island.first + island.count; node++) {
            bool taken = false;
            for (int i = 0; i < chosen; i++)
                taken |= job->nodes[i] == node;
            for (int slot = 0; slot < SLOTS && !taken; slot += job->slots) {
                i64 when = slots_free_at(&nodes[node], slot, job->slots);
                if (best < 0 || when < best) {
                    best = when;
                    job->nodes[chosen] = node;
                    job->first_slot = slot;
                }
            }
        }
        start = max(start, best);
    }
    return start;
}

/* Starts the job as early as planted scenes and nodes that are down allow. */
static i64 schedule(Island island, Job job, i64 length)
{
    job.span.start = choose_nodes(island, &job) + between(1, 30);
    for (bool moved = true; moved;) {
        moved = false;
        job.span.end = job.span.start + length;
        for (int i = 0; i < job.node_count && !moved; i++) {
            const Node *node = &nodes[job.nodes[i]];
            const Span *obstacle = first_overlap(&node->planted, job.span);
            if (!obstacle)
                obstacle = first_overlap(&node->outages, (Span){job.span.start, job.span.start + 1});
            if (obstacle) {
                job.span.start = obstacle->end;
                moved = true;
            }
        }
    }
    for (int i = 0; i < job.node_count; i++)
        for (int slot = job.first_slot; slot < job.first_slot + job.slots; slot++)
            nodes[job.nodes[i]].slot_free_at[slot] = job.span.end;
    add_job(job);
    return job.span.start;
}

/* Draws a submission that uses most of its cores. Returns its number of tasks. */
static int draw_slurm_job(Island island, Job *job, i64 *length)
{
    static const char *const parallel[] = {"vasp_std", "gmx_mpi", "wrf.exe", "lmp", "cp2k.psmp", "pw.x"};
    static const char *const serial[] = {"python", "R", "bwa", "blastp", "julia", "java", "g16", "matlab"};
    int tasks = 1;
    job->user = zipf(user_count);
    job->node_count = 1;
    job->habit = (MemoryHabit)between(MEMORY_STEADY, MEMORY_CHURNING);
    if (chance(12)) {
        job->command = parallel[job->user % COUNT(parallel)];
        job->node_count = (int)heavy_tail(2, 30, min(MAX_JOB_NODES, island.count / 2));
        job->slots = SLOTS;
        job->ranks = CORES >> between(0, 4);
        job->busy = (int)between(960, 998);
        job->unrest = (int)between(4, 40);
        *length = heavy_tail(20 * MINUTE, 58, 2 * DAY);
    } else {
        bool array = chance(15);
        job->command = serial[job->user % COUNT(serial)];
        job->slots = array ? 1 : 1 << between(0, 2);
        job->ranks = chance(70) ? 1 : 4;
        job->busy = (int)between(550, 980);
        job->unrest = (int)between(20, 300);
        tasks = array ? (int)heavy_tail(4, 50, 2 * island.count * SLOTS) : 1;
        *length = heavy_tail(4 * MINUTE, array ? 58 : 66, array ? 6 * HOUR : 2 * DAY);
    }
    *length = min(*length, options.days * DAY / 15); /* Keeps short runs varied. */
    job->threads = job->slots * SLOT_CORES / job->ranks;
    job->rank_kib = between(8, 85) * job->slots * SLOT_GIB * GIB / 100 / job->ranks;
    job->time_limit = (*length * between(15, 60) / 10 / HOUR + 1) * HOUR;
    return tasks;
}

void plan_slurm_jobs(Island island)
{
    enum {
        LOAD_PERCENT = 80,
        LONGEST_WAIT = 12 * HOUR
    };
    /* Begin early, so that the window opens on a busy cluster. */
    for (i64 clock = window.start - DAY; clock < window.end;) {
        Job job = {.submitted = clock};
        i64 typical, slot_seconds = 0;
        int tasks = draw_slurm_job(island, &job, &typical);
        job.array_id = tasks > 1 ? 10000000 + jobs.count : 0;
        for (job.array_task = 0; job.array_task < tasks; job.array_task++) {
            i64 length = typical + noise(typical / 3);
            job.state = chance(88) ? "COMPLETED" : chance(60) ? "FAILED" : "CANCELLED";
            clock = max(clock, schedule(island, job, length) - LONGEST_WAIT);
            slot_seconds += length * job.slots * job.node_count;
        }
        clock += between(1, 1 + 2 * slot_seconds * 100 / (LOAD_PERCENT * island.count * SLOTS));
    }
}

/* Each card runs one job after another. A user sticks to one card index and
 * uses large cards well, so that nobody offends by accident. */
void plan_card_jobs(int node, int card)
{
    i64 card_kib = (i64)nodes[node].card_gib * GIB;
    for (i64 clock = window.start - DAY; clock < window.end;) {
        Job job = {.command = "python", .nodes = {node}, .node_count = 1, .threads = 1, .cards = 1u << card};
        job.span.start = clock + heavy_tail(10 * MINUTE, 55, DAY);
        job.span.end = clock = job.span.start + heavy_tail(10 * MINUTE, 70, 3 * DAY);
        job.user = zipf(user_count / CARDS) * CARDS + card;
        job.ranks = (int)between(1, 5);
        job.busy = (int)between(400, 950);
        job.unrest = (int)between(50, 300);
        job.rank_kib = between(500 * MIB, 3 * GIB);
        job.habit = (MemoryHabit)between(MEMORY_STEADY, MEMORY_CHURNING);
        job.card_busy = (int)between(35, 95);
        job.card_kib = between(card_kib * 4 / 10, card_kib * 9 / 10);
        if (!first_overlap(&nodes[node].card_planted[card], job.span))
            add_job(job);
    }
}
