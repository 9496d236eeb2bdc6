/* The kernel's files. The input is all of them, with a form feed between two. */
#include "fuzz.h"

#include "collect/sampler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const files[] = {
        "proc/7/stat",    "proc/7/status",
        "proc/7/cmdline", "proc/7/cgroup",
        "proc/7/io",      "proc/8/stat",
        "proc/8/status",  "proc/uptime",
        "proc/stat",      "proc/cpuinfo",
        "proc/meminfo",   "proc/loadavg",
        "etc/passwd",     "proc/sys/kernel/hostname",
    };
    struct cursor rest = cursor_over(size ? (const char *)data : "", size);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        struct cursor text = cursor_until(&rest, '\f');
        fuzz_write(files[i], text.at, cursor_left(text));
    }
    struct sysroot *root = sysroot_open(".", NULL);
    struct sampler *sampler = sampler_new(root, &(struct process_scope){0}, "");
    for (int i = 0; i < 2; i++)
        g_ptr_array_unref(sampler_sample(sampler, SECOND_MS));
    sampler_free(sampler);
    sysroot_close(root);
    return 0;
}
