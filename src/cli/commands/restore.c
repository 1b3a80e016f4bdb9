/*
 * restore.c: "pg_haul restore", which takes the place of pg_restore and ANALYZE.
 */
#include "cli/commands/commands.h"
#include "cli/net/url.h"
#include "cli/restore/restore.h"

#include <unistd.h>

haul_exit
haul_restore_command(int argc, char **argv)
{
    haul_restore_options options = {.jobs = 1};
    const haul_flag_group groups[] = {{"Restoring", haul_restore_flags, &options},
                                      {"Connection", haul_login_flags, &options.login},
                                      {0}};
    const haul_usage usage = {
        .synopsis = "restore ARCHIVE -d DATABASE [OPTION]...",
        .about = "Restores one of pg_dump's custom or directory archives, and analyzes the tables.",
        .groups = groups,
        .examples = "  pg_haul restore shop.dump -d shop -j 4\n"
                    "  pg_haul restore shop.dump -d shop --clean --if-exists --no-owner\n"
                    "  pg_haul restore shop.dump -d shop -j 4 --resume\n"};
    haul_strings archives = haul_parse_flags(&usage, argc, argv);

    if (archives.count != 1)
        haul_throw_usage("name one archive");
    if (haul_is_remote_name(archives.items[0]) && access(archives.items[0], F_OK) != 0)
        haul_throw(HAUL_EXIT_FAILED, "could not open %s: an archive must be on this machine",
                   haul_public_name(archives.items[0]));
    haul_restore_check_options(&options);
    haul_restore(&(haul_restore_task){
        .command = "restore", .archive = archives.items[0], .options = &options});
    return HAUL_EXIT_OK;
}
