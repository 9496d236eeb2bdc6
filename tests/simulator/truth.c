/* Writes Slurm's records, and what was planted. */
#include "simulate.h"

static void put_slurm_job(FILE *out, const Job *job, bool ended)
{
    int cpus = job->node_count * job->slots * SLOT_CORES;
    fprintf(out, "{\"job_id\":%d,\"job_name\":\"%s\",\"job_state\":\"%s\"", job->id, job->command,
            ended ? job->state : "RUNNING");
    if (job->array_id)
        fprintf(out, ",\"array_job_id\":%d,\"array_task_id\":%d", job->array_id, job->array_task + 1);
    fprintf(out, ",\"user_name\":\"%s\",\"account\":\"p%03d\",\"partition\":\"normal\",\"nodes\":[",
            user_name(job->user).s, job->user % (user_count / 4) + 1);
    for (int i = 0; i < job->node_count; i++)
        fprintf(out, "%s\"%s\"", comma(i), nodes[job->nodes[i]].name);
    /* The format stores a time limit as its minutes plus two. */
    fprintf(out,
            "],\"submit_time\":\"%s\",\"start_time\":\"%s\",\"time_limit\":%lld,"
            "\"requested_cpus\":%d,\"requested_memory_per_node\":%lld,"
            "\"requested_node_count\":%d,\"allocated_resources\":\"cpu=%d,mem=%dG,node=%d\"",
            timestamp(job->submitted).s, timestamp(job->span.start).s, job->time_limit + 2 * MINUTE, cpus,
            (i64)job->slots * SLOT_GIB * GIB, job->node_count, cpus, job->node_count * job->slots * SLOT_GIB,
            job->node_count);
    if (ended) {
        /* Accounting also sees what ran after the last sample, or between two. */
        i64 elapsed = job->span.end - job->span.start;
        i64 cpu_ms = max(job->used_cpu_ms,
                         elapsed * job->node_count * job->ranks * job->threads * job->busy * 98 / 100);
        fprintf(out, ",\"end_time\":\"%s\"", timestamp(job->span.end).s);
        put_nonzero(out, ",\"exit_code\":", strcmp(job->state, "FAILED") == 0);
        fprintf(out, ",\"sacct\":{\"ElapsedRaw\":%lld,\"UserCPU\":%lld,\"MaxRSS\":%lld}", elapsed,
                cpu_ms / 1000, job->peak_rank_kib ? job->peak_rank_kib : job->rank_kib);
    }
    fputc('}', out);
}

/* An hourly report lists the jobs that ended, or started and still run. */
void write_slurm_day(i64 day)
{
    FILE *out = create("%s/0+job-slurm.json", day_directory(day).s);
    for (i64 hour = day; hour < min(day + DAY, window.end); hour += HOUR) {
        i64 end = min(hour + HOUR, window.end);
        int count = 0;
        open_envelope(out, "job", end - 1);
        fputs(",\"slurm_jobs\":[", out);
        for (const Job *job = jobs.items; job < jobs.items + jobs.count; job++) {
            bool ended = job->span.end < end;
            i64 event = ended ? job->span.end : max(job->span.start, window.start);
            if (is_slurm(job) && event >= hour && event < end) {
                fputs(comma(count++), out);
                put_slurm_job(out, job, ended);
            }
        }
        fputs("]}}}\n", out);
    }
    finish(out);
}

static void put_verdicts(FILE *out, const char *name, bool guilty)
{
    int count = 0;
    fprintf(out, "\"%s\":[", name);
    for (int index = 0; index < verdicts.count; index++) {
        const Verdict *v = &verdicts.items[index];
        if (v->guilty != guilty)
            continue;
        const Job *first = &jobs.items[v->first_job], *last = first + v->job_count - 1;
        fprintf(out,
                "%s\n {\"kind\":\"%s\",\"user\":\"%s\",\"node\":\"%s\",\"start\":\"%s\","
                "\"end\":\"%s\",\"story\":\"%s\",\"jobs\":[",
                comma(count++), v->kind, user_name(first->user).s, nodes[first->nodes[0]].name,
                timestamp(first->span.start).s, timestamp(last->span.end).s, v->story);
        for (int i = 0; i < v->job_count; i++)
            fprintf(out, "%s%d", comma(i), first[i].id);
        fputs("]}", out);
    }
    fputs("\n],\n", out);
}

void write_truth(void)
{
    FILE *out = create("truth.json");
    int count = 0;
    fprintf(out,
            "{\"cluster\":\"" CLUSTER "\",\"seed\":%lld,\"nodes\":%d,\"interval\":%lld,"
            "\"start\":\"%s\",\"end\":\"%s\",\n\"process_samples\":%lld,\"node_samples\":%lld,\n",
            options.seed, node_count, options.interval, timestamp(window.start).s, timestamp(window.end).s,
            process_samples, node_samples);
    put_verdicts(out, "offenders", true);
    put_verdicts(out, "innocents", false);
    fputs("\"outages\":[", out);
    for (const Node *node = nodes; node < nodes + node_count; node++)
        for (int i = 0; i < node->outages.count; i++)
            fprintf(out, "%s\n {\"node\":\"%s\",\"start\":\"%s\",\"end\":\"%s\"}", comma(count++), node->name,
                    timestamp(node->outages.items[i].start).s, timestamp(node->outages.items[i].end).s);
    fputs("\n]}\n", out);
    finish(out);
}
