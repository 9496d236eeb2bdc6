/* Consumes Sonar's topics. An offset is committed only once all before it is on disk. */
#pragma once

#include "server/server.h"

struct kafka;

/* Gives NULL if the settings name no brokers. */
bool kafka_start(struct server *server, struct kafka **started, GError **error);
/* The server must be stopping. kafka may be NULL. */
void kafka_stop(struct kafka *kafka);
