/*
 * message.c: notices, warnings and the status line.  Nothing here throws, since a failure is
 * printed through it.
 */
#include "cli/common/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_TERMINAL_COLUMNS 80

bool haul_quiet;
_Thread_local bool haul_messages_are_repeats;
bool haul_json_wanted;
bool haul_stdout_is_data;
bool haul_warnings_are_fatal;
_Atomic uint64_t haul_warning_count;
char *_Atomic haul_warning_texts[HAUL_KEPT_WARNINGS + 1];

static bool status_is_visible;

/* Replaces control characters with '?'.  Messages quote files, which must not steer a terminal. */
static void
mask_controls(char *text, const char *allowed)
{
    for (char *at = text; *at != '\0'; at++)
        if (((unsigned char) *at < ' ' && strchr(allowed, *at) == NULL) || *at == '\x7f')
            *at = '?';
}

/* How wide the status line may be.  A line that wraps could not be redrawn. */
static int
usable_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;

    return (known ? size.ws_col : USUAL_TERMINAL_COLUMNS) - 1;
}

/* "\r" returns to the start of the line, and "\033[K" clears the rest of it. */
void
haul_show_status(char *text)
{
    flockfile(stderr);
    if (text != NULL)
    {
        mask_controls(text, "");
        (void) fprintf(stderr, "\r%.*s\033[K", usable_columns(), text);
    }
    else if (status_is_visible)
        (void) fputs("\r\033[K", stderr);
    status_is_visible = text != NULL;
    funlockfile(stderr);
}

void
haul_print_message(const char *prefix, char *text)
{
    mask_controls(text, "\n\t");
    flockfile(stderr);
    haul_show_status(NULL);
    (void) fprintf(stderr, "pg_haul: %s%s\n", prefix, text);
    funlockfile(stderr);
}

void
haul_message(haul_message_level level, const char *format, ...)
{
    bool is_warning = level == HAUL_MESSAGE_WARNING;
    char text[HAUL_MESSAGE_BYTES];
    va_list arguments;

    if (haul_messages_are_repeats || (level == HAUL_MESSAGE_NOTICE && haul_quiet))
        return;
    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    flockfile(stderr);
    haul_print_message(is_warning ? "warning: " : "", text);
    if (is_warning && haul_warning_count++ < HAUL_KEPT_WARNINGS)
        haul_warning_texts[haul_warning_count - 1] = strdup(text);
    funlockfile(stderr);
}
