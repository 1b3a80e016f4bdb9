/*
 * commands.h: the commands that main.c lists.
 *
 * This folder is the top layer: it parses options, puts the lower layers to work, and prints a
 * summary.  Each command is one file or one folder: load/ (start at load.h), dump/, sniff.c and
 * pgbench/.  A command gets its own name as argv[0], and returns the exit status.  A failure does
 * not return (see common/failure.h).
 */
#ifndef HAUL_COMMANDS_COMMANDS_H
#define HAUL_COMMANDS_COMMANDS_H

#include "cli/common/failure.h"

haul_exit haul_load_command(int argc, char **argv);
haul_exit haul_dump_command(int argc, char **argv);
haul_exit haul_restore_command(int argc, char **argv);
haul_exit haul_clone_command(int argc, char **argv);
haul_exit haul_sniff_command(int argc, char **argv);
haul_exit haul_pgbench_command(int argc, char **argv);

#endif
