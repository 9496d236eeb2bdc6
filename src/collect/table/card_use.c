/* Shares each card's figures out among the processes and jobs on it. */
#include "collect/table/private.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

/* The inode of the node's own PID namespace. */
#define NODE_PID_NAMESPACE 0xEFFFFFFCU

/* One job on one card. */
struct tenancy {
    struct owner owner;
    guint card;
    struct charges own;
    struct process *head; /* to which it was given, or NULL */
    bool is_opened;
    bool is_blind; /* it has the card open, but the driver does not tell us its processes */
};

/* Below this, a card is as good as idle, and how its use is divided does not matter. */
#define IDLE_PCT_MICRO (2 * MICRO)

/* One card's clients together. */
struct crowd {
    double work, kib;
    guint count;
    guint strangers; /* that are no process of ours */
    /* Those whose work the driver does not tell get what the others do not explain, if they are of one job.
     */
    guint untold;
    const struct device_user *first_untold;
    bool untold_are_mixed;
    double charged_share; /* to our processes; may be NaN */
    struct charges unattributed;
    int64_t orphaned_kib;
};

struct sharing {
    struct process_table *table;
    const struct gpu_view *view;
    struct crowd *crowds;
    GArray *tenancies;
    GHashTable *missing; /* the driver's pids that no process has */
    bool has_node_pids;
    bool needs_descriptors;
    bool may_have_missed; /* a process of ours that came and went unseen */
};

static const struct placed_card *card_at(const struct sharing *sharing, int64_t place)
{
    return &g_array_index(sharing->view->cards, struct placed_card, place);
}

#define FOR_EACH_TENANCY(each, sharing)                                                                      \
    for (struct tenancy *each = (struct tenancy *)(void *)(sharing)->tenancies->data;                        \
         each && each < &g_array_index((sharing)->tenancies, struct tenancy, (sharing)->tenancies->len);     \
         each++)

static struct tenancy *tenancy_of(struct sharing *sharing, const struct owner *owner, guint card)
{
    FOR_EACH_TENANCY (tenancy, sharing)
        if (tenancy->card == card && owner_equal(&tenancy->owner, owner))
            return tenancy;
    struct tenancy fresh = {.owner = *owner, .card = card};
    charges_forget(&fresh.own, 0, CHARGE_COUNT);
    return &g_array_index(g_array_append_val(sharing->tenancies, fresh), struct tenancy,
                          sharing->tenancies->len - 1);
}

/* A slice has its card's energy in proportion to its memory. */
static double energy_of(const struct sharing *sharing, const struct card *card)
{
    const int64_t *whole = card->whole < 0 ? card->figures : card_at(sharing, card->whole)->card.figures;
    if (whole[CARD_ENERGY_MJ] == UNKNOWN ||
        (card->whole >= 0 && (whole[CARD_TOTAL_KIB] <= 0 || card->figures[CARD_TOTAL_KIB] == UNKNOWN)))
        return NAN;
    return (double)whole[CARD_ENERGY_MJ] *
           (card->whole < 0 ? 1 : (double)card->figures[CARD_TOTAL_KIB] / (double)whole[CARD_TOTAL_KIB]);
}

static int64_t part_of(double whole, double share)
{
    return isnan(whole * share) || whole < 0 ? UNKNOWN : llround(fmin(whole * share, 1e18));
}

/* To a hundredth of a percent, which is finer than the driver knows, and keeps the stored numbers short. */
static int64_t part_of_pct(int64_t pct_micro, double share)
{
    int64_t part = part_of((double)pct_micro / 10000, share);
    return part == UNKNOWN ? UNKNOWN : part * 10000;
}

static bool is_untold(const struct sharing *sharing, const struct card_client *client)
{
    return client->work < 0 || (!card_at(sharing, client->card)->vendor->reads_processes &&
                                sharing->crowds[client->card].work == 0);
}

/* NVIDIA's driver remembers work for less than an interval, so that only says how to divide the card's. */
static double share_of_work(const struct sharing *sharing, const struct card_client *client)
{
    const struct placed_card *placed = card_at(sharing, client->card);
    const struct crowd *crowd = &sharing->crowds[client->card];
    int64_t busy = placed->card.figures[CARD_BUSY_PCT_MICRO];
    double all_work = fmax(crowd->work, placed->vendor->reads_processes ? (double)busy : 0);
    double told = all_work > 0 ? crowd->work / all_work : 0;
    if (!is_untold(sharing, client))
        return all_work > 0 ? (double)client->work / all_work : 0;
    return crowd->untold_are_mixed && (busy == UNKNOWN || busy >= IDLE_PCT_MICRO)
               ? NAN
               : (1 - told) / crowd->untold;
}

static struct charges charges_of_client(const struct sharing *sharing, const struct card_client *client)
{
    const struct placed_card *placed = card_at(sharing, client->card);
    const int64_t *figures = placed->card.figures;
    const struct crowd *crowd = &sharing->crowds[client->card];
    double by_memory = crowd->kib > 0 ? (double)MAX(0, client->kib) / crowd->kib : 1.0 / crowd->count,
           by_work = share_of_work(sharing, client);
    struct charges charges;
    charges_forget(&charges, 0, CHARGE_COUNT);
    charges.of[CHARGE_GPU_PCT_MICRO] = part_of_pct(figures[CARD_BUSY_PCT_MICRO], by_work);
    charges.of[CHARGE_GPU_SM_PCT_MICRO] = part_of_pct(figures[CARD_SM_PCT_MICRO], by_work);
    charges.of[CHARGE_GPU_KIB] = client->is_present || placed->card.hides_clients ? client->kib : 0;
    charges.of[CHARGE_GPU_SET] = placed->index < GPU_SET_SIZE ? INT64_C(1) << placed->index : GPU_SET_UNNAMED;
    charges.of[CHARGE_GPU_FAILING] = placed->card.is_failing != 0;
    charges.of[CHARGE_GPU_ENERGY_MJ] =
        part_of(energy_of(sharing, &placed->card),
                figures[CARD_BUSY_PCT_MICRO] >= IDLE_PCT_MICRO && !isnan(by_work) ? by_work : by_memory);
    return charges;
}

/* A pid from another namespace can be any process's here, so the process must also have such a card open. */
static struct device_user user_of_client(struct sharing *sharing, const struct card_client *client)
{
    static const struct device_user nobody = {0};
    struct process *process = table_find_with_retired(sharing->table, client->pid);
    const struct device_user *ended =
        g_hash_table_lookup(sharing->table->lately_ended, GSIZE_TO_POINTER(client->pid));
    if (!process || !process->is_watched || !process->history.is_labelled)
        return ended && sharing->has_node_pids && !client->is_present ? *ended : nobody;
    bool is_nvidia = card_at(sharing, client->card)->vendor == &gpu_nvidia;
    const struct open_devices *devices = process->devices;
    if (!devices || !(is_nvidia ? devices->has_nvidia : devices->drm_count > 0))
        devices = table_open_devices(sharing->table, process);
    bool has_card = is_nvidia ? devices->has_nvidia : devices->drm_count > 0;
    return has_card || (sharing->has_node_pids && (!devices->is_known || !client->is_present))
               ? device_user_of(process)
               : nobody;
}

static void take_stranger(struct sharing *sharing, const struct card_client *client,
                          const struct charges *charges)
{
    struct crowd *crowd = &sharing->crowds[client->card];
    g_autofree char *path = g_strdup_printf("proc/%" PRId64, client->pid);
    bool is_missing = sharing->has_node_pids && client->is_present &&
                      (sharing->table->root->live ? process_cpu_clock_ns(client->pid) == UNKNOWN
                                                  : !sysroot_has(sharing->table->root, path));
    crowd->strangers++;
    sharing->may_have_missed |= !sharing->table->band && !client->is_present && client->work > 0;
    charges_add_all(&crowd->unattributed, charges);
    if (is_missing)
        g_hash_table_add(sharing->missing, GSIZE_TO_POINTER(client->pid));
    /* The first time, it may have ended just after the driver was asked. */
    if (is_missing && g_hash_table_contains(sharing->table->missing_gpu_pids, GSIZE_TO_POINTER(client->pid)))
        crowd->orphaned_kib += MAX(0, client->kib);
}

static void note_untold(struct crowd *crowd, const struct device_user *user)
{
    crowd->first_untold = crowd->untold++ ? crowd->first_untold : user;
    crowd->untold_are_mixed |=
        crowd->untold > 1 && !(user->pid && crowd->first_untold->pid &&
                               job_label_equal(&user->owner.job, &crowd->first_untold->owner.job));
}

static void take_clients(struct sharing *sharing)
{
    const GArray *all = sharing->view->clients;
    const struct card_client *clients = (const struct card_client *)(void *)all->data;
    g_autofree struct device_user *users = g_new(struct device_user, all->len + 1);
    for (guint i = 0; i < all->len; i++) {
        struct crowd *crowd = &sharing->crowds[clients[i].card];
        users[i] = user_of_client(sharing, &clients[i]);
        crowd->count++;
        crowd->work += (double)MAX(0, clients[i].work);
        crowd->kib += (double)MAX(0, clients[i].kib);
    }
    for (guint i = 0; i < all->len; i++)
        if (is_untold(sharing, &clients[i]))
            note_untold(&sharing->crowds[clients[i].card], &users[i]);
    for (guint i = 0; i < all->len; i++) {
        struct charges charges = charges_of_client(sharing, &clients[i]),
                       *own = users[i].pid ? table_charges_of(sharing->table, &users[i]) : NULL;
        if (!own) {
            take_stranger(sharing, &clients[i], &charges);
            continue;
        }
        struct tenancy *tenancy = tenancy_of(sharing, &users[i].owner, (guint)clients[i].card);
        tenancy->is_opened = true;
        sharing->crowds[clients[i].card].charged_share += share_of_work(sharing, &clients[i]);
        charges_add_all(&tenancy->own, &charges);
        charges_add_all(own, &charges);
    }
    g_hash_table_remove_all(sharing->table->lately_ended);
}

static int64_t unattributed_pct_micro(const struct sharing *sharing, guint place)
{
    double rest = 1 - sharing->crowds[place].charged_share;
    return part_of_pct(card_at(sharing, place)->card.figures[CARD_BUSY_PCT_MICRO], rest < 0 ? 0 : rest);
}

static void find_other_tenants(struct sharing *sharing, struct process *process)
{
    for (guint place = 0; place < sharing->view->cards->len; place++) {
        const struct placed_card *placed = card_at(sharing, place);
        int64_t minor = placed->card.minor;
        if (placed->span_ms == 0)
            continue;
        if (table_was_given(sharing->table, process, placed))
            tenancy_of(sharing, &process->history.owner, place)->head = process;
        bool is_opaque =
            placed->card.hides_clients || (!sharing->has_node_pids && sharing->crowds[place].strangers > 0);
        if (!is_opaque || minor < 0 || minor >= 64 || process->charges.of[CHARGE_GPU_SET] > 0)
            continue;
        const struct open_devices *devices = process->is_fresh || !process->devices
                                                 ? table_open_devices(sharing->table, process)
                                                 : process->devices;
        struct tenancy *tenancy =
            devices->nvidia_minors >> minor & 1 ? tenancy_of(sharing, &process->history.owner, place) : NULL;
        if (tenancy && !tenancy->is_opened)
            tenancy->is_blind = tenancy->is_opened = true;
        if (tenancy && tenancy->is_blind)
            charges_add(&process->charges, CHARGE_GPU_SET,
                        placed->index < GPU_SET_SIZE ? INT64_C(1) << placed->index : GPU_SET_UNNAMED);
    }
}

/* If a job is on a card that it does not seem to have been given, the numbers that it was told are not ours.
 */
static bool is_misnumbered(struct sharing *sharing, const struct tenancy *given)
{
    FOR_EACH_TENANCY (opened, sharing) {
        bool is_explained = !opened->is_opened || !job_label_equal(&opened->owner.job, &given->owner.job);
        FOR_EACH_TENANCY (other, sharing)
            is_explained |= other->head && other->card == opened->card &&
                            job_label_equal(&other->owner.job, &given->owner.job);
        if (!is_explained)
            return true;
    }
    return false;
}

static void charge_for_idle_cards(struct sharing *sharing)
{
    for (guint i = sharing->tenancies->len; i-- > 0;) {
        struct tenancy *tenancy = &g_array_index(sharing->tenancies, struct tenancy, i);
        if (tenancy->is_opened)
            continue;
        if (is_misnumbered(sharing, tenancy)) {
            g_array_remove_index(sharing->tenancies, i);
            continue;
        }
        tenancy->own.of[CHARGE_GPU_PCT_MICRO] = tenancy->own.of[CHARGE_GPU_KIB] = 0;
        guint tenants = sharing->crowds[tenancy->card].count;
        FOR_EACH_TENANCY (other, sharing)
            tenants += other->card == tenancy->card;
        tenancy->own.of[CHARGE_GPU_ENERGY_MJ] =
            part_of(energy_of(sharing, &card_at(sharing, tenancy->card)->card),
                    sharing->crowds[tenancy->card].count ? 0 : 1.0 / tenants);
        charges_add(&tenancy->head->charges, CHARGE_GPU_ENERGY_MJ, tenancy->own.of[CHARGE_GPU_ENERGY_MJ]);
    }
}

/* A process that is on no card uses none of them. That must not make a job's unknown use look like zero. */
static void note_no_use(struct sharing *sharing, struct process *process, const struct charges *node_knows)
{
    struct charges zeros = *node_knows;
    if (sharing->needs_descriptors && !(process->devices && process->devices->is_known))
        return;
    if (sharing->may_have_missed)
        zeros.of[CHARGE_GPU_PCT_MICRO] = zeros.of[CHARGE_GPU_SM_PCT_MICRO] = UNKNOWN;
    FOR_EACH_TENANCY (tenancy, sharing) {
        for (enum charge charge = 0; tenancy->is_opened && charge < CHARGE_COUNT; charge++)
            if (charge != CHARGE_GPU_SET && tenancy->own.of[charge] == UNKNOWN &&
                owner_equal(&tenancy->owner, &process->history.owner))
                zeros.of[charge] = UNKNOWN;
    }
    charges_add_all(&process->charges, &zeros);
}

static struct charges zeros_of_what_is_known(const struct gpu_view *view)
{
    struct charges zeros;
    charges_forget(&zeros, 0, CHARGE_COUNT);
    for (guint i = 0; view->is_whole && i < view->cards->len; i++) {
        const struct card *card = &g_array_index(view->cards, struct placed_card, i).card;
        zeros.of[CHARGE_GPU_PCT_MICRO] = zeros.of[CHARGE_GPU_KIB] = zeros.of[CHARGE_GPU_SET] =
            zeros.of[CHARGE_GPU_FAILING] = 0;
        charges_add(&zeros, CHARGE_GPU_SM_PCT_MICRO,
                    card->figures[CARD_SM_PCT_MICRO] == UNKNOWN ? UNKNOWN : 0);
        charges_add(&zeros, CHARGE_GPU_ENERGY_MJ, card->figures[CARD_ENERGY_MJ] == UNKNOWN ? UNKNOWN : 0);
    }
    return zeros;
}

static void begin_card_record(const struct sharing *sharing, guint place, struct record *record)
{
    static const enum metric metrics[CARD_FIGURES] = {
        [CARD_SM_PCT_MICRO] = METRIC_GPU_SM_PCT_MICRO,
        [CARD_TENSOR_PCT_MICRO] = METRIC_GPU_TENSOR_PCT_MICRO,
        [CARD_DOUBLE_PCT_MICRO] = METRIC_GPU_DOUBLE_PCT_MICRO,
        [CARD_PCIE_SENT_KIB_S] = METRIC_PCIE_SENT_KIB_S,
        [CARD_PCIE_RECEIVED_KIB_S] = METRIC_PCIE_RECEIVED_KIB_S,
        [CARD_POWER_MW] = METRIC_POWER_MW,
        [CARD_TEMPERATURE_C] = METRIC_TEMPERATURE_C,
    };
    const struct placed_card *placed = card_at(sharing, place);
    gpus_name_card(sharing->view, place, record);
    record_set(record, METRIC_ELAPSED_MS, placed->span_ms);
    record_set(record, METRIC_GPU_FAILING, placed->card.is_failing != 0);
    for (int i = 0; i < CARD_FIGURES; i++)
        if (metrics[i])
            record_set(record, metrics[i], placed->card.figures[i]);
}

static void record_card(const struct sharing *sharing, guint place, int64_t now_ms, struct builder *builder)
{
    const int64_t *figures = card_at(sharing, place)->card.figures;
    const struct crowd *crowd = &sharing->crowds[place];
    struct record record;
    record_begin(&record, KIND_CARD_SAMPLE, now_ms);
    begin_card_record(sharing, place, &record);
    record_set(&record, METRIC_GPU_PCT_MICRO, figures[CARD_BUSY_PCT_MICRO]);
    record_set(&record, METRIC_GPU_KIB, figures[CARD_USED_KIB]);
    record_set(&record, METRIC_GPU_ENERGY_MJ, figures[CARD_ENERGY_MJ]);
    record_set(&record, METRIC_POWER_LIMIT_MW, figures[CARD_POWER_LIMIT_MW]);
    record_set(&record, METRIC_CLOCK_MHZ, figures[CARD_CLOCK_MHZ]);
    record_set(&record, METRIC_MEMORY_CLOCK_MHZ, figures[CARD_MEMORY_CLOCK_MHZ]);
    record_set(&record, METRIC_FAN_PCT, figures[CARD_FAN_PCT]);
    /* A run knows no process but its own. */
    if (!table_is_of_run(sharing->table) && !card_at(sharing, place)->card.is_failing) {
        record_set(&record, METRIC_UNATTRIBUTED_PCT_MICRO, unattributed_pct_micro(sharing, place));
        record_set(&record, METRIC_UNATTRIBUTED_KIB,
                   card_at(sharing, place)->card.hides_clients ? UNKNOWN
                   : crowd->strangers                          ? crowd->unattributed.of[CHARGE_GPU_KIB]
                                                               : 0);
        record_set(&record, METRIC_ORPHANED_KIB, sharing->has_node_pids ? crowd->orphaned_kib : UNKNOWN);
    }
    builder_add(builder, &record);
}

static void record_tenancy(struct sharing *sharing, const struct tenancy *tenancy, int64_t now_ms,
                           struct builder *builder)
{
    const struct card *card = &card_at(sharing, tenancy->card)->card;
    bool is_shared = sharing->crowds[tenancy->card].strangers > 0 ||
                     (card_at(sharing, tenancy->card)->vendor->reads_processes &&
                      unattributed_pct_micro(sharing, tenancy->card) > 10 * IDLE_PCT_MICRO);
    FOR_EACH_TENANCY (other, sharing)
        is_shared |= other->card == tenancy->card && !job_label_equal(&other->owner.job, &tenancy->owner.job);
    struct record record;
    record_begin(&record, KIND_CARD_USE, now_ms);
    table_describe_owner(sharing->table, &tenancy->owner, &record);
    begin_card_record(sharing, tenancy->card, &record);
    record_set_text(&record, METRIC_MODEL, *card->model ? card->model : NULL);
    record_set(&record, METRIC_MEMORY_KIB, card->figures[CARD_TOTAL_KIB]);
    record_set(&record, METRIC_CARD_PCT_MICRO, card->figures[CARD_BUSY_PCT_MICRO]);
    record_set(&record, METRIC_GPU_PCT_MICRO, tenancy->own.of[CHARGE_GPU_PCT_MICRO]);
    record_set(&record, METRIC_GPU_KIB, tenancy->own.of[CHARGE_GPU_KIB]);
    record_set(&record, METRIC_GPU_ENERGY_MJ, tenancy->own.of[CHARGE_GPU_ENERGY_MJ]);
    record_set(&record, METRIC_IS_OPENED, tenancy->is_opened);
    record_set(&record, METRIC_IS_GIVEN, tenancy->head != NULL);
    record_set(&record, METRIC_IS_SHARED, tenancy->is_blind ? UNKNOWN : is_shared);
    builder_add(builder, &record);
}

static bool has_node_pids(const struct sysroot *root)
{
    struct stat status;
    return fstatat(root->proc_fd, "self/ns/pid", &status, 0) != 0 || status.st_ino == NODE_PID_NAMESPACE;
}

/* A card that has failed lists no process, so those that were on it at the sample before are told. */
static void renew(struct sharing *sharing, struct process *process)
{
    int64_t was_on = process->charges.of[CHARGE_GPU_SET], failing = 0;
    for (guint place = 0; was_on > 0 && place < sharing->view->cards->len; place++) {
        const struct placed_card *placed = card_at(sharing, place);
        if (placed->span_ms > 0 && placed->card.is_failing && placed->index < GPU_SET_SIZE &&
            was_on >> placed->index & 1 && process_is_recorded(process)) {
            failing |= INT64_C(1) << placed->index;
            tenancy_of(sharing, &process->history.owner, place)->is_opened = true;
        }
    }
    charges_forget(&process->charges, 0, CHARGE_USES_VERBS);
    if (failing) {
        process->charges.of[CHARGE_GPU_SET] = failing;
        process->charges.of[CHARGE_GPU_FAILING] = 1;
    }
}

void table_share_cards(struct process_table *table, const struct gpu_view *view, const GPtrArray *living,
                       int64_t now_ms, struct builder *builder)
{
    g_autofree struct crowd *crowds = g_new0(struct crowd, view->cards->len + 1);
    g_autoptr(GArray) tenancies = g_array_new(FALSE, FALSE, sizeof(struct tenancy));
    struct sharing sharing = {
        table, view, crowds, tenancies, g_hash_table_new(NULL, NULL), has_node_pids(table->root),
        false, false};
    for (guint i = 0; i < view->cards->len; i++) {
        charges_forget(&crowds[i].unattributed, 0, CHARGE_COUNT);
        sharing.needs_descriptors |= card_at(&sharing, i)->vendor->reads_processes;
    }
    for (guint i = 0; i < living->len + table->retired->len; i++)
        renew(&sharing, i < living->len ? living->pdata[i] : table->retired->pdata[i - living->len]);
    take_clients(&sharing);
    for (guint i = 0; i < living->len; i++)
        if (process_is_recorded(living->pdata[i]))
            find_other_tenants(&sharing, living->pdata[i]);
    charge_for_idle_cards(&sharing);
    const struct charges zeros = zeros_of_what_is_known(view);
    for (guint i = 0; i < living->len; i++)
        note_no_use(&sharing, living->pdata[i], &zeros);

    for (guint place = 0; place < view->cards->len; place++)
        if (card_at(&sharing, place)->span_ms > 0)
            record_card(&sharing, place, now_ms, builder);
    FOR_EACH_TENANCY (tenancy, &sharing)
        record_tenancy(&sharing, tenancy, now_ms, builder);
    g_hash_table_unref(table->missing_gpu_pids);
    table->missing_gpu_pids = sharing.missing;
}
