/*
 * cpus.c: counts processors by affinity mask and by control group, version 1 or 2.
 *
 * A quota may be set on any group from the process's own up to the root.  Inside a container the
 * mount shows only the lower part of the path in /proc/self/cgroup, so missing files are normal.
 */
#include "core/cpus.h"

#include "support/digits.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* The most processors that Linux can be built for.  A smaller mask would be refused there. */
#define MAX_CPUS 8192

/* The most digits of a quota or a period that are read.  "No limit" is written "max" or -1. */
#define MOST_DIGITS 18

/*
 * Where one version of control groups keeps a group's quota: the processor time that it may use in
 * each period.
 */
typedef struct cgroup_version
{
    const char *controller; /* as listed in /proc/self/cgroup; version 2 lists none */
    const char *mount;
    const char *quota_file;
    const char *period_file; /* NULL: the period follows the quota in its file */
} cgroup_version;

static const cgroup_version cgroup_versions[] = {
    {"", "/sys/fs/cgroup", "cpu.max", NULL},
    {"cpu", "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
};

/*
 * Reads the start of a file into text, as a C string.  A file that cannot be read counts as empty.
 */
static void
read_text(const char *directory, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    ssize_t length = 0;
    int file = -1;

    if (snprintf(path, sizeof(path), "%s/%s", directory, name) < (int) sizeof(path))
        file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0)
    {
        length = read(file, text, size - 1);
        close(file);
    }
    text[length > 0 ? length : 0] = '\0';
}

/* The quota of the group in that directory, in whole processors; INT_MAX if it has none. */
static size_t
quota_of_group(const cgroup_version *version, const char *directory)
{
    char text[64] = "";
    const char *unread = text;
    uint64_t quota;
    uint64_t period;

    read_text(directory, version->quota_file, text, sizeof(text));
    if (!haul_take_digits(&unread, text + strlen(text), MOST_DIGITS, &quota) || quota == 0)
        return INT_MAX;
    if (version->period_file != NULL)
        read_text(directory, version->period_file, text, sizeof(text));
    unread = version->period_file != NULL ? text : unread + 1;
    if (!haul_take_digits(&unread, text + strlen(text), MOST_DIGITS, &period) || period == 0)
        return INT_MAX;
    return haul_max(1, (quota + period / 2) / period);
}

/* The least quota of a group and of all the groups above it. */
static size_t
quota_up_from(const char *root, const cgroup_version *version, const char *group)
{
    char directory[PATH_MAX];
    size_t top = strlen(root) + strlen(version->mount);
    size_t least = INT_MAX;
    char *slash;

    if (snprintf(directory, sizeof(directory), "%s%s%s/", root, version->mount, group) >=
        (int) sizeof(directory))
        return least;
    while ((slash = strrchr(directory + top, '/')) != NULL)
    {
        *slash = '\0';
        least = haul_min(least, quota_of_group(version, directory));
    }
    return least;
}

int
haul_cpu_quota(const char *root)
{
    char text[8192];
    size_t least = INT_MAX;

    /* Each line is number:controllers:group, with commas between the controllers. */
    read_text(root, "proc/self/cgroup", text, sizeof(text));
    for (char *lines = text; lines != NULL;)
    {
        char *group = strsep(&lines, "\n");
        char *controllers;

        (void) strsep(&group, ":");
        controllers = strsep(&group, ":");
        for (const char *name; group != NULL && (name = strsep(&controllers, ",")) != NULL;)
            for (size_t i = 0; i < haul_lengthof(cgroup_versions); i++)
                if (strcmp(name, cgroup_versions[i].controller) == 0)
                    least = haul_min(least, quota_up_from(root, &cgroup_versions[i], group));
    }
    return (int) least;
}

int
haul_cpu_count(void)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    size_t allowed = 1;

    if (sched_getaffinity(0, sizeof(mask), mask) == 0)
        allowed = CPU_COUNT_S(sizeof(mask), mask);
    return (int) haul_min(allowed, haul_cpu_quota(""));
}
