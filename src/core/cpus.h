/*
 * cpus.h: how many processors this process can really keep busy.
 */
#ifndef HAUL_CPUS_H
#define HAUL_CPUS_H

/* The smaller of its affinity mask and its control groups' quota; 1 at least.  Reads files. */
int haul_cpu_count(void);

/*
 * The quota alone, rounded to the nearest whole processor but not to 0; INT_MAX if there is none.
 * root is put before /proc and /sys, and is "" except in tests.
 */
int haul_cpu_quota(const char *root);

#endif
