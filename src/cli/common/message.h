/*
 * message.h: what the command says on standard error, and the record of its warnings.
 *
 * The common/ folder holds what every command needs and knows nothing of tables or formats.  Its
 * files on output build on each other in this order:
 *
 *     message.c       notices, warnings, and the status line beneath them
 *     progress.c      composes the status line, and redraws it while the command waits
 *     json.c          the object that --json prints
 *     interrupt.c     Ctrl-C
 *     failure.c       throws, catch points, and the printing of an error
 *     atomic_file.c   output files that appear whole or not at all
 *     table_report.c  the progress and the figures of many tables
 *
 * Any thread may call the functions here.  The lock of stderr guards their state.
 */
#ifndef HAUL_COMMON_MESSAGE_H
#define HAUL_COMMON_MESSAGE_H

#include "core/base.h"

#define haul_printf(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Messages are cut to this size and need no allocation, so that "out of memory" can be printed. */
#define HAUL_MESSAGE_BYTES 8192

/* --quiet: no notices, no progress line. */
extern bool haul_quiet;

/* Whether the calling thread's messages are dropped, since they would repeat earlier ones. */
extern _Thread_local bool haul_messages_are_repeats;

/* --json: the summary, or the failure, is one JSON object on standard output. */
extern bool haul_json_wanted;

/* Standard output carries rows, so the object of --json goes to standard error. */
extern bool haul_stdout_is_data;

/* --fail-on-warning: see haul_check_warnings(). */
extern bool haul_warnings_are_fatal;

/* Prints "pg_haul: " with the prefix and the text, whose control characters become '?' in place. */
void haul_print_message(const char *prefix, char *text);

typedef enum haul_message_level
{
    HAUL_MESSAGE_NOTICE,    /* a remark, which --quiet suppresses */
    HAUL_MESSAGE_REQUESTED, /* a remark that an option has asked for */
    HAUL_MESSAGE_WARNING    /* a guess or a hazard, which is also recorded for --json */
} haul_message_level;

void haul_message(haul_message_level level, const char *format, ...) haul_printf(2);

#define haul_notice(...) haul_message(HAUL_MESSAGE_NOTICE, __VA_ARGS__)
#define haul_notice_always(...) haul_message(HAUL_MESSAGE_REQUESTED, __VA_ARGS__)
#define haul_warning(...) haul_message(HAUL_MESSAGE_WARNING, __VA_ARGS__)

/* Warnings past this many are counted without their text: a trigger can warn about every row. */
#define HAUL_KEPT_WARNINGS 100

/* How many warnings there have been, and the texts of the first of them, up to a NULL. */
extern _Atomic uint64_t haul_warning_count;
extern char *_Atomic haul_warning_texts[HAUL_KEPT_WARNINGS + 1];

/* Shows text on the terminal's last line, until the next message or call.  NULL clears the line. */
void haul_show_status(char *text);

#endif
