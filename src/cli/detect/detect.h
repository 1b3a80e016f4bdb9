/*
 * detect.h: finds out how a file is to be read, and an overview of detect/.
 *
 * Detection fills in a haul_file_profile (input/file_profile.h), from which the file's row reader
 * is built.  All of it runs on the main thread, before the first row is loaded, and what it needs
 * only meanwhile is in a haul_detector (detector.h).  detect.c runs the steps (steps.h) in order:
 *
 *     recall.c       the recorded options, if this is a file of rejects
 *     recognise.c    compression and format, and with encoding.c the character encoding
 *     layout.c       for a delimited file: its dialect (delimiter.c, backslash.c) and its header
 *     match.c        which column each field fills; keys.c for JSON Lines
 *     bind.c         what each field's column makes of its cells
 *     scan_values.c  reads rows, and gathers the evidence of each field
 *     resolve.c      chooses date orders and decimal marks from that evidence
 *     summary.c      words the result
 *
 * Only recognise.c and the steps for a dialect look at bytes.  title.c and header.c judge a grid of
 * cells (cell_grid.h), and scan_values.c takes batches of cells from a row reader.
 *
 * The hazard is a wrong guess that loses or changes data in silence.  So a step decides without a
 * word only on clear evidence.  On weak evidence it decides and records a warning with
 * haul_guess(), and where two readings are equally good it throws, naming the option that would
 * settle it.
 */
#ifndef HAUL_DETECT_DETECT_H
#define HAUL_DETECT_DETECT_H

#include "cli/input/file_place.h"
#include "cli/input/file_options.h"
#include "cli/input/row_reader.h"

/*
 * Opens a file, or standard input for "-", to be loaded into the target's columns; or throws. The
 * path, the options and the target's arrays must outlast the reader. If the start of the file
 * leaves a date order or a decimal mark open, this reads on until some value decides.  The caller
 * closes the reader with haul_row_reader_close().
 */
haul_row_reader *haul_open_file(const char *path, const haul_file_options *options,
                                const haul_column_list *target);

/* If a local file holds rejected rows of KEY=VALUE folders, sets *place to those folders. */
void haul_recall_folders(haul_arena *arena, const char *path, haul_file_place *place);

/* iconv's name for the value of --encoding, which may be PostgreSQL's; NULL if there is none. */
const char *haul_iconv_name(const char *given, haul_arena *arena);

/* ---- The two ends of haul_open_file(), for schema/, which has its own steps between them ---- */

struct haul_detector;

/*
 * Opens a file, and takes the steps up to its layout.  target is NULL if there is no table yet.
 * The detector is remembered as a resource.
 */
struct haul_detector *haul_detection_begin(const char *path, const haul_file_options *options,
                                           const haul_column_list *target);

/*
 * Completes the profile of a file after haul_bind(), and builds the reader; or throws.  The reader
 * takes over the file and the profile, and the detector is freed.  The caller closes the reader.
 */
haul_row_reader *haul_detection_finish(struct haul_detector *detector);

#endif
