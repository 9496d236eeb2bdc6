#include "analysis/job_facts.h"

#include "analysis/job_details.h"
#include "base/text.h"

#include <sys/wait.h>

void job_site_clear(struct job_site *site)
{
    g_clear_pointer(&site->book, book_free);
    g_clear_pointer(&site->types, node_types_free);
}

const struct node_types *job_site_types(struct job_site *site)
{
    return site->types ? site->types : (site->types = node_types_find(site->analysis));
}

void job_facts_init(struct job_facts *facts, struct job_site *site, struct job *job,
                    const struct allocation *allocation)
{
    *facts = (struct job_facts){.site = site, .job = job, .allocation = allocation};
    for (int i = 0; i < FACT_COUNT; i++)
        facts->of[i] = NAN;
    facts->stored = job_report_unpack(site->analysis, job);
    facts->capacity = facts->stored ? facts->stored->capacity : job_capacity(site->analysis, job);
    facts_of_request(facts);
}

void job_facts_clear(struct job_facts *facts)
{
    g_clear_pointer(&facts->stored, job_report_free);
}

static double per_second(const struct job_facts *facts, double bytes)
{
    return bytes * SECOND_MS / fmax(1, facts->of[FACT_RUN_MS]) / facts->job->nodes->len;
}

static void find_ethernet_traffic(struct job_facts *facts)
{
    const struct job *job = facts->job;
    g_autoptr(GArray) links = facts->stored ? g_array_ref(facts->stored->links)
                                            : g_array_new(FALSE, FALSE, sizeof(struct job_link));
    double bytes = isnan(totals_amount(&job->totals, AMOUNT_SENT_BYTES)) ? NAN : 0;
    if (!facts->stored && job->nodes->len > 1 && job->totals.amount[AMOUNT_SENT_BYTES] > 0)
        job_find_links(facts->site->analysis, job, links);
    for (guint i = 0; i < links->len; i++) {
        const struct job_link *link = &g_array_index(links, struct job_link, i);
        bytes += link->is_within_job && g_strcmp0(link->network, FLOW_ETHERNET) == 0 ? link->sent_bytes : 0;
    }
    facts->of[FACT_ETHERNET_BYTES_S] = per_second(facts, bytes);
}

static bool is_slow(char **patterns, const struct job_flow *flow)
{
    for (; *patterns; patterns++)
        if (strcmp(*patterns, flow->class) == 0 ||
            text_matches(cursor_of(*patterns), cursor_of(flow->device)))
            return true;
    return false;
}

/* I/O is counted by file system only for whole nodes. So this is the least that the job can have sent to slow
 * storage: its own I/O, less all that went to other storage. */
static void find_slow_traffic(struct job_facts *facts)
{
    char **patterns = facts->site->settings->slow_storage;
    const struct totals *totals = &facts->job->totals;
    double own = totals_amount(totals, AMOUNT_READ_BYTES) + totals_amount(totals, AMOUNT_WRITTEN_BYTES),
           slow = 0, others = 0, most = 0;
    if (!*patterns || !(own > 0))
        return;
    g_autoptr(GArray) flows = facts->stored ? g_array_ref(facts->stored->flows)
                                            : g_array_new(FALSE, FALSE, sizeof(struct job_flow));
    if (!facts->stored)
        job_find_flows(facts->site->analysis, facts->job, flows);
    for (guint i = 0; i < flows->len; i++) {
        const struct job_flow *flow = &g_array_index(flows, struct job_flow, i);
        double bytes = flow->of[FLOW_RECEIVED_BYTES] + flow->of[FLOW_SENT_BYTES];
        if (isnan(bytes) || !words_contain(FLOW_DISK " " FLOW_NFS " " FLOW_LUSTRE, flow->class))
            continue;
        *(is_slow(patterns, flow) ? &slow : &others) += bytes;
        if (is_slow(patterns, flow) && bytes > most) {
            most = bytes;
            facts->slow_storage = flow->device;
        }
    }
    facts->of[FACT_SLOW_BYTES_S] = per_second(facts, fmax(0, fmin(slow, own - others)));
}

static void count_short_jobs(struct job_facts *facts)
{
    if (facts->allocation)
        facts->of[FACT_SHORT_JOBS] = (double)book_count_short_jobs(facts->site->book, facts->allocation);
}

static void count_runs(struct job_facts *facts)
{
    g_autoptr(GPtrArray) runs =
        facts->allocation ? book_runs(facts->site->book, facts->allocation->id) : NULL;
    if (runs)
        facts->of[FACT_RUNS] = allocation_keep_runs_of(runs, facts->allocation);
    for (guint i = 0; runs && i < runs->len && runs->pdata[i] != facts->allocation; i++)
        add_known(&facts->of[FACT_EARLIER_CPU_HOURS], allocation_cpu_ms(runs->pdata[i]) / HOUR_MS);
}

double job_fact(struct job_facts *facts, enum fact fact)
{
    static const struct {
        enum fact first;
        void (*work_out)(struct job_facts *facts);
    } groups[] = {
        {FACT_RUNS, count_runs},
        {FACT_SHORT_JOBS, count_short_jobs},
        {FACT_SLOW_BYTES_S, find_slow_traffic},
        {FACT_ETHERNET_BYTES_S, find_ethernet_traffic},
        {FACT_GPU_EFFICIENCY, facts_of_cards},
        {FACT_HAS_EVIDENCE, facts_of_use},
    };
    size_t group = 0;
    while (group < G_N_ELEMENTS(groups) && fact < groups[group].first)
        group++;
    if (group < G_N_ELEMENTS(groups) && !(facts->done >> group & 1)) {
        facts->done |= 1U << group;
        groups[group].work_out(facts);
    }
    return facts->of[fact];
}

const char *job_request_source(const struct job_facts *facts)
{
    return (const char *const[]){"scheduler", "cgroup", "affinity", "share", NULL}[facts->source];
}

const char *job_outcome(struct job_facts *facts)
{
    static const char *const by_state[][2] = {
        {"COMPLETED", "completed"},         {"TIMEOUT DEADLINE", "timeout"},
        {"OUT_OF_MEMORY", "out-of-memory"}, {"NODE_FAIL BOOT_FAIL", "node-failure"},
        {"CANCELLED", "cancelled"},         {"PREEMPTED", "preempted"},
        {"REQUEUED RESIZING", "requeued"}};
    const struct job *job = facts->job;
    const char *state = facts->allocation && allocation_has_ended(facts->allocation)
                            ? allocation_text(facts->allocation, METRIC_JOB_STATE)
                            : NULL;
    for (size_t i = 0; state && i < G_N_ELEMENTS(by_state); i++)
        if (words_contain(by_state[i][0], state))
            return by_state[i][1];
    if (facts->allocation && !state && !allocation_has_begun(facts->allocation))
        return "pending";
    bool has_failed =
        state ? strcmp(state, "FAILED") == 0 : job->wait_status != UNKNOWN && job->wait_status != 0;
    if (!state && job->is_running && (job->is_batch || job->wait_status == UNKNOWN))
        return "running";
    if (has_failed)
        return job_fact(facts, FACT_OOM_KILLS) > 0 ? "out-of-memory" : "failed";
    return !state && job->wait_status == 0 ? "completed" : "ended";
}

bool job_ran_to_its_end(struct job_facts *facts)
{
    return words_contain("completed ended", job_outcome(facts));
}

int64_t job_wait_status(const struct job_facts *facts)
{
    const struct allocation *run = facts->allocation;
    if (!run || !allocation_has_ended(run))
        return facts->job->wait_status;
    int64_t code = CLAMP(allocation_number(run, METRIC_EXIT_CODE), 0, 255),
            number = CLAMP(allocation_number(run, METRIC_EXIT_SIGNAL), 0, 126);
    return code + number > 0 || g_strcmp0(allocation_text(run, METRIC_JOB_STATE), "COMPLETED") == 0
               ? W_EXITCODE(number ? 0 : code, number)
               : UNKNOWN;
}

double job_cgroup_figure(const struct job *job, enum use_figure figure)
{
    double sum = NAN;
    for (guint i = 0; i < job->nodes->len; i++)
        add_known(&sum, g_array_index(job->nodes, struct job_node, i).use.of[figure]);
    return sum;
}

const char *job_partition(const struct job_facts *facts)
{
    return facts->allocation    ? allocation_text(facts->allocation, METRIC_PARTITION)
           : facts->job->extras ? facts->job->extras->partition
                                : NULL;
}

const char *job_name(const struct job_facts *facts)
{
    return facts->allocation    ? allocation_text(facts->allocation, METRIC_JOB_NAME)
           : facts->job->extras ? facts->job->extras->name
                                : NULL;
}

const char *job_smaller_card(struct job_facts *facts)
{
    double need_kib = job_fact(facts, FACT_CARD_NEED_KIB) * MEMORY_MARGIN,
           own_kib = job_fact(facts, FACT_CARD_KIB);
    const GArray *cards = isnan(need_kib + own_kib) ? NULL : job_site_types(facts->site)->cards;
    for (guint i = 0; cards && i < cards->len; i++) {
        const struct card_type *card = &g_array_index(cards, struct card_type, i);
        if (card->kib >= need_kib && card->kib <= own_kib * 0.6)
            return card->model;
    }
    return NULL;
}
