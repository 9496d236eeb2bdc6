#include "collect/ledger.h"

#include "model/metric.h"

void ledger_write_off(struct process *process)
{
    for (int i = 0; i < INHERITED_COUNT; i++)
        process->history.ledgers[i].previous = process->history.ledgers[i].seen =
            MAX(0, process->now.inherited[i]);
}

bool ledger_misses_child(const struct process *process, int64_t tick_us)
{
    const struct ledger *ledger = &process->history.ledgers[INHERITED_CPU_US];
    return ledger->owed - (process->now.inherited[INHERITED_CPU_US] - ledger->previous) > 2 * tick_us;
}

void ledger_await_zombie(struct process *reaper)
{
    for (int i = 0; i < INHERITED_COUNT; i++)
        reaper->history.ledgers[i].owes_more = true;
}

void ledger_finish(struct process *ended)
{
    ended->now.cpu_us = MAX(ended->now.cpu_us, ended->end.used[INHERITED_CPU_US]);
    for (int i = INHERITED_READ_BYTES; i < INHERITED_COUNT; i++) {
        struct ledger *ledger = &ended->history.ledgers[i];
        ended->now.inherited[i] = ledger->previous = MAX(ledger->previous, ledger->seen + ended->end.used[i]);
    }
}

static void offer_reaped_job(struct process *reaper, const struct reaped_job *job)
{
    if (!reaper->reaped_job)
        reaper->reaped_job = g_new0(struct reaped_job, 1);
    if (job->cpu_us >= reaper->reaped_job->cpu_us)
        *reaper->reaped_job = *job;
}

void ledger_close(const struct process *ended, struct process *reaper)
{
    int64_t owed[INHERITED_COUNT];
    for (int i = 0; i < INHERITED_COUNT; i++) {
        const struct ledger *own = &ended->history.ledgers[i];
        struct ledger *ledger = &reaper->history.ledgers[i];
        owed[i] = MIN(own->recorded + own->seen + own->owed, INT64_MAX / 8);
        ledger->owed = MIN(ledger->owed + owed[i], INT64_MAX / 8);
        ledger->owes_more = true;
    }
    /* A wrapper that did little itself passes on the job that it ran. */
    if (ended->reaped_job && 2 * ended->reaped_job->cpu_us >= owed[INHERITED_CPU_US]) {
        offer_reaped_job(reaper, ended->reaped_job);
    } else if (ended->history.is_labelled && !ended->history.is_remnant &&
               !job_label_equal(&reaper->history.owner.job, &ended->history.owner.job)) {
        bool may_get_rest = process_is_recorded(ended) && ended->end.has_usage;
        offer_reaped_job(reaper,
                         &(struct reaped_job){ended->history.owner, ended->history.born_us,
                                              may_get_rest ? ended->end.at_us : 0, owed[INHERITED_CPU_US]});
    }
}

int64_t ledger_settle(struct process *process, int64_t tick_us)
{
    int64_t unexplained_us = 0;
    for (int i = 0; i < INHERITED_COUNT; i++) {
        struct ledger *ledger = &process->history.ledgers[i];
        int64_t counter = MAX(ledger->previous, process->now.inherited[i]);
        int64_t gain = counter - ledger->previous;
        int64_t paid = process->reaped_job ? gain : MIN(gain, ledger->owed);
        if (i == INHERITED_CPU_US)
            unexplained_us = MAX(0, paid - ledger->owed);
        ledger->previous = counter;
        ledger->seen += paid;
        ledger->owed = MAX(0, ledger->owed - paid);
        /*
         * A child that ends between its parent's reading and its own shows in the counter one sample late.
         * What is still owed after that never comes, as when the parent ignores SIGCHLD, except for what
         * the kernel's two counters of whole ticks hold back.
         */
        if (!ledger->owes_more)
            ledger->owed = MIN(ledger->owed, i == INHERITED_CPU_US ? 2 * tick_us : 0);
        ledger->owes_more = false;
    }
    return unexplained_us;
}

void ledger_book(struct process *process, int64_t fresh[INHERITED_COUNT])
{
    for (int i = 0; i < INHERITED_COUNT; i++) {
        struct ledger *ledger = &process->history.ledgers[i];
        int64_t total = ledger->previous - ledger->seen + (i == INHERITED_CPU_US ? process->now.cpu_us : 0);
        fresh[i] = process->now.inherited[i] == UNKNOWN ? UNKNOWN : MAX(0, total - ledger->recorded);
        ledger->recorded = MAX(ledger->recorded, total);
    }
}
