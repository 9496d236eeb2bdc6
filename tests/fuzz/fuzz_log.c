/* Every format of Sonar's, compressed or not, and the analysis of whatever records come out. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("log", data, size);
    fuzz_ask(fuzz_all_queries, "log");
    return 0;
}
