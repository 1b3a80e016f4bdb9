/*
 * shared_strings.c: reads shared strings as far as they are asked for, and keeps them in bounded
 * memory.
 *
 * Writers number strings in the order of first use, so a pass over a sheet's first rows reads only
 * the first strings.  The strings that recur most tend to come first as well, and those are the
 * ones that stay in memory.  The rest go to a temporary file.
 *
 * All of a workbook's sheets have the same strings, and each sheet is read in several passes.  So
 * the strings that were closed last are set aside, and the next pass over the same file goes on
 * with them.  Otherwise --tables would take time in proportion to sheets times strings.
 */
#include "cli/input/workbook/shared_strings.h"

#include "cli/common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEXT_IN_MEMORY ((size_t) 32 << 20)
#define PLACES_IN_MEMORY ((size_t) 16 << 20)
#define TAIL_BYTES ((size_t) 256 << 10)

/* A string's place is its offset among the text, above its length in so many bits. */
#define LENGTH_BITS 21
_Static_assert(HAUL_LONGEST_CELL < 1 << LENGTH_BITS, "a length must fit its bits");

/* Items of bytes, one after another: in `head`, in the file, and in `tail`.  None is split. */
typedef struct spool
{
    haul_buffer head, tail;
    int file; /* or -1 */
    uint64_t file_length;
} spool;

struct haul_shared_strings
{
    haul_part part;
    haul_package package; /* with a descriptor of its own, so that the inode is not used anew */
    struct stat status;
    char *name;
    bool has_failed;
    haul_rich_text item;
    bool in_item;
    uint64_t count;
    spool text, places;
    haul_buffer fetched; /* the item that was read from a file last */
};

static haul_shared_strings *_Atomic set_aside;

void
haul_rich_text_start(haul_rich_text *rich, haul_part *part, const char *name)
{
    if (strcmp(name, "t") == 0 && !rich->is_phonetic)
    {
        part->text = &rich->text;
        rich->run_start = rich->text.length;
    }
    else if (strcmp(name, "rPh") == 0)
        rich->is_phonetic = true;
}

void
haul_rich_text_end(haul_rich_text *rich, haul_part *part, const char *name)
{
    if (part->text == &rich->text)
        haul_decode_xstring(&rich->text, rich->run_start);
    else if (strcmp(name, "rPh") == 0)
        rich->is_phonetic = false;
    part->text = NULL;
}

/* ---- Spools ---- */

static uint64_t
spool_length(const spool *self)
{
    return self->head.length + self->file_length + self->tail.length;
}

/* Moves the tail to the file, or throws. */
static void
spool_flush(void *argument)
{
    spool *self = argument;

    if (self->file < 0)
        self->file = haul_scratch_file();
    haul_write_all(self->file, self->tail.data, self->tail.length,
                   "a temporary file of the workbook's strings");
    self->file_length += self->tail.length;
    self->tail.length = 0;
}

static bool
spool_append(spool *self, size_t head_limit, const void *data, size_t length, haul_error *error)
{
    bool fits_head = spool_length(self) + length < head_limit;

    if (!haul_buffer_append(fits_head ? &self->head : &self->tail, data, length))
        return haul_fail_memory(error);
    if (self->tail.length >= TAIL_BYTES)
    {
        haul_failure failure = {0};

        if (!haul_try(spool_flush, self, &failure))
            return haul_fail(error, HAUL_ERROR_IO, "%s", failure.message);
    }
    return true;
}

/* Returns an item that is not empty, in the spool's memory or else in `room`; or NULL. */
static const char *
spool_item(const spool *self, uint64_t offset, size_t length, haul_buffer *room, haul_error *error)
{
    char *data;

    if (offset < self->head.length)
        return self->head.data + offset;
    offset -= self->head.length;
    if (offset >= self->file_length)
        return self->tail.data + (offset - self->file_length);
    if ((data = haul_buffer_reserve(room, length)) == NULL)
        haul_fail_memory(error);
    else if (pread(self->file, data, length, (off_t) offset) == (ssize_t) length)
        return data;
    else
        *error = (haul_error){HAUL_ERROR_IO, errno, "could not read a temporary file"};
    return NULL;
}

static void
spool_free(spool *self)
{
    haul_buffer_free(&self->head);
    haul_buffer_free(&self->tail);
    if (self->file >= 0)
        (void) close(self->file);
}

/* ---- The strings ---- */

static void
start_element(haul_part *part, const char *name, const char **attributes)
{
    haul_shared_strings *self = (haul_shared_strings *) part;

    if (self->in_item)
        haul_rich_text_start(&self->item, part, name);
    else
        self->in_item = strcmp(name, "si") == 0;
}

static void
end_element(haul_part *part, const char *name)
{
    haul_shared_strings *self = (haul_shared_strings *) part;
    haul_buffer *text = &self->item.text;
    uint64_t place;
    haul_error error;

    haul_rich_text_end(&self->item, part, name);
    if (!self->in_item || strcmp(name, "si") != 0)
        return;
    place = spool_length(&self->text) << LENGTH_BITS | text->length;
    if (!spool_append(&self->text, TEXT_IN_MEMORY, text->data, text->length, &error) ||
        !spool_append(&self->places, PLACES_IN_MEMORY, &place, sizeof(place), &error))
        haul_part_fail_with(part, &error);
    self->count++;
    self->in_item = false;
    text->length = 0;
}

static void
free_strings(haul_shared_strings *self)
{
    if (self == NULL)
        return;
    haul_part_close(&self->part);
    if (self->package.descriptor >= 0)
        (void) close(self->package.descriptor);
    free(self->name);
    haul_buffer_free(&self->item.text);
    haul_buffer_free(&self->fetched);
    spool_free(&self->text);
    spool_free(&self->places);
    free(self);
}

static bool
is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

haul_shared_strings *
haul_shared_strings_open(const haul_package *package, const char *name, haul_error *error)
{
    haul_shared_strings *self = atomic_exchange(&set_aside, NULL);
    struct stat status = {0};
    bool is_known = fstat(package->descriptor, &status) == 0;

    if (self != NULL && is_known && is_same_file(&self->status, &status))
        return self;
    free_strings(self);
    if ((self = malloc(sizeof(*self))) == NULL)
    {
        haul_fail_memory(error);
        return NULL;
    }
    *self = (haul_shared_strings){
        {start_element, end_element}, *package, status, .text.file = -1, .places.file = -1};
    if ((self->package.descriptor = fcntl(package->descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        *error = (haul_error){HAUL_ERROR_IO, errno, "could not open the workbook's strings"};
    else if ((self->name = strdup(name)) == NULL)
        haul_fail_memory(error);
    else if (haul_part_open(&self->part, &self->package, self->name, error))
        return self;
    free_strings(self);
    return NULL;
}

static bool
read_more(haul_shared_strings *self, haul_error *error)
{
    self->has_failed = !haul_part_step(&self->part, error);
    return !self->has_failed;
}

bool
haul_shared_string(haul_shared_strings *self, uint32_t index, haul_cell *value, haul_error *error)
{
    const char *found;
    uint64_t place;

    while (self == NULL || index >= self->count)
    {
        if (self == NULL || self->part.ended)
            return haul_fail(error, HAUL_ERROR_DATA, "the workbook lacks shared string %u", index);
        if (!read_more(self, error))
            return false;
    }
    found = spool_item(&self->places, index * sizeof(place), sizeof(place), &self->fetched, error);
    if (found == NULL)
        return false;
    place = haul_read64(found);
    *value = (haul_cell){.data = "", .length = place % (1 << LENGTH_BITS)};
    if (value->length > 0)
        value->data =
            spool_item(&self->text, place >> LENGTH_BITS, value->length, &self->fetched, error);
    return value->data != NULL;
}

bool
haul_shared_strings_verify(haul_shared_strings *self, haul_error *error)
{
    while (self != NULL && !self->part.ended)
        if (!read_more(self, error))
            return false;
    return true;
}

void
haul_shared_strings_close(haul_shared_strings *self)
{
    if (self != NULL)
        free_strings(self->has_failed ? self : atomic_exchange(&set_aside, self));
}
