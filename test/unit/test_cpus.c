/*
 * test_cpus.c: processor quotas, read from made-up /proc and /sys folders, and the affinity mask.
 */
#include <limits.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <cmocka.h>
#include <ftw.h>

#include "core/base.h"
#include "core/cpus.h"

#define V2 "sys/fs/cgroup/"
#define V1 "sys/fs/cgroup/cpu/"

static const struct
{
    int quota;
    const char *membership;
    const char *files[6]; /* paths and contents in turn */
} layouts[] = {
    {INT_MAX, "", {NULL}},
    {INT_MAX, "0::/a\n", {V2 "a/cpu.max", "max 100000\n"}},
    {4, "0::/a\n", {V2 "a/cpu.max", "400000 100000\n"}},
    {1, "0::/a\n", {V2 "a/cpu.max", "10000 100000\n"}},
    {3, "0::/a\n", {V2 "a/cpu.max", "125000 50000\n"}},
    {2, "0::/a/b\n", {V2 "a/b/cpu.max", "800000 100000\n", V2 "a/cpu.max", "200000 100000\n"}},
    {5, "0::/outside/the/container\n", {V2 "cpu.max", "500000 100000\n"}},
    {INT_MAX, "0::/a\n", {V2 "b/cpu.max", "100000 100000\n"}},
    {6,
     "3:cpuset:/b\n2:cpuacct,cpu:/a\n0::/\n",
     {V1 "a/cpu.cfs_quota_us", "600000\n", V1 "a/cpu.cfs_period_us", "100000\n"}},
    {INT_MAX,
     "3:cpuset:/a\n2:cpu:/\n",
     {V1 "a/cpu.cfs_quota_us", "100000\n", V1 "a/cpu.cfs_period_us", "100000\n"}},
    {INT_MAX, "2:cpu:/\n", {V1 "cpu.cfs_quota_us", "-1\n", V1 "cpu.cfs_period_us", "100000\n"}},
};

static void
write_file(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof(path), "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;)
    {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void
the_quota_is_the_least_on_the_way_to_the_root(void **state)
{
    for (size_t i = 0; i < haul_lengthof(layouts); i++)
    {
        char root[] = "/tmp/pg_haul-cpus-XXXXXX";
        int quota;

        assert_non_null(mkdtemp(root));
        write_file(root, "proc/self/cgroup", layouts[i].membership);
        for (const char *const *file = layouts[i].files; *file != NULL; file += 2)
            write_file(root, file[0], file[1]);
        quota = haul_cpu_quota(root);
        nftw(root, remove_entry, 8, FTW_DEPTH);
        assert_int_equal(quota, layouts[i].quota);
    }
}

static void
a_pinned_process_has_one_processor(void **state)
{
    cpu_set_t mask;

    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    assert_int_equal(sched_setaffinity(0, sizeof(mask), &mask), 0);
    assert_int_equal(haul_cpu_count(), 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quota_is_the_least_on_the_way_to_the_root),
        cmocka_unit_test(a_pinned_process_has_one_processor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
