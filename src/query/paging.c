#include "query/paging.h"

#define NEXT(context) (((struct paging *)(context))->next)

static void begin(void *paging, const struct layout *layout)
{
    NEXT(paging)->begin(NEXT(paging)->context, layout);
}

static void begin_section(void *paging, const struct table_section *section)
{
    NEXT(paging)->section(NEXT(paging)->context, section);
}

static void add_row(void *context, const struct value *values)
{
    struct paging *paging = context;
    if (paging->met >= paging->first && paging->met < paging->end)
        paging->next->row(paging->next->context, values);
    paging->met++;
}

static void end(void *paging)
{
    NEXT(paging)->end(NEXT(paging)->context);
}

static void add_text(void *paging, const char *text)
{
    NEXT(paging)->text(NEXT(paging)->context, text);
}

static void add_report(void *paging, const struct job_view *view, bool json)
{
    NEXT(paging)->report(NEXT(paging)->context, view, json);
}

static void add_array(void *paging, const struct array_view *view, bool json)
{
    NEXT(paging)->array(NEXT(paging)->context, view, json);
}

static bool is_open(void *context)
{
    const struct paging *paging = context;
    return paging->met < paging->end && paging->next->is_open(paging->next->context);
}

void paging_begin(struct paging *paging, const struct sink *next, int64_t offset, int64_t limit)
{
    *paging = (struct paging){{paging, begin, begin_section, add_row, end, add_text, add_report, add_array,
                               is_open, next->is_terminal},
                              next,
                              offset,
                              limit > INT64_MAX - offset ? INT64_MAX : offset + limit,
                              0};
}
