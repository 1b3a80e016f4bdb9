/*
 * values.c: narrow tables of one kind of value each: accounts, embeddings, prose, points and dates.
 */
#include <math.h>
#include <time.h>

#include "generate.h"

#define DIMENSIONS 768
#define ARTICLE_BYTES 6000
#define VOCABULARY 20000

/* Writes a word of a made-up language.  As in a real one, a word's share is 1 / its rank. */
static int
write_word(void)
{
    static const char *const common[] = {"the", "of",   "and",  "to",    "a",   "in",  "that", "is",
                                         "was", "for",  "it",   "with",  "as",  "on",  "be",   "at",
                                         "by",  "this", "from", "which", "not", "are", "have"};
    static const char *const starts[] = {"con", "pro", "re", "st",  "inter", "com",
                                         "de",  "tr",  "ex", "pre", "m",     "und",
                                         "gr",  "dis", "w",  "pl",  "ch"};
    static const char *const middles[] = {"act", "ent", "or",  "ain", "ect", "ill", "and",
                                          "ur",  "ist", "ear", "ov",  "ort", "ess"};
    static const char *const ends[] = {"",   "s",    "ed", "ing", "ion", "er",
                                       "ly", "ment", "al", "ive", "able"};
    size_t rank = (size_t) pow(VOCABULARY, (double) (random_bits() >> 11) * 0x1p-53) - 1;
    size_t kinds = lengthof(starts) * lengthof(middles) * lengthof(ends);

    if (rank < lengthof(common))
        return printf("%s", common[rank]);
    return printf("%s%s%s%s", starts[rank % lengthof(starts)], middles[rank % lengthof(middles)],
                  rank < kinds ? "" : middles[rank / kinds], ends[rank % lengthof(ends)]);
}

/* Writes a moment within 84 months, in a format of strftime(). */
static void
write_moment(const char *format, long second)
{
    time_t moment = (time_t) FIRST_DAY * SECONDS_PER_DAY + second;
    char text[64];

    strftime(text, sizeof(text), format, gmtime(&moment));
    fputs(text, stdout);
}

static long
random_second(void)
{
    return between(0, (long) SHIP_DAYS * SECONDS_PER_DAY - 1);
}

/* Writes an address that no other row has. */
static void
write_email(long row)
{
    static const char *const domains[] = {"example.com", "example.org", "mail.example.net"};

    write_word();
    putchar('.');
    write_word();
    printf("%ld@%s", row, PICK(domains));
}

static void
account(long row, long variant)
{
    printf("%s,", random_uuid());
    write_email(row);
    write_moment(",%F %T+00\n", random_second());
}

static void
payment(long row, long variant)
{
    printf("%ld,", between(1, 100000));
    puts(prose(between(8, 30)));
}

static void
article(long row, long variant)
{
    printf("%ld,\"", row + 1);
    for (long left = between(ARTICLE_BYTES * 2 / 3, ARTICLE_BYTES * 4 / 3); left > 0;)
    {
        left -= write_word();
        left -= printf("%s", one_in(18) ? ". " : one_in(14) ? ", " : " ");
    }
    puts("\"");
}

/* One element of an embedding: bell-shaped, and such that the vector's length is about 1. */
static float
element(void)
{
    double sum = 0;

    for (int i = 0; i < 3; i++)
        sum += (double) (random_bits() >> 11) * 0x1p-52 - 1;
    return (float) (sum / sqrt(DIMENSIONS));
}

static void
embedding_text(long row, long variant)
{
    printf("%ld,\"", row + 1);
    for (int i = 0; i < DIMENSIONS; i++)
        printf("%c%.8g", i == 0 ? '[' : ',', element());
    puts("]\"");
}

static void
write_big_endian(uint64_t value, int bytes)
{
    while (bytes-- > 0)
        putchar_unlocked((int) (value >> (8 * bytes)) & 0xff);
}

static void
embedding_binary(long row, long variant)
{
    if (row == 0)
        fwrite("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 1, 19, stdout);
    write_big_endian(2, 2);
    write_big_endian(8, 4);
    write_big_endian(row + 1, 8);
    write_big_endian(4 + 4 * DIMENSIONS, 4);
    write_big_endian(DIMENSIONS, 2);
    write_big_endian(0, 2);
    for (int i = 0; i < DIMENSIONS; i++)
    {
        float value = element();
        uint32_t bits;

        memcpy(&bits, &value, sizeof(bits));
        write_big_endian(bits, 4);
    }
}

/* Writes a random number of degrees as the hexadecimal digits of a little-endian double. */
static void
write_degrees(long most)
{
    double degrees = (double) between(-most * 1000000, most * 1000000) / 1e6;
    uint64_t bits;

    memcpy(&bits, &degrees, sizeof(bits));
    printf("%016" PRIX64, __builtin_bswap64(bits));
}

/* A place, as the extended well-known binary of a point with SRID 4326. */
static void
point(long row, long variant)
{
    printf("%ld,%s,0101000020E6100000", row + 1, prose(between(8, 24)));
    write_degrees(180);
    write_degrees(90);
    putchar('\n');
}

static void
booking(long row, long variant)
{
    long start = random_second();

    write_email(row);
    write_moment(",\"[\"\"%F %T+00\"\",", start);
    write_moment("\"\"%F %T+00\"\")\"", start + between(1, SECONDS_PER_DAY));
    printf(",$%.2f", (double) between(1, 99999) / 100);
    write_moment(",%T", random_second());
    printf("%+03ld\n", between(-11, 12));
}

static void
american_dates(long row, long variant)
{
    printf("%ld", row + 1);
    write_moment(",%m/%d/%Y", random_second());
    write_moment(",%m/%d/%Y %I:%M:%S %p\n", random_second());
}

const shape value_shapes[] = {
    {"accounts", account},
    {"payments", payment},
    {"articles", article},
    {"embeddings", embedding_text},
    {"embeddings-binary", embedding_binary, .trailer = "\377\377"},
    {"points", point},
    {"bookings", booking},
    {"us-dates", american_dates},
    {NULL},
};
