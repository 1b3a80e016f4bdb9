/*
 * main.c: pg_haul_arrow, the process in which Apache Arrow's library runs for one COPY.
 *
 *     pg_haul_arrow VERSION read parquet|arrow [SIZE]
 *     pg_haul_arrow VERSION write parquet|file|stream CODEC ROWS
 *
 * The plug-in starts the program with the descriptors of protocol.h.  The program is never told a
 * path, and before it looks at any input it lowers its limit of open files to zero, so that it can
 * open none.  With a SIZE it has no descriptor for its input, and asks the plug-in for ranges.
 */
#include "program.h"

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Makes this process, not the server, the one to be killed if a file makes Arrow exhaust memory. */
static void
raise_oom_score(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "w");

    if (score == NULL)
        return;
    (void) fputs("1000", score);
    (void) fclose(score);
}

/*
 * Closes inherited descriptors.  Not every C library lets the plug-in do that as it spawns the
 * program.
 */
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
 * Makes Arrow use malloc, and malloc keep what is freed.  Batches come and go at much the same
 * size, and by default their memory would go back to the system in between, to be cleared again.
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

/*
 * Closes every descriptor above those of protocol.h.  Then sets RLIMIT_NOFILE to 0, so that nothing
 * can be opened.  The process also dies with its parent, and leaves no core file with the user's
 * data.
 */
static void
drop_privileges(bool has_input)
{
    const struct rlimit none = {0, 0};

    close_descriptors_from(PROGRAM_INPUT + has_input);
    raise_oom_score();
    shim_prepare();
    if (chdir("/") != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || setrlimit(RLIMIT_CORE, &none) != 0 ||
        setrlimit(RLIMIT_NOFILE, &none) != 0)
        program_fail("the helper process could not give up its privileges");
}

int
main(int argc, char **argv)
{
    bool reads = (argc == 4 || argc == 5) && strcmp(argv[2], "read") == 0;
    bool writes = argc == 6 && strcmp(argv[2], "write") == 0;

    if (fcntl(PROGRAM_SOCKET, F_GETFD) < 0)
    {
        (void) fputs("pg_haul's Parquet and Arrow formats run this program themselves.\n", stderr);
        return EXIT_FAILURE;
    }
    if (!(reads || writes) || strcmp(argv[1], ARROW_PROTOCOL_VERSION) != 0)
        program_fail("pg_haul_arrow belongs to another release of pg_haul");
    keep_freed_memory();
    drop_privileges(/* has_input = */ reads && argc == 4);
    if (reads && argc == 5)
        shim_use_ranges(strtoll(argv[4], NULL, 10));
    if (reads)
        program_read(strcmp(argv[3], "parquet") == 0);
    else
        program_write(&(shim_output){argv[3], argv[4], strtoll(argv[5], NULL, 10)});
    program_send(MESSAGE_END, NULL, 0);
    _exit(EXIT_SUCCESS);
}
