/*
 * clone.c: the options of "pg_haul clone".  The work is done in the folder clone/.
 */
#include "cli/clone/clone.h"
#include "cli/commands/commands.h"

#define FIELD(name) offsetof(haul_clone_options, name)
static const haul_flag source_flags[] = {
    {"from", 0, HAUL_FLAG_TEXT, FIELD(from), "CONNINFO", "the database to copy"},
    {"snapshot", 0, HAUL_FLAG_TEXT, FIELD(snapshot), "NAME",
     "read it as of an exported snapshot, such as a replication slot's"},
    {"verify", 0, HAUL_FLAG_SWITCH, FIELD(verify), NULL,
     "compare a hash of each table on both sides"},
    {0}};

static void
run_clone(void *options)
{
    haul_clone(options);
}

haul_exit
haul_clone_command(int argc, char **argv)
{
    haul_clone_options options = {.restore.jobs = 1};
    haul_failure failure = {0};
    const haul_flag_group groups[] = {{"Source", source_flags, &options},
                                      {"Target", haul_login_flags, &options.restore.login},
                                      {"Options", haul_restore_flags, &options.restore},
                                      {0}};
    const haul_usage usage = {
        "clone --from CONNINFO -d DB [OPTION]...",
        "Copies a whole database, as of one moment, into another that exists and is empty.", groups,
        "  pg_haul clone --from 'host=old dbname=shop' -d shop -j 4\n"
        "  pg_haul clone --from shop -d shop_copy --verify --resume\n"};

    if (haul_parse_flags(&usage, argc, argv).count > 0 || options.from == NULL)
        haul_throw_usage("name the source with --from, and the target with -d");
    haul_restore_check_options(&options.restore);
    if (!haul_try(run_clone, &options, &failure))
        haul_exit_with_failure(&failure);
    return HAUL_EXIT_OK;
}
