/* librdkafka starts C11 threads, of which ThreadSanitizer does not hear. These start POSIX threads instead.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

struct start {
    thrd_start_t function;
    void *argument;
};

static void *run(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    return (void *)(intptr_t)start.function(start.argument);
}

int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return thrd_nomem;
    *start = (struct start){func, arg};
    return pthread_create(thr, NULL, run, start) == 0 ? thrd_success : thrd_error;
}

int thrd_join(thrd_t thr, int *res)
{
    void *result = NULL;
    int failure = pthread_join(thr, &result);
    if (res)
        *res = (int)(intptr_t)result;
    return failure ? thrd_error : thrd_success;
}

int thrd_detach(thrd_t thr)
{
    return pthread_detach(thr) == 0 ? thrd_success : thrd_error;
}
