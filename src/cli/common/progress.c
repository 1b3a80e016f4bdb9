/*
 * progress.c: one line with the phase, the share done, the rows, the rate and the time left.
 *
 * The main thread may sit in one statement for minutes, so a thread of its own redraws the line
 * then, and asks whether that is for a lock.  The lock of stderr guards the state.
 */
#include "cli/common/progress.h"

#include "cli/db/lock_waits.h"
#include "cli/common/message.h"
#include "core/pipeline/pipeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1
#define STILL_SECONDS 1
#define BAR_WIDTH 20
#define USUAL_COLUMNS 80

static struct
{
    const char *label;    /* NULL while there is no line */
    const char *activity; /* or NULL */
    const char *phase;    /* shown in place of the measure; or NULL */
    uint64_t rows, bytes;
    double fraction;
    char wait[256]; /* shown in place of both, unless it is empty */

    double started, changed_at, drawn_at;
    bool visible;
} line;

double
haul_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

bool
haul_progress_is_wanted(void)
{
    return !haul_quiet && isatty(STDERR_FILENO);
}

/* A line that wraps could not be redrawn. */
static int
usable_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;

    return (known ? size.ws_col : USUAL_COLUMNS) - 1;
}

static void
word_measure(char *text, size_t size)
{
    double elapsed = haul_now() - line.started + 1e-6;
    char bar[64] = "";
    char left[32] = "";

    if (line.fraction > 0)
    {
        double share = line.fraction < 1 ? line.fraction : 1;
        long seconds = (long) (elapsed * (1 - share) / share + 0.5);

        (void) snprintf(bar, sizeof(bar), "[%-*.*s] %3d%%  ", BAR_WIDTH, (int) (share * BAR_WIDTH),
                        "====================", (int) (share * 100));
        (void) snprintf(left, sizeof(left), "  %ld:%02ld left", seconds / 60, seconds % 60);
    }
    (void) snprintf(text, size, "%s%s%s%" PRIu64 " rows  %.0f MB/s%s  %s",
                    line.activity != NULL ? line.activity : "", line.activity != NULL ? "  " : "",
                    bar, line.rows, (double) line.bytes / 1e6 / elapsed, left, line.label);
}

static void
draw(void)
{
    long still = (long) (haul_now() - line.changed_at);
    const char *phase = line.phase != NULL ? line.phase : line.activity;
    char text[512];

    if (line.wait[0] != '\0')
        (void) snprintf(text, sizeof(text), "%s%s%s  %ld:%02ld", phase != NULL ? phase : "",
                        phase != NULL ? ": " : "", line.wait, still / 60, still % 60);
    else if (line.label == NULL)
    {
        haul_progress_erase();
        return;
    }
    else if (line.phase != NULL)
        (void) snprintf(text, sizeof(text), "%s  %ld:%02ld  %s", line.phase, still / 60, still % 60,
                        line.label);
    else
        word_measure(text, sizeof(text));
    haul_mask_controls(text, "");
    (void) fprintf(stderr, "\r%.*s\033[K", usable_columns(), text);
    line.drawn_at = haul_now();
    line.visible = true;
}

static void
note_change(void)
{
    line.changed_at = haul_now();
    line.wait[0] = '\0';
}

static double
last_change(void)
{
    double when;

    flockfile(stderr);
    when = line.changed_at;
    funlockfile(stderr);
    return when;
}

static void *
redraw_while_still(void *unused)
{
    for (;;)
    {
        double since = last_change();
        char wait[sizeof(line.wait)];

        sleep(STILL_SECONDS);
        if (last_change() != since)
            continue;
        haul_lock_waits_describe(wait, sizeof(wait));
        flockfile(stderr);
        if (line.changed_at == since)
        {
            memcpy(line.wait, wait, sizeof(wait));
            draw();
        }
        funlockfile(stderr);
    }
    return unused;
}

void
haul_progress_show_waits(void)
{
    static bool running;
    pthread_t thread;

    flockfile(stderr);
    note_change();
    running = running || haul_thread_start(&thread, redraw_while_still, NULL);
    funlockfile(stderr);
}

void
haul_progress_start(const char *label)
{
    flockfile(stderr);
    line.label = haul_progress_is_wanted() ? label : NULL;
    line.activity = line.phase = NULL;
    line.rows = line.bytes = 0;
    line.fraction = -1;
    line.started = haul_now();
    line.drawn_at = 0;
    note_change();
    funlockfile(stderr);
}

void
haul_progress_update(uint64_t rows, uint64_t bytes, double fraction)
{
    flockfile(stderr);
    if (line.label != NULL)
    {
        bool due = line.phase != NULL || haul_now() - line.drawn_at >= REDRAW_SECONDS;

        line.phase = NULL;
        line.rows = rows;
        line.bytes = bytes;
        line.fraction = fraction;
        note_change();
        if (due)
            draw();
    }
    funlockfile(stderr);
}

void
haul_progress_activity(const char *activity)
{
    flockfile(stderr);
    line.activity = activity;
    funlockfile(stderr);
}

void
haul_progress_phase(const char *phase)
{
    flockfile(stderr);
    line.phase = phase;
    note_change();
    draw();
    funlockfile(stderr);
}

void
haul_progress_stop(void)
{
    flockfile(stderr);
    haul_progress_erase();
    line.label = line.activity = line.phase = NULL;
    funlockfile(stderr);
}

void
haul_progress_erase(void)
{
    flockfile(stderr);
    if (line.visible)
    {
        (void) fputs("\r\033[K", stderr);
        note_change();
    }
    line.visible = false;
    funlockfile(stderr);
}
