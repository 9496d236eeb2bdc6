/* Puts what is known of a chain's files and of a launch together, through the site's filters. */
#pragma once

#include "collect/policy.h"
#include "software/setup.h"

struct setup_source {
    const struct chain *chain;
    const struct launch_facts *launch;
    int64_t uid;
    const struct policy *policy;
    struct users *users;
};

/* The caller clears the parts. */
void setup_make(const struct setup_source *source, char *parts[SETUP_PARTS]);
/* Changes when any of the files is found to have changed. */
int64_t setup_version(const struct chain *chain, int64_t uid);
