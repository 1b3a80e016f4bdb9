/*
 * summary.h: what a finished load prints on standard output.
 */
#ifndef HAUL_SUMMARY_H
#define HAUL_SUMMARY_H

#include "cli/commands/load/load.h"

/* files_loaded and files_known: how many were read, and passed over as loaded before. */
void haul_print_summary(const haul_load *load, size_t files_loaded, size_t files_known,
                        double seconds);

#endif
