/*
 * part.h: reads one part of a workbook, which is XML in a zip archive, as a stream of events.
 *
 * This is where a workbook's size, expansion and nesting are limited.  Nothing here throws.
 */
#ifndef HAUL_WORKBOOK_PART_H
#define HAUL_WORKBOOK_PART_H

#include "cli/common/text.h"

/* The most text that one cell may have.  Excel's own limit is 32,767 characters. */
#define HAUL_LONGEST_CELL ((size_t) 1 << 20)

/* The zip archive, in a local file. */
typedef struct haul_package
{
    int descriptor;
    uint64_t size;
    uint64_t limit; /* the most bytes that it may unpack to */
} haul_package;

/* Describes the archive in a file of that size, with the usual limit. */
haul_package haul_package_of(int descriptor, uint64_t size);

/* The owner zeroes this, as the first member of its own state, and sets the two handlers. */
typedef struct haul_part
{
    /* Names come without their prefix, so the transitional and strict namespaces read alike. */
    void (*start)(struct haul_part *part, const char *name, const char **attributes);
    void (*end)(struct haul_part *part, const char *name); /* may be NULL */

    haul_buffer *text; /* while a handler has set this, character data is appended to it */
    int depth;         /* of the current element; 1 for the root */
    bool is_missing;   /* the archive has no part of that name */
    bool ended;

    struct haul_part_stream *stream;
} haul_part;

/* Finds a part by its name, in any case.  The caller closes the part, also if this fails. */
bool haul_part_open(haul_part *part, const haul_package *package, const char *name,
                    haul_error *error);

/* Calls the handlers for one more block of the part, or until one of them pauses. */
bool haul_part_step(haul_part *part, haul_error *error);

/* Opens a part, steps to its end, and closes it. */
bool haul_part_read(haul_part *part, const haul_package *package, const char *name,
                    haul_error *error);

void haul_part_close(haul_part *part);

/* For handlers: these end the step, to be resumed by the next or with an error. */
void haul_part_pause(haul_part *part);
void haul_part_fail(haul_part *part, const char *format, ...) haul_printf(2);
void haul_part_fail_with(haul_part *part, const haul_error *error);

/* For handlers: appends to a buffer, and fails the part when memory runs out. */
void haul_part_put(haul_part *part, haul_buffer *buffer, const void *data, size_t length);

/* An attribute's name without its prefix; "" for one that declares a namespace. */
const char *haul_attribute_name(const char *name);

/* The value of an attribute, whatever its prefix; or "". */
const char *haul_attribute(const char **attributes, const char *name);

/* Whether a value is XML Schema's true. */
bool haul_is_xml_true(const char *value);

/* Reads a whole number of up to nine digits.  False if the text is anything else. */
bool haul_read_index(const char *text, size_t length, uint32_t *value);

/* Decodes the escapes of the form _x000D_ in the buffer's bytes after `from`, in place. */
void haul_decode_xstring(haul_buffer *text, size_t from);

#endif
