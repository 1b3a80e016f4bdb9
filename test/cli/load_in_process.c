/*
 * load_in_process.c: runs several loads in one process, for test_load_in_process.py.
 *
 * The arguments are those of "pg_haul load", each set starting with the word "load".  For each load
 * this prints a JSON object with its outcome, and with what the process holds after it.
 */
#include "cli/commands/load/load.h"
#include "cli/common/interrupt.h"
#include "cli/common/json.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

static int64_t
count_entries(const char *path)
{
    DIR *folder = haul_need(opendir(path));
    int64_t count = 0;

    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void
print_state(const haul_failure *failure, uint64_t loaded)
{
    haul_json json = haul_json_begin(stdout);
    struct mallinfo2 memory = mallinfo2();

    /* A thread that has been joined can stay listed for a moment. */
    for (int tries = 0; tries < 100 && count_entries("/proc/self/task") > 1; tries++)
        usleep(1000);
    haul_json_integer(&json, "exit_code", failure->status);
    haul_json_string(&json, "error", failure->message);
    haul_json_integer(&json, "loaded", (int64_t) loaded);
    haul_json_integer(&json, "threads", count_entries("/proc/self/task"));
    haul_json_integer(&json, "descriptors", count_entries("/proc/self/fd"));
    haul_json_integer(&json, "bytes", (int64_t) (memory.uordblks + memory.hblkhd));
    haul_json_end(&json);
}

int
main(int argc, char **argv)
{
    haul_interrupt_install();
    print_state(&(haul_failure){0}, 0);
    for (int start = 1, end; start < argc; start = end)
    {
        haul_load_options options;
        haul_login login = {0};
        haul_load_result result;
        haul_failure failure = {0};
        bool loaded;

        for (end = start + 1; end < argc && strcmp(argv[end], "load") != 0;)
            end++;
        optind = 0;
        haul_load_options_parse(&options, &login, end - start, argv + start);
        loaded = haul_load_table(&options, &login, &result, &failure);
        print_state(&failure, loaded ? result.rows.loaded : 0);
    }
    return 0;
}
