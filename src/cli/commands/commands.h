/*
 * commands.h: the commands that main.c lists.  argv[0] is the command's name.
 */
#ifndef HAUL_COMMANDS_H
#define HAUL_COMMANDS_H

#include "cli/common/message.h"

haul_exit haul_load_command(int argc, char **argv);
haul_exit haul_dump_command(int argc, char **argv);
haul_exit haul_sniff_command(int argc, char **argv);
haul_exit haul_pgbench_command(int argc, char **argv);

#endif
