/* jobsight cluster: the clusters and their other names. */
#include "base/text.h"
#include "query/listing.h"

struct cluster_row {
    const char *texts[3];
};

static struct value get_cluster_text(void *row, int index)
{
    return value_of_text(((const struct cluster_row *)row)->texts[index]);
}

static const struct field_spec cluster_fields[] = {
    {"cluster Name", KIND_TEXT, get_cluster_text, 0, 0, "Its name"},
    {"desc Description", KIND_TEXT, get_cluster_text, 1, 0, "Its description"},
    {"aliases Aliases", KIND_TEXT, get_cluster_text, 2, 0, "Its other names"},
    {0},
};

static const struct field_alias cluster_aliases[] = {
    {"default", "cluster,aliases,desc"},
    {"Default", "Name,Aliases,Description"},
    {"all", "cluster,desc,aliases"},
    {"All", "Name,Description,Aliases"},
    {0},
};

static bool run_cluster(const struct request *request, GError **error)
{
    const char *site = options_text(request->options, "jobanalyzer-dir");
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    g_autoptr(GPtrArray) configs = NULL;
    if (!answer_prepare(&answer, request, error) ||
        (site ? !(configs = site_clusters(site, error))
              : !selection_parse(&selection, request, &(struct selection_defaults){0}, error) ||
                    !selection_open(&selection, 0, error)))
        return false;
    configs = site ? configs : g_ptr_array_ref(selection.analysis->configs);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; !site && i < selection.analysis->nodes->len; i++)
        names_add(names, ((const struct node *)selection.analysis->nodes->pdata[i])->cluster);
    for (guint i = 0; (site || selection.logs.is_used) && i < configs->len; i++)
        names_add(names, ((const struct site_config *)configs->pdata[i])->cluster);

    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct cluster_row));
    for (guint n = 0; n < names->len; n++) {
        struct cluster_row row = {{names->pdata[n], "", ""}};
        for (guint i = 0; i < configs->len; i++) {
            const struct site_config *config = configs->pdata[i];
            g_autoptr(GPtrArray) aliases = g_ptr_array_new();
            for (guint a = 0; config->cluster == row.texts[0] && a < config->aliases->len; a++)
                names_add(aliases, g_string_chunk_insert_const(texts, config->aliases->pdata[a]));
            g_autofree char *joined = names_join(aliases);
            if (config->cluster == row.texts[0])
                row = (struct cluster_row){{row.texts[0], config->description ? config->description : "",
                                            g_string_chunk_insert(texts, joined)}};
        }
        if (*row.texts[0])
            g_array_append_val(rows, row);
    }
    if (answer_list(&answer, rows) == 0)
        warn_user(request->warner, "no named clusters; check the directory and -q");
    return true;
}

const struct verb verb_cluster = {
    .name = "cluster",
    .summary = "List the clusters and their aliases",
    .options = listing_options,
    .fields = &(const struct field_set){.fields = cluster_fields, .aliases = cluster_aliases},
    .privacy = PRIVACY_PUBLIC,
    .run = run_cluster,
};
