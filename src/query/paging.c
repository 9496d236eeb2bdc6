#include "query/paging.h"

#include "query/array_view.h"
#include "query/job_view.h"

#define NEXT(context) (((struct paging *)(context))->next)

static bool is_spoilt(const void *context)
{
    const struct paging *paging = context;
    return paging->failure && *paging->failure;
}

static void begin(void *paging, const struct layout *layout)
{
    if (!is_spoilt(paging))
        NEXT(paging)->begin(NEXT(paging)->context, layout);
}

static void begin_section(void *paging, const struct table_section *section)
{
    if (!is_spoilt(paging))
        NEXT(paging)->section(NEXT(paging)->context, section);
}

static void add_row(void *context, const struct value *values)
{
    struct paging *paging = context;
    if (!is_spoilt(paging) && paging->met >= paging->first && paging->met < paging->end)
        paging->next->row(paging->next->context, values);
    paging->met++;
}

static void end(void *paging)
{
    if (!is_spoilt(paging))
        NEXT(paging)->end(NEXT(paging)->context);
}

static void add_text(void *paging, const char *text)
{
    if (!is_spoilt(paging))
        NEXT(paging)->text(NEXT(paging)->context, text);
}

static void add_report(void *paging, const struct job_view *view, bool json)
{
    struct job_view watched = *view;
    watched.failure = ((const struct paging *)paging)->failure;
    if (!is_spoilt(paging))
        NEXT(paging)->report(NEXT(paging)->context, &watched, json);
}

static void add_array(void *paging, const struct array_view *view, bool json)
{
    struct array_view watched = *view;
    watched.failure = ((const struct paging *)paging)->failure;
    if (!is_spoilt(paging))
        NEXT(paging)->array(NEXT(paging)->context, &watched, json);
}

static bool is_open(void *context)
{
    const struct paging *paging = context;
    return !is_spoilt(paging) && paging->met < paging->end && paging->next->is_open(paging->next->context);
}

void paging_begin(struct paging *paging, const struct sink *next, int64_t offset, int64_t limit)
{
    *paging = (struct paging){{paging, begin, begin_section, add_row, end, add_text, add_report, add_array,
                               is_open, next->is_terminal},
                              next,
                              offset,
                              limit > INT64_MAX - offset ? INT64_MAX : offset + limit,
                              0,
                              NULL};
}
