/*
 * Preloaded to break a program's FAULT_STEP-th change to a file, and to create FAULT_MARK when it does.
 * FAULT_KIND is "kill" (half a write, then SIGKILL), "once" or "lasting" (a full disk), or "hang".
 * With "unreadable" it is a read of the database that fails, and each later one of that place.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool kind_is(const char *kind)
{
    const char *chosen = getenv("FAULT_KIND");
    return chosen && strcmp(chosen, kind) == 0;
}

static bool is_file(int fd)
{
    struct stat status;
    return fd > STDERR_FILENO && fstat(fd, &status) == 0 &&
           (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

static bool count_step(void)
{
    static long steps;
    const char *step_text = getenv("FAULT_STEP");
    long step = step_text ? strtol(step_text, NULL, 10) : 0;
    return step > 0 && (++steps == step || (steps > step && kind_is("lasting")));
}

static bool is_due(void)
{
    return !kind_is("unreadable") && count_step();
}

static int strike(void)
{
    const char *mark = getenv("FAULT_MARK");
    if (mark)
        close(creat(mark, 0666));
    if (kind_is("kill"))
        kill(getpid(), SIGKILL);
    while (kind_is("hang") && mark && access(mark, F_OK) == 0)
        usleep(50000);
    errno = kind_is("unreadable") ? ESTALE : ENOSPC;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's own names are reserved. */
ssize_t write(int fd, const void *data, size_t length)
{
    bool breaks = is_file(fd) && is_due();
    ssize_t written = syscall(SYS_write, fd, data, breaks ? length / 2 : length);
    return breaks ? strike() : written;
}

ssize_t pwrite64(int fd, const void *data, size_t length, off64_t offset)
{
    bool breaks = is_file(fd) && is_due();
    ssize_t written = syscall(SYS_pwrite64, fd, data, breaks ? length / 2 : length, offset);
    return breaks ? strike() : written;
}

ssize_t pread64(int fd, void *data, size_t length, off64_t offset)
{
    static off64_t bad_offset = -1;
    if (kind_is("unreadable") && is_file(fd) && count_step())
        bad_offset = offset;
    return offset == bad_offset ? strike() : syscall(SYS_pread64, fd, data, length, offset);
}

/* A killed process loses no cached data, so the tests need not wait for the disk. */
int fsync(int fd)
{
    return is_file(fd) && is_due() ? strike() : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int ftruncate64(int fd, off64_t length)
{
    return is_due() ? strike() : (int)syscall(SYS_ftruncate, fd, length);
}

int rename(const char *from, const char *to)
{
    return is_due() ? strike() : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path)
{
    return is_due() ? strike() : unlinkat(AT_FDCWD, path, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
