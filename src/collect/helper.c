#include "collect/helper.h"

#include "base/files.h"
#include "base/times.h"
#include "collect/children.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    PATIENCE_MS = 100,
    MOST_WAITS = 50,
    MOST_ANSWER_BYTES = 4 << 20,
};

struct helper {
    helper_task *task;
    void *context;
    bool has_own_process;
    pid_t pid; /* 0 if none is running */
    int fd;
    GArray *given_up;
    GByteArray *answer;
    char **program; /* may be NULL */
};

struct helper *helper_new(helper_task *task, void *context, bool has_own_process)
{
    struct helper *helper = g_new(struct helper, 1);
    *helper = (struct helper){task,
                              context,
                              has_own_process,
                              0,
                              -1,
                              g_array_new(FALSE, FALSE, sizeof(pid_t)),
                              g_byte_array_sized_new(256),
                              NULL};
    return helper;
}

void helper_give_up(struct helper *helper)
{
    if (!helper->pid)
        return;
    close(helper->fd);
    child_give_up(helper->given_up, helper->pid);
    helper->pid = 0;
}

bool helper_has_no_process(struct helper *helper)
{
    return children_reap(helper->given_up) == 0 && !helper->pid;
}

void helper_set_program(struct helper *helper, char *const *words)
{
    g_strfreev(helper->program);
    helper->program = g_strdupv((char **)words);
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    helper_give_up(helper);
    /* One that outlived us would be left to init, which a container may lack. */
    for (int64_t until_ms = time_monotonic() + PATIENCE_MS;
         !helper_has_no_process(helper) && time_monotonic() < until_ms;)
        g_usleep(200);
    g_array_unref(helper->given_up);
    g_byte_array_unref(helper->answer);
    g_strfreev(helper->program);
    g_free(helper);
}

/* An answer is its length, or -1, and then its bytes. */
void helper_serve(helper_task *task, void *context, int fd)
{
    GByteArray *answer = g_byte_array_new();
    prctl(PR_SET_NAME, "jobsight-helper");
    for (struct question question; recv(fd, &question, sizeof question, MSG_WAITALL) == sizeof question;) {
        g_autofree void *data = g_malloc(question.length);
        if (question.length > 0 && recv(fd, data, question.length, MSG_WAITALL) != (ssize_t)question.length)
            break;
        question.data = data;
        g_byte_array_set_size(answer, sizeof(int32_t));
        bool is_answered = task(context, &question, answer) && answer->len <= MOST_ANSWER_BYTES;
        int32_t length = is_answered ? (int32_t)(answer->len - sizeof length) : -1;
        memcpy(answer->data, &length, sizeof length);
        if (!write_all(fd, answer->data, is_answered ? answer->len : sizeof length))
            break;
    }
    _exit(0);
}

static bool start(struct helper *helper)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = child_start(helper->given_up, ends[1]);
    if (child == 0 && helper->program) {
        dup2(ends[1], STDIN_FILENO);
        execv("/proc/self/exe", helper->program);
        _exit(1);
    }
    if (child == 0)
        helper_serve(helper->task, helper->context, ends[1]);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return false;
    }
    (void)setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1},
                     sizeof(struct timeval));
    helper->pid = child;
    helper->fd = ends[0];
    return true;
}

void helper_start(struct helper *helper)
{
    if (helper->has_own_process && !helper->pid)
        start(helper);
}

static bool is_runnable(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", (int)pid);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, ") R ");
}

static enum helper_outcome receive(struct helper *helper, int wait_ms, struct cursor *answer)
{
    if (poll(&(struct pollfd){.fd = helper->fd, .events = POLLIN}, 1, wait_ms) <= 0)
        return HELPER_IS_SILENT;
    int32_t length = 0;
    bool is_whole =
        recv(helper->fd, &length, sizeof length, MSG_WAITALL) == sizeof length && length <= MOST_ANSWER_BYTES;
    if (is_whole && length > 0)
        is_whole = recv(helper->fd, g_byte_array_set_size(helper->answer, (guint)length)->data,
                        (size_t)length, MSG_WAITALL) == length;
    if (!is_whole)
        helper_give_up(helper);
    if (!is_whole || length < 0)
        return HELPER_FAILED;
    *answer = cursor_over((const char *)helper->answer->data, (size_t)length);
    return HELPER_ANSWERED;
}

enum helper_outcome helper_await(struct helper *helper, int wait_ms, struct cursor *answer)
{
    return helper->pid ? receive(helper, wait_ms, answer) : HELPER_FAILED;
}

bool helper_send(struct helper *helper, const struct question *question)
{
    struct iovec parts[] = {{(void *)question, sizeof *question}, {(void *)question->data, question->length}};
    /* One that has died in the meantime is replaced. */
    for (int tries = 0; tries < 2 && (helper->pid || start(helper)); tries++) {
        if (sendmsg(helper->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                    MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)(sizeof *question + question->length))
            return true;
        helper_give_up(helper);
    }
    return false;
}

enum helper_outcome helper_ask(struct helper *helper, const struct question *question, struct cursor *answer)
{
    if (!helper->has_own_process) {
        bool is_answered = helper->task(helper->context, question, g_byte_array_set_size(helper->answer, 0));
        *answer = cursor_over((const char *)helper->answer->data, helper->answer->len);
        return is_answered ? HELPER_ANSWERED : HELPER_FAILED;
    }
    if (!helper_send(helper, question))
        return HELPER_IS_SILENT;
    enum helper_outcome outcome = receive(helper, PATIENCE_MS, answer);
    for (int waits = 1; outcome == HELPER_IS_SILENT && waits < MOST_WAITS && is_runnable(helper->pid);
         waits++)
        outcome = receive(helper, PATIENCE_MS, answer);
    /* It may have answered and gone to sleep just before that look. */
    return outcome == HELPER_IS_SILENT ? receive(helper, 0, answer) : outcome;
}
