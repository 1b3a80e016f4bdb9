/*
 * load.h: what the parts of "pg_haul load" share.
 *
 *     input -> feed -> parcels -> lanes -> the table, or a stage that is merged into it
 *                      (helpers)  (one for each connection)
 *
 * A feed is one open input and the plan for sending it.  The pump cuts it into parcels, which
 * helper threads put into a wire form.  A lane sends parcels over its connection, and hands the
 * rows that are bad to the rejects.  The ledger records in the database which files are loaded.
 */
#ifndef HAUL_LOAD_H
#define HAUL_LOAD_H

#include "cli/db/destination.h"
#include "cli/commands/load/options.h"

#include <stdatomic.h>

/* How rows travel to the server. */
typedef enum haul_wire
{
    HAUL_WIRE_VERBATIM, /* the input's own bytes */
    HAUL_WIRE_BINARY,   /* converted here to COPY's binary format */
    HAUL_WIRE_TEXT,     /* spelled anew in COPY's text format */
    HAUL_WIRE_COUNT
} haul_wire;

/* In the end, read = loaded + rejected + skipped. */
typedef struct haul_counts
{
    _Atomic uint64_t read, loaded, rejected, skipped;
    uint64_t inserted, updated, unchanged; /* what a merge did with the loaded rows */
    uint64_t passed_over;                  /* of the skipped: good rows whose key was taken */
    uint64_t dropped; /* of the skipped: staged rows that a trigger kept back */
    uint64_t deleted; /* old rows, by --replace or --truncate */
    bool deleted_is_unknown;
    uint64_t bytes;
    _Atomic uint64_t sent[HAUL_WIRE_COUNT];
} haul_counts;

typedef struct haul_load
{
    haul_request request;
    PGconn *connection;    /* the first, which does all that is not sending rows */
    const char *begin_sql; /* starts a transaction on any connection */
    bool has_extension;
    bool has_usual_zone_names; /* timezone_abbreviations has its default */
    haul_destination destination;

    /* Rows go under savepoints, so that a refused one can be found; see sieve.c. */
    bool sifts;
    bool freezes;

    struct haul_crew *crew;
    struct haul_rejects *rejects;
    struct haul_stage *stage;   /* or NULL */
    struct haul_ledger *ledger; /* or NULL */

    uint64_t input_bytes, input_bytes_done; /* of the files as saved, for the progress bar */
    uint64_t parcels;                       /* how many have been made */
    uint64_t rows_uncommitted;              /* read since the last commit */
    haul_counts tally;
} haul_load;

/* Whether rows are matched with the table's on a key. */
static inline bool
haul_load_matches_rows(const haul_load *load)
{
    return load->request.on_conflict != HAUL_CONFLICT_FAIL ||
           (load->request.replace && load->destination.is_referred_to);
}

#endif
