#include "collect/site_metrics.h"

#include "collect/children.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_OUTPUT_BYTES = 32 << 10,
    MOST_METRICS = 256,
    MOST_NAME_BYTES = 200,
};

struct site_metrics {
    pid_t pid; /* 0 if no command is out; negative if it could not be started */
    int fd;
    GArray *given_up;
};

struct site_metrics *site_metrics_new(void)
{
    struct site_metrics *metrics = g_new0(struct site_metrics, 1);
    metrics->given_up = g_array_new(FALSE, FALSE, sizeof(pid_t));
    return metrics;
}

static void let_go(struct site_metrics *metrics)
{
    if (metrics->pid > 0) {
        child_give_up(metrics->given_up, metrics->pid);
        close(metrics->fd);
    }
    metrics->pid = 0;
}

void site_metrics_free(struct site_metrics *metrics)
{
    if (!metrics)
        return;
    let_go(metrics);
    g_array_unref(metrics->given_up);
    g_free(metrics);
}

void site_metrics_start(struct site_metrics *metrics, const char *command, int64_t uid, int64_t gid)
{
    int ends[2];
    metrics->pid = -1;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    metrics->pid = child_start(metrics->given_up, ends[1]);
    if (metrics->pid == 0) {
        child_become((uid_t)uid, (gid_t)gid);
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    metrics->fd = ends[0];
    if (metrics->pid < 0)
        close(ends[0]);
}

static bool has_ended(const struct site_metrics *metrics, siginfo_t *end)
{
    *end = (siginfo_t){0};
    return waitid(P_PID, (id_t)metrics->pid, end, WEXITED | WNOHANG | WNOWAIT) == 0 && end->si_pid != 0;
}

bool site_metrics_is_out(const struct site_metrics *metrics)
{
    return metrics->pid != 0;
}

bool site_metrics_is_done(const struct site_metrics *metrics)
{
    siginfo_t end;
    return metrics->pid <= 0 || has_ended(metrics, &end);
}

/* The number is the last word, after blanks, "=" or ":". */
static bool parse_line(struct cursor line, struct cursor *name, int64_t *micro)
{
    const char *start = line.end;
    while (start > line.at && !strchr(" \t=:", start[-1]))
        start--;
    for (*name = (struct cursor){line.at, start}; !cursor_done(*name) && strchr(" \t=:", name->end[-1]);)
        name->end--;
    g_autofree char *word = g_strndup(start, (size_t)(line.end - start));
    char *end = NULL;
    double number = g_ascii_strtod(word, &end) * MICRO;
    if (!*word || *end || !(fabs(number) < 9e18) || cursor_done(*name) ||
        cursor_left(*name) > MOST_NAME_BYTES)
        return false;
    *micro = llround(number);
    return true;
}

bool site_metrics_parse(struct cursor text, int64_t time_ms, struct builder *builder, GError **error)
{
    size_t bad_line = 0;
    for (size_t number = 1, count = 0; !cursor_done(text); number++) {
        struct cursor line = cursor_until(&text, '\n'), name;
        cursor_skip_blanks(&line);
        while (!cursor_done(line) && g_ascii_isspace(line.end[-1]))
            line.end--;
        int64_t micro = 0;
        if (cursor_done(line) || *line.at == '#')
            continue;
        if (!parse_line(line, &name, &micro)) {
            bad_line = bad_line ? bad_line : number;
            continue;
        }
        if (++count > MOST_METRICS)
            return fail(error, "metrics-command printed more than %d metrics", MOST_METRICS);
        struct record record;
        record_begin(&record, KIND_SITE_METRIC, time_ms);
        record_set_span(&record, METRIC_DEVICE, name);
        record_set(&record, METRIC_READING_MICRO, micro);
        builder_add(builder, &record);
    }
    return !bad_line ||
           fail(error, "line %zu of metrics-command's output is not a name and a number below 9e12",
                bad_line);
}

static bool read_output(const struct site_metrics *metrics, int64_t time_ms, struct builder *builder,
                        GError **error)
{
    siginfo_t end;
    if (metrics->pid < 0)
        return fail(error, "metrics-command is not started, perhaps because earlier ones are stuck");
    if (!has_ended(metrics, &end))
        return fail(error, "metrics-command took more than an interval or printed too much, and is killed");
    if (end.si_code != CLD_EXITED || end.si_status != 0)
        return fail(error, "metrics-command failed with %s %d",
                    end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);
    g_autofree char *text = g_malloc(MOST_OUTPUT_BYTES + 1);
    bool has_output = poll(&(struct pollfd){.fd = metrics->fd, .events = POLLIN}, 1, 0) > 0;
    ssize_t length = has_output ? read(metrics->fd, text, MOST_OUTPUT_BYTES + 1) : 0;
    if (length > MOST_OUTPUT_BYTES)
        return fail(error, "metrics-command printed more than %d KiB", MOST_OUTPUT_BYTES >> 10);
    return site_metrics_parse(cursor_over(text, (size_t)MAX(0, length)), time_ms, builder, error);
}

bool site_metrics_take(struct site_metrics *metrics, int64_t time_ms, struct builder *builder, GError **error)
{
    bool is_good = read_output(metrics, time_ms, builder, error);
    let_go(metrics);
    return is_good;
}
