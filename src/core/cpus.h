/*
 * cpus.h: how many processors this process can really keep busy.
 */
#ifndef HAUL_CPUS_H
#define HAUL_CPUS_H

/*
 * The number of processors in the affinity mask, or the control groups' quota if that is less; 1 at
 * least.  Each call reads files under /proc and /sys.
 */
int haul_cpu_count(void);

/*
 * Returns the control groups' quota, rounded to the nearest whole processor but not to 0; INT_MAX
 * if there is no quota.  root is put before the paths /proc and /sys, and is "" except in tests.
 */
int haul_cpu_quota(const char *root);

#endif
