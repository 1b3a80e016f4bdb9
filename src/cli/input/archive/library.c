/*
 * library.c: the callbacks through which libarchive reads, and the checks around its calls.
 */
#include "cli/input/archive/library.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>

/* libarchive converts names to the encoding of the thread's locale, or loses them. */
static locale_t utf8_locale;

bool
haul_library_fail(haul_library *library, const char *detail)
{
    haul_error *error = &library->error;

    if (error->kind != HAUL_ERROR_NONE)
        return false;
    if (detail == NULL && archive_errno(library->reader) == ENOMEM)
        return haul_fail_memory(error);
    if (detail == NULL && (detail = archive_error_string(library->reader)) == NULL)
        detail = "its data is not valid";
    if (strstr(detail, "Unsupported") == NULL)
        return haul_fail(error, HAUL_ERROR_DATA, "the %s is damaged or cut short: %.*s",
                         library->what, (int) strcspn(detail, "\n"), detail);
    haul_fail(error, HAUL_ERROR_DATA, "the %s cannot be read: %s", library->what, detail);
    (void) snprintf(error->hint, sizeof(error->hint), "Unpack it first.");
    return false;
}

/* ---- Input ---- */

static ssize_t
read_input(haul_library *library)
{
    haul_location *file = library->file;
    haul_read_result result = HAUL_READ_STALLED;
    size_t got = 0;

    if (file != NULL)
    {
        got = haul_min(sizeof(library->block), file->status.size - library->position);
        if (haul_location_read_exactly(file, library->block, got, library->position))
            return (ssize_t) got;
        haul_fail_with_cause(&library->error, "could not read the file");
        return -1;
    }
    while (result == HAUL_READ_STALLED)
        result = library->source->read(library->source, library->block, sizeof(library->block),
                                       /* wait = */ true, &got, &library->error);
    library->has_ended = result == HAUL_READ_END;
    return result == HAUL_READ_FAILED ? -1 : library->has_ended ? 0 : (ssize_t) got;
}

ssize_t
haul_library_fill(haul_library *library)
{
    ssize_t count, used;

    if (library->most_bytes > 0 && library->position > library->most_bytes)
        haul_library_fail(library, "it is too long");
    if (library->error.kind != HAUL_ERROR_NONE)
        return -1;
    if (library->has_ended)
        return 0;
    if ((count = read_input(library)) <= 0)
        return count;
    for (used = count; used > 0 && library->block[used - 1] == '\0';)
        used--;
    if (used > 0)
        library->data_end = library->position + (uint64_t) used;
    library->position += (uint64_t) count;
    return count;
}

static la_ssize_t
on_read(struct archive *reader, void *context, const void **data)
{
    haul_library *library = context;

    *data = library->block;
    return haul_library_fill(library);
}

static la_int64_t
on_seek(struct archive *reader, void *context, la_int64_t offset, int whence)
{
    haul_library *library = context;
    uint64_t size = library->file->status.size;
    uint64_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? library->position : size;

    library->position = haul_min(from + (uint64_t) offset, size);
    return (la_int64_t) library->position;
}

static la_int64_t
on_skip(struct archive *reader, void *context, la_int64_t count)
{
    la_int64_t before = (la_int64_t) ((haul_library *) context)->position;

    return on_seek(reader, context, count, SEEK_CUR) - before;
}

/* ---- The reader ---- */

bool
haul_library_open(haul_library *library, int (*format)(struct archive *),
                  int (*filter)(struct archive *))
{
    struct archive *reader = library->reader = archive_read_new();

    library->position = library->data_end = 0;
    if (reader == NULL || format(reader) != ARCHIVE_OK)
        return haul_fail_memory(&library->error);

    /* ARCHIVE_WARN means that libarchive would start an outside program as the filter. */
    if (filter != NULL && filter(reader) != ARCHIVE_OK)
        return haul_fail(&library->error, HAUL_ERROR_UNSUPPORTED,
                         "libarchive was built without support for the %s", library->what);
    if (library->file != NULL)
        (void) archive_read_set_seek_callback(reader, on_seek);
    return archive_read_open2(reader, library, NULL, on_read,
                              library->file != NULL ? on_skip : NULL, NULL) == ARCHIVE_OK ||
           haul_library_fail(library, NULL);
}

void
haul_library_close(void *self)
{
    haul_library *library = self;

    haul_resource_forget(library);
    (void) archive_read_free(library->reader);
    library->reader = NULL;
}

/* Whether the reader's warning is only that it has left some name in its stored encoding. */
static bool
warns_of_encoding(struct archive *reader)
{
    const char *text = archive_error_string(reader);

    return text != NULL && strstr(text, " be converted ") != NULL;
}

static void
make_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t) 0);
}

bool
haul_library_next(haul_library *library)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    locale_t before;
    int status;
    bool found;

    (void) pthread_once(&once, make_locale);
    before = uselocale(utf8_locale);
    status = archive_read_next_header(library->reader, &library->entry);
    found = status == ARCHIVE_OK || (status == ARCHIVE_WARN && warns_of_encoding(library->reader));
    library->name = found ? archive_entry_pathname(library->entry) : NULL;
    library->link = found ? archive_entry_hardlink(library->entry) : NULL;
    (void) uselocale(before);
    if (!found && status != ARCHIVE_EOF)
        return haul_library_fail(library, NULL);
    return found && library->error.kind == HAUL_ERROR_NONE;
}

ssize_t
haul_library_read_member(haul_library *library, char *data, size_t size, uint64_t left)
{
    ssize_t count = left > 0 ? archive_read_data(library->reader, data, haul_min(size, left)) : 0;
    ssize_t surplus = 0;
    char byte;

    /* libarchive compares the checksum when it is asked for more than there is. */
    if (count >= 0 && (uint64_t) count == left)
        surplus = archive_read_data(library->reader, &byte, 1);
    if (count < 0 || surplus < 0)
        haul_library_fail(library, NULL);
    else if (surplus > 0 || (count == 0 && left > 0))
        haul_library_fail(library, "a member has another size than its header says");
    return library->error.kind == HAUL_ERROR_NONE ? count : -1;
}
