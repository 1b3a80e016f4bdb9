/*
 * recode.c: a source that brings text into the database's encoding before anything scans it.
 *
 * That has to come first because, in encodings such as SJIS, the second byte of a character can
 * look like a delimiter.  The conversions are the server's, so this runs on the main thread.
 * Compare CopyConvertBuf().
 */
#include "postgres.h"

#include "access/transam.h"
#include "mb/pg_wchar.h"

#include "server/copy/from/source.h"

#define RAW_BYTES 65536

/* How much the server converts at a time, before the search for ASCII takes over again. */
#define STRETCH_BYTES 512

typedef struct recoding_source
{
    haul_source base;
    haul_source *raw;
    int encoding;
    Oid conversion;                        /* InvalidOid to validate only */
    size_t (*ascii)(const char *, size_t); /* NULL if ASCII might not stay as it is */
    bool raw_ended;
    bool failed;

    /* Two buffers, each with the place of its next byte and its length. */
    size_t raw_at;
    size_t raw_length;
    size_t done_at;
    size_t done_length;
    char raw_bytes[RAW_BYTES + HAUL_PADDING];
    char done[RAW_BYTES + STRETCH_BYTES * MAX_CONVERSION_GROWTH + 1];
} recoding_source;

/* Converts up to the first character that is bad or unfinished.  Returns the bytes taken. */
static size_t
convert_stretch(recoding_source *self, bool quietly)
{
    char *from = self->raw_bytes + self->raw_at;
    char *to = self->done + self->done_length;
    int length = (int) Min(self->raw_length - self->raw_at, STRETCH_BYTES);
    int taken;

    if (OidIsValid(self->conversion))
    {
        taken = pg_do_encoding_conversion_buf(
            self->conversion, self->encoding, GetDatabaseEncoding(), (unsigned char *) from, length,
            (unsigned char *) to, STRETCH_BYTES * MAX_CONVERSION_GROWTH + 1, quietly);
        self->done_length += strlen(to);
        return (size_t) taken;
    }

    taken = pg_encoding_verifymbstr(self->encoding, from, length);
    if (taken == 0 && !quietly)
        report_invalid_encoding(self->encoding, from, length);
    memcpy(to, from, taken);
    self->done_length += taken;
    return (size_t) taken;
}

/* Fills the buffer of converted text from the raw bytes in hand, copying ASCII as it is. */
static void
convert(recoding_source *self)
{
    self->done_at = self->done_length = 0;
    while (self->raw_at < self->raw_length && self->done_length < RAW_BYTES)
    {
        const char *from = self->raw_bytes + self->raw_at;
        size_t length = Min(self->raw_length - self->raw_at, RAW_BYTES - self->done_length);
        size_t taken = self->ascii != NULL ? self->ascii(from, length) : 0;

        /* A conversion may join a letter with the accent after it, so the last one is left. */
        if (taken > 1)
        {
            memcpy(self->done + self->done_length, from, --taken);
            self->done_length += taken;
        }
        else if ((taken = convert_stretch(self, true)) == 0)
            break;
        self->raw_at += taken;
    }
}

/* Reads more raw bytes, or fails if those that are left over cannot begin a character. */
static haul_read_result
read_raw(recoding_source *self, bool wait, haul_error *error)
{
    size_t left = self->raw_length - self->raw_at;
    size_t enough = OidIsValid(self->conversion) ? MAX_CONVERSION_INPUT_LENGTH
                                                 : (size_t) pg_encoding_max_length(self->encoding);
    haul_read_result result;
    size_t got = 0;

    if (self->raw_ended && left == 0)
        return HAUL_READ_END;
    if (self->raw_ended || left >= enough)
    {
        self->failed = true;
        haul_fail(error, HAUL_ERROR_DATA, "the input is not valid in its encoding");
        return HAUL_READ_FAILED;
    }

    memmove(self->raw_bytes, self->raw_bytes + self->raw_at, left);
    self->raw_at = 0;
    self->raw_length = left;
    result =
        self->raw->read(self->raw, self->raw_bytes + left, RAW_BYTES - left, wait, &got, error);
    if (result == HAUL_READ_DATA)
        self->raw_length += got;
    self->raw_ended = result == HAUL_READ_END;
    return self->raw_ended ? HAUL_READ_DATA : result;
}

static haul_read_result
recoding_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
              haul_error *error)
{
    recoding_source *self = (recoding_source *) source;

    while (self->done_at == self->done_length)
    {
        haul_read_result result;

        convert(self);
        if (self->done_length == 0 && (result = read_raw(self, wait, error)) != HAUL_READ_DATA)
            return result;
    }
    *got = Min(size, self->done_length - self->done_at);
    memcpy(data, self->done + self->done_at, *got);
    self->done_at += *got;
    return HAUL_READ_DATA;
}

/* Converts the bad bytes again, so that the server raises its error about them. */
void
haul_recoding_raise(haul_source *source)
{
    recoding_source *self = (recoding_source *) source;

    if (self->failed)
        convert_stretch(self, false);
}

haul_source *
haul_recoding_source(haul_source *raw, int encoding, Oid conversion,
                     size_t (*ascii)(const char *, size_t))
{
    recoding_source *self = palloc(sizeof(*self));

    memset(self, 0, offsetof(recoding_source, raw_bytes));
    self->base.read = recoding_read;
    self->raw = raw;
    self->encoding = encoding;
    self->conversion = conversion;
    self->ascii = self->conversion < FirstNormalObjectId ? ascii : NULL;
    return &self->base;
}
