/*
 * book.c: reads a workbook's small parts.
 *
 * No part has a fixed name but _rels/.rels.  That leads to the workbook's main part, whose own
 * relationships lead to the sheets, the styles and the shared strings.
 */
#include "cli/input/workbook/book.h"

#include "cli/input/input_error.h"
#include "core/io/suffix.h"

#include <stdlib.h>
#include <strings.h>

#define MOST_SHEETS 1000

/* The most memory that the lists of relationships, sheets and formats may take. */
#define MOST_LISTED ((size_t) 16 << 20)

typedef struct relationship
{
    const char *id;
    const char *kind; /* the last word of its type, which both kinds of OOXML share */
    const char *part;
} relationship;

typedef struct custom_format
{
    uint32_t id;
    haul_number_format format;
} custom_format;

typedef struct book_reader
{
    haul_part part;
    haul_book *book;
    haul_arena *arena;
    const char *folder; /* of the part whose relationships are being read, with its slash */
    size_t listed;      /* bytes, towards MOST_LISTED */
    haul_buffer relationships, sheets, custom_formats, style_ids; /* arrays */
    bool in_custom_formats, in_styles;
} book_reader;

#define COUNT_OF(buffer, type) ((buffer).length / sizeof(type))

/* Counts memory that is about to be taken, and fails the part if that is too much. */
static bool
may_list(book_reader *self, size_t bytes)
{
    self->listed += bytes;
    if (self->listed > MOST_LISTED)
        haul_part_fail(&self->part,
                       "the workbook's lists of sheets and styles exceed the limit of %zu MB",
                       MOST_LISTED >> 20);
    return self->listed <= MOST_LISTED;
}

static void
list(book_reader *self, haul_buffer *array, const void *item, size_t size)
{
    if (may_list(self, size))
        haul_part_put(&self->part, array, item, size);
}

/* Copies two strings, joined, to the arena.  After a failure the copy is empty. */
static char *
keep(book_reader *self, const char *first, const char *second)
{
    static char nothing[1];
    size_t size = strlen(first) + strlen(second) + 1;
    char *copy = may_list(self, size) ? haul_arena_take(self->arena, size) : NULL;

    if (copy == NULL)
    {
        haul_part_fail(&self->part, "out of memory");
        return nothing;
    }
    (void) stpcpy(stpcpy(copy, first), second);
    return copy;
}

/* Moves an array to the arena. */
static const void *
keep_array(book_reader *self, const haul_buffer *array)
{
    return array->length > 0
               ? memcpy(haul_arena_array(self->arena, array->length, 1), array->data, array->length)
               : NULL;
}

static bool
read_part(book_reader *self, const haul_package *package, const char *name,
          void (*start)(haul_part *, const char *, const char **), haul_error *error)
{
    self->part = (haul_part){start};
    return haul_part_read(&self->part, package, name, error);
}

/* ---- Relationships ---- */

static int
compare_relationships(const void *a, const void *b)
{
    return strcmp(((const relationship *) a)->id, ((const relationship *) b)->id);
}

/* The name of the part that a target stands for. */
static const char *
resolve(book_reader *self, const char *target)
{
    if (target[0] == '/')
        return keep(self, "", target + 1);
    if (strncmp(target, "../", 3) == 0)
        return keep(self, "", target + 3);
    return keep(self, self->folder, target + (strncmp(target, "./", 2) == 0 ? 2 : 0));
}

static void
start_in_relationships(haul_part *part, const char *name, const char **attributes)
{
    book_reader *self = (book_reader *) part;
    const char *kind = strrchr(haul_attribute(attributes, "Type"), '/');
    relationship found;

    if (strcmp(name, "Relationship") != 0 || kind == NULL)
        return;
    found =
        (relationship){keep(self, "", haul_attribute(attributes, "Id")), keep(self, "", kind + 1),
                       resolve(self, haul_attribute(attributes, "Target"))};
    list(self, &self->relationships, &found, sizeof(found));
}

/* Reads the relationships of a part, or of the package for "", and sorts them by id. */
static bool
read_relationships(book_reader *self, const haul_package *package, const char *of,
                   haul_error *error)
{
    const char *base = basename(of);

    self->folder = haul_arena_text(self->arena, of, (size_t) (base - of));
    self->relationships.length = 0;
    if (!read_part(self, package,
                   haul_arena_format(self->arena, "%s_rels/%s.rels", self->folder, base),
                   start_in_relationships, error))
        return false;
    if (self->relationships.length > 0)
        qsort(self->relationships.data, COUNT_OF(self->relationships, relationship),
              sizeof(relationship), compare_relationships);
    return true;
}

/* The part that a relationship of this kind leads to, or NULL. */
static const char *
related_part(const book_reader *self, const char *kind)
{
    const relationship *all = (const relationship *) self->relationships.data;

    for (size_t i = 0; i < COUNT_OF(self->relationships, relationship); i++)
        if (strcmp(all[i].kind, kind) == 0)
            return all[i].part;
    return NULL;
}

/* ---- The main part ---- */

/* Fails unless there is room for a sheet, and its part is its own, so that none is read twice. */
static bool
is_new_sheet(book_reader *self, const char *part)
{
    const haul_sheet_entry *sheets = (const haul_sheet_entry *) self->sheets.data;
    size_t count = COUNT_OF(self->sheets, haul_sheet_entry), i = 0;

    while (i < count && strcasecmp(sheets[i].part, part) != 0)
        i++;
    if (i < count)
        haul_part_fail(&self->part, "two sheets of the workbook have the same part");
    else if (count == MOST_SHEETS)
        haul_part_fail(&self->part, "the workbook has more than the limit of %d sheets",
                       MOST_SHEETS);
    return i == count && count < MOST_SHEETS;
}

static void
add_sheet(book_reader *self, const char **attributes)
{
    const relationship wanted = {haul_attribute(attributes, "id")};
    size_t count = COUNT_OF(self->relationships, relationship);
    const relationship *found = count == 0 ? NULL
                                           : bsearch(&wanted, self->relationships.data, count,
                                                     sizeof(wanted), compare_relationships);
    const char *state = haul_attribute(attributes, "state");
    haul_sheet_entry sheet = {.is_hidden = *state != '\0' && strcmp(state, "visible") != 0};
    haul_buffer name = {keep(self, "", haul_attribute(attributes, "name"))};

    /* Old macro modules are listed as hidden sheets without a part. */
    if (found == NULL && !sheet.is_hidden)
        haul_part_fail(&self->part, "the workbook lacks the part for sheet \"%s\"",
                       haul_excerpt_of(name.data, strlen(name.data)).text);
    if (found == NULL || strcmp(found->kind, "worksheet") != 0)
        return;
    if (!is_new_sheet(self, found->part))
        return;
    name.length = strlen(name.data);
    haul_decode_xstring(&name, 0);
    if (name.length > 0)
        name.data[name.length] = '\0';
    sheet.name = name.data;
    sheet.part = found->part;
    list(self, &self->sheets, &sheet, sizeof(sheet));
}

static void
start_in_workbook(haul_part *part, const char *name, const char **attributes)
{
    book_reader *self = (book_reader *) part;
    haul_book *book = self->book;

    if (part->depth == 1 && strcmp(name, "workbook") != 0)
        haul_part_fail(part, "this is an Office document, but no workbook");
    else if (part->depth == 3 && strcmp(name, "sheet") == 0)
        add_sheet(self, attributes);
    else if (strcmp(name, "workbookPr") == 0 &&
             haul_is_xml_true(haul_attribute(attributes, "date1904")))
        book->date_system = HAUL_DATES_1904;
    else if (strcmp(name, "fileVersion") == 0 && book->date_system == HAUL_DATES_1900 &&
             strcmp(haul_attribute(attributes, "appName"), "Calc") == 0)
        book->date_system = HAUL_DATES_1899;
    else if (strcmp(name, "calcPr") == 0)
        book->awaits_calculation = haul_is_xml_true(haul_attribute(attributes, "fullCalcOnLoad"));
}

/* ---- Styles ---- */

static int
compare_formats(const void *a, const void *b)
{
    uint32_t first = ((const custom_format *) a)->id, second = ((const custom_format *) b)->id;

    return (first > second) - (first < second);
}

static void
start_in_styles(haul_part *part, const char *name, const char **attributes)
{
    book_reader *self = (book_reader *) part;
    const char *id = haul_attribute(attributes, "numFmtId");
    custom_format found;

    /* Other sections have elements of the same names, for named styles and conditional formats. */
    if (part->depth == 2)
    {
        self->in_custom_formats = strcmp(name, "numFmts") == 0;
        self->in_styles = strcmp(name, "cellXfs") == 0;
    }
    if (!haul_read_index(id, strlen(id), &found.id))
        found.id = 0;
    if (self->in_styles && strcmp(name, "xf") == 0)
        list(self, &self->style_ids, &found.id, sizeof(found.id));
    else if (self->in_custom_formats && strcmp(name, "numFmt") == 0)
    {
        found.format = haul_number_format_of_code(haul_attribute(attributes, "formatCode"));
        list(self, &self->custom_formats, &found, sizeof(found));
    }
}

static bool
read_styles(book_reader *self, const haul_package *package, const char *part, haul_error *error)
{
    size_t count, custom_count;
    haul_number_format *formats;

    if (!read_part(self, package, part, start_in_styles, error))
        return false;
    count = COUNT_OF(self->style_ids, uint32_t);
    if (count * sizeof(*formats) > MOST_LISTED)
        return haul_fail(error, HAUL_ERROR_DATA, "the workbook's styles exceed the limit of %zu MB",
                         MOST_LISTED >> 20);
    custom_count = COUNT_OF(self->custom_formats, custom_format);
    if (custom_count > 0)
        qsort(self->custom_formats.data, custom_count, sizeof(custom_format), compare_formats);
    formats = haul_arena_array(self->arena, count, sizeof(*formats));
    for (size_t i = 0; i < count; i++)
    {
        const custom_format wanted = {((const uint32_t *) self->style_ids.data)[i]};
        const custom_format *custom = custom_count == 0
                                          ? NULL
                                          : bsearch(&wanted, self->custom_formats.data,
                                                    custom_count, sizeof(wanted), compare_formats);

        formats[i] = custom != NULL ? custom->format : haul_number_format_of_id(wanted.id);
    }
    self->book->formats = formats;
    self->book->format_count = count;
    return true;
}

/* ---- The whole ---- */

static bool
read_book(book_reader *self, const haul_package *package, haul_error *error)
{
    haul_book *book = self->book;
    const char *main_part, *styles;

    if (!read_relationships(self, package, "", error))
        return false;
    if ((main_part = related_part(self, "officeDocument")) == NULL)
        return haul_fail(error, HAUL_ERROR_DATA, "the workbook names no main part");
    if (haul_has_suffix(main_part, strlen(main_part), ".bin"))
        return haul_fail_row(error, "Save it as .xlsx or as CSV.",
                             "this is an Excel workbook in the binary format (.xlsb), which "
                             "pg_haul does not read");

    /* A document that is no workbook may have no relationships, and is told by its main part. */
    if ((!read_relationships(self, package, main_part, error) && !self->part.is_missing) ||
        !read_part(self, package, main_part, start_in_workbook, error))
        return false;
    book->sheets = keep_array(self, &self->sheets);
    book->sheet_count = COUNT_OF(self->sheets, haul_sheet_entry);
    book->strings_part = related_part(self, "sharedStrings");
    styles = related_part(self, "styles");
    return styles == NULL || read_styles(self, package, styles, error);
}

bool
haul_book_read(haul_book *book, const haul_package *package, haul_arena *arena, haul_error *error)
{
    book_reader self = {.book = book, .arena = arena};
    bool done;

    /* An arena that is still zeroed is set up by its first use through arena.h. */
    (void) haul_arena_array(arena, 1, 1);
    *book = (haul_book){0};
    done = read_book(&self, package, error);
    haul_buffer_free(&self.relationships);
    haul_buffer_free(&self.sheets);
    haul_buffer_free(&self.custom_formats);
    haul_buffer_free(&self.style_ids);
    return done;
}
