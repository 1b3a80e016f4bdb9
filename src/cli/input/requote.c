/*
 * requote.c: puts the file's own text into a server's error that quotes a normalized date.
 *
 * normalize_values.c checks a date itself, but only the server knows the words that may follow one,
 * such as time zones. Those words go out unchanged, so they lead back to the date as it was
 * written.
 */
#include "cli/input/requote.h"

#include "cli/common/text.h"
#include "cli/input/date.h"

#include <ctype.h>
#include <pthread.h>

#define KEPT_VALUES 4096

/* The room for one value. The server's own buffer in timestamp_in() is about as large. */
#define KEPT_BYTES 160

#define LONGEST_DATE sizeof("September, 30, 2024")

struct haul_date_log
{
    pthread_mutex_t mutex;
    size_t count;                         /* of all values so far */
    char values[KEPT_VALUES][KEPT_BYTES]; /* a ring; NULs fill up each slot */
};

haul_date_log *
haul_date_log_create(void)
{
    haul_date_log *log = haul_alloc(1, sizeof(*log));

    pthread_mutex_init(&log->mutex, NULL);
    return log;
}

void
haul_date_log_add(haul_date_log *log, haul_cell value)
{
    char *slot;

    pthread_mutex_lock(&log->mutex);
    slot = log->values[log->count++ % KEPT_VALUES];
    memset(slot, 0, KEPT_BYTES);
    memcpy(slot, value.data, haul_min(value.length, KEPT_BYTES - 1));
    pthread_mutex_unlock(&log->mutex);
}

/* Whether the whole text is, in some order, the day that `iso` starts with. */
static bool
spells_day(haul_cell text, const char *iso)
{
    for (haul_date_order order = HAUL_ORDER_DMY; order <= HAUL_ORDER_YMD; order++)
    {
        char day[HAUL_ISO_DATE_BYTES];
        haul_date date;

        if ((haul_date_find(text, &date) || haul_date_find_compact(text, order, &date)) &&
            date.start == 0 && date.end == text.length && haul_date_read(&date, order, day) &&
            memcmp(day, iso, sizeof(day)) == 0)
            return true;
    }
    return false;
}

/*
 * Finds a quoted value, which is an ISO date and some words, in the text. Returns the date as it is
 * written before those words, or a cell without data.
 */
static haul_cell
find_as_written(const char *value, size_t value_length, const char *text, size_t length)
{
    const char *words = value + HAUL_ISO_DATE_BYTES;
    const char *end = text + length;

    for (const char *at = text;
         (at = memmem(at, (size_t) (end - at), words, value_length - HAUL_ISO_DATE_BYTES)) != NULL;
         at++)
        for (const char *from = at - haul_min((size_t) (at - text), LONGEST_DATE); from < at;
             from++)
        {
            haul_cell date = {.data = from, .length = (uint32_t) (at - from)};

            if ((from == text || !isalnum((unsigned char) from[-1])) && spells_day(date, value))
                return date;
        }
    return (haul_cell){0};
}

char *
haul_date_log_requote(haul_date_log *log, const char *message, const char *row, size_t length)
{
    char written[LONGEST_DATE + 1];
    const char *value = message;
    haul_cell date = {0};

    pthread_mutex_lock(&log->mutex);
    if (row == NULL)
    {
        row = (const char *) log->values;
        length = haul_min(log->count, KEPT_VALUES) * KEPT_BYTES;
    }
    while (date.data == NULL && (value = strchr(value, '"')) != NULL)
    {
        size_t value_length = strcspn(++value, "\"");

        if (value_length > HAUL_ISO_DATE_BYTES && value[4] == '-' && value[7] == '-')
            date = find_as_written(value, value_length, row, length);
    }
    if (date.data != NULL)
        memcpy(written, date.data, date.length);
    pthread_mutex_unlock(&log->mutex);

    if (value == NULL)
        return haul_string("%s", message);
    return haul_string("%.*s%.*s%s", (int) (value - message), message, (int) date.length, written,
                       value + HAUL_ISO_DATE_BYTES);
}
