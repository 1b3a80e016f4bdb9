/*
 * generate.h: what the files of the benchmarks' generator share.
 */
#ifndef HAUL_BENCH_GENERATE_H
#define HAUL_BENCH_GENERATE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(array) ((array)[between(0, lengthof(array) - 1)])

#define FIRST_DAY 8035 /* 1992-01-01, in days from 1970 */
#define SHIP_DAYS 2557 /* 84 months */
#define SECONDS_PER_DAY 86400

/* One kind of input. */
typedef struct shape
{
    const char *name;
    void (*write_row)(long row, long variant);
    long variant;
    const char *trailer;
    long (*count_rows)(void); /* NULL if there are rows_asked_for */
} shape;

/* Each list ends with a shape that has no name. */
extern const shape tpch_shapes[];
extern const shape value_shapes[];

extern long rows_asked_for;

uint64_t random_bits(void);
long between(long low, long high);
bool one_in(long count);

/* Each of these results lasts until its function is called again. */
char *prose(long length); /* a few words, repeated, and cut to exactly that length */
const char *date(long day);
const char *random_uuid(void);

/* Writes the columns of a lineitem that follow its keys, and ends the row. */
void lineitem_details(bool bad_date);

#endif
