/* Programs of known behaviour. The arguments are steps, which are taken in turn; main() lists them. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(99);
    }
}

static double thread_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void *burn(void *seconds)
{
    for (double until = thread_seconds() + *(double *)seconds; thread_seconds() < until;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return NULL;
}

static void step_burn(const char *text)
{
    burn(&(double){strtod(text, NULL)});
}

static void step_burn_in_two_threads(const char *text)
{
    double seconds = strtod(text, NULL);
    pthread_t other;
    require(pthread_create(&other, NULL, burn, &seconds) == 0, "pthread_create");
    burn(&seconds);
    pthread_join(other, NULL);
}

static void *touch(size_t bytes, int sharing)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    return memset(memory, 1, bytes);
}

static size_t megabytes(const char *text)
{
    return (size_t)(strtod(text, NULL) * 1e6);
}

static void step_hold(const char *text)
{
    touch(megabytes(text), MAP_PRIVATE);
}

static void step_share(const char *text)
{
    touch(megabytes(text), MAP_SHARED);
}

static void step_spike(const char *text)
{
    munmap(touch(megabytes(text), MAP_PRIVATE), megabytes(text));
}

static void step_sleep(const char *text)
{
    usleep((useconds_t)(strtod(text, NULL) * 1e6));
}

static void step_name(const char *text)
{
    prctl(PR_SET_NAME, text);
}

static void step_touch(const char *path)
{
    require(close(creat(path, 0666)) == 0, path);
}

static void step_await(const char *path)
{
    for (int tries = 0; access(path, F_OK) != 0; tries++) {
        require(tries < 12000, path);
        usleep(10000);
    }
}

static void step_write(const char *path)
{
    enum {
        BYTES = 20000000
    };
    int fd = creat(path, 0666);
    require(write(fd, touch(BYTES, MAP_PRIVATE), BYTES) == BYTES && close(fd) == 0, path);
}

/* The caller ends at once, and an orphan in a session of its own takes the remaining steps. */
static void step_daemon(const char *log)
{
    if (fork() != 0)
        exit(0);
    require(setsid() >= 0, "setsid");
    if (fork() != 0)
        exit(0);
    require(freopen(log, "w", stdout) && freopen(log, "w", stderr), log);
}

/* A child takes the remaining steps. This process waits for it and all orphans, and writes what the kernel
 * counted. */
static void step_account(const char *path)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() == 0)
        return;
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    double cpu = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                 (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6 + thread_seconds();
    char text[200];
    int length =
        snprintf(text, sizeof text, "{\"cpu_seconds\": %f, \"peak_bytes\": %ld, \"written_bytes\": %ld}", cpu,
                 used.ru_maxrss * 1024, used.ru_oublock * 512);
    require(write(creat(path, 0666), text, (size_t)length) == length, path);
    exit(0);
}

static void step_shell(const char *script)
{
    pid_t child = fork();
    if (child == 0)
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
    require(child > 0 && waitpid(child, NULL, 0) == child, "sh");
}

/* This many copies take the remaining steps, while this process waits for them. */
static void step_workers(const char *text)
{
    for (long left = strtol(text, NULL, 10); left > 0; left--)
        if (fork() == 0)
            return;
    while (wait(NULL) > 0)
        continue;
    exit(0);
}

static int sleep_in_child(void *text)
{
    step_sleep(text);
    return 0;
}

/* A child in this process's memory, as between vfork() and exec, sleeps for a while. */
static void step_vfork(const char *text)
{
    static char stack[1 << 16];
    pid_t child = clone(sleep_in_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, (void *)text);
    require(child > 0 && waitpid(child, NULL, 0) == child, "clone");
}

static void *hold_for_a_second(void *text)
{
    step_hold(text);
    step_sleep("1");
    return NULL;
}

/* The first thread leaves, and another holds the memory. */
static void step_leave(const char *text)
{
    pthread_t other;
    require(pthread_create(&other, NULL, hold_for_a_second, (void *)text) == 0, "pthread_create");
    pthread_exit(NULL);
}

/* Prints a line for each signal with this number, until SIGUSR2 comes. */
static void step_count(const char *text)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, (int)strtol(text, NULL, 10));
    sigaddset(&wanted, SIGUSR2);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    for (int number; (number = sigwaitinfo(&wanted, NULL)) != SIGUSR2;)
        if (number > 0)
            dprintf(STDOUT_FILENO, "got %d\n", number);
}

static void step_exit(const char *text)
{
    exit((int)strtol(text, NULL, 10));
}

static void step_open(const char *path)
{
    require(open(path, O_RDWR | O_CREAT, 0666) >= 0, path);
}

static void step_close(const char *text)
{
    require(close((int)strtol(text, NULL, 10)) == 0, "close");
}

static void step_exec(const char *program)
{
    execlp(program, program, (char *)NULL);
    require(0, program);
}

static void *exec_from_thread(void *program)
{
    step_exec(program);
    return NULL;
}

static void step_exec_in_thread(const char *program)
{
    pthread_t other;
    require(pthread_create(&other, NULL, exec_from_thread, (void *)program) == 0, "pthread_create");
    pthread_join(other, NULL);
}

/* A child burns this long and ends, and is not waited for until the step "reap". */
static void step_zombie(const char *text)
{
    pid_t child = fork();
    if (child == 0) {
        step_name("undead");
        step_burn(text);
        _exit(0);
    }
    require(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0, "waitid");
}

static void step_reap(const char *text)
{
    for (long left = strtol(text, NULL, 10); left > 0; left--)
        require(wait(NULL) > 0, "wait");
}

/* Wakes once in this many seconds, for ever. With 0 it never does. */
static void step_pulse(const char *text)
{
    while (strtod(text, NULL) > 0)
        step_sleep(text);
    pause();
}

/* The same, with a page fault each time. */
static void step_churn(const char *text)
{
    for (;;) {
        step_spike("0.004");
        step_sleep(text);
    }
}

/* Runs /bin/true and /bin/false in turn, this many times. storm.PID gets each one's pid and status. */
static void step_storm(const char *text)
{
    char path[32];
    (void)snprintf(path, sizeof path, "storm.%d", (int)getpid());
    FILE *log = fopen(path, "we");
    require(log != NULL, path);
    for (long left = strtol(text, NULL, 10); left > 0; left--) {
        const char *program = left % 2 ? "/bin/false" : "/bin/true";
        pid_t child = fork();
        if (child == 0)
            _exit(execl(program, program, (char *)NULL));
        int status = 0;
        require(child > 0 && waitpid(child, &status, 0) == child, program);
        (void)fprintf(log, "%d %d\n", (int)child, WEXITSTATUS(status));
    }
    require(fclose(log) == 0, path);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*take)(const char *argument);
    } steps[] = {
        {"burn", step_burn},       {"threads", step_burn_in_two_threads},
        {"hold", step_hold},       {"spike", step_spike},
        {"sleep", step_sleep},     {"name", step_name},
        {"touch", step_touch},     {"await", step_await},
        {"write", step_write},     {"daemon", step_daemon},
        {"shell", step_shell},     {"account", step_account},
        {"count", step_count},     {"share", step_share},
        {"workers", step_workers}, {"vfork", step_vfork},
        {"leave", step_leave},     {"exit", step_exit},
        {"open", step_open},       {"close", step_close},
        {"exec", step_exec},       {"thread-exec", step_exec_in_thread},
        {"zombie", step_zombie},   {"reap", step_reap},
        {"pulse", step_pulse},     {"churn", step_churn},
        {"storm", step_storm},
    };
    for (int i = 1; i < argc; i += 2) {
        size_t step = 0;
        while (step < sizeof steps / sizeof *steps && strcmp(steps[step].name, argv[i]) != 0)
            step++;
        require(step < sizeof steps / sizeof *steps && i + 1 < argc, argv[i]);
        steps[step].take(argv[i + 1]);
    }
    return 0;
}
