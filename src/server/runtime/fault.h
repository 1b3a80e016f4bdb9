/*
 * fault.h: named points at which a test can make things go wrong.
 *
 * They exist only in a build made with "make FAULTS=1", which must never serve real data.  There,
 *
 *     SET pg_haul.fault = 'page_written:kill:3'
 *
 * makes the third visit from now to the point page_written act; a count of 0 means every visit.
 * The actions are error, disk_full, sleep (for a fifth of a second, or until cancelled), stop
 * (until SIGCONT) and kill.  Points belong to the main thread.  In a critical section an error
 * becomes a panic.
 */
#ifndef HAUL_SERVER_RUNTIME_FAULT_H
#define HAUL_SERVER_RUNTIME_FAULT_H

#ifdef HAUL_FAULTS

/* Called by _PG_init, before the prefix of the settings is reserved. */
void haul_faults_init(void);
void haul_fault_visit(const char *point);

#define HAUL_FAULT_POINT(name) haul_fault_visit(name)

#else

#define haul_faults_init() ((void) 0)
#define HAUL_FAULT_POINT(name) ((void) 0)

#endif

#endif
