/*
 * detect.h: opens a file for a load.
 */
#ifndef HAUL_DETECT_DETECT_H
#define HAUL_DETECT_DETECT_H

#include "cli/input/file_options.h"
#include "cli/input/row_reader.h"

/*
 * Opens a file, or standard input for "-", to be loaded into the target's columns; or throws.  The
 * path, the options and the target's arrays must outlast the reader.
 */
haul_row_reader *haul_open_file(const char *path, const haul_file_options *options,
                                const haul_column_list *target);

#endif
