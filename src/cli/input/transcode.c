/*
 * transcode.c: converts between a text file's character encoding and UTF-8, with iconv.
 *
 * While a file whose charset is open has shown only ASCII, its bytes pass through.  The block that
 * starts at its first other byte is judged as the start of a file would be.
 */
#include "cli/input/transcode.h"

#include "support/vector.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_BYTES ((size_t) 64 << 10)

/* No encoding makes more bytes than this of one byte of another. */
#define GROWTH 4

typedef enum decoder_mode
{
    MODE_PASSING,  /* the text is UTF-8 */
    MODE_WATCHING, /* for the first byte that is not ASCII */
    MODE_JUDGING,  /* `held` is being filled from that byte on */
    MODE_CONVERTING
} decoder_mode;

/* A source that converts the one beneath it, a block at a time. */
typedef struct decoder
{
    haul_source source;
    haul_source *encoded;
    _Atomic bool *is_western;
    decoder_mode mode;
    iconv_t converter;
    size_t unit;      /* the bytes to pass over when a character is not valid */
    bool composes;    /* iconv would join a letter and its accent, which the server does not */
    size_t mark_left; /* bytes of the byte-order mark that are yet to be passed over */
    bool ended;
    size_t in_length, out_length, out_given;
    haul_buffer held; /* read while watching, and not yet given or converted */
    size_t held_given;
    char in[BLOCK_BYTES];
    char out[GROWTH * BLOCK_BYTES + HAUL_PADDING];
} decoder;

static haul_read_result
out_of_memory(haul_error *error)
{
    haul_fail_memory(error);
    return HAUL_READ_FAILED;
}

/* Whether iconv_open() has succeeded. */
static bool
opened(iconv_t converter)
{
    return (intptr_t) converter != -1;
}

/* Opens the converter from the named encoding. False if iconv cannot. */
static bool
start_converting(decoder *self, const char *name)
{
    self->unit = strstr(name, "-16") ? 2 : strstr(name, "-32") ? 4 : 1;
    self->composes = strstr(name, "1255") != NULL || strstr(name, "1258") != NULL;
    self->converter = iconv_open("UTF-8", name);
    if (opened(self->converter))
        self->mode = MODE_CONVERTING;
    return self->mode == MODE_CONVERTING;
}

/* As iconv() on the input block, but a converter that composes is flushed after each byte. */
static bool
convert_some(decoder *self, char **in, char **out, size_t *room)
{
    if (!self->composes)
        return iconv(self->converter, in, &self->in_length, out, room) != (size_t) -1;
    for (; self->in_length > 0; self->in_length--)
    {
        size_t one = 1;

        if (iconv(self->converter, in, &one, out, room) == (size_t) -1)
            return false;
        (void) iconv(self->converter, NULL, NULL, out, room);
    }
    return true;
}

/*
 * Converts `in` to `out`. Invalid bytes become HAUL_UNDECODED and their digits, and an incomplete
 * character stays in `in` for the next block.
 */
static void
convert_block(decoder *self)
{
    char *in = self->in;
    char *out = self->out;
    size_t room = sizeof(self->out);

    while (self->in_length > 0 && !convert_some(self, &in, &out, &room))
    {
        if (errno == E2BIG || room <= 3 * self->unit || (errno == EINVAL && !self->ended))
            break;
        for (size_t i = 0; i < self->unit && self->in_length > 0; i++)
        {
            out += snprintf(out, room, "%c%02x", HAUL_UNDECODED, (unsigned char) *in++);
            room -= 3;
            self->in_length--;
        }
    }

    /* A converter may hold back the last character, in case an accent follows. */
    if (self->ended)
        (void) iconv(self->converter, NULL, NULL, &out, &room);
    memmove(self->in, in, self->in_length);
    self->out_length = (size_t) (out - self->out);
    self->out_given = 0;
}

/* The length of the longest prefix that is ASCII. */
static size_t
ascii_length(const char *data, size_t length)
{
    size_t at = 0;

    for (; at + 4 * sizeof(haul_bytes) <= length; at += 4 * sizeof(haul_bytes))
    {
        haul_bytes any = {0};

        for (size_t i = 0; i < 4; i++)
            any |= haul_read_vector(data + at + i * sizeof(haul_bytes));
        if (haul_top_bits(any > 0x7F) != 0)
            break;
    }
    while (at < length && (data[at] & 0x80) == 0)
        at++;
    return at;
}

/* Reads into the caller's memory, and holds back what follows the ASCII. *got may be 0. */
static haul_read_result
watch(decoder *self, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    size_t length = 0;
    haul_read_result result = self->encoded->read(self->encoded, data, size, wait, &length, error);

    if (result != HAUL_READ_DATA || (*got = ascii_length(data, length)) == length)
        return result;
    *got -= *got > 0; /* the letter before is evidence too */
    self->mode = MODE_JUDGING;
    return haul_buffer_append(&self->held, data + *got, length - *got) ? HAUL_READ_DATA
                                                                       : out_of_memory(error);
}

/*
 * Fills `held` to a block, or to whole lines if the input pauses, and decides on it between UTF-8
 * and Windows-1252. Returns HAUL_READ_DATA once it has decided.
 */
static haul_read_result
judge(decoder *self, bool wait, haul_error *error)
{
    haul_buffer *held = &self->held;
    haul_read_result result = HAUL_READ_DATA;

    while (result == HAUL_READ_DATA && held->length < BLOCK_BYTES)
    {
        bool enough = held->data[held->length - 1] == '\n';
        char *room = haul_buffer_reserve(held, BLOCK_BYTES);
        size_t got = 0;

        if (room == NULL)
            return out_of_memory(error);
        result =
            self->encoded->read(self->encoded, room, BLOCK_BYTES, wait && !enough, &got, error);
        if (result == HAUL_READ_FAILED || (result == HAUL_READ_STALLED && !enough))
            return result;
        held->length += result == HAUL_READ_DATA ? got : 0;
    }
    self->mode = MODE_PASSING;
    if (!haul_count_bytes(held, result != HAUL_READ_DATA).is_western)
        return HAUL_READ_DATA;
    *self->is_western = true;
    return start_converting(self, HAUL_WESTERN) ? HAUL_READ_DATA : out_of_memory(error);
}

/* Reads what was held back, and then the rest of the file. */
static haul_read_result
read_encoded(decoder *self, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    if (self->held_given == self->held.length)
        return self->encoded->read(self->encoded, data, size, wait, got, error);
    *got = haul_min(size, self->held.length - self->held_given);
    memcpy(data, self->held.data + self->held_given, *got);
    self->held_given += *got;
    return HAUL_READ_DATA;
}

/* The haul_source.read: passes over the mark, and then goes through the modes in their order. */
static haul_read_result
decoder_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
             haul_error *error)
{
    decoder *self = (decoder *) source;
    haul_read_result result;

    for (; self->mark_left > 0; self->mark_left -= *got)
    {
        result = self->encoded->read(self->encoded, self->in, self->mark_left, wait, got, error);
        if (result != HAUL_READ_DATA)
            return result;
    }
    if (self->mode == MODE_WATCHING &&
        ((result = watch(self, data, size, wait, got, error)) != HAUL_READ_DATA || *got > 0))
        return result;
    if (self->mode == MODE_JUDGING && (result = judge(self, wait, error)) != HAUL_READ_DATA)
        return result;
    if (self->mode == MODE_PASSING)
        return read_encoded(self, data, size, wait, got, error);

    while (self->out_given == self->out_length)
    {
        if (self->ended)
            return HAUL_READ_END;
        result = read_encoded(self, self->in + self->in_length, sizeof(self->in) - self->in_length,
                              wait, got, error);
        if (result == HAUL_READ_STALLED || result == HAUL_READ_FAILED)
            return result;
        self->ended = result == HAUL_READ_END;
        self->in_length += self->ended ? 0 : *got;
        convert_block(self);
    }
    *got = haul_min(size, self->out_length - self->out_given);
    memcpy(data, self->out + self->out_given, *got);
    self->out_given += *got;
    return HAUL_READ_DATA;
}

static void
decoder_close(haul_source *source)
{
    decoder *self = (decoder *) source;

    if (self->mode == MODE_CONVERTING)
        (void) iconv_close(self->converter);
    haul_buffer_free(&self->held);
    free(self);
}

haul_source *
haul_decode(haul_source *encoded, const haul_charset *charset, _Atomic bool *is_western)
{
    decoder *self = calloc(1, sizeof(*self));

    if (self == NULL)
        return NULL;
    self->source = (haul_source){decoder_read, decoder_close, encoded->any_thread};
    self->encoded = encoded;
    self->mark_left = charset->mark_length;
    self->is_western = is_western;
    self->mode = charset->open ? MODE_WATCHING : MODE_PASSING;
    if (charset->converted && !start_converting(self, charset->name))
    {
        free(self);
        return NULL;
    }
    return &self->source;
}

bool
haul_encode(const haul_charset *charset, const char *data, size_t length, haul_buffer *out)
{
    size_t room = GROWTH * length + HAUL_PADDING;
    char *from = (char *) data;
    iconv_t converter;
    char *to;

    if (!charset->converted)
        return haul_buffer_append(out, data, length);
    to = haul_buffer_reserve(out, room);
    if (to == NULL || !opened(converter = iconv_open(charset->name, "UTF-8")))
        return false;
    while (length > 0 && iconv(converter, &from, &length, &to, &room) == (size_t) -1 && room > 0)
    {
        size_t used = *from == HAUL_UNDECODED && length >= 3 ? 3 : 1;

        *to++ = (char) (used == 3 ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : '?');
        room--;
        from += used;
        length -= used;
    }
    (void) iconv(converter, NULL, NULL, &to, &room);
    (void) iconv_close(converter);
    out->length = (size_t) (to - out->data);
    return true;
}
