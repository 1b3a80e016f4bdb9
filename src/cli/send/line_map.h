/*
 * line_map.h: from the lines that a COPY statement counts to the lines of the input.
 */
#ifndef HAUL_SEND_LINE_MAP_H
#define HAUL_SEND_LINE_MAP_H

#include "core/base.h"

/* Zeroed, it is empty. */
typedef struct haul_line_map
{
    uint64_t copy_line; /* how many lines the statement has been given */
    uint64_t shift;     /* the last row's file line less its COPY line */
    haul_buffer steps;  /* where the shift changes; the latest step is always here */
    int file;           /* a scratch file for older steps, once there are many; or 0 */
    uint64_t steps_in_file;
} haul_line_map;

/* Empties the map for a statement whose rows come after that many lines. */
void haul_line_map_reset(haul_line_map *map, uint64_t header_lines);
void haul_line_map_free(haul_line_map *map);

/* Notes that the shift changes at the latest row.  For haul_line_map_add(). */
void haul_line_map_step(haul_line_map *map, uint64_t shift);

/* Notes a row that begins at file_line and takes copy_lines.  COPY names it by its last line. */
haul_inline void
haul_line_map_add(haul_line_map *map, uint64_t file_line, uint32_t copy_lines)
{
    map->copy_line += copy_lines;
    if (haul_unlikely(file_line - map->copy_line != map->shift || map->steps.length == 0))
        haul_line_map_step(map, file_line - map->copy_line);
}

/* Where the row begins that COPY names by that line; 0 if there is no such row. */
uint64_t haul_line_map_find(const haul_line_map *map, uint64_t copy_line);

#endif
