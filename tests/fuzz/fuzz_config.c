/* Both versions of the cluster configuration, and the list of aliases. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char sample[] =
        "v=0.9.0,time=2025-03-01T10:00:00Z,host=n1,user=alice,cmd=a,job=1,gpumem%=5\n";
    static const struct fuzz_query queries[] = {
        {&verb_cluster, "-jobanalyzer-dir site"},
        {&verb_config, "-config-file site/cluster-config/c-config.json"},
        {&verb_jobs, "-u - -fmt all -jobanalyzer-dir site"},
        {&verb_cluster, "-jobanalyzer-dir other"},
        {0},
    };
    fuzz_write("site/data/c/2025/03/01/n1.csv", sample, sizeof sample - 1);
    fuzz_write("other/data/c/empty", "", 0);
    fuzz_write("site/cluster-config/c-config.json", data, size);
    fuzz_write("other/cluster-config/cluster-aliases.json", data, size);
    fuzz_ask(queries, "");
    return 0;
}
