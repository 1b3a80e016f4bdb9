/*
 * part.c: passes a member of a zip archive from libarchive to expat, under limits.
 *
 * A small file can ask for much.  Entities are ruled out by refusing a DOCTYPE, which no workbook
 * has.  Expat keeps a whole tag and every distinct name in memory, so its allocations are counted.
 * libarchive checks a member's CRC only at the member's end.
 */
#include "cli/input/workbook/part.h"

#include "cli/input/archive/library.h"
#include "cli/input/input_error.h"
#include "support/digits.h"
#include "support/utf8.h"

#include <archive.h>
#include <archive_entry.h>
#include <expat.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* docs/workbooks.md states these limits. */
#define MOST_MEMBERS 20000
#define LARGEST_DIRECTORY ((uint64_t) 8 << 20)
#define MOST_DEPTH 64
#define MOST_EXPANSION 200
#define ALWAYS_UNPACKED ((uint64_t) 64 << 20)
#define MOST_UNPACKED ((uint64_t) 16 << 30)
#define PARSER_MEMORY ((size_t) 8 << 20)

#define BLOCK_BYTES (64 << 10)

#define REPAIR_HINT "If a spreadsheet program opens it, choose File, Save As, and .xlsx or CSV."

#define ESCAPE_LENGTH (sizeof("_x0000_") - 1)

typedef struct haul_part_stream
{
    haul_location file; /* first, so that a pointer to it leads here */
    uint64_t bytes_read;
    bool is_listed; /* libarchive has read the directory, all of which it keeps in memory */
    const char *name;
    haul_library library;
    uint64_t left; /* of the member's bytes */
    XML_Parser parser;
    size_t memory; /* what the parser holds */
    bool is_paused;
    int choice_depth; /* of the mc:Choice that is being passed over for its fallback; or 0 */
    haul_error error; /* of a handler */
} haul_part_stream;

haul_package
haul_package_of(int descriptor, uint64_t size)
{
    return (haul_package){
        descriptor, size,
        haul_min(MOST_UNPACKED, haul_max(ALWAYS_UNPACKED, size * MOST_EXPANSION))};
}

/* ---- The archive ---- */

static ssize_t
read_descriptor(haul_location *file, char *data, size_t size, uint64_t offset)
{
    haul_part_stream *stream = (haul_part_stream *) file;

    stream->bytes_read += size;
    if (!stream->is_listed && stream->bytes_read > LARGEST_DIRECTORY)
        haul_fail(&stream->library.error, HAUL_ERROR_DATA,
                  "the workbook's list of parts exceeds the limit of %" PRIu64 " MB",
                  LARGEST_DIRECTORY >> 20);
    return pread(file->descriptor, data, size, (off_t) offset);
}

static bool
fail_archive(const haul_part_stream *stream, haul_error *error)
{
    *error = stream->library.error;
    return false;
}

/* Opens the archive at the part's member. */
static bool
find_member(haul_part *part, const haul_package *package, haul_error *error)
{
    static const haul_location_routine routine = {.read_at = read_descriptor};
    haul_part_stream *stream = part->stream;
    haul_library *library = &stream->library;
    uint64_t room = package->limit;

    stream->file =
        (haul_location){&routine, {HAUL_LOCATION_FILE, package->size}, package->descriptor};
    library->what = "workbook";
    library->file = &stream->file;
    if (!haul_library_open(library, archive_read_support_format_zip_seekable, NULL))
        return fail_archive(stream, error);
    for (size_t count = 1; haul_library_next(library); count++)
    {
        const char *path = library->name != NULL ? library->name : "";
        uint64_t size = (uint64_t) archive_entry_size(library->entry);

        stream->is_listed = true;
        if (count > MOST_MEMBERS)
            return haul_fail(error, HAUL_ERROR_DATA,
                             "the workbook has more than the limit of %d parts", MOST_MEMBERS);
        if (size > room)
            return haul_fail(error, HAUL_ERROR_DATA,
                             "the workbook unpacks to more than the limit of %" PRIu64 " MB",
                             package->limit >> 20);
        room -= size;
        if (strcasecmp(path + (*path == '/'), stream->name) != 0)
            continue;
        stream->left = size;
        return !archive_entry_is_encrypted(library->entry) ||
               haul_fail(error, HAUL_ERROR_DATA, "the workbook is encrypted");
    }
    if (library->error.kind != HAUL_ERROR_NONE)
        return fail_archive(stream, error);
    part->is_missing = true;
    return haul_fail_row(error, REPAIR_HINT, "the workbook lacks its part %s", stream->name);
}

/* ---- The parser's memory ---- */

/* The stream whose parser is running, since expat gives its allocator no argument. */
static _Thread_local haul_part_stream *running;

static void *
counted_realloc(void *memory, size_t size)
{
    size_t others = running->memory - malloc_usable_size(memory);

    if (size > PARSER_MEMORY || others + size > PARSER_MEMORY ||
        (memory = realloc(memory, haul_max(size, 1))) == NULL)
        return NULL;
    running->memory = others + malloc_usable_size(memory);
    return memory;
}

static void *
counted_malloc(size_t size)
{
    return counted_realloc(NULL, size);
}

static void
counted_free(void *memory)
{
    running->memory -= malloc_usable_size(memory);
    free(memory);
}

/* Charges allocations to a stream, and returns the one before.  A handler may read another part. */
static haul_part_stream *
charge(haul_part_stream *stream)
{
    haul_part_stream *outer = running;

    running = stream;
    return outer;
}

/* ---- Events ---- */

static const char *
without_prefix(const char *name)
{
    for (const char *at = name; *at != '\0'; at++)
        if (*at == ':')
            return at + 1;
    return name;
}

/* Whether the owner is to hear of an event.  Expat may give a few more after it is stopped. */
static bool
is_heard(const haul_part *part)
{
    return part->stream->error.kind == HAUL_ERROR_NONE && part->stream->choice_depth == 0;
}

static void
on_start(void *owner, const char *name, const char **attributes)
{
    haul_part *part = owner;

    if (++part->depth > MOST_DEPTH)
        haul_part_fail(part, "the workbook's XML is nested deeper than the limit of %d levels",
                       MOST_DEPTH);
    if (!is_heard(part))
        return;
    name = without_prefix(name);
    if (name[0] == 'C' && strcmp(name, "Choice") == 0)
        part->stream->choice_depth = part->depth;
    else
        part->start(part, name, attributes);
}

static void
on_end(void *owner, const char *name)
{
    haul_part *part = owner;

    if (is_heard(part) && part->end != NULL)
        part->end(part, without_prefix(name));
    if (part->depth-- == part->stream->choice_depth)
        part->stream->choice_depth = 0;
}

static void
on_text(void *owner, const char *data, int length)
{
    haul_part *part = owner;

    if (part->text == NULL || !is_heard(part))
        return;
    if (part->text->length + (size_t) length > HAUL_LONGEST_CELL)
        haul_part_fail(part, "a cell has more text than the limit of %zu MB",
                       HAUL_LONGEST_CELL >> 20);
    else
        haul_part_put(part, part->text, data, (size_t) length);
}

static void
on_doctype(void *owner, const char *name, const char *system, const char *public, int has_subset)
{
    haul_part_fail(owner, "the workbook's XML has a DOCTYPE, which could define entities");
}

void
haul_part_pause(haul_part *part)
{
    if (is_heard(part) && !part->stream->is_paused)
        part->stream->is_paused = XML_StopParser(part->stream->parser, XML_TRUE) == XML_STATUS_OK;
}

void
haul_part_fail_with(haul_part *part, const haul_error *error)
{
    if (part->stream->error.kind != HAUL_ERROR_NONE)
        return;
    part->stream->error = *error;
    (void) XML_StopParser(part->stream->parser, XML_FALSE);
}

void
haul_part_fail(haul_part *part, const char *format, ...)
{
    haul_error error = {HAUL_ERROR_DATA};
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(error.message, sizeof(error.message), format, arguments);
    va_end(arguments);
    haul_part_fail_with(part, &error);
}

void
haul_part_put(haul_part *part, haul_buffer *buffer, const void *data, size_t length)
{
    if (!haul_buffer_append(buffer, data, length))
        haul_part_fail_with(part, &(haul_error){HAUL_ERROR_MEMORY, 0, "out of memory"});
}

/* ---- A part's life ---- */

bool
haul_part_open(haul_part *part, const haul_package *package, const char *name, haul_error *error)
{
    static const XML_Memory_Handling_Suite counted = {counted_malloc, counted_realloc,
                                                      counted_free};
    haul_part_stream *stream = part->stream = calloc(1, sizeof(*stream));
    haul_part_stream *outer;

    if (stream == NULL)
        return haul_fail_memory(error);
    stream->name = name;
    outer = charge(stream);
    stream->parser = XML_ParserCreate_MM(NULL, &counted, NULL);
    (void) charge(outer);
    if (stream->parser == NULL)
        return haul_fail_memory(error);
    XML_SetUserData(stream->parser, part);
    XML_SetElementHandler(stream->parser, on_start, on_end);
    XML_SetCharacterDataHandler(stream->parser, on_text);
    XML_SetStartDoctypeDeclHandler(stream->parser, on_doctype);
    return find_member(part, package, error);
}

/* Says why the parser has stopped. */
static bool
fail_parser(const haul_part_stream *stream, haul_error *error)
{
    enum XML_Error code = XML_GetErrorCode(stream->parser);

    if (stream->error.kind != HAUL_ERROR_NONE)
        *error = stream->error;
    else if (code == XML_ERROR_NO_MEMORY)
        haul_fail(error, HAUL_ERROR_DATA,
                  "the tags of the workbook's part %s take more than the limit of %zu MB",
                  stream->name, PARSER_MEMORY >> 20);
    else
        haul_fail_row(error, REPAIR_HINT, "the workbook's part %s is damaged (%s)", stream->name,
                      XML_ErrorString(code));
    return false;
}

/* Unpacks the next block into the parser's buffer, and parses it. */
static bool
parse_block(haul_part_stream *stream, haul_error *error)
{
    void *room = XML_GetBuffer(stream->parser, BLOCK_BYTES);
    ssize_t got;

    if (room == NULL)
        return fail_parser(stream, error);
    if ((got = haul_library_read_member(&stream->library, room, BLOCK_BYTES, stream->left)) < 0)
        return fail_archive(stream, error);
    stream->left -= (uint64_t) got;
    return XML_ParseBuffer(stream->parser, (int) got, stream->left == 0) != XML_STATUS_ERROR ||
           fail_parser(stream, error);
}

bool
haul_part_step(haul_part *part, haul_error *error)
{
    haul_part_stream *stream = part->stream;
    haul_part_stream *outer = charge(stream);
    bool resumes = stream->is_paused;
    bool done;

    haul_assert(!part->ended);
    stream->is_paused = false;
    if (resumes)
        done = XML_ResumeParser(stream->parser) != XML_STATUS_ERROR || fail_parser(stream, error);
    else
        done = parse_block(stream, error);
    (void) charge(outer);
    part->ended = done && stream->left == 0 && !stream->is_paused;
    return done;
}

bool
haul_part_read(haul_part *part, const haul_package *package, const char *name, haul_error *error)
{
    bool done = haul_part_open(part, package, name, error);

    while (done && !part->ended)
        done = haul_part_step(part, error);
    haul_part_close(part);
    return done;
}

void
haul_part_close(haul_part *part)
{
    haul_part_stream *outer;

    if (part->stream == NULL)
        return;
    outer = charge(part->stream);
    XML_ParserFree(part->stream->parser);
    (void) charge(outer);
    haul_library_close(&part->stream->library);
    free(part->stream);
    part->stream = NULL;
}

/* ---- Values ---- */

const char *
haul_attribute_name(const char *name)
{
    return name[0] == 'x' && strncmp(name, "xmlns", 5) == 0 ? "" : without_prefix(name);
}

const char *
haul_attribute(const char **attributes, const char *name)
{
    for (; *attributes != NULL; attributes += 2)
        if (strcmp(haul_attribute_name(*attributes), name) == 0)
            return attributes[1];
    return "";
}

bool
haul_is_xml_true(const char *value)
{
    return strcmp(value, "1") == 0 || strcmp(value, "true") == 0;
}

bool
haul_read_index(const char *text, size_t length, uint32_t *value)
{
    *value = 0;
    for (size_t i = 0; i < length; i++)
    {
        if (!haul_is_digit(text[i]))
            return false;
        *value = *value * 10 + (uint32_t) (text[i] - '0');
    }
    return length > 0 && length <= 9;
}

/* The UTF-16 code unit of the escape at `at`, or -1 if there is none. */
static long
escaped_unit(const char *at, const char *end)
{
    char digits[5] = {0};

    if ((size_t) (end - at) < ESCAPE_LENGTH || at[0] != '_' || at[1] != 'x' || at[6] != '_')
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

void
haul_decode_xstring(haul_buffer *text, size_t from)
{
    char *to = text->length > from ? memchr(text->data + from, '_', text->length - from) : NULL;

    if (to == NULL)
        return;
    for (const char *at = to, *end = text->data + text->length; at < end;)
    {
        long unit = escaped_unit(at, end);
        long low = unit >> 10 == 0xD800 >> 10 ? escaped_unit(at + ESCAPE_LENGTH, end) : -1;

        if (low >> 10 == 0xDC00 >> 10)
        {
            to = haul_utf8_write(to, (uint32_t) (0x10000 + (unit % 0x400 << 10) + low % 0x400));
            at += 2 * ESCAPE_LENGTH;
        }
        else if (unit >= 0 && unit >> 11 != 0xD800 >> 11)
        {
            to = haul_utf8_write(to, (uint32_t) unit);
            at += ESCAPE_LENGTH;
        }
        else
            *to++ = *at++; /* half of a surrogate pair is no character, and stays as written */
    }
    text->length = (size_t) (to - text->data);
}
