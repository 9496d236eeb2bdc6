/* A job's stored summary. */
#include "fuzz.h"

#include "analysis/job_list.h"
#include "analysis/job_report.h"
#include "model/block_codec.h"
#include "model/builder.h"

static struct analysis *analysis_of_one_node(void)
{
    struct builder *builder = builder_new(&(struct origin){SOURCE_SONAR, TOPIC_SAMPLES, "", "n1", ""}, "");
    builder_add(builder, &(struct record){.kind = KIND_NODE_SAMPLE});
    g_autoptr(Block) block = builder_finish(builder);
    builder_free(builder);
    g_autoptr(GBytes) bytes = block_encode(block, NULL);
    struct catalog *catalog = catalog_new((struct catalog_trouble){0});
    catalog_add(catalog, bytes, "block");
    return analysis_new(catalog, ALL_TIME, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Analysis) analysis = analysis_of_one_node();
    g_autoptr(JobList) list = job_list_new(analysis);
    g_autoptr(Job) job = job_list_unpack(list, &(struct job_summary){1, {0, DAY_MS}, "alice", data, size});
    if (job) {
        job_report_free(job_report_unpack(analysis, job));
        job_list_add(list, job);
        g_autoptr(Job) again = job_list_get(list, 0);
        g_assert_true(again && job_key_equal(&job->key, &again->key));
    }
    return 0;
}
