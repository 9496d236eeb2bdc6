#include "query/alerts/scopes.h"

#include "base/hostlist.h"
#include "query/figures.h"
#include "query/job_fields.h"

static struct value get_count(void *row, int offset)
{
    return value_of_count(G_STRUCT_MEMBER(double, row, offset));
}

#define AT(member) ((int)offsetof(struct judged, member))
#define OF(figure) AT(moment.of[MOMENT_##figure])
#define NUMBER KIND_NUMBER(NONE, HUNDREDTHS)
#define SHARE KIND_NUMBER(PERCENT, NEAREST)

static const struct field_spec common_fields[] = {
    {"cluster", KIND_TEXT, get_member_text, AT(cluster), 0, NULL},
    {"lasted", KIND_DURATION, get_member_integer, AT(lasted_ms), 0, NULL},
    {0},
};

enum {
    CARDS = MOMENT_FIGURES,
    IS_BATCH,
    IS_LOGIN,
    HOST_CPUS,
    HOST_GPUS,
    HOST_KIB,
};

static struct value get_share(void *row, int figure)
{
    const struct moment *moment = &((const struct judged *)row)->moment;
    const struct capacity *all = &moment->capacity;
    double whole = figure == MOMENT_KIB                            ? all->memory_gib * KIB_PER_GIB
                   : figure == MOMENT_GPU_KIB                      ? all->gpu_memory_gib * KIB_PER_GIB
                   : figure == MOMENT_BUSY_GPUS || figure == CARDS ? all->cards
                                                                   : all->cores;
    /* What a failing card does is not known, nor who has it. */
    bool is_known = all->description && whole > 0 &&
                    !(moment->gpu_is_failing && figure != MOMENT_CORES && figure != MOMENT_KIB);
    return value_of_number(
        is_known ? (figure == CARDS ? moment_cards(moment) : moment->of[figure]) / whole * 100 : NAN);
}

static struct value get_of_host(void *data, int fact)
{
    const struct judged *row = data;
    const struct capacity *all = &row->moment.capacity;
    if (fact <= IS_LOGIN)
        return fact == CARDS
                   ? value_of_count(moment_cards(&row->moment))
                   : value_of_integer(fact == IS_LOGIN ? hostlist_any_matches(row->login_nodes, row->host)
                                                       : row->moment.is_batch);
    return value_of_count(!all->description   ? NAN
                          : fact == HOST_CPUS ? all->cores
                          : fact == HOST_GPUS ? all->cards
                                              : all->memory_gib * KIB_PER_GIB);
}

static const struct field_spec moment_fields[] = {
    {"host", KIND_TEXT, get_member_text, AT(host), 0, NULL},
    {"user", KIND_TEXT, get_member_text, AT(user), 0, NULL},
    {"cmd", KIND_TEXT, get_member_text, AT(moment.command), 0, NULL},
    {"cores", NUMBER, get_member_number, OF(CORES), 0, NULL},
    {"res", KIND_COUNT_OF(KIB), get_count, OF(KIB), 0, NULL},
    {"gpus", KIND_INTEGER, get_of_host, CARDS, 0, NULL},
    {"busy-gpus", NUMBER, get_member_number, OF(BUSY_GPUS), 0, NULL},
    {"cpu", SHARE, get_share, MOMENT_CORES, 0, NULL},
    {"mem", SHARE, get_share, MOMENT_KIB, 0, NULL},
    {"cards", SHARE, get_share, CARDS, 0, NULL},
    {"gpu", SHARE, get_share, MOMENT_BUSY_GPUS, 0, NULL},
    {"gpumem", SHARE, get_share, MOMENT_GPU_KIB, 0, NULL},
    {"cardless-cpu", SHARE, get_share, MOMENT_CARDLESS_CORES, 0, NULL},
    {"largest-cardless-cpu", SHARE, get_share, MOMENT_LARGEST_CARDLESS, 0, NULL},
    {"jobs", KIND_INTEGER, get_count, OF(JOBS), 0, NULL},
    {"users", KIND_INTEGER, get_count, OF(USERS), 0, NULL},
    {"zombies", KIND_INTEGER, get_count, OF(ZOMBIE_JOBS), 0, NULL},
    {"orphaned-gpu-mem", KIND_COUNT_OF(KIB), get_count, OF(ORPHANED_KIB), 0, NULL},
    {"batch", KIND_BOOLEAN, get_of_host, IS_BATCH, 0, NULL},
    {"login", KIND_BOOLEAN, get_of_host, IS_LOGIN, 0, NULL},
    {"host-cpus", KIND_INTEGER, get_of_host, HOST_CPUS, 0, NULL},
    {"host-gpus", KIND_INTEGER, get_of_host, HOST_GPUS, 0, NULL},
    {"host-mem", KIND_COUNT_OF(KIB), get_of_host, HOST_KIB, 0, NULL},
    {0},
};

/* Of core-hours and GPU-hours, that which is further along. A project is charged what it was allocated. */
static struct value get_grant(void *data, int is_pace)
{
    const struct judged *row = data;
    double share = NAN;
    for (int r = RESOURCE_CPU; r <= RESOURCE_GPU; r++)
        if (row->granted[r] > 0)
            share =
                fmax(share, fmax(0, fmax(row->tally.of[TALLY_ALLOCATED + r], row->tally.of[TALLY_USED + r])) /
                                row->granted[r]);
    return value_of_number(share * 100 / (is_pace ? row->grant_elapsed / 100 : 1));
}

static const struct field_spec period_fields[] = {
    {"user", KIND_TEXT, get_member_text, AT(user), 0, NULL},
    {"project", KIND_TEXT, get_member_text, AT(project), 0, NULL},
    {"granted-cpu-hours", NUMBER, get_member_number, AT(granted[RESOURCE_CPU]), 0, NULL},
    {"granted-gpu-hours", NUMBER, get_member_number, AT(granted[RESOURCE_GPU]), 0, NULL},
    {"grant-elapsed", SHARE, get_member_number, AT(grant_elapsed), 0, NULL},
    {"grant-used", SHARE, get_grant, false, 0, NULL},
    {"grant-pace", SHARE, get_grant, true, 0, NULL},
    {0},
};

double pool_taken_pct(const struct pool *pool)
{
    return fmax(pool->cpus > 0 ? pool->taken_cpus / pool->cpus : NAN,
                pool->gpus > 0 ? pool->taken_gpus / pool->gpus : NAN) *
           100;
}

static struct value get_taken(void *row, int unused)
{
    (void)unused;
    return value_of_number(pool_taken_pct(&((const struct judged *)row)->pool));
}

static const struct field_spec pool_fields[] = {
    {"partition", KIND_TEXT, get_member_text, AT(partition), 0, NULL},
    {"taken", SHARE, get_taken, 0, 0, NULL},
    {"pending", NUMBER, get_member_number, AT(pool.pending), 0, NULL},
    {"room-elsewhere", SHARE, get_member_number, AT(pool.room_elsewhere_pct), 0, NULL},
    {"elsewhere", KIND_TEXT, get_member_text, AT(pool.elsewhere), 0, NULL},
    {0},
};

/* No verb lists these. */
static bool fail_with_all_fields(const struct field_set *set, const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t table = 0;
    for (const struct field_spec *field = NULL; (field = field_set_next(set, field, &table));)
        g_string_append_printf(names, " %.*s", (int)strcspn(field->names, " "), field->names);
    return fail_usage(error, "there is no field '%s' in this scope, which has:%s", name, names->str);
}

static bool find_field(void *set, const char *name, struct expr_field *found, GError **error)
{
    const struct field_spec *field = field_find(set, name, NULL);
    if (!field)
        return set == &job_fields || !error ? field_find(set, name, error) != NULL
                                            : fail_with_all_fields(set, name, error);
    *found = (struct expr_field){field, field->kind};
    return !(field->traits & FIELD_OF_RULES) ||
           fail(error, "'%s' is what rules find, so no rule can use it", name);
}

static struct value get_field(void *unused, const void *field, void *row)
{
    (void)unused;
    return ((const struct field_spec *)field)->get(row, ((const struct field_spec *)field)->argument);
}

void rule_scopes(struct expr_scope scopes[RULE_SCOPES], int64_t now_ms)
{
    static const struct field_alias none[] = {{0}};
    static const struct field_spec *const common[] = {common_fields, NULL}, *const with_tally[] = {
                                                                                tally_fields, common_fields,
                                                                                NULL};
    static const struct field_set of_moments = {moment_fields, common, .aliases = none},
                                  of_periods = {period_fields, with_tally, .aliases = none},
                                  of_pools = {pool_fields, common, .aliases = none};
    static const struct field_set *const sets[RULE_SCOPES] = {
        [SCOPE_JOB] = &job_fields,  [SCOPE_USER_HOST] = &of_moments, [SCOPE_NODE] = &of_moments,
        [SCOPE_USER] = &of_periods, [SCOPE_PROJECT] = &of_periods,   [SCOPE_CLUSTER] = &of_pools};
    for (int i = 0; i < RULE_SCOPES; i++)
        scopes[i] = (struct expr_scope){(void *)sets[i], find_field, get_field, now_ms};
}
