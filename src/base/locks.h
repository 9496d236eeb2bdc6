/* POSIX's locks and not GLib's, which ThreadSanitizer cannot see. */
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef pthread_mutex_t HeldLock;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeldLock, pthread_mutex_unlock)
/* Until the end of the scope. */
#define HOLD(lock) G_GNUC_UNUSED g_autoptr(HeldLock) held = (pthread_mutex_lock(lock), (lock))

/* For waits that no step of the clock disturbs. */
void condition_init(pthread_cond_t *condition);
/* False if the time ran out. */
bool condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t wait_ms);
