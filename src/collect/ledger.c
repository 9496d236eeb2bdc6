#include "collect/ledger.h"

#include "model/metric.h"

void ledger_open(struct process *process, bool children_were_jobs)
{
    for (int i = 0; i < INHERITED_COUNT; i++) {
        int64_t counter = MAX(0, process->now.inherited[i]);
        process->ledgers[i] = (struct ledger){.previous = counter, .seen = children_were_jobs ? counter : 0};
    }
}

void ledger_close(const struct process *ended)
{
    /* The recorder waited for this one, and has no counters in the recording. */
    if (ended->now.wait_status != UNKNOWN)
        return;
    struct process *reaper = ended->parent;
    while (reaper && reaper->gone)
        reaper = reaper->parent;
    if (!reaper)
        return;
    reaper->reaped_other_job |= !job_label_equal(&reaper->job, &ended->job);
    for (int i = 0; i < INHERITED_COUNT; i++) {
        const struct ledger *own = &ended->ledgers[i];
        reaper->ledgers[i].owed +=
            own->previous + own->owed + (i == INHERITED_CPU_MS ? ended->now.cpu_ms : 0);
        reaper->ledgers[i].owes_more = true;
    }
}

void ledger_settle(struct process *process, int64_t tick_ms)
{
    for (int i = 0; i < INHERITED_COUNT; i++) {
        struct ledger *ledger = &process->ledgers[i];
        int64_t counter = MAX(ledger->previous, process->now.inherited[i]);
        int64_t gain = counter - ledger->previous;
        int64_t paid = process->reaped_other_job ? gain : MIN(gain, ledger->owed);
        ledger->previous = counter;
        ledger->seen += paid;
        ledger->owed = MAX(0, ledger->owed - paid);
        /*
         * A child that ends between its parent's reading and its own shows in the counter one sample late.
         * What is still owed after that never comes, as when the parent ignores SIGCHLD, except for what
         * the kernel's two counters of whole ticks hold back.
         */
        if (!ledger->owes_more)
            ledger->owed = MIN(ledger->owed, i == INHERITED_CPU_MS ? 2 * tick_ms : 0);
        ledger->owes_more = false;
    }
    process->reaped_other_job = false;
}
