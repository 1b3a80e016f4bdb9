/*
 * progress.c: one line with the phase, the share done, the rows, the rate and the time left.
 *
 * The main thread may sit in one statement for minutes, so a separate thread then redraws the line,
 * and asks whether the statement is waiting for a lock. "The lock" below is that of stderr, which
 * guards the state. "The measure" is the usual form of the line, with the bar, the rows and the
 * rate.
 */
#include "cli/common/progress.h"

#include "cli/common/message.h"
#include "core/pipeline/pipeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1
#define STILL_SECONDS 1 /* without a change, after which the command stands still */
#define BAR_WIDTH 20

static struct
{
    const char *label;            /* NULL while there is no line */
    _Atomic bool is_about_all;    /* see haul_progress_start_all(); may be read without the lock */
    const char *_Atomic activity; /* or NULL; may be set without the lock */
    const char *phase;            /* shown in place of the measure; or NULL */
    uint64_t rows, bytes;
    double fraction; /* the share done, or negative */
    char wait[256];  /* if not "", shown in place of phase and measure */

    double started, drawn_at;
    _Atomic double changed_at;                      /* may be read without the lock */
    void (*describe_wait)(char *text, size_t size); /* or NULL before the thread starts */
} line;

double
haul_now(void)
{
    return (double) haul_nanoseconds() / 1e9;
}

bool
haul_progress_is_wanted(void)
{
    return !haul_quiet && isatty(STDERR_FILENO);
}

/* Writes the line for work that is measured.  The microsecond keeps the rate finite. */
static void
format_measure(char *text, size_t size)
{
    double elapsed = haul_now() - line.started + 1e-6;
    const char *activity = line.activity;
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
                    activity != NULL ? activity : "", activity != NULL ? "  " : "", bar, line.rows,
                    (double) line.bytes / 1e6 / elapsed, left, line.label);
}

/* Shows the wait, the phase or the measure: the first that there is.  Needs the lock. */
static void
draw(void)
{
    long still = (long) (haul_now() - line.changed_at);
    const char *phase = line.phase != NULL ? line.phase : line.activity;
    char text[512] = "";

    if (line.wait[0] != '\0')
        (void) snprintf(text, sizeof(text), "%s%s%s  %ld:%02ld", phase != NULL ? phase : "",
                        phase != NULL ? ": " : "", line.wait, still / 60, still % 60);
    else if (line.label != NULL && line.phase != NULL)
        (void) snprintf(text, sizeof(text), "%s  %ld:%02ld  %s", line.phase, still / 60, still % 60,
                        line.label);
    else if (line.label != NULL)
        format_measure(text, sizeof(text));
    haul_show_status(text[0] != '\0' ? text : NULL);
    line.drawn_at = haul_now();
}

/* Notes that the command has moved on, so that any wait is over.  Needs the lock. */
static void
note_change(void)
{
    line.changed_at = haul_now();
    line.wait[0] = '\0';
}

/* The thread's loop.  An answer about a wait is dropped if the command has moved on meanwhile. */
static void *
redraw_while_still(void *unused)
{
    for (;;)
    {
        double since = line.changed_at;
        char wait[sizeof(line.wait)];

        sleep(STILL_SECONDS);
        if (line.changed_at != since)
            continue;
        line.describe_wait(wait, sizeof(wait));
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
haul_progress_show_waits(void (*describe)(char *text, size_t size))
{
    pthread_t thread;

    flockfile(stderr);
    note_change();
    if (line.describe_wait == NULL && haul_thread_start(&thread, redraw_while_still, NULL))
        line.describe_wait = describe;
    funlockfile(stderr);
}

void
haul_progress_start(const char *label)
{
    if (line.is_about_all)
        return;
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
haul_progress_start_all(const char *label)
{
    haul_progress_start(label);
    line.is_about_all = true;
}

void
haul_progress_update(uint64_t rows, uint64_t bytes, double fraction)
{
    if (!line.is_about_all)
        haul_progress_update_all(rows, bytes, fraction);
}

void
haul_progress_update_all(uint64_t rows, uint64_t bytes, double fraction)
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
    line.activity = activity;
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
    haul_progress_start(NULL);
    haul_progress_erase();
}

void
haul_progress_stop_all(void)
{
    line.is_about_all = false;
    haul_progress_stop();
}

void
haul_progress_erase(void)
{
    flockfile(stderr);
    haul_show_status(NULL);
    note_change();
    funlockfile(stderr);
}
