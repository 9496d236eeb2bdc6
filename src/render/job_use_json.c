#include "render/job_parts.h"

struct fact_key {
    const char *key;
    enum fact fact;
    double scale;
};

static void put_facts(struct json_writer *json, struct job_facts *facts, const struct fact_key *keys)
{
    for (; keys->key; keys++)
        json_put_number(json_key(json, keys->key),
                        round(job_fact(facts, keys->fact) * keys->scale * 1e6) / 1e6);
}

static void put_cgroup(struct json_writer *json, const struct job *job)
{
    static const struct {
        const char *key;
        enum use_figure figure;
        double scale;
    } figures[] = {{"cpu_seconds", USE_CGROUP_CPU_MS, 0.001},
                   {"cpu_limit_cores", USE_CPU_LIMIT_CORES, 1},
                   {"memory_peak_bytes", USE_CGROUP_RESIDENT_KIB, 1024},
                   {"cache_peak_bytes", USE_CGROUP_CACHE_KIB, 1024},
                   {"kernel_peak_bytes", USE_CGROUP_KERNEL_PEAK_KIB, 1024},
                   {"memory_limit_bytes", USE_MEMORY_LIMIT_KIB, 1024},
                   {"oom_kills", USE_OOM_KILLS, 1}};
    bool is_known = false;
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        is_known |= !isnan(job_cgroup_figure(job, figures[i].figure));
    if (!job->extras || !is_known) {
        json_put_null(json);
        return;
    }
    json_open_object(json);
    json_put_string(json_key(json, "scheduler"), job->extras->scheduler);
    json_put_string(json_key(json, "label"), job->extras->label);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        json_put_number(json_key(json, figures[i].key),
                        job_cgroup_figure(job, figures[i].figure) * figures[i].scale);
    json_close_object(json);
}

static void put_nodes(struct json_writer *json, const struct job *job)
{
    json_open_array(json);
    for (guint i = 0; job->sources && i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        json_open_object(json);
        json_put_string(json_key(json, "host"), part->node->name);
        json_put_number(json_key(json, "cpu_seconds"), round(part->use.of[USE_CPU_MS]) / SECOND_MS);
        json_put_number(json_key(json, "memory_peak_bytes"), round(node_use_need_kib(&part->use) * 1024));
        json_close_object(json);
    }
    json_close_array(json);
}

void job_use_put_json(struct json_writer *json, const struct job_view *view)
{
    static const struct fact_key requested[] = {{"cpus", FACT_CPUS, 1},
                                                {"memory_bytes", FACT_KIB, 1024},
                                                {"gpus", FACT_GPUS, 1},
                                                {"nodes", FACT_NODES, 1},
                                                {"tasks", FACT_TASKS, 1},
                                                {"time_seconds", FACT_LIMIT_MS, 0.001},
                                                {0}};
    static const struct fact_key used[] = {{"runtime_seconds", FACT_RUN_MS, 0.001},
                                           {"cpu_efficiency_pct", FACT_CPU_EFFICIENCY, 1},
                                           {"memory_efficiency_pct", FACT_MEMORY_EFFICIENCY, 1},
                                           {"gpu_efficiency_pct", FACT_GPU_EFFICIENCY, 1},
                                           {"time_efficiency_pct", FACT_TIME_EFFICIENCY, 1},
                                           {"wasted_cpu_hours", FACT_WASTED_CPU_HOURS, 1},
                                           {"wasted_gpu_hours", FACT_WASTED_GPU_HOURS, 1},
                                           {"memory_need_bytes", FACT_NEED_KIB, 1024},
                                           {"threads_runnable", FACT_RUNNABLE, 1},
                                           {"idle_nodes", FACT_IDLE_NODES, 1},
                                           {"node_balance_pct", FACT_NODE_BALANCE, 1},
                                           {"card_balance_pct", FACT_CARD_BALANCE, 1},
                                           {"covered_pct", FACT_COVERED_PCT, 1},
                                           {0}};
    struct job_facts *facts = job_row_facts(view->row);
    const struct allocation *run = facts->allocation;
    g_autofree char *seff = job_seff_difference(facts);
    json_open_object(json_key(json, "request"));
    json_put_string(json_key(json, "source"), job_request_source(facts));
    put_facts(json, facts, requested);
    json_close_object(json);
    put_facts(json, facts, used);
    json_put_boolean(json_key(json, "enough_evidence"), job_fact(facts, FACT_HAS_EVIDENCE) > 0);
    json_put_number(json_key(json, "slurm_cpu_seconds"), run ? allocation_cpu_ms(run) / SECOND_MS : NAN);
    json_put_number(json_key(json, "seff_memory_bytes"),
                    run && run->tasks_resident_kib >= 0 ? (double)run->tasks_resident_kib * 1024 : NAN);
    json_put_string(json_key(json, "seff_difference"), seff);
    put_nodes(json_key(json, "nodes"), facts->job);
    put_cgroup(json_key(json, "cgroup"), facts->job);
}
