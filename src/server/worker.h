/*
 * A query is answered by a process of its own, so that its cost can be bounded and its memory is given back.
 * It reads its order from standard input, and writes frames to standard output.
 */
#pragma once

#include <glib.h>

/* The server starts itself under this name. */
#define WORKER_NAME "jobsight-query"

/* An order is items, each a tag and a text that ends in NUL. */
enum order_tag {
    ORDER_STORE = 's',
    ORDER_VERB = 'v',
    ORDER_AS_SONALYZE = 'z',
    ORDER_OPTION = 'o', /* NAME, or NAME=VALUE */
    ORDER_OPERAND = 'a',
    ORDER_USER = 'u',
    ORDER_ROLE = 'r',
    ORDER_CLUSTER = 'c',
    ORDER_PROJECT = 'p',
    ORDER_HOME = 'h',
    ORDER_NAMED_CLUSTER = 'n',
    ORDER_TOKEN = 'k',
    ORDER_SESSION = 'S',
    ORDER_TERMINAL = 't',
    ORDER_CHARSET = 'C',
    ORDER_LOG = 'l', /* the path of the access log */
    ORDER_LOG_LINE = 'L',
    ORDER_MOST_MS = 'T',
    ORDER_MOST_BYTES = 'M',
};

int worker_main(void);
