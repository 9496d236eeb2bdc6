/* Whom a job talked to, and what passed through its nodes meanwhile. Texts are the analysis's. */
#pragma once

#include "analysis/flows.h"
#include "analysis/jobs.h"

/* Its TCP with one peer, from the interfaces of one name on all its nodes. */
struct job_link {
    const char *interface; /* may be empty */
    const char *network;   /* FLOW_ETHERNET, FLOW_IPOIB or NULL */
    const char *peer;      /* an address, or OTHER_PEERS */
    const char *peer_host; /* may be NULL */
    bool is_within_job;    /* the peer is one of its own nodes */
    double sent_bytes, received_bytes;
};

/* Fills an empty array, the busiest first. */
void job_find_links(struct analysis *analysis, const struct job *job, GArray *links);

/* The devices of one name on all its nodes, whoever used them. Of space, it has the fullest. */
struct job_flow {
    const char *class, *device;
    double of[FLOW_FIGURES];
};

/* Fills an empty array, by class and name. */
void job_find_flows(struct analysis *analysis, const struct job *job, GArray *flows);
