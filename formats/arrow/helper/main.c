/*
 * main.c: pg_haul_arrow, the process in which Apache Arrow's library runs for one COPY.
 *
 *     pg_haul_arrow VERSION read parquet|arrow
 *     pg_haul_arrow VERSION write parquet|file|stream CODEC ROWS
 *
 * The plug-in starts it with the descriptors of wire.h.  It is never told a path, and gives up the
 * means to open one before it looks at any input.
 */
#include "helper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* If the plug-in has gone there is nobody to tell. */
static void
send_all(const char *data, size_t length)
{
    while (length > 0)
    {
        ssize_t sent = send(WIRE_SOCKET, data, length, MSG_NOSIGNAL);

        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            _exit(EXIT_FAILURE);
        data += sent;
        length -= (size_t) sent;
    }
}

static void
receive_all(char *data, size_t length)
{
    while (length > 0)
    {
        ssize_t got = recv(WIRE_SOCKET, data, length, MSG_WAITALL);

        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            _exit(EXIT_FAILURE);
        data += got;
        length -= (size_t) got;
    }
}

void
helper_send(wire_word word, const void *data, size_t length)
{
    wire_header header = {word, (uint32_t) length};

    send_all((const char *) &header, sizeof(header));
    send_all(data, length);
}

wire_word
helper_receive(wire_bytes *into)
{
    wire_header header;

    receive_all((char *) &header, sizeof(header));
    into->length = 0;
    if (wire_extend(into, header.length) == NULL)
        helper_fail("out of memory");
    receive_all(into->data, into->length);
    return (wire_word) header.word;
}

void
helper_fail(const char *message)
{
    helper_send(WIRE_ERROR, message, strlen(message));
    _exit(EXIT_FAILURE);
}

void *
helper_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (memory == NULL)
        helper_fail("out of memory");
    return memory;
}

/* If a file makes Arrow exhaust the machine's memory, this process is the one to be killed. */
static void
volunteer_for_oom_killer(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "w");

    if (score == NULL)
        return;
    (void) fputs("1000", score);
    (void) fclose(score);
}

/* Not every C library lets the plug-in do this as it spawns us. */
static void
close_descriptors_from(int first)
{
    DIR *open_files = opendir("/proc/self/fd");
    const struct dirent *entry;

    if (open_files == NULL)
        return;
    while ((entry = readdir(open_files)) != NULL)
    {
        int number = (int) strtol(entry->d_name, NULL, 10);

        if (number >= first && number != dirfd(open_files))
            close(number);
    }
    closedir(open_files);
}

/*
 * Batches come and go at much the same size.  Arrow's own allocator, and malloc as it comes, give
 * their memory back to the system in between, and then wait for it to be cleared again.
 */
static void
keep_freed_memory(void)
{
    (void) setenv("ARROW_DEFAULT_MEMORY_POOL", "system", true);
#ifdef M_TRIM_THRESHOLD
    (void) mallopt(M_MMAP_THRESHOLD, 8 << 20);
    (void) mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

static void
confine(bool reads)
{
    const struct rlimit none = {0, 0};

    close_descriptors_from(WIRE_INPUT + reads);
    volunteer_for_oom_killer();
    shim_prepare();
    if (chdir("/") != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || setrlimit(RLIMIT_CORE, &none) != 0 ||
        setrlimit(RLIMIT_NOFILE, &none) != 0)
        helper_fail("the helper process could not give up its privileges");
}

int
main(int argc, char **argv)
{
    bool reads = argc == 4 && strcmp(argv[2], "read") == 0;
    bool writes = argc == 6 && strcmp(argv[2], "write") == 0;

    if (fcntl(WIRE_SOCKET, F_GETFD) < 0)
    {
        (void) fputs("pg_haul's Parquet and Arrow formats run this program themselves.\n", stderr);
        return EXIT_FAILURE;
    }
    if (!(reads || writes) || strcmp(argv[1], WIRE_VERSION) != 0)
        helper_fail("pg_haul_arrow belongs to another release of pg_haul");
    keep_freed_memory();
    confine(reads);
    if (reads)
        helper_read(strcmp(argv[3], "parquet") == 0);
    else
        helper_write(&(shim_output){argv[3], argv[4], strtoll(argv[5], NULL, 10)});
    helper_send(WIRE_END, NULL, 0);
    _exit(EXIT_SUCCESS);
}
