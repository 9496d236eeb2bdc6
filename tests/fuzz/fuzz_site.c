/* What a site writes or its scheduler prints: rule files, tables, and lists of nodes and jobs. */
#include "fuzz.h"

#include "actions/actions.h"
#include "import/project_sheet.h"
#include "import/slurm_state.h"

static bool drop_block(void *context, struct block *block, GError **error)
{
    (void)context;
    (void)error;
    block_free(block);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char samples[] = "v=0.14.0,time=2025-03-01T10:00:00Z,host=n1,user=alice,cmd=solver,job=1,"
                                  "pid=5,cputime_sec=1,rssanonkib=9\n"
                                  "v=0.14.0,time=2025-03-01T10:20:00Z,host=n1,user=alice,cmd=solver,job=1,"
                                  "pid=5,cputime_sec=900,rssanonkib=9\n";
    static const char nodes[] = "[{\"hostname\": \"n1\", \"cpu_cores\": 8, \"mem_gb\": 16}]";
    static const struct fuzz_query queries[] = {{&verb_job, "-data-dir logs -config-file nodes 1"},
                                                {&verb_fit, "-data-dir logs -config-file nodes 1"},
                                                {&verb_alerts, "-data-dir logs -config-file nodes -replay"},
                                                {0}};
    fuzz_write("logs/2025/03/01/n1.csv", samples, sizeof samples - 1);
    fuzz_write("nodes", nodes, sizeof nodes - 1);
    fuzz_write("site.rules", data, size);
    fuzz_write("times.csv", data, size);
    fuzz_ask(queries, "");

    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    G_GNUC_UNUSED g_autoptr(GArray) projects = projects_parse("projects", text, NULL, NULL);
    g_autoptr(Harvest) harvest = harvest_new(SOURCE_SLURM, drop_block, NULL);
    harvest_set_cluster(harvest, "c", true);
    struct cursor jobs = cursor_of(text);
    struct cursor first_line = cursor_until(&jobs, '\n');
    if (slurm_state_read(first_line, jobs, 1750000000000, harvest, NULL))
        harvest_flush(harvest, NULL);
    return 0;
}
