#include "analysis/job_list.h"

#include "analysis/job_details.h"
#include "base/order.h"
#include "model/packed_job.h"

static void put_names(GByteArray *out, const GPtrArray *names)
{
    for (guint i = 0; i < names->len; i++) {
        wire_put_varint(out, 1);
        put_text(out, names->pdata[i]);
    }
    wire_put_varint(out, 0);
}

static void put_job(GByteArray *out, const struct job *job)
{
    const struct job_key *key = &job->key;
    bool has_gap = !key->node &&
                   job->totals.covered_ms + SECOND_MS < (double)(job->totals.end_ms - job->totals.start_ms);
    bool has_runs_due = job->runs_due.from_ms <= job->runs_due.to_ms;
    wire_put_varint(out, (job->is_batch ? PACKED_IS_BATCH : 0) | (job->has_zombie ? PACKED_HAS_ZOMBIE : 0) |
                             (key->node ? PACKED_KEY_HAS_NODE : 0) |
                             (key->boot_id ? PACKED_KEY_HAS_BOOT : 0) |
                             (key->command ? PACKED_KEY_HAS_COMMAND : 0) |
                             (has_runs_due ? PACKED_HAS_RUNS_DUE : 0) | (key->task ? PACKED_HAS_TASK : 0) |
                             (has_gap ? PACKED_HAS_GAP : 0) | job->sources << PACKED_SOURCES_SHIFT);
    put_names(out, job->commands);
    if (job->users->len > 1 || !*(const char *)job->users->pdata[0])
        put_names(out, job->users);
    put_text(out, key->cluster);
    wire_put_varint(out, job->nodes->len);
    for (guint i = 0; i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        put_text(out, part->node->name);
        put_signed(out, part->gpu_set);
        put_signed(out, part->last_row_ms ? part->last_row_ms - job->totals.end_ms : UNKNOWN);
    }
    if (key->boot_id)
        put_text(out, key->boot_id);
    const int64_t numbers[] = {key->epoch,       key->birth_ms,         key->pid,
                               job->wait_status, job->runs_due.from_ms, job->runs_due.to_ms};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) - (has_runs_due ? 0 : 2); i++)
        put_signed(out, numbers[i]);
    if (key->task)
        put_signed(out, key->task);
    totals_put(out, &job->totals, job->totals.end_ms);
    job_details_put(out, job);
}

/* Unless it is NULL, only is the list's one name, which was not packed. */
static const GPtrArray *read_names(struct job_list *list, struct wire names, const char *only)
{
    g_ptr_array_set_size(list->scratch, 0);
    if (only)
        g_ptr_array_add(list->scratch, (gpointer)analysis_name(list->analysis, only));
    for (const char *name; !only && (name = packed_next_name(&names));)
        g_ptr_array_add(list->scratch, (gpointer)analysis_name(list->analysis, name));
    return analysis_name_list(list->analysis, list->scratch);
}

/* NULL if one is not known. */
static GArray *read_nodes(struct analysis *analysis, struct packed_job *packed, int64_t end_ms)
{
    g_autoptr(GArray) nodes =
        g_array_sized_new(FALSE, FALSE, sizeof(struct job_node), (guint)packed->node_count);
    for (size_t i = 0; i < packed->node_count; i++) {
        struct packed_node node = packed_next_node(&packed->nodes, end_ms);
        /* A job that only accounting knows of may be on nodes that have no records. */
        struct job_node part = {
            .node = packed->flags >> PACKED_SOURCES_SHIFT
                        ? nodes_find(analysis->nodes, packed->cluster, cursor_of(node.name))
                        : analysis_node_named(analysis, g_intern_string(packed->cluster), node.name),
            .gpu_set = node.gpu_set,
            .last_row_ms = node.last_row_ms};
        if (!part.node)
            return NULL;
        g_array_append_val(nodes, part);
    }
    return g_steal_pointer(&nodes);
}

struct job *job_list_unpack(struct job_list *list, const struct job_summary *summary)
{
    struct analysis *analysis = list->analysis;
    const char *only_user = summary->user && *summary->user ? summary->user : NULL;
    struct packed_job packed;
    GArray *nodes =
        packed_job_read(&packed, (struct wire){summary->data, summary->data + summary->length, false},
                        !only_user, summary->time.to_ms)
            ? read_nodes(analysis, &packed, summary->time.to_ms)
            : NULL;
    if (!nodes)
        return NULL;
    struct job *job = g_new0(struct job, 1);
    job->commands = read_names(list, packed.commands, NULL);
    job->users = read_names(list, packed.users, only_user);
    job->nodes = nodes;
    struct node *first = g_array_index(nodes, struct job_node, 0).node;
    job->key =
        (struct job_key){.id = summary->job,
                         .cluster = first->cluster,
                         .node = packed.flags & PACKED_KEY_HAS_NODE ? first : NULL,
                         .command = packed.flags & PACKED_KEY_HAS_COMMAND ? job->commands->pdata[0] : NULL,
                         .boot_id = packed.boot_id ? analysis_name(analysis, packed.boot_id) : NULL,
                         .epoch = packed.epoch,
                         .birth_ms = packed.birth_ms,
                         .pid = packed.pid,
                         .task = packed.task};
    job->wait_status = packed.wait_status;
    job->runs_due = packed.runs_due;
    job->totals = packed.totals;
    job->packed_rest = packed.rest;
    job->is_batch = packed.flags & PACKED_IS_BATCH;
    job->has_zombie = packed.flags & PACKED_HAS_ZOMBIE;
    job->sources = (unsigned)(packed.flags >> PACKED_SOURCES_SHIFT);
    job_classify(analysis, job);
    return job;
}

bool job_summary_has_gap(const struct job_summary *summary)
{
    return wire_varint(&(struct wire){summary->data, summary->data + summary->length, false}) &
           PACKED_HAS_GAP;
}

struct job_list *job_list_new(struct analysis *analysis)
{
    struct job_list *list = g_new(struct job_list, 1);
    *list = (struct job_list){analysis, g_array_new(FALSE, FALSE, sizeof(struct job_summary)),
                              g_string_chunk_new(1 << 16), g_byte_array_new(), g_ptr_array_new()};
    return list;
}

void job_list_free(struct job_list *list)
{
    if (!list)
        return;
    g_array_unref(list->packed);
    g_string_chunk_free(list->data);
    g_byte_array_unref(list->packing);
    g_ptr_array_unref(list->scratch);
    g_free(list);
}

void job_list_add_packed(struct job_list *list, const struct job_summary *summary)
{
    struct job_summary kept = *summary;
    kept.user = analysis_name(list->analysis, summary->user ? summary->user : "");
    kept.data = (const uint8_t *)g_string_chunk_insert_len(list->data, (const char *)summary->data,
                                                           (gssize)summary->length);
    g_array_append_val(list->packed, kept);
}

void job_list_add(struct job_list *list, const struct job *job)
{
    put_job(g_byte_array_set_size(list->packing, 0), job);
    job_list_add_packed(list, &(struct job_summary){job->key.id,
                                                    {job->totals.start_ms, job->totals.end_ms},
                                                    job->users->len > 1 ? "" : job->users->pdata[0],
                                                    list->packing->data,
                                                    list->packing->len});
}

static int break_tie(const struct job *left, const struct job *right)
{
    int order = ORDER(g_array_index(left->nodes, struct job_node, 0).node->index,
                      g_array_index(right->nodes, struct job_node, 0).node->index);
    order = order ? order : strcmp(left->commands->pdata[0], right->commands->pdata[0]);
    order = order ? order : ORDER(left->key.task, right->key.task);
    order = order ? order : ORDER(left->key.pid, right->key.pid);
    return order ? order : ORDER(left->key.epoch, right->key.epoch);
}

static gint compare_packed(gconstpointer a, gconstpointer b, gpointer list)
{
    const struct job_summary *left = a, *right = b;
    if (left->time.from_ms != right->time.from_ms)
        return ORDER(left->time.from_ms, right->time.from_ms);
    if (left->job != right->job)
        return ORDER(left->job, right->job);
    g_autoptr(Job) whole_left = job_list_unpack(list, left);
    g_autoptr(Job) whole_right = job_list_unpack(list, right);
    return break_tie(whole_left, whole_right);
}

void job_list_sort(struct job_list *list)
{
    guint kept = 0;
    for (guint i = 0; i < job_list_length(list); i++)
        if (job_list_at(list, i)->data)
            *job_list_at(list, kept++) = *job_list_at(list, i);
    g_array_sort_with_data(g_array_set_size(list->packed, kept), compare_packed, list);
}
