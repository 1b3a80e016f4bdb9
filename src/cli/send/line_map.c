/*
 * line_map.c: COPY's line numbers and the input's drift apart at each row that is left out or spans
 * lines.  The map has a step for each such row.  An input can have any number, so all but the
 * latest steps go to a scratch file.
 */
#include "cli/send/line_map.h"

#include "cli/common/atomic_file.h"
#include "cli/common/text.h"

#include <unistd.h>

#define BYTES_IN_MEMORY ((size_t) 4 << 20)

/* From this line of the COPY on, adding the shift (modulo 2^64) gives the line of the input. */
typedef struct step
{
    uint64_t copy_line;
    uint64_t shift;
} step;

void
haul_line_map_reset(haul_line_map *map, uint64_t header_lines)
{
    if (map->file != 0)
        close(map->file);
    map->steps.length = 0;
    *map = (haul_line_map){.copy_line = header_lines, .steps = map->steps};
}

void
haul_line_map_free(haul_line_map *map)
{
    haul_line_map_reset(map, 0);
    haul_buffer_free(&map->steps);
}

void
haul_line_map_step(haul_line_map *map, uint64_t shift)
{
    step next = {map->copy_line, shift};

    if (map->steps.length >= BYTES_IN_MEMORY)
    {
        if (map->file == 0)
            map->file = haul_scratch_file();
        haul_write_all(map->file, map->steps.data, map->steps.length, "a temporary file");
        map->steps_in_file += map->steps.length / sizeof(step);
        map->steps.length = 0;
    }
    haul_put(&map->steps, (const char *) &next, sizeof(next));
    map->shift = shift;
}

/* Fetches a step from the scratch file or from memory. */
static step
step_at(const haul_line_map *map, uint64_t index)
{
    step found;

    if (index >= map->steps_in_file)
        return ((const step *) map->steps.data)[index - map->steps_in_file];
    if (pread(map->file, &found, sizeof(found), (off_t) (index * sizeof(found))) != sizeof(found))
        haul_throw_errno("could not read a temporary file");
    return found;
}

uint64_t
haul_line_map_find(const haul_line_map *map, uint64_t copy_line)
{
    uint64_t low = 0;
    uint64_t high = map->steps_in_file + map->steps.length / sizeof(step);

    while (low < high)
    {
        uint64_t middle = low + (high - low) / 2;

        if (step_at(map, middle).copy_line <= copy_line)
            low = middle + 1;
        else
            high = middle;
    }
    return low == 0 || copy_line > map->copy_line ? 0 : copy_line + step_at(map, low - 1).shift;
}
