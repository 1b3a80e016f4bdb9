/*
 * message.h: how the command speaks and how it ends.
 *
 * Messages go to standard error.  A failure ends the process on the spot: open transactions roll
 * back as their connections close, and unfinished output files vanish (see output.h).
 */
#ifndef HAUL_MESSAGE_H
#define HAUL_MESSAGE_H

#include "core/base.h"

#define haul_printf(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Scripts depend on these numbers. */
typedef enum haul_exit
{
    HAUL_EXIT_OK = 0,
    HAUL_EXIT_FAILED = 1,     /* the server or the system refused; anything not listed below */
    HAUL_EXIT_USAGE = 2,      /* the command line is wrong */
    HAUL_EXIT_CONNECTION = 3, /* could not connect, or lost the connection */
    HAUL_EXIT_DATA = 4,       /* a bad row, or a file that is ambiguous or unreadable as data */
    HAUL_EXIT_REJECTS = 5,    /* the good rows are loaded, and others were set aside */
    HAUL_EXIT_PARTIAL = 6,    /* a commit failed or went unanswered: rows may have landed */
    HAUL_EXIT_REFUSED = 7,    /* a safeguard held: too few rows, a changed file, a warning */
    HAUL_EXIT_LOCKED = 8,     /* --lock-timeout ran out */
    HAUL_EXIT_INTERRUPTED = 130
} haul_exit;

/* --quiet: no notices, no progress bar. */
extern bool haul_quiet;

/* --json: the summary, or the failure, is one JSON object on standard output. */
extern bool haul_json_wanted;

/* --fail-on-warning: see haul_check_warnings(). */
extern bool haul_warnings_are_fatal;

/* Standard output carries rows, so that object goes to standard error. */
extern bool haul_output_is_data;

/* Replaces control characters with '?'.  Messages quote files, which must not steer a terminal. */
void haul_mask_controls(char *text, const char *allowed);

void haul_notice(const char *format, ...) haul_printf(1);

/* A notice that an option has asked for, and so is printed even under --quiet. */
void haul_say(const char *format, ...) haul_printf(1);

/* Reports a guess or a hazard, even under --quiet, and records it for --json.  Any thread. */
void haul_warning(const char *format, ...) haul_printf(1);

/* Under --fail-on-warning, dies if there has been a warning.  Call before each lasting change. */
void haul_check_warnings(void);

/* Each line after the first is printed as it stands: begin it with "detail: " or "hint: ". */
_Noreturn void haul_die(haul_exit status, const char *format, ...) haul_printf(2);

haul_exit haul_exit_for(haul_error_kind kind);

/* "SUBJECT: the error's message: its errno's text", then its hint.  The kind gives the status. */
_Noreturn void haul_die_of(const haul_error *error, const char *subject);

/* "the message: errno's text", with HAUL_EXIT_FAILED. */
_Noreturn void haul_die_errno(const char *format, ...) haul_printf(1);

/* A sentence that every later failure ends with, such as what is already committed; or NULL. */
void haul_set_epilogue(const char *sentence);

#endif
