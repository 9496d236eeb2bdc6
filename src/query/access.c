#include "query/access.h"

#include "analysis/allocation_book.h"
#include "base/text.h"

/* The jobs of others that are charged to a project which the viewer leads. */
struct led_jobs {
    const struct viewer *viewer;
    struct allocation_book *book;
};

/* The difference that any of these makes to a total would tell of a person. */
static bool has_personal_filter(const struct options *options)
{
    for (const struct option_spec *option = record_options; option->name; option++) {
        const GPtrArray *values = options_list(options, option->name);
        bool is_everyone = strcmp(option->name, "user") == 0 && names_list_has(values, "-");
        if (values && !is_everyone && strcmp(option->name, "exclude-system-jobs") != 0)
            return true;
    }
    return false;
}

static bool leads_projects(const struct viewer *viewer)
{
    return viewer->role == VIEWER_USER && viewer->projects && *viewer->projects;
}

bool access_choose_users(struct selection *selection, bool own_by_default, GError **error)
{
    const struct request *request = selection->request;
    const struct viewer *viewer = &request->viewer;
    const GPtrArray *named = options_list(request->options, "user");
    bool filters = request->verb->privacy != PRIVACY_PERSONAL && has_personal_filter(request->options);
    selection->is_personal = request->verb->privacy == PRIVACY_PERSONAL || filters;
    if (filters && !viewer_may(viewer, PRIVACY_PERSONAL, "a filter on users, commands or jobs", error))
        return false;
    if (!selection->is_personal)
        return true;
    bool everyone = named ? names_list_has(named, "-") : !own_by_default, names_others = false;
    for (guint i = 0; named && i < named->len; i++)
        names_others |= strcmp(named->pdata[i], "-") != 0 && strcmp(named->pdata[i], viewer->user) != 0;
    bool sees_others = viewer->role >= VIEWER_STAFF || leads_projects(viewer);
    if (names_others && !sees_others)
        return fail_as(error, ERROR_DENIED, "you may see only your own jobs");
    if (!everyone || !sees_others)
        selection->filter.users = g_ptr_array_new_with_free_func(g_free);
    if (!sees_others || (!named && !everyone))
        g_ptr_array_add(selection->filter.users, g_strdup(viewer->user));
    for (guint i = 0; sees_others && !everyone && named && i < named->len; i++)
        g_ptr_array_add(selection->filter.users, g_strdup(named->pdata[i]));
    selection->is_of_others = sees_others && (everyone || names_others);
    return !selection->is_of_others || viewer_looks_at_others(viewer, error);
}

static bool leads(const struct viewer *viewer, const struct allocation *run)
{
    const char *project = allocation_text(run, METRIC_ACCOUNT);
    for (char *const *led = viewer->projects; project && *led; led++) {
        struct cursor rest = cursor_of(*led), cluster = cursor_until(&rest, '=');
        if (cursor_equals(rest, project) &&
            (cursor_equals(cluster, "*") || cursor_equals(cluster, run->cluster)))
            return true;
    }
    return false;
}

static bool is_visible(void *context, const char *user, struct batch_job job)
{
    const struct led_jobs *led = context;
    if (strcmp(user, led->viewer->user) == 0)
        return true;
    g_autoptr(GPtrArray) runs = job.id > 0 ? book_runs(led->book, job.id) : NULL;
    bool is_led = false;
    /* If the id has come round again for the same user, both jobs must be the projects'. */
    for (guint i = 0; runs && i < runs->len; i++) {
        const struct allocation *run = runs->pdata[i];
        if (strcmp(run->user, user) != 0 ||
            (*run->cluster && *job.cluster && strcmp(run->cluster, job.cluster) != 0))
            continue;
        if (!(is_led = leads(led->viewer, run)))
            break;
    }
    return is_led;
}

/* An upload names its own cluster, which must not open a cluster of the site's. */
static void add_clusters_of_uploads(GPtrArray *clusters, const GArray *origins)
{
    g_autoptr(GPtrArray) of_site = g_ptr_array_new(), uploaded = g_ptr_array_new();
    for (guint i = 0; i < origins->len; i++) {
        const struct origin *origin = &g_array_index(origins, struct origin, i);
        names_add(*origin->owner ? uploaded : of_site, origin->cluster);
    }
    for (guint i = 0; i < uploaded->len; i++)
        if (!names_list_has(of_site, uploaded->pdata[i]))
            g_ptr_array_add(clusters, uploaded->pdata[i]);
}

void access_open(struct selection *selection)
{
    const struct viewer *viewer = &selection->request->viewer;
    struct record_filter *filter = &selection->filter;
    /* Staff's namesakes on other clusters are others. */
    char *const *clusters =
        selection->is_personal && !selection->is_of_others && viewer->homes && **viewer->homes
            ? viewer->homes
            : viewer->clusters;
    if ((selection->is_personal || selection->request->verb->privacy == PRIVACY_STAFF) && clusters) {
        filter->visible_clusters = g_ptr_array_new();
        for (char *const *cluster = clusters; *cluster; cluster++)
            g_ptr_array_add(filter->visible_clusters, *cluster);
        add_clusters_of_uploads(filter->visible_clusters, catalog_origins(selection->analysis->catalog));
    }
    if (!selection->is_of_others || !leads_projects(viewer))
        return;
    struct led_jobs *led = g_new(struct led_jobs, 1);
    *led = (struct led_jobs){
        viewer, book_new(selection->analysis,
                         &(struct record_filter){.visible_clusters = filter->visible_clusters}, true)};
    filter->guard = (struct record_guard){is_visible, led};
    /* The book is read as jobs are met, and serves one thread. */
    selection->analysis->is_serial = true;
}

bool access_hides_nothing(const struct selection *selection)
{
    const struct viewer *viewer = &selection->request->viewer;
    return selection->is_of_others && viewer->role >= VIEWER_STAFF && !viewer->clusters;
}

void access_clear(struct selection *selection)
{
    g_autofree struct led_jobs *led = g_steal_pointer(&selection->filter.guard.context);
    if (led)
        book_free(led->book);
}
