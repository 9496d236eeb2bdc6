/* Whose a connection was, for when it has ended and the kernel no longer says. */
#pragma once

#include "collect/devices/addresses.h"
#include "collect/process.h"

struct socket_claims;

struct socket_claims *socket_claims_new(void);
void socket_claims_free(struct socket_claims *claims);

/* Says that up to so many more connections to a peer and port are an owner's. That is void once two have said
 * so. */
void socket_claims_add_destination(struct socket_claims *claims, const struct endpoints *endpoints,
                                   const struct device_user *owner, int count);
/* Says whose one connection is, which is then no longer among those of its destination. */
void socket_claims_add(struct socket_claims *claims, const struct endpoints *endpoints,
                       const struct device_user *owner);

/* These use a claim up, and leave the owner alone if there is none. */
bool socket_claims_take(struct socket_claims *claims, const struct endpoints *endpoints,
                        struct device_user *owner);
bool socket_claims_take_destination(struct socket_claims *claims, const struct endpoints *endpoints,
                                    struct device_user *owner);

/* Forgets those that have not been renewed since the call before. */
void socket_claims_age(struct socket_claims *claims);
