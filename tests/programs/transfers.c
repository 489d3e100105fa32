/*
 * transfers COUNT: makes that many large reads or writes of each kind that never comes up short by
 * itself. Prints a line for each: its name, how many were short, and how many had wrong bytes.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    SIZE = 300000,
    PIECES = 3
};

static char sent[SIZE], received[SIZE];
static int ends[2], file, rounds;
static _Atomic int short_count, wrong_count;

static struct iovec *pieces_of(char *bytes, struct iovec *pieces)
{
    for (int i = 0; i < PIECES; i++)
        pieces[i] = (struct iovec){bytes + i * (SIZE / PIECES), SIZE / PIECES};
    return pieces;
}

#define VECTOR(bytes) pieces_of(bytes, (struct iovec[PIECES]){{0}})
#define MESSAGE(bytes)                                 \
    &(struct msghdr)                                   \
    {                                                  \
        .msg_iov = VECTOR(bytes), .msg_iovlen = PIECES \
    }

static void open_pipe(void)
{
    if (pipe(ends) != 0)
        abort();
}

static void open_local(void)
{
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
}

static void open_tcp(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, &address, sizeof address) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, &address, &(socklen_t){sizeof address}) != 0 ||
        connect(ends[1], &address, sizeof address) != 0)
        abort();
    ends[0] = accept(listener, NULL, NULL);
    close(listener);
}

static void open_terminal(void)
{
    struct termios raw = {0};
    cfmakeraw(&raw);
    openpty(&ends[0], &ends[1], NULL, &raw, NULL);
}

static void open_zero(void)
{
    ends[0] = ends[1] = open("/dev/zero", O_RDWR);
}

static void open_file(void)
{
    ends[0] = ends[1] = fileno(tmpfile());
}

static ssize_t by_write(void)
{
    return write(ends[1], sent, SIZE);
}

static ssize_t by_writev(void)
{
    return writev(ends[1], VECTOR(sent), PIECES);
}

static ssize_t by_send(void)
{
    return send(ends[1], sent, SIZE, 0);
}

static ssize_t by_sendmsg(void)
{
    return sendmsg(ends[1], MESSAGE(sent), 0);
}

static ssize_t by_sendfile(void)
{
    return sendfile(ends[1], file, &(off_t){0}, SIZE);
}

static ssize_t by_pwrite(void)
{
    return pwrite(ends[1], sent, SIZE, 0);
}

static ssize_t by_pread(void)
{
    return pread(file, received, SIZE, 0);
}

static ssize_t by_read(void)
{
    return read(ends[0], received, SIZE);
}

static ssize_t by_readv(void)
{
    return readv(ends[0], VECTOR(received), PIECES);
}

static ssize_t by_getrandom(void)
{
    return getrandom(received, SIZE, 0);
}

static ssize_t by_recv(void)
{
    return recv(ends[0], received, SIZE, MSG_WAITALL);
}

static ssize_t by_recvmsg(void)
{
    return recvmsg(ends[0], MESSAGE(received), MSG_WAITALL);
}

static ssize_t by_many_reads(void)
{
    ssize_t total = 0;
    for (ssize_t size; total < SIZE && (size = read(ends[0], received + total, SIZE - total)) > 0;)
        total += size;
    return total;
}

static const struct kind {
    const char *name;
    void (*open)(void);
    ssize_t (*call)(void), (*receive)(void); /* on two threads, if there is a second */
} kinds[] = {
    {"pipe-write", open_pipe, by_write, by_many_reads},
    {"pipe-writev", open_pipe, by_writev, by_many_reads},
    {"local-write", open_local, by_write, by_recv},
    {"local-sendmsg", open_local, by_sendmsg, by_recvmsg},
    {"tcp-send", open_tcp, by_send, by_recvmsg},
    {"tcp-writev", open_tcp, by_writev, by_recv},
    {"tcp-sendfile", open_tcp, by_sendfile, by_many_reads},
    {"terminal-write", open_terminal, by_write, by_many_reads},
    {"file-pwrite", open_file, by_pwrite},
    {"file-pread", open_file, by_pread},
    {"zero-read", open_zero, by_read},
    {"zero-readv", open_zero, by_readv},
    {"getrandom", open_zero, by_getrandom},
};

static void *receive(void *kind)
{
    for (int i = 0; i < rounds; i++) {
        memset(received, 0, SIZE);
        short_count += ((const struct kind *)kind)->receive() != SIZE;
        wrong_count += memcmp(sent, received, SIZE) != 0;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    for (int i = 0; i < SIZE; i++)
        sent[i] = (char)(i % 251);
    file = fileno(tmpfile());
    if (write(file, sent, SIZE) != SIZE)
        return 1;
    for (const struct kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        pthread_t receiver = 0;
        short_count = wrong_count = 0;
        kind->open();
        if (kind->receive)
            pthread_create(&receiver, NULL, receive, (void *)kind);
        for (int i = 0; i < rounds; i++)
            short_count += kind->call() != SIZE;
        if (short_count) /* the receiver would wait for the rest */
            close(ends[1]);
        if (receiver)
            pthread_join(receiver, NULL);
        printf("%s %d %d\n", kind->name, short_count, wrong_count);
    }
    return 0;
}
