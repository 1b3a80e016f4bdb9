/*
 * progress.c: one line with the share done, the rows, the rate and the time left.
 */
#include "cli/progress.h"

#include "cli/message.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1
#define BAR_WIDTH 20
#define USUAL_COLUMNS 80

static const char *bar_label; /* NULL while there is no bar */
static double started;
static double drawn_at;
static atomic_bool visible;

double
haul_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

void
haul_progress_start(const char *label)
{
    bar_label = !haul_quiet && isatty(STDERR_FILENO) ? label : NULL;
    started = haul_now();
    drawn_at = 0;
}

/* A line that wraps could not be redrawn. */
static int
usable_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;

    return (known ? size.ws_col : USUAL_COLUMNS) - 1;
}

void
haul_progress_update(uint64_t rows, uint64_t bytes, double fraction)
{
    char bar[64] = "";
    char left[32] = "";
    char line[256];
    double elapsed;

    if (bar_label == NULL || haul_now() - drawn_at < REDRAW_SECONDS)
        return;
    drawn_at = haul_now();
    elapsed = drawn_at - started + 1e-6;
    if (fraction > 0)
    {
        double share = fraction < 1 ? fraction : 1;
        long seconds = (long) (elapsed * (1 - share) / share + 0.5);

        (void) snprintf(bar, sizeof(bar), "[%-*.*s] %3d%%  ", BAR_WIDTH, (int) (share * BAR_WIDTH),
                        "====================", (int) (share * 100));
        (void) snprintf(left, sizeof(left), "  %ld:%02ld left", seconds / 60, seconds % 60);
    }
    (void) snprintf(line, sizeof(line), "%s%" PRIu64 " rows  %.0f MB/s%s  %s", bar, rows,
                    (double) bytes / 1e6 / elapsed, left, bar_label);
    (void) fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
    visible = true;
}

void
haul_progress_phase(const char *phase)
{
    if (bar_label == NULL)
        return;
    (void) fprintf(stderr, "\r%.*s\033[K", usable_columns(), phase);
    visible = true;
}

void
haul_progress_stop(void)
{
    haul_progress_erase();
    bar_label = NULL;
}

void
haul_progress_erase(void)
{
    if (atomic_exchange(&visible, false))
        (void) fputs("\r\033[K", stderr);
}
