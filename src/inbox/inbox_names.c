#include "inbox/inbox_names.h"

char *inbox_machine_name(void)
{
    enum {
        ENOUGH_OF_BOOT_ID = 13
    };
    g_autofree char *boot_id = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        boot_id = g_uuid_string_random();
    return g_strndup(boot_id, ENOUGH_OF_BOOT_ID);
}

char *inbox_sealed_path(const char *open_path)
{
    return g_strdup_printf("%.*s" INBOX_SEALED, (int)(strlen(open_path) - strlen(INBOX_OPEN)), open_path);
}
