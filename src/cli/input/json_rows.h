/*
 * json_rows.h: makes JSON Lines of JSON whose rows do not end in line feeds.
 */
#ifndef HAUL_INPUT_JSON_ROWS_H
#define HAUL_INPUT_JSON_ROWS_H

#include "cli/input/row_lines.h"
#include "core/io/source.h"

/* The room for the path of an array within an object, such as "data.items". */
#define HAUL_JSON_PATH_BYTES 256

/*
 * A source with a line for each element of a JSON array.  With a `path`, the text is one or more
 * objects, and each has the array there.  Notes in `lines` where each element begins.  The source
 * fails if the text around the elements is malformed or cut short, and the latest row in `lines`
 * then has the line of the fault.
 */
haul_source *haul_json_array_rows(haul_source *text, const char *path, haul_row_lines *lines);

/*
 * Finds the first array of objects within the object that a text starts with, and sets its path.
 * The text may be cut anywhere.
 */
bool haul_json_find_array(const char *data, size_t length, char path[HAUL_JSON_PATH_BYTES]);

/* A source in which each line ends in a line feed, whether it had CR, LF or both. */
haul_source *haul_json_lines_of_cr(haul_source *text);

#endif
