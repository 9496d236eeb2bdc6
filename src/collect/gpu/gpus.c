#include "collect/gpu/gpus.h"

#include "collect/children.h"
#include "collect/helper.h"

enum {
    /* Means over less than this would be mostly noise. */
    SHORTEST_SPAN_MS = 400,
    LEAST_LEAD_MS = 30,
    LOOK_AGAIN_MS = SECOND_MS / 4,
    FIRST_BACKOFF_MS = SECOND_MS,
    LONGEST_BACKOFF_MS = 10 * MINUTE_MS,
    MOST_DESCRIPTORS = 8192,
};

static const struct gpu_vendor *const vendors[] = {&gpu_nvidia, &gpu_amd, &gpu_intel};

enum task {
    NO_TASK,
    POLL,
    REPORT
};

/* An answer is this, then the cards and the clients; or with no counts, a message. */
struct answer_head {
    int64_t card_count, client_count;
    int64_t took_ms;
};

/* Times are on the monotonic clock. */
struct maker {
    const struct gpu_vendor *vendor;
    struct gpus *gpus;
    struct helper *helper; /* NULL if it has no cards here */
    void *state;           /* in the helper */
    enum task outstanding;
    int64_t asked_ms, report_asked_ms, span_ms;
    int64_t lead_ms;
    int64_t started_ms;
    int64_t retry_at_ms, backoff_ms;
    struct gpu_report report;
    bool has_news;
    bool is_settled;
    bool is_down; /* since its last report */
};

struct gpus {
    struct sysroot *root;
    char *library;
    int64_t timeout_ms;
    struct maker makers[G_N_ELEMENTS(vendors)];
    GArray *descriptors;
    struct gpu_view view;
    int64_t failures;
    char *last_failure;
};

static bool answer_in_helper(void *context, const struct question *question, GByteArray *answer)
{
    struct maker *maker = context;
    int64_t began_ms = time_monotonic();
    g_autoptr(GError) error = NULL;
    if (!maker->state) {
        struct sysroot *root = sysroot_open(maker->gpus->root->path, &error);
        if (!maker->vendor->reads_processes)
            child_drop_capabilities();
        maker->state = root ? maker->vendor->open(root, maker->gpus->library, &error) : NULL;
        began_ms = time_monotonic();
    }
    struct gpu_report *report = &maker->report;
    g_array_set_size(report->cards, 0);
    g_array_set_size(report->clients, 0);
    if (maker->state && question->task == POLL)
        maker->vendor->poll(maker->state);
    else if (maker->state)
        maker->vendor->report(
            maker->state,
            (struct card_descriptors){question->data, question->length / sizeof(struct card_descriptor)},
            report);
    struct answer_head head = {report->cards->len, report->clients->len, time_monotonic() - began_ms};
    g_byte_array_append(answer, (const uint8_t *)&head, sizeof head);
    g_byte_array_append(answer, (const uint8_t *)report->cards->data,
                        report->cards->len * (guint)sizeof(struct card));
    g_byte_array_append(answer, (const uint8_t *)report->clients->data,
                        report->clients->len * (guint)sizeof(struct card_client));
    if (error)
        g_byte_array_append(answer, (const uint8_t *)error->message, (guint)strlen(error->message));
    return true;
}

struct gpus *gpus_new(struct sysroot *root, const struct settings *settings)
{
    struct gpus *gpus = g_new0(struct gpus, 1);
    gpus->root = root;
    gpus->library = settings->gpus ? g_strdup(settings->nvml_library) : NULL;
    gpus->timeout_ms = settings->gpu_timeout_ms;
    gpus->descriptors = g_array_new(FALSE, FALSE, sizeof(struct card_descriptor));
    gpus->view.cards = g_array_new(FALSE, FALSE, sizeof(struct placed_card));
    gpus->view.clients = g_array_new(FALSE, FALSE, sizeof(struct card_client));
    gpus_look_again(gpus);
    return gpus;
}

#define FOR_EACH_MAKER(maker, gpus)                                                                          \
    for (struct maker *maker = (struct maker *)(gpus)->makers;                                               \
         maker < (gpus)->makers + G_N_ELEMENTS(vendors); maker++)

void gpus_look_again(struct gpus *gpus)
{
    FOR_EACH_MAKER (maker, gpus) {
        const struct gpu_vendor *vendor = vendors[maker - gpus->makers];
        if (maker->helper || !gpus->library || !vendor->is_present(gpus->root, gpus->library))
            continue;
        *maker =
            (struct maker){vendor, gpus, helper_new(answer_in_helper, maker, true), .lead_ms = LEAST_LEAD_MS,
                           .report = {g_array_new(FALSE, FALSE, sizeof(struct card)),
                                      g_array_new(FALSE, FALSE, sizeof(struct card_client))}};
    }
}

void gpus_free(struct gpus *gpus)
{
    if (!gpus)
        return;
    FOR_EACH_MAKER (maker, gpus) {
        helper_free(maker->helper);
        g_clear_pointer(&maker->report.cards, g_array_unref);
        g_clear_pointer(&maker->report.clients, g_array_unref);
    }
    g_array_unref(gpus->descriptors);
    g_array_unref(gpus->view.cards);
    g_array_unref(gpus->view.clients);
    g_free(gpus->library);
    g_free(gpus->last_failure);
    g_free(gpus);
}

bool gpus_exist(const struct gpus *gpus)
{
    FOR_EACH_MAKER (maker, gpus)
        if (maker->helper)
            return true;
    return false;
}

bool gpus_read_processes(const struct gpus *gpus)
{
    FOR_EACH_MAKER (maker, gpus)
        if (maker->helper && maker->vendor->reads_processes)
            return true;
    return false;
}

void gpus_set_descriptors(struct gpus *gpus, GArray *descriptors)
{
    g_array_unref(gpus->descriptors);
    gpus->descriptors = descriptors;
}

static void note_failure(struct maker *maker, struct cursor how)
{
    int64_t now_ms = time_monotonic();
    bool was_well = maker->started_ms && now_ms - maker->started_ms > LONGEST_BACKOFF_MS;
    helper_give_up(maker->helper);
    maker->backoff_ms = CLAMP(was_well ? 0 : 2 * maker->backoff_ms, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    maker->retry_at_ms = now_ms + maker->backoff_ms;
    maker->outstanding = NO_TASK;
    maker->started_ms = maker->report_asked_ms = 0;
    maker->is_settled = maker->is_down = true;
    maker->gpus->failures++;
    g_free(maker->gpus->last_failure);
    maker->gpus->last_failure =
        g_strdup_printf("%s: %.*s", maker->vendor->manufacturer, (int)MIN(cursor_left(how), 200), how.at);
}

/* A library that misbehaves may have written anywhere in the helper. */
static bool take_report(struct gpu_report *report, struct answer_head head, struct cursor rest)
{
    if ((uint64_t)head.card_count > UINT16_MAX || (uint64_t)head.client_count > INT32_MAX ||
        cursor_left(rest) != (size_t)head.card_count * sizeof(struct card) +
                                 (size_t)head.client_count * sizeof(struct card_client))
        return false;
    g_array_append_vals(g_array_set_size(report->cards, 0), rest.at, (guint)head.card_count);
    g_array_append_vals(g_array_set_size(report->clients, 0),
                        rest.at + (size_t)head.card_count * sizeof(struct card), (guint)head.client_count);
    for (guint i = 0; report->cards->data && i < report->cards->len; i++) {
        struct card *card = &g_array_index(report->cards, struct card, i);
        for (char *const *text = (char *const[]){card->uuid, card->model, card->architecture,
                                                 card->bus_address, card->driver, card->firmware, NULL};
             *text; text++)
            (*text)[CARD_TEXT_BYTES - 1] = '\0';
        card->whole = card->whole >= 0 && card->whole < i ? card->whole : -1;
        for (int64_t *figure = card->figures; figure < card->figures + CARD_FIGURES; figure++)
            *figure = *figure < 0 || *figure > INT64_C(1) << 48 ? UNKNOWN : *figure;
    }
    for (guint i = report->clients->len; i-- > 0;) {
        struct card_client *client = &g_array_index(report->clients, struct card_client, i);
        client->kib = client->kib < 0 || client->kib > INT64_C(1) << 40 ? UNKNOWN : client->kib;
        if ((uint64_t)client->card >= report->cards->len)
            g_array_remove_index(report->clients, i);
    }
    return true;
}

static void listen_to(struct maker *maker, int wait_ms)
{
    struct cursor answer = {0};
    struct answer_head head = {0};
    enum helper_outcome outcome =
        maker->outstanding ? helper_await(maker->helper, wait_ms, &answer) : HELPER_IS_SILENT;
    if (outcome == HELPER_IS_SILENT) {
        if (maker->outstanding && time_monotonic() - maker->asked_ms > maker->gpus->timeout_ms)
            note_failure(maker, cursor_of("the driver does not answer"));
        return;
    }
    if (outcome == HELPER_FAILED || cursor_left(answer) < sizeof head) {
        note_failure(maker, cursor_of("the helper crashed"));
        return;
    }
    memcpy(&head, answer.at, sizeof head);
    answer.at += sizeof head;
    if (head.card_count == 0 && !cursor_done(answer)) {
        note_failure(maker, answer);
    } else if (maker->outstanding == REPORT && !take_report(&maker->report, head, answer)) {
        note_failure(maker, cursor_of("the helper's answer is garbled"));
    } else if (maker->outstanding == REPORT) {
        maker->has_news = maker->is_settled = true;
        maker->is_down = false;
        maker->lead_ms = MAX(LEAST_LEAD_MS + 2 * CLAMP(head.took_ms, 0, MINUTE_MS), maker->lead_ms * 3 / 4);
    }
    maker->outstanding = NO_TASK;
}

static void ask(struct maker *maker, enum task task)
{
    const GArray *descriptors = maker->gpus->descriptors;
    size_t count =
        task == REPORT && maker->vendor->reads_processes ? MIN(descriptors->len, MOST_DESCRIPTORS) : 0;
    int64_t now_ms = maker->asked_ms = time_monotonic();
    maker->started_ms = maker->started_ms ? maker->started_ms : now_ms;
    maker->outstanding = task;
    if (task == REPORT) {
        maker->span_ms = maker->report_asked_ms ? now_ms - maker->report_asked_ms : 1;
        maker->report_asked_ms = now_ms;
    }
    if (!helper_send(maker->helper, &(struct question){(int)task, 0, descriptors->data,
                                                       count * sizeof(struct card_descriptor)}))
        note_failure(maker, cursor_of("no helper can be started, perhaps because earlier ones are stuck"));
}

static bool may_be_asked(const struct maker *maker)
{
    return maker->helper && !maker->outstanding && time_monotonic() >= maker->retry_at_ms;
}

static bool is_resting(const struct maker *maker, int64_t ahead_ms)
{
    return maker->report_asked_ms && time_monotonic() + ahead_ms - maker->report_asked_ms < SHORTEST_SPAN_MS;
}

static int64_t go_on(struct maker *maker, int64_t until_sample_ms)
{
    listen_to(maker, 0);
    int64_t poll_ms = maker->vendor->poll ? maker->vendor->poll_ms : HOUR_MS;
    int64_t until_report_ms = until_sample_ms - maker->lead_ms,
            until_poll_ms = maker->asked_ms + poll_ms - time_monotonic();
    /* A helper's first report only sets its counters, and gives way to the next. */
    bool is_reported = maker->has_news && maker->span_ms > 1;
    if (may_be_asked(maker) &&
        (!maker->started_ms || (until_report_ms <= 0 && !is_reported && !is_resting(maker, 0))))
        ask(maker, REPORT);
    else if (may_be_asked(maker) && until_poll_ms <= 0 && until_report_ms > poll_ms / 5)
        ask(maker, POLL);
    until_poll_ms = maker->asked_ms + poll_ms - time_monotonic();
    int64_t wait_ms = MIN(until_report_ms > 0 ? until_report_ms : HOUR_MS,
                          until_poll_ms > 0 && maker->started_ms ? until_poll_ms : HOUR_MS);
    if (maker->outstanding)
        return MIN(wait_ms, MAX(LOOK_AGAIN_MS, time_monotonic() - maker->asked_ms));
    return maker->started_ms ? wait_ms : MAX(1, maker->retry_at_ms - time_monotonic());
}

int64_t gpus_go_on(struct gpus *gpus, int64_t until_sample_ms)
{
    int64_t wait_ms = HOUR_MS;
    FOR_EACH_MAKER (maker, gpus) {
        int64_t own_wait_ms = maker->helper ? go_on(maker, until_sample_ms) : HOUR_MS;
        wait_ms = MIN(wait_ms, own_wait_ms);
    }
    return wait_ms;
}

void gpus_ask_and_wait(struct gpus *gpus, int64_t patience_ms)
{
    int64_t until_ms = time_monotonic() + patience_ms;
    FOR_EACH_MAKER (maker, gpus) {
        if (maker->helper)
            listen_to(maker, (int)MAX(0, until_ms - time_monotonic()));
        if (may_be_asked(maker) && !(maker->has_news && maker->span_ms > 1) &&
            !is_resting(maker, SHORTEST_SPAN_MS / 2))
            ask(maker, REPORT);
        if (maker->helper)
            listen_to(maker, (int)MAX(0, until_ms - time_monotonic()));
    }
}

bool gpus_are_resting(const struct gpus *gpus)
{
    FOR_EACH_MAKER (maker, gpus)
        if (maker->helper && (!maker->started_ms || time_monotonic() - maker->report_asked_ms >
                                                        2 * SHORTEST_SPAN_MS + maker->lead_ms))
            return false;
    return true;
}

const struct gpu_view *gpus_take(struct gpus *gpus)
{
    struct gpu_view *view = &gpus->view;
    *view = (struct gpu_view){g_array_set_size(view->cards, 0), g_array_set_size(view->clients, 0), false,
                              true, true};
    int64_t index = -1;
    FOR_EACH_MAKER (maker, gpus) {
        if (!maker->helper)
            continue;
        listen_to(maker, 0);
        guint first = view->cards->len;
        for (guint i = 0; i < maker->report.cards->len; i++) {
            struct placed_card placed = {g_array_index(maker->report.cards, struct card, i), maker->vendor,
                                         index, maker->has_news ? maker->span_ms : 0};
            if (placed.card.whole >= 0)
                placed.card.whole += first;
            else
                placed.index = ++index;
            g_array_append_val(view->cards, placed);
        }
        for (guint i = 0; maker->has_news && i < maker->report.clients->len; i++) {
            struct card_client client = g_array_index(maker->report.clients, struct card_client, i);
            client.card += first;
            g_array_append_val(view->clients, client);
        }
        view->is_fresh |= maker->has_news;
        view->is_whole &= maker->has_news;
        view->is_settled &= maker->is_settled;
        maker->has_news = false;
    }
    return view;
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

void gpus_describe(const struct gpu_view *view, int64_t now_ms, struct builder *builder)
{
    g_autoptr(GString) time = g_string_new(NULL);
    time_append_iso(time, time_floor(now_ms, SECOND_MS));
    for (guint i = 0; i < view->cards->len; i++) {
        const struct placed_card *placed = &g_array_index(view->cards, struct placed_card, i);
        const struct card *card = &placed->card;
        struct record record;
        record_begin(&record, KIND_CARD_INFO, now_ms);
        gpus_name_card(view, i, &record);
        record_set_text(&record, METRIC_TIME_AS_WRITTEN, time->str);
        record_set_text(&record, METRIC_MANUFACTURER, placed->vendor->manufacturer);
        record_set_text(&record, METRIC_MODEL, or_null(card->model));
        record_set_text(&record, METRIC_ARCHITECTURE, or_null(card->architecture));
        record_set_text(&record, METRIC_BUS_ADDRESS, or_null(card->bus_address));
        record_set_text(&record, METRIC_DRIVER, or_null(card->driver));
        record_set_text(&record, METRIC_FIRMWARE, or_null(card->firmware));
        record_set(&record, METRIC_MEMORY_KIB, card->figures[CARD_TOTAL_KIB]);
        record_set(&record, METRIC_POWER_LIMIT_MW, card->figures[CARD_POWER_LIMIT_MW]);
        record_set(&record, METRIC_MAX_CLOCK_MHZ, card->figures[CARD_MAX_CLOCK_MHZ]);
        record_set(&record, METRIC_MAX_MEMORY_CLOCK_MHZ, card->figures[CARD_MAX_MEMORY_CLOCK_MHZ]);
        record_set(&record, METRIC_HAS_SM_FIGURES, card->has_sm_figures != 0);
        builder_add(builder, &record);
    }
}

void gpus_name_card(const struct gpu_view *view, guint place, struct record *record)
{
    const struct placed_card *placed = &g_array_index(view->cards, struct placed_card, place);
    record_set(record, METRIC_INDEX, placed->index);
    record_set_text(record, METRIC_DEVICE, or_null(placed->card.uuid));
    if (placed->card.whole >= 0)
        record_set_text(record, METRIC_WHOLE_DEVICE,
                        g_array_index(view->cards, struct placed_card, placed->card.whole).card.uuid);
}

void gpus_describe_failures(const struct gpus *gpus, struct record *record)
{
    record_set(record, METRIC_GPU_FAILURES, gpus_exist(gpus) ? gpus->failures : UNKNOWN);
    record_set_text(record, METRIC_GPU_FAILURE, gpus->last_failure);
    bool is_down = false;
    FOR_EACH_MAKER (maker, gpus)
        is_down |= maker->is_down;
    record_set(record, METRIC_GPU_FAILING, is_down ? 1 : UNKNOWN);
}

char *gpus_try(struct gpus *gpus, int64_t patience_ms, bool *is_sound)
{
    gpus_ask_and_wait(gpus, patience_ms);
    const struct gpu_view *view = gpus_take(gpus);
    guint with_sm_figures = 0;
    for (guint i = 0; i < view->cards->len; i++)
        with_sm_figures += g_array_index(view->cards, struct placed_card, i).card.has_sm_figures != 0;
    const char *trouble = !gpus_exist(gpus)    ? "None is found"
                          : gpus->last_failure ? gpus->last_failure
                          : view->is_settled   ? NULL
                                               : "The driver does not answer";
    *is_sound = !trouble;
    return trouble ? g_strdup(trouble)
                   : g_strdup_printf("%u cards and slices, %u with SM activity", view->cards->len,
                                     with_sm_figures);
}
