/* Verbs that list one kind of record as it was stored. Such a verb is its fields and a struct listing. */
#pragma once

#include "analysis/records.h"
#include "query/answer.h"
#include "query/selection.h"

struct listing {
    const char *what; /* for "no ..." */
    enum topic topic;
    enum record_kind kind;
    unsigned needs;
    bool is_by_time; /* and otherwise by node first */
    bool (*takes)(const struct selection *selection, const struct record_ref *record); /* may be NULL */
    const struct field_set *fields; /* NULL for the verb's */
    struct selection_defaults defaults;
    enum metric latest_by; /* if set, only a node's last record with each value of this */
};

bool listing_run(const struct request *request, const struct listing *listing, GError **error);

/* Getters for rows that are a struct record_ref. The argument is the metric, if they need one. */
field_getter get_record_time, get_record_host, get_record_text, get_record_integer, get_record_micro,
    get_record_thousands;

extern const struct option_spec *const listing_options[];
