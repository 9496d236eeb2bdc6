/* Sonar's topics are [PREFIX.]CLUSTER.TYPE, where prefix and cluster may have dots of their own. */
#pragma once

#include <glib.h>
#include <string.h>

/* The longest of these clusters that the topic can be of, or NULL. */
static inline const char *sonar_topic_cluster(const char *topic, char *const *clusters)
{
    const char *found = NULL, *type = strrchr(topic, '.');
    for (; type && *clusters; clusters++) {
        size_t length = strlen(*clusters), before = (size_t)(type - topic);
        if (length <= before && strncmp(type - length, *clusters, length) == 0 &&
            (length == before || topic[before - length - 1] == '.') && (!found || length > strlen(found)))
            found = *clusters;
    }
    return found;
}
