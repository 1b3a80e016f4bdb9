/*
 * message.c: notices, warnings and fatal errors.  Any thread may die; the first to do so speaks.
 */
#include "cli/common/message.h"

#include "cli/common/interrupt.h"
#include "cli/common/json.h"
#include "cli/common/atomic_file.h"
#include "cli/common/progress.h"
#include "cli/common/warnings.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Messages are built on the stack, so that running out of memory can be reported too. */
#define LONGEST_MESSAGE 8192

bool haul_quiet;
bool haul_json_wanted;
bool haul_warnings_are_fatal;
bool haul_output_is_data;

static const char *epilogue;

void
haul_mask_controls(char *text, const char *allowed)
{
    for (char *at = text; *at != '\0'; at++)
        if (((unsigned char) *at < ' ' && strchr(allowed, *at) == NULL) || *at == '\x7f')
            *at = '?';
}

static void
say(const char *level, char *text)
{
    haul_mask_controls(text, "\n\t");
    flockfile(stderr);
    haul_progress_erase();
    (void) fprintf(stderr, "pg_haul: %s%s\n", level, text);
    funlockfile(stderr);
}

#define FORMAT_ARGUMENTS(text, format)                                                             \
    do                                                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (void) vsnprintf(text, sizeof(text), format, arguments);                                   \
        va_end(arguments);                                                                         \
    } while (0)

void
haul_notice(const char *format, ...)
{
    char text[LONGEST_MESSAGE];

    if (haul_quiet)
        return;
    FORMAT_ARGUMENTS(text, format);
    say("", text);
}

void
haul_say(const char *format, ...)
{
    char text[LONGEST_MESSAGE];

    FORMAT_ARGUMENTS(text, format);
    say("", text);
}

void
haul_warning(const char *format, ...)
{
    char text[LONGEST_MESSAGE];

    FORMAT_ARGUMENTS(text, format);
    say("warning: ", text);
    haul_warnings_add(text);
}

void
haul_check_warnings(void)
{
    uint64_t count = haul_warnings_count();

    if (haul_warnings_are_fatal && count > 0)
        haul_die(HAUL_EXIT_REFUSED,
                 "--fail-on-warning was given, and there %s %" PRIu64 " warning%s; "
                 "what was not committed is rolled back",
                 count == 1 ? "was" : "were", count, count == 1 ? "" : "s");
}

void
haul_die(haul_exit status, const char *format, ...)
{
    static pthread_mutex_t dying = PTHREAD_MUTEX_INITIALIZER;
    char text[LONGEST_MESSAGE];

    haul_interrupt_give_way();
    pthread_mutex_lock(&dying);
    FORMAT_ARGUMENTS(text, format);

    /* The lock is never released, so that no progress line is drawn after the error. */
    flockfile(stderr);
    say("error: ", text);
    if (epilogue != NULL)
        (void) fprintf(stderr, "pg_haul: %s\n", epilogue);
    if (haul_json_wanted)
    {
        haul_json json = haul_json_begin(haul_output_is_data ? stderr : stdout);

        haul_json_string(&json, "error", text);
        haul_json_integer(&json, "exit_code", status);
        haul_json_end(&json);
    }
    haul_output_discard_all();
    (void) fflush(stdout);

    /* Helper threads may still be at work, so no library's exit handlers may run. */
    _exit((int) status);
}

haul_exit
haul_exit_for(haul_error_kind kind)
{
    return kind == HAUL_ERROR_DATA     ? HAUL_EXIT_DATA
           : kind == HAUL_ERROR_OPTION ? HAUL_EXIT_USAGE
                                       : HAUL_EXIT_FAILED;
}

void
haul_die_of(const haul_error *error, const char *subject)
{
    bool has_errno = error->system_errno != 0;

    haul_die(haul_exit_for(error->kind), "%s: %s%s%s%s%s", subject, error->message,
             has_errno ? ": " : "", has_errno ? strerror(error->system_errno) : "",
             error->hint[0] != '\0' ? "\nhint: " : "", error->hint);
}

void
haul_die_errno(const char *format, ...)
{
    int cause = errno;
    char text[LONGEST_MESSAGE];

    FORMAT_ARGUMENTS(text, format);
    haul_die(HAUL_EXIT_FAILED, "%s: %s", text, strerror(cause));
}

void
haul_set_epilogue(const char *sentence)
{
    epilogue = sentence;
}
