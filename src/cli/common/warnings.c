/*
 * warnings.c: a list of bounded size that only grows.  A trigger can warn about every row.
 */
#include "cli/common/warnings.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char *texts[HAUL_KEPT_WARNINGS];
static size_t kept;
static uint64_t added;

void
haul_warnings_add(const char *text)
{
    pthread_mutex_lock(&mutex);
    added++;
    if (kept < HAUL_KEPT_WARNINGS && (texts[kept] = strdup(text)) != NULL)
        kept++;
    pthread_mutex_unlock(&mutex);
}

uint64_t
haul_warnings_count(void)
{
    uint64_t count;

    pthread_mutex_lock(&mutex);
    count = added;
    pthread_mutex_unlock(&mutex);
    return count;
}

const char *
haul_warnings_text(size_t position)
{
    const char *text;

    pthread_mutex_lock(&mutex);
    text = position < kept ? texts[position] : NULL;
    pthread_mutex_unlock(&mutex);
    return text;
}
