/* Whom a job talked to, and what passed through its nodes meanwhile. Texts are the analysis's. */
#pragma once

#include "analysis/flows.h"
#include "analysis/jobs.h"

/* Its TCP with one peer, from the interfaces of one name on all its nodes. */
struct job_link {
    const char *interface;        /* may be empty */
    const char *network;          /* FLOW_ETHERNET, FLOW_IPOIB or NULL */
    const char *peer;             /* an address, or OTHER_PEERS */
    const struct node *peer_node; /* may be NULL */
    double sent_bytes, received_bytes;
};

/* The busiest first. */
GArray *job_links(struct analysis *analysis, const struct job *job);

/* The devices of one name on all its nodes, whoever used them. Of space, it has the fullest. */
struct job_flow {
    const char *class, *device;
    double of[FLOW_FIGURES];
};

/* By class and name. */
GArray *job_flows(struct analysis *analysis, const struct job *job);
