/* The settings files: the site's, then the user's. JOBSIGHT_SETTINGS names one to read instead. */
#pragma once

#include "base/error.h"

struct settings {
    char *store;   /* [store] path, unless JOBSIGHT_STORE is set; never NULL */
    char *cluster; /* [site] cluster; "" if the site has not named it */
};

/* Fills in the defaults even when it fails. */
bool settings_load(struct settings *settings, GError **error);
void settings_clear(struct settings *settings);

typedef struct settings Settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)
