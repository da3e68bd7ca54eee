/* Does known things to files. The first argument names the scenario. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <laggard.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[3 << 20];
/* Unknown to the compiler, so that fortified builds call the checking functions. */
static volatile size_t ten = 10;
static volatile int for_reading = O_RDONLY;

static int create(const char *name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0600); }

static void posix(void) {
    const struct iovec two[] = {{data, 3}, {data, 4}};
    const int fd = create("a");
    LAGGARD_BEGIN("save");
    assert(write(fd, data, 100) == 100 && writev(fd, two, 2) == 7);
    assert(pwrite(fd, data, 2000, 5000) == 2000 && pwritev(fd, two, 2, 7000) == 7);
    assert(pwritev2(fd, two, 2, -1, 0) == 7 && pwrite(fd, data, sizeof data, 8000) == sizeof data);
    LAGGARD_END("save");
    assert(fsync(fd) == 0 && close(fd) == 0);

    assert(mkdir("d", 0700) == 0);
    const int directory = open("d", O_RDONLY | O_DIRECTORY), in = openat(directory, "../a", for_reading);
    char small[16];
    struct stat status;
    assert(read(in, small, ten) == 10 && pread(in, small, ten, 50) == 10 && readv(in, two, 2) == 7);
    assert(lseek(in, -4, SEEK_END) > 0 && read(in, small, ten) == 4);
    assert(fstat(in, &status) == 0 && stat("./a", &status) == 0);
    off_t from = 20;
    assert(sendfile(create("copy"), in, &from, 30) == 30);
}

static void stdio(void) {
    FILE *out = fopen("text", "w");
    /* More integers and doubles than the registers hold. */
    const char *format = "%d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g %Lg %s\n";
    assert(fprintf(out, format, 1, 2, 3, 4, 5, 6, 7, .5, 1., 2., 3., 4., 5., 6., 7., 8., 9.L, "end") == 40);
    assert(fputs("second line\n", out) >= 0 && fputc('x', out) == 'x' && fwrite(data, 4, 5, out) == 5);
    assert(fclose(out) == 0);

    FILE *in = fopen("text", "r");
    int n[7];
    char line[64];
    assert(fscanf(in, "%d %d %d %d %d %d %d", n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6) == 7 && n[6] == 7);
    assert(fgets(line, 6 * ten, in) && !strcmp(line, " 0.5 1 2 3 4 5 6 7 8 9 end\n"));
    assert(fseek(in, 52, SEEK_SET) == 0 && fgetc(in) == 'x' && fread(line, 1, 6 * ten, in) == 20);
    FILE *memory = fmemopen(line, sizeof line, "w");
    assert(fprintf(memory, "%d", n[0]) == 1 && fclose(memory) == 0);
    assert(printf("%d %g\n", n[1], 2.5) == 6);
}

static void descriptors(void) {
    const int fd = create("first"), copy = dup(fd), high = fcntl(fd, F_DUPFD, 50);
    assert(write(fd, data, 1) == 1 && close(fd) == 0 && write(copy, data, 2) == 2 && write(high, data, 4) == 4);
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pair[0] == fd && write(fd, data, 1000) == 1000);
    assert(dup2(create("second"), copy) == copy && write(copy, data, 8) == 8);
    const int log = open("second", O_WRONLY | O_APPEND);
    assert(write(log, data, 16) == 16);
    /* This child shares the parent's memory, but not its descriptors. */
    if (vfork() == 0) {
        dup2(log, high);
        close(copy);
        _exit(0);
    }
    assert(wait(NULL) > 0 && write(high, data, 32) == 32 && write(copy, data, 64) == 64);
    closefrom(3);
    assert(pipe(pair) == 0 && write(pair[1], data, 1000) == 1000);
}

static void errors(void) {
    const int fd = create("e");
    struct stat status;
    const char *volatile nowhere = (const char *)8;
    errno = EDOM;
    assert(write(fd, data, 5) == 5 && dup(fd) > 0 && stat("e", &status) == 0 && close(create("f")) == 0);
    assert(errno == EDOM);
    assert(write(open("e", O_RDONLY), data, 5) == -1 && errno == EBADF);
    assert(open("absent", O_RDONLY) == -1 && errno == ENOENT && !fopen("absent", "r") && errno == ENOENT);
    assert(open(nowhere, O_RDONLY) == -1 && errno == EFAULT && stat(nowhere, &status) == -1 && errno == EFAULT);
    assert(read(-1, data, 1) == -1 && errno == EBADF && close(1 << 20) == -1 && errno == EBADF);
    assert(execl("./absent", "absent", NULL) == -1 && errno == ENOENT && write(fd, data, 5) == 5);
}

static void workers(void) {
    const int fd = create("shared");
    assert(write(fd, data, 1) == 1);
    for (int worker = 0; worker < 4; worker++) {
        if (fork()) continue;
        for (int n = 0; n < (worker < 3 ? 1000 : 0); n++) assert(pwrite(fd, data, 10, 10 * n) == 10);
        if (worker >= 2) {
            dup2(create("redirected"), 1);
            execlp("true", "true", "1", "2", "3", "4", "5", "6", "7", NULL);
        }
        (worker ? _exit : _Exit)(0);
    }
    for (int status; wait(&status) > 0;) assert(status == 0);
    _exit(0);
}

static int log_fd;
static volatile int handled;

static void on_alarm(int signal) {
    const int saved = errno, fd = open("opened", O_WRONLY | O_CREAT | O_APPEND, 0600);
    (void)signal;
    if (write(log_fd, "h", 1) != 1 || write(fd, "h", 1) != 1 || close(fd)) abort();
    handled++;
    errno = saved;
}

/* A child's first I/O is in a handler that interrupts malloc. Later ones interrupt its own I/O. */
static void handlers(void) {
    log_fd = create("log");
    if (fork() == 0) {
        signal(SIGALRM, on_alarm);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        while (handled < 50) {
            void *volatile block = malloc(5000);
            free(block);
        }
        while (handled < 500) assert(write(log_fd, "m", 1) == 1 && close(open("log", O_RDONLY)) == 0);
        signal(SIGALRM, SIG_IGN);
        exit(0);
    }
    int status;
    assert(wait(&status) > 0 && status == 0);
}

static sigjmp_buf out_of_read;
static void jump(int signal) { siglongjmp(out_of_read, signal); }
static void *blocks(void *fd) { return (void *)read(*(int *)fd, data, 1); }

static void interrupted(void) {
    assert(mkfifo("fifo", 0600) == 0);
    static int fd;
    fd = open("fifo", O_RDWR);
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, blocks, &fd);
    usleep(20000);
    assert(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    LAGGARD_BEGIN("around");
    signal(SIGALRM, jump);
    ualarm(20000, 0);
    if (!sigsetjmp(out_of_read, 1)) blocks(&fd);
    assert(write(fd, data, 3) == 3);
    LAGGARD_END("around");
}

static void many(void) {
    char name[32];
    for (int n = 0; n < 17000; n++) {
        sprintf(name, "f%d", n);
        const int fd = create(name);
        assert(write(fd, data, 1) == 1 && close(fd) == 0 && unlink(name) == 0);
    }
}

/* Numbers from a file and a pipe, some text longer than a buffer, and bytes that are put back. */
static void scans(void) {
    FILE *out = fopen("numbers", "w");
    for (int n = 0; n < 10000; n++) fprintf(out, "%d\n", n);
    for (int n = 0; n < 5; n++) fprintf(out, "%09000d\n", n);
    assert(fclose(out) == 0);
    FILE *in = fopen("numbers", "r");
    for (int n = 0, found; n < 10000; n++) assert(fscanf(in, "%d", &found) == 1 && found == n);
    while (fscanf(in, "%s", data) == 1) {}
    assert(link("numbers", "peeked") == 0 && (in = fopen("peeked", "r")));
    for (int byte; (byte = getc(in)) != EOF;) assert(ungetc(byte, in) == byte && getc(in) == byte);
    for (int found; scanf("%d", &found) == 1;) {}
}

static void again(void) {
    char whole[4096];
    struct stat status;
    assert(close(create("same")) == 0 && realpath("same", whole));
    for (int n = 0; n < 1000; n++) assert(stat(whole, &status) == 0 && close(open(whole, O_RDONLY)) == 0);
}

static void put(const char *name, int bytes) {
    const int fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert(write(fd, data, bytes) == bytes && close(fd) == 0);
}

static int closes(void *fd) { return close(*(int *)fd); }

/* One name for several files, and several names for one. */
static void names(void) {
    struct stat status;
    assert(mkdir("x", 0700) == 0 && mkdir("y", 0700) == 0 && chdir("x") == 0);
    put("f", 1);
    assert(chdir("../y") == 0);
    put("f", 2);
    assert(stat("../x/f", &status) == 0 && chdir("..") == 0 && symlink("x/f", "latest") == 0);
    assert(stat("latest", &status) == 0);
    put("latest", 4);
    assert(unlink("latest") == 0 && symlink("y/f", "latest") == 0);
    put("latest", 8);

    int fd = open("x/f", O_WRONLY);
    assert(clone(closes, data + sizeof data, CLONE_VM | CLONE_VFORK | SIGCHLD, &fd) > 0 && wait(NULL) > 0);
    assert(rename("x/f", "x/moved") == 0 && write(fd, data, 16) == 16);

    memset(data, 'd', 200);
    for (int n = 0; n < 3; n++) assert(mkdir(data, 0700) == 0 && chdir(data) == 0);
    put("deep", 1);
    put("deep", 2);
    assert(stat("deep", &status) == 0);
}

enum { TRIPS = 200 };

/* Each of the directories "a" and "b" has an "f", and the program starts in the first. */
static void look(void) { assert(access("f", F_OK) == 0); }

static void by_chdir(void) {
    assert(chdir("../b") == 0);
    look();
    assert(chdir("../a") == 0);
}

static void by_fchdir(void) {
    const int a = open(".", O_PATH), b = open("../b", O_PATH);
    assert(fchdir(b) == 0);
    look();
    assert(fchdir(a) == 0 && close(a) == 0 && close(b) == 0);
}

static void by_syscall(void) {
    assert(syscall(SYS_chdir, "../b") == 0);
    look();
    assert(syscall(SYS_chdir, "../a") == 0);
}

static void by_rename(void) {
    assert(rename("../b", "../aside") == 0 && rename("../a", "../b") == 0);
    look();
    assert(renameat(AT_FDCWD, "../b", AT_FDCWD, "../a") == 0 && rename("../aside", "../b") == 0);
}

static int visit(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)path, (void)status, (void)place;
    if (kind == FTW_F) look();
    return 0;
}

static void by_nftw(void) { assert(nftw("../b", visit, 4, FTW_CHDIR) == 0); }

static void by_fts(void) {
    FTS *walk = fts_open((char *[]){"../b", NULL}, FTS_PHYSICAL, NULL);
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F) look();
    assert(fts_close(walk) == 0);
}

static int looks_in_b(void *unused) {
    assert(chdir("../b") == 0);
    look();
    return unused != NULL;
}

static void by_child(void) {
    assert(clone(looks_in_b, data + sizeof data, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL) > 0 && wait(NULL) > 0);
}

/* Nothing announces this one, so only time mends it. */
static void by_stealth(void) {
    int (*unwrapped)(const char *) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "chdir");
    assert(unwrapped("../b") == 0 && usleep(1000) == 0);
    look();
    assert(unwrapped("../a") == 0 && usleep(1000) == 0);
}

/* Looks at each "f" equally often, in quick succession. */
static void travel(void (*look_in_b)(void)) {
    assert(mkdir("a", 0700) == 0 && mkdir("b", 0700) == 0);
    put("a/f", 1);
    put("b/f", 1);
    assert(chdir("a") == 0);
    for (int n = 0; n < TRIPS; n++) {
        look();
        look_in_b();
    }
}

/* As two threads might, each in its half of a file. */
static void halves(void) {
    put("halves", 2000);
    const int first = open("halves", O_RDONLY), second = open("halves", O_RDONLY);
    for (int at = 0; at < 1000; at += 10) assert(read(first, data, ten) == 10 && pread(second, data, ten, 1000 + at) == 10);
}

/* The kernel refuses a file that has the right to run, but no format. */
static void malformed(void) {
    put("malformed", 1);
    assert(chmod("malformed", 0755) == 0);
    char *const environment[] = {"LAST=8", NULL};
    assert(execl("./malformed", "", "1", "2", "3", "4", "5", "6", "7", "8", NULL) == -1 && errno == ENOEXEC);
    put("after", 1);
    assert(execle("./malformed", "", NULL, environment) == -1 && errno == ENOEXEC);
    put("after", 2);
    execle("/bin/sh", "sh", "-c", "test $*$LAST = 12345678", "sh", "1234567", NULL, environment);
    abort();
}

static void absent(void) {
    put("after", 1);
    assert(execlp("no-such-program", "", NULL) == -1 && execl("no-such-program", "", NULL) == -1);
    put("after", 2);
    quick_exit(0);
}

int main(int count, char **arguments) {
#define SCENARIO(name) if (count == 2 && !strcmp(arguments[1], #name)) return name(), 0
    SCENARIO(posix);
    SCENARIO(stdio);
    SCENARIO(descriptors);
    SCENARIO(errors);
    SCENARIO(workers);
    SCENARIO(handlers);
    SCENARIO(interrupted);
    SCENARIO(many);
    SCENARIO(scans);
    SCENARIO(again);
    SCENARIO(names);
    SCENARIO(halves);
    SCENARIO(malformed);
    SCENARIO(absent);
#define TRAVEL(way) if (count == 2 && !strcmp(arguments[1], #way)) return travel(way), 0
    TRAVEL(by_chdir);
    TRAVEL(by_fchdir);
    TRAVEL(by_syscall);
    TRAVEL(by_rename);
    TRAVEL(by_nftw);
    TRAVEL(by_fts);
    TRAVEL(by_child);
    TRAVEL(by_stealth);
    return 2;
}
