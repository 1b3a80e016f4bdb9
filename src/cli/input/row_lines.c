/*
 * row_lines.c: keeps the lines of rows as runs of evenly spaced rows.
 *
 * Most files make one run.  One whose rows differ in height makes many, and all but the latest
 * block of those wait in a temporary file, so that memory stays bounded.
 */
#include "cli/input/row_lines.h"

#include "cli/common/atomic_file.h"
#include "cli/common/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK_RUNS 65536

/* From `row` on, which is on `line`, each row begins `step` lines after the one before. */
typedef struct row_run
{
    uint64_t row, line, step;
} row_run;

struct haul_row_lines
{
    int users;
    _Atomic uint64_t last_row;

    pthread_mutex_t mutex; /* held to read the fields below, except by the thread that notes */
    int spill;             /* the temporary file, or -1 */
    size_t spilled;        /* how many runs it has */
    haul_buffer block;     /* the runs after those */
};

haul_row_lines *
haul_row_lines_create(void)
{
    haul_row_lines *lines = haul_alloc(1, sizeof(*lines));

    lines->users = 1;
    lines->spill = -1;
    pthread_mutex_init(&lines->mutex, NULL);
    return lines;
}

haul_row_lines *
haul_row_lines_share(haul_row_lines *lines)
{
    if (lines != NULL)
        lines->users++;
    return lines;
}

void
haul_row_lines_release(haul_row_lines *lines)
{
    if (lines == NULL || --lines->users > 0)
        return;
    if (lines->spill >= 0)
        (void) close(lines->spill);
    pthread_mutex_destroy(&lines->mutex);
    haul_buffer_free(&lines->block);
    free(lines);
}

static size_t
block_runs(const haul_row_lines *lines)
{
    return lines->block.length / sizeof(row_run);
}

/* Starts a new run, after moving a full block to the temporary file. */
static void
add_run(haul_row_lines *lines, row_run run)
{
    bool is_full = block_runs(lines) == BLOCK_RUNS;
    bool added;

    if (is_full && lines->spill < 0)
        lines->spill = haul_scratch_file();
    if (is_full)
        haul_write_all(lines->spill, lines->block.data, lines->block.length,
                       "a temporary list of the rows' lines");
    pthread_mutex_lock(&lines->mutex);
    if (is_full)
    {
        lines->spilled += BLOCK_RUNS;
        lines->block.length = 0;
    }
    added = haul_buffer_append(&lines->block, (const char *) &run, sizeof(run));
    pthread_mutex_unlock(&lines->mutex);
    if (!added)
        haul_need(NULL);
}

void
haul_row_lines_note(haul_row_lines *lines, uint64_t row, uint64_t line)
{
    row_run *last =
        block_runs(lines) > 0 ? (row_run *) lines->block.data + block_runs(lines) - 1 : NULL;

    if (last != NULL && row == last->row + 1 && row > lines->last_row)
    {
        pthread_mutex_lock(&lines->mutex);
        last->step = line - last->line;
        pthread_mutex_unlock(&lines->mutex);
    }
    else if (last == NULL || line != last->line + (row - last->row) * last->step)
        add_run(lines, (row_run){row, line, 1});
    lines->last_row = row;
}

/* The run of that index.  One that cannot be read back is zeroed, which leaves the line unknown. */
static row_run
run_at(const haul_row_lines *lines, size_t index)
{
    row_run run;

    if (index >= lines->spilled)
        return ((const row_run *) lines->block.data)[index - lines->spilled];
    if (pread(lines->spill, &run, sizeof(run), (off_t) (index * sizeof(run))) != sizeof(run))
        return (row_run){0};
    return run;
}

/* The line of a row that has been noted, by the last run that starts at or before the row. */
static uint64_t
line_of(const haul_row_lines *lines, uint64_t row)
{
    size_t low = 0;
    size_t high = lines->spilled + block_runs(lines);
    row_run run;

    /* Most questions are about recent rows. */
    if (run_at(lines, lines->spilled).row <= row)
        low = lines->spilled;
    while (low + 1 < high)
    {
        size_t middle = low + (high - low) / 2;

        if (run_at(lines, middle).row <= row)
            low = middle;
        else
            high = middle;
    }
    run = run_at(lines, low);
    return run.line + (row - run.row) * run.step;
}

haul_row_place
haul_row_lines_find(haul_row_lines *lines, uint64_t row)
{
    haul_row_place place = {row};
    uint64_t last;

    if (lines == NULL)
        return place;
    last = lines->last_row;
    if ((row = haul_min(row, last)) == 0)
        return (haul_row_place){0};
    pthread_mutex_lock(&lines->mutex);
    place.line = line_of(lines, row);
    place.is_shared = (row > 1 && line_of(lines, row - 1) == place.line) ||
                      (row < last && line_of(lines, row + 1) == place.line);
    pthread_mutex_unlock(&lines->mutex);
    return place;
}
