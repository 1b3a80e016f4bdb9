/*
 * generate.c: writes a benchmark's input to standard output: generate SHAPE ROWS.
 *
 * The generator is seeded with a constant, so every machine measures the same bytes.  It shares no
 * code with pg_haul.
 */
#include <stdlib.h>
#include <time.h>

#include "generate.h"

long rows_asked_for;

static const char *const words[] = {
    "crate", "harbour", "late",  "pallet", "sealed", "the",     "of",      "northern", "by",
    "rail",  "fragile", "spare", "parts",  "held",   "customs", "express", "under",    "cover",
    "dock",  "weighed", "twice", "and",    "signed", "for",     "morning", "freight",  "at"};
static const char *const foreign_words[] = {"größe", "café", "señal", "Łódź", "груз", "貨物"};

/* A linear congruential step, with the weak low bits mixed away. */
uint64_t
random_bits(void)
{
    static uint64_t state = 1;
    uint64_t bits;

    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    bits = (state ^ (state >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ (bits >> 32);
}

long
between(long low, long high)
{
    return low + (long) (random_bits() % (uint64_t) (high - low + 1));
}

bool
one_in(long count)
{
    return between(1, count) == 1;
}

char *
prose(long length)
{
    static char text[16384];
    char *end = text;

    while (end - text < length)
        end = stpcpy(stpcpy(end, PICK(words)), " ");
    text[length] = '\0';
    return text;
}

const char *
date(long day)
{
    static char known[2 * SHIP_DAYS][16];
    char *text = known[day + SHIP_DAYS / 2];

    if (text[0] == '\0')
    {
        time_t moment = (FIRST_DAY + day) * SECONDS_PER_DAY;

        strftime(text, sizeof(known[0]), "%Y-%m-%d", gmtime(&moment));
    }
    return text;
}

const char *
random_uuid(void)
{
    static char text[40];
    uint64_t high = random_bits();
    uint64_t low = random_bits();

    snprintf(text, sizeof(text),
             "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
             (high >> 16) & 0xffff, high & 0xffff, low >> 48, low & UINT64_C(0xffffffffffff));
    return text;
}

static void
lotsaints(long row, long variant)
{
    printf("%ld\t%ld\t3243423\n", row + 1, between(-50000, 50000));
}

static void
ones_text(long row, long columns)
{
    for (long column = 1; column <= columns; column++)
        fputs(column < columns ? "1\t" : "1\n", stdout);
}

static void
ones_binary(long row, long columns)
{
    if (row == 0)
        fwrite("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 1, 19, stdout);
    putchar(0);
    putchar((int) columns);
    for (long column = 0; column < columns; column++)
        fwrite("\0\0\0\4\0\0\0\1", 1, 8, stdout);
}

enum
{
    PLAIN,
    LATER_ORDERS, /* keys that follow those of any plain file */
    BAD_ROWS,     /* one row in a thousand has an impossible date */
    JSON_LINES
};

void
lineitem_details(bool bad_date)
{
    static const char *const instructions[] = {"DELIVER IN PERSON", "COLLECT COD", "NONE",
                                               "TAKE BACK RETURN"};
    static const char *const modes[] = {"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"};
    long quantity = between(1, 50);
    long shipped = between(0, SHIP_DAYS - 1);
    long cents = quantity * between(90000, 209900);
    bool quoted = one_in(10);
    char *comment = prose(between(10, 43));

    printf("%ld.00,%ld.%02ld,", quantity, cents / 100, cents % 100);
    printf("0.%02ld,", between(0, 10));
    printf("0.%02ld,%c,", between(0, 8), "ANR"[shipped % 3]);
    printf("%c,%s,", "FO"[shipped > SHIP_DAYS / 2], bad_date ? "1995-02-30" : date(shipped));
    printf("%s,", date(shipped + between(-60, 60)));
    printf("%s,", date(shipped + between(1, 30)));
    printf("%s,", PICK(instructions));
    if (quoted)
        comment[5] = ',';
    printf(quoted ? "%s,\"%s\"\n" : "%s,%s\n", PICK(modes), comment);
}

static void
lineitem(long row, long variant)
{
    static long order;
    static long line;
    static long lines;

    if (++line > lines)
    {
        order++;
        line = 1;
        lines = between(1, 7);
    }
    printf("%ld,%ld,", order + (variant == LATER_ORDERS ? 100000000 : 0), between(1, 200000));
    printf("%ld,%ld,", between(1, 10000), line);
    lineitem_details(variant == BAD_ROWS && row % 1000 == 500);
}

/* Writes one of the later fields of an event, or NULL one time in ten. */
static void
event_field(bool json, const char *key, const char *value, bool is_string)
{
    bool quoted = json ? is_string : strpbrk(value, ",\"\n") != NULL;

    printf(json ? ",\"%s\":" : ",", key);
    if (one_in(10))
    {
        fputs(json ? "null" : "", stdout);
        return;
    }
    if (!quoted)
    {
        fputs(value, stdout);
        return;
    }
    putchar_unlocked('"');
    for (; *value != '\0'; value++)
    {
        if (*value == '"' || (json && *value == '\n'))
            putchar_unlocked(json ? '\\' : '"');
        putchar_unlocked(json && *value == '\n' ? 'n' : *value);
    }
    putchar_unlocked('"');
}

static void
event_note(char *note)
{
    static const char *const marks[] = {" ", " ", " ", " ", " ", ", ", ", ", " \"ok\" ", "\n"};

    for (long count = between(3, 12); count > 0; count--)
    {
        note = stpcpy(note, one_in(8) ? PICK(foreign_words) : PICK(words));
        note = stpcpy(note, count > 1 ? PICK(marks) : "");
    }
}

static void
events(long row, long variant)
{
    static const char *const offsets[] = {"+00", "+01", "-05", "+05:30", "-08", "+09"};
    bool json = variant == JSON_LINES;
    const char *device = random_uuid();
    long second = between(0, SECONDS_PER_DAY - 1);
    long micros = between(0, 999999);
    char text[256];

    printf(json ? "{\"id\":%ld" : "%ld", row + 1);
    event_field(json, "device", device, true);
    snprintf(text, sizeof(text), "%s %02ld:%02ld:%02ld.%06ld%s", date(row / 10000 % SHIP_DAYS),
             second / 3600, second / 60 % 60, second % 60, micros, PICK(offsets));
    event_field(json, "at", text, true);
    snprintf(text, sizeof(text), "%.6f", (double) between(-90000000, 90000000) / 1e6);
    event_field(json, "latitude", text, false);
    snprintf(text, sizeof(text), "%.17g", (double) (random_bits() >> 11) * 0x1p-43);
    event_field(json, "reading", text, false);
    event_field(json, "ok", one_in(2) ? "true" : "false", false);
    event_field(json, "kind", PICK(words), true);
    event_note(text);
    event_field(json, "note", text, true);
    fputs(json ? "}\n" : "\n", stdout);
}

/* CSV doubles the quotes of the JSON inside it. */
#define Q "\"\""

static void
documents(long row, long variant)
{
    printf("%ld,\"{" Q "id" Q ": %ld, " Q "customer" Q ": {" Q "number" Q ": %ld, ", row + 1,
           row + 1, between(1, 1000000));
    printf(Q "name" Q ": " Q "%s" Q ", ", prose(between(8, 24)));
    printf(Q "active" Q ": %s}, ", one_in(4) ? "false" : "true");
    printf(Q "placed" Q ": " Q "%s" Q ", " Q "items" Q ": [", date(between(0, SHIP_DAYS - 1)));
    for (long count = between(1, 3); count > 0; count--)
    {
        printf("{" Q "part" Q ": %ld, ", between(1, 200000));
        printf(Q "price" Q ": %.2f}%s", (double) between(1, 99999) / 100, count > 1 ? ", " : "");
    }
    printf("], " Q "coupon" Q ": null, " Q "note" Q ": " Q "%s" Q "}\",\"{",
           prose(between(40, 100)));
    for (long count = between(1, 5); count > 0; count--)
        printf(count > 1 ? "%s," : "%s", PICK(words));
    printf("}\",%s\n", prose(row % 200 == 100 ? between(4000, 16000) : between(10, 60)));
}

static const shape plain_shapes[] = {
    {"lotsaints", lotsaints, PLAIN},
    {"ones-1-text", ones_text, 1},
    {"ones-10-text", ones_text, 10},
    {"ones-1-binary", ones_binary, 1, "\377\377"},
    {"ones-10-binary", ones_binary, 10, "\377\377"},
    {"lineitem", lineitem, PLAIN},
    {"lineitem-later", lineitem, LATER_ORDERS},
    {"lineitem-bad", lineitem, BAD_ROWS},
    {"events", events, PLAIN},
    {"events-jsonl", events, JSON_LINES},
    {"documents", documents, PLAIN},
    {NULL},
};

static const shape *
find_shape(const char *name)
{
    const shape *const lists[] = {plain_shapes, tpch_shapes, value_shapes};

    for (size_t i = 0; i < lengthof(lists); i++)
        for (const shape *one = lists[i]; one->name != NULL; one++)
            if (strcmp(one->name, name) == 0)
                return one;
    return NULL;
}

int
main(int argc, char **argv)
{
    static char buffer[1 << 20];
    const shape *chosen = argc == 3 ? find_shape(argv[1]) : NULL;
    long rows;

    if (chosen == NULL)
    {
        fputs("usage: generate SHAPE ROWS\n", stderr);
        return 2;
    }
    rows_asked_for = strtol(argv[2], NULL, 10);
    rows = chosen->count_rows != NULL ? chosen->count_rows() : rows_asked_for;
    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
    for (long row = 0; row < rows; row++)
        chosen->write_row(row, chosen->variant);
    if (chosen->trailer != NULL)
        fputs(chosen->trailer, stdout);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    perror("generate");
    return 1;
}
