/* Walks a node through time. */
#include "simulate.h"

static i64 whole_pages(i64 kib)
{
    return kib / 4 * 4;
}
unsigned cards_of(const Process *p)
{
    return p->rank == 0 ? p->job->cards : 0;
}
const char *command_of(const Process *p)
{
    return p->rank == LAUNCHER ? "bash" : p->job->command;
}
i64 epoch_of(const Machine *m)
{
    return m->node->card_gib ? m->boot - SONAR_EPOCH_BASE : 0;
}

/* Lifetime average, in tenths of a percent of one core. */
i64 average_load(const Process *p)
{
    return p->cpu_ms / max(1, p->updated - p->job->span.start);
}

static void start_processes(Machine *m, Job *job)
{
    m->next_pid = 2000000 + (m->next_pid + (int)between(5, 900)) % 2000000;
    int leader = is_slurm(job) ? m->next_pid++ : job->id;
    for (int rank = job->defunct ? 0 : LAUNCHER; rank < job->ranks; rank++) {
        if (m->process_count == MAX_PROCESSES)
            die("too many processes on %s", m->node->name);
        Process p = {.job = job, .rank = rank, .updated = job->span.start};
        p.pid = rank == LAUNCHER ? leader : m->next_pid++;
        p.ppid = rank == LAUNCHER ? 1 : leader;
        p.settled_kib =
            rank == LAUNCHER ? between(2 * MIB, 4 * MIB) : job->rank_kib + noise(job->rank_kib / 25);
        p.card_kib = job->card_kib / (2 * MIB) * (2 * MIB);
        m->processes[m->process_count++] = p;
    }
}

static void advance_memory(Process *p, i64 age)
{
    enum {
        RAMP = 10 * MINUTE
    };
    i64 settled = p->settled_kib, kib = p->resident_kib;
    if (kib < settled * 9 / 10)
        kib = settled * min(age + MINUTE, RAMP) / RAMP;
    else if (p->job->habit == MEMORY_CHURNING)
        kib = settled + noise(settled / 20);
    else if (p->job->habit == MEMORY_DRIFTING)
        kib = min(kib + 200 + noise(4 * MIB), settled * 11 / 10);
    else if (chance(10))
        kib += noise(MIB);
    p->resident_kib = whole_pages(kib);
    /* Address space follows a churning heap; otherwise it grows in steps. */
    if (p->resident_kib > p->virtual_kib || (p->job->habit == MEMORY_CHURNING && chance(50)))
        p->virtual_kib = whole_pages(kib + kib / 8 + between(0, 64 * MIB));
}

static void advance_process(Machine *m, Process *p)
{
    Job *job = p->job;
    i64 elapsed = m->now - p->updated;
    p->updated = m->now;
    if (job->defunct)
        return;
    if (p->rank == LAUNCHER) {
        p->resident_kib = whole_pages(p->settled_kib);
        p->virtual_kib = p->resident_kib + 512;
        return;
    }
    /* All ranks on all nodes slow down together to write a checkpoint. */
    bool checkpoint = scramble((u64)job->id << 32 ^ (u64)(m->now / (5 * MINUTE))) % 25 == 0;
    i64 busy = clamp(job->busy + noise(job->unrest), 0, 1000);
    if (checkpoint) {
        busy = busy * between(60, 80) / 100;
        p->written_kib += between(0, p->settled_kib / 10);
    }
    i64 spent_ms = elapsed * job->threads * busy;
    p->cpu_ms += spent_ms;
    p->load = job->threads * clamp(busy + noise(job->unrest), 0, 1000);
    if (p->read_kib == 0 || job->habit == MEMORY_CHURNING)
        p->read_kib += between(1, 50 * MIB);
    advance_memory(p, m->now - job->span.start);

    int first_core = is_slurm(job) ? job->first_slot * SLOT_CORES : job->id % CORES;
    for (int thread = 0; thread < job->threads; thread++)
        m->core_ms[(first_core + p->rank * job->threads + thread) % CORES] +=
            elapsed * clamp(busy + noise(job->unrest / 4), 0, 1000);
    for (int card = 0; card < CARDS; card++)
        if (cards_of(p) >> card & 1)
            p->card_busy[card] = clamp(job->card_busy + noise(30), 1, 100);
    if (cards_of(p) && chance(3))
        p->card_kib += 2 * MIB * noise(8);
    job->used_cpu_ms += spent_ms;
    job->peak_rank_kib = max(job->peak_rank_kib, p->resident_kib);
}

static void advance_machine(Machine *m)
{
    int alive = 0;
    for (int i = 0; i < m->process_count; i++)
        if (m->processes[i].job->span.end > m->now)
            m->processes[alive++] = m->processes[i];
    m->process_count = alive;

    i64 load = 0;
    m->used_kib = whole_pages(4 * GIB + noise(40 * MIB));
    memset(m->cards, 0, sizeof m->cards);
    for (Process *p = m->processes; p < m->processes + alive; p++) {
        advance_process(m, p);
        load += p->load;
        m->used_kib += p->resident_kib;
        for (int card = 0; card < CARDS; card++)
            if (cards_of(p) >> card & 1) {
                m->cards[card].busy = min(100, m->cards[card].busy + p->card_busy[card]);
                m->cards[card].kib += p->card_kib;
            }
    }
    for (int core = 0; core < CORES; core++) /* The operating system's share. */
        m->core_ms[core] += between(0, options.interval);
    for (int i = 0; i < 3; i++) /* Hundredths, ever more smoothed. */
        m->load_average[i] += (load / 10 - m->load_average[i]) / (1 + i);
    for (Card *card = m->cards; m->node->card_gib && card < m->cards + CARDS; card++) {
        card->celsius = 32 + card->busy / 2 + noise(4);
        card->watts = 25 + card->busy * 5 / 2 + noise(5 + card->busy / 4);
        card->mhz = card->busy ? 1800 + 15 * noise(8) : 300;
    }
}

static int by_start(const void *left, const void *right)
{
    const Job *a = &jobs.items[*(const int *)left], *b = &jobs.items[*(const int *)right];
    if (a->span.start != b->span.start)
        return a->span.start < b->span.start ? -1 : 1;
    return a->id - b->id;
}

void sample_node(Node *node)
{
    static Machine m;
    m = (Machine){.node = node, .boot = window.start - between(2 * DAY, 60 * DAY)};
    for (int core = 0; core < CORES; core++)
        m.core_ms[core] = (window.start - m.boot) * between(500, 800);
    if (node->jobs.count)
        qsort(node->jobs.items, (size_t)node->jobs.count, sizeof(int), by_start);

    /* Every node has its own offset, and most samples are on time. */
    i64 offset = between(0, options.interval / 5), file_day = -1;
    int next_job = 0;
    FILE *out = NULL;
    for (i64 tick = window.start; tick < window.end; tick += options.interval) {
        m.now = tick + offset + (chance(25) ? heavy_tail(1, 30, options.interval / 5) : 0);
        const Span *outage = first_overlap(&node->outages, (Span){m.now, m.now + 1});
        if (outage) {
            m.boot = outage->end;
            memset(m.core_ms, 0, sizeof m.core_ms);
        }
        if (outage || m.now >= window.end)
            continue;
        for (; next_job < node->jobs.count; next_job++) {
            Job *job = &jobs.items[node->jobs.items[next_job]];
            if (job->span.start >= m.now)
                break;
            if (job->span.end > m.now)
                start_processes(&m, job);
        }
        advance_machine(&m);
        if (m.now / DAY != file_day) {
            file_day = m.now / DAY;
            if (out)
                finish(out);
            write_sysinfo(node, m.now);
            out = create(options.json ? "%s/0+sample-%s.json" : "%s/%s.csv", day_directory(m.now).s,
                         node->name);
        }
        (options.json ? put_json_sample : put_csv_sample)(out, &m);
        process_samples += m.process_count;
        node_samples++;
    }
    if (out)
        finish(out);
}
