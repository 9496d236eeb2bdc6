#include "store/job_columns.h"

#include "model/packed_job.h"
#include "store/tables.h"

enum {
    /* ClickHouse takes 256 KiB of SQL, in which a byte of a name may take four. */
    MOST_BYTES_OF_LIST = 12 << 10,
    /* SQL gets whole numbers, so a figure is compared in thousandths. */
    BOUND_SCALE = 1000,
    MOST_BOUNDS = 32,
};

struct job_figures {
    const char *cluster;
    GPtrArray *users, *commands, *hosts;
    bool is_batch;
    bool is_plain; /* readable, of one user and with no gap, so it is either wanted as it is or not at all */
    int64_t start_ms, last_row_ms;
    double duration_s, samples, cpu_s, read_gib, written_gib;
    double average[LEVEL_COUNT], peak[LEVEL_COUNT];
};

#define AT(name, type, member)                                                                               \
    {                                                                                                        \
        name, COLUMN_##type, offsetof(struct job_figures, member)                                            \
    }
#define LEVEL(name, level) AT(name "_avg", REAL, average[level]), AT(name "_peak", REAL, peak[level])

/* The figures have the names and units of the fields of `jobs`. */
static const struct column_spec columns[] = {
    AT("cluster", NAME, cluster),      AT("users", NAMES, users),
    AT("commands", NAMES, commands),   AT("hosts", NAMES, hosts),
    AT("is_batch", FLAG, is_batch),    AT("is_plain", FLAG, is_plain),
    AT("start_ms", INTEGER, start_ms), AT("last_row_ms", INTEGER, last_row_ms),
    AT("duration", REAL, duration_s),  AT("samples", REAL, samples),
    AT("cputime", REAL, cpu_s),        AT("read", REAL, read_gib),
    AT("written", REAL, written_gib),  LEVEL("cpu", LEVEL_CPU_PCT),
    LEVEL("mem", LEVEL_VIRTUAL_KIB),   LEVEL("res", LEVEL_RESIDENT_KIB),
    LEVEL("gpu", LEVEL_GPU_PCT),       LEVEL("gpumem", LEVEL_GPU_KIB),
    LEVEL("sm", LEVEL_GPU_SM_PCT),     LEVEL("thread", LEVEL_THREADS),
};

static void add_names(GPtrArray *names, struct wire packed)
{
    for (const char *name; (name = packed_next_name(&packed));)
        g_ptr_array_add(names, (gpointer)name);
}

static void set_figures(struct job_figures *figures, const struct totals *totals)
{
    figures->duration_s = (double)(totals->end_ms - totals->start_ms) / SECOND_MS;
    figures->samples = (double)totals->samples;
    figures->cpu_s = totals_amount(totals, AMOUNT_CPU_MS) / SECOND_MS;
    figures->read_gib = totals_amount(totals, AMOUNT_READ_BYTES) / 1024 / KIB_PER_GIB;
    figures->written_gib = totals_amount(totals, AMOUNT_WRITTEN_BYTES) / 1024 / KIB_PER_GIB;
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        figures->average[level] = level_in_field_unit(level, totals_average(totals, level));
        figures->peak[level] = level_in_field_unit(level, totals_peak(totals, level));
    }
}

static void derive(const void *of_row, derived_handler *handler, void *context)
{
    const struct job_summary_row *row = of_row;
    g_autoptr(GPtrArray) users = g_ptr_array_new(), commands = g_ptr_array_new(), hosts = g_ptr_array_new();
    struct job_figures figures = {
        "", users, commands, hosts, .start_ms = row->end_ms - row->length_ms, .last_row_ms = row->end_ms};
    bool has_one_user = row->user && *row->user;
    struct packed_job job;
    bool is_read = packed_job_read(
        &job, (struct wire){(const uint8_t *)row->data.at, (const uint8_t *)row->data.end, false},
        !has_one_user, row->end_ms);
    set_figures(&figures, is_read ? &job.totals : &(struct totals){0});
    if (has_one_user)
        g_ptr_array_add(users, (gpointer)row->user);
    if (is_read) {
        figures.cluster = job.cluster;
        figures.is_batch = job.flags & PACKED_IS_BATCH;
        figures.is_plain = has_one_user && !(job.flags & PACKED_HAS_GAP);
        add_names(users, job.users);
        add_names(commands, job.commands);
        for (size_t i = 0; i < job.node_count; i++) {
            struct packed_node node = packed_next_node(&job.nodes, row->end_ms);
            g_ptr_array_add(hosts, (gpointer)node.name);
            figures.last_row_ms = MAX(figures.last_row_ms, node.last_row_ms);
        }
    }
    handler(context, &figures);
}

const struct derived_columns job_columns = {columns, G_N_ELEMENTS(columns), derive};

/* A list that is too long narrows nothing. */
static void narrow_by_names(const char *condition, const GPtrArray *names, GString *where, GArray *values)
{
    size_t bytes = 0;
    for (guint i = 0; names && i < names->len; i++)
        bytes += strlen(names->pdata[i]) + 1;
    if (bytes == 0 || bytes > MOST_BYTES_OF_LIST)
        return;
    /* A summary that cannot be read has no hosts, and its job is looked for in the blocks. */
    g_string_append_printf(where, " AND (empty(hosts) OR hasAny(%s, [?", condition);
    for (guint i = 0; i < names->len; i++) {
        g_string_append(where, i > 0 ? ", ?" : "");
        g_array_append_vals(values, &TEXT_CELL(names->pdata[i]), 1);
    }
    g_string_append(where, "]))");
}

static const struct column_spec *figure_named(const char *field)
{
    g_autofree char *name = g_strdelimit(g_strdup(field), "-", '_');
    for (const struct column_spec *column = columns; column < columns + G_N_ELEMENTS(columns); column++)
        if (column->type == COLUMN_REAL && strcmp(column->name, name) == 0)
            return column;
    return NULL;
}

/* The limit is moved out a little, so that no rounding can lose a job. */
static void narrow_by_bound(const struct figure_bound *bound, struct window uncut, GString *where,
                            GArray *values)
{
    const struct column_spec *column = figure_named(bound->field);
    double limit = bound->limit * BOUND_SCALE;
    if (!column || !(fabs(limit) < 1e15))
        return;
    g_string_append_printf(
        where, " AND (is_plain = 0 OR start_ms < ? OR last_row_ms >= ? OR ifNull(%s * %d %s ?, 1))",
        column->name, BOUND_SCALE, bound->is_lower ? ">=" : "<=");
    const struct cell cells[] = {NUMBER_CELL(uncut.from_ms), NUMBER_CELL(uncut.to_ms),
                                 NUMBER_CELL(limit + (bound->is_lower ? -1 : 1) * (3 + fabs(limit) * 1e-9))};
    g_array_append_vals(values, cells, G_N_ELEMENTS(cells));
}

void job_columns_narrow(const struct job_narrowing *narrowing, GString *where, GArray *values)
{
    narrow_by_names("[cluster]", narrowing->clusters, where, values);
    narrow_by_names("users", narrowing->users, where, values);
    narrow_by_names("commands", narrowing->commands, where, values);
    narrow_by_names("hosts", narrowing->hosts, where, values);
    for (guint i = 0; narrowing->bounds && i < MIN(narrowing->bounds->len, MOST_BOUNDS); i++)
        narrow_by_bound(&g_array_index(narrowing->bounds, struct figure_bound, i), narrowing->uncut, where,
                        values);
}
