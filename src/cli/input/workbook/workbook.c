/*
 * workbook.c: recognises a workbook, and chooses the sheet and the columns to read.
 *
 * A zip archive is read from its end, and two of its parts are read at once.  So a workbook that is
 * not a plain local file is first copied to a temporary file without a name.
 */
#include "cli/input/workbook/workbook.h"

#include "cli/common/atomic_file.h"
#include "cli/input/input_error.h"
#include "cli/input/workbook/sheet.h"
#include "core/io/suffix.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* The columns of a sheet with a header are those that are used in so many rows. */
#define MEASURED_ROWS 1000

#define COPY_BYTES (64 << 10)

#define ZIP_SIGNATURE "PK\3\4"
#define COMPOUND_SIGNATURE "\xD0\xCF\x11\xE0"

/* The profile's unpacker_state. */
typedef struct workbook
{
    haul_book book;
    haul_sheet sheet;
    haul_sheet_looks looks;
} workbook;

/* ---- Recognising ---- */

static bool
has_workbook_name(const char *path)
{
    static const char *const suffixes[] = {".xlsx", ".xlsm", ".xltx", ".xltm"};

    for (size_t i = 0; i < haul_lengthof(suffixes); i++)
        if (haul_has_suffix(path, strlen(path), suffixes[i]))
            return true;
    return false;
}

static bool
starts_with(const char *start, size_t length, const char *signature)
{
    return length >= strlen(signature) && memcmp(start, signature, strlen(signature)) == 0;
}

/* Whether the start of a zip archive names a member that only Office documents have. */
static bool
has_office_member(const char *start, size_t length)
{
    static const char *const names[] = {"[Content_Types].xml", "_rels/.rels", "xl/worksheets/",
                                        "xl/workbook.",        "xl/_rels/",   "docProps/"};

    for (size_t i = 0; i < haul_lengthof(names); i++)
        if (memmem(start, length, names[i], strlen(names[i])) != NULL)
            return true;
    return false;
}

/* Throws for a compound file, which is what Excel's older format and its encryption both use. */
static _Noreturn void
refuse_compound_file(const haul_input_file *file, const char *start, size_t length)
{
    static const char encrypted[] = "E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0a\0g\0e";
    const char *name = file->profile.name;
    const char *hint = "In the spreadsheet program, choose File, Save As, and the type .xlsx or "
                       "\"CSV UTF-8\", without a password.";
    bool is_encrypted = memmem(start, length, encrypted, sizeof(encrypted)) != NULL;

    haul_input_throw(name, HAUL_ERROR_DATA, 0, hint,
                     "this is an Excel workbook %s, which pg_haul does not read",
                     is_encrypted              ? "that is encrypted"
                     : has_workbook_name(name) ? "that is encrypted or in the older format (.xls)"
                                               : "in the older format (.xls), or the like");
}

/* ---- The archive ---- */

/* Copies all that a source gives to file->whole_copy. */
static void
copy_whole(haul_input_file *file, haul_source *packed)
{
    char block[COPY_BYTES];
    haul_read_result result = HAUL_READ_DATA;
    uint64_t copied = 0;
    haul_error error;

    file->whole_copy = haul_scratch_file();
    while (result != HAUL_READ_END)
    {
        size_t got = 0;

        result = packed->read(packed, block, sizeof(block), /* wait = */ true, &got, &error);
        if (result == HAUL_READ_FAILED)
            haul_input_throw_error(file->profile.name, 0, &error);
        if (result != HAUL_READ_DATA)
            continue;
        haul_write_all(file->whole_copy, block, got, "a temporary copy of the workbook");
        if ((copied += got) > haul_package_of(-1, file->position).limit)
            haul_input_throw(file->profile.name, HAUL_ERROR_DATA, 0, "",
                             "the workbook decompresses to more than the limit for its size");
    }
}

/* The archive, of which `packed` gives the bytes from the first on; or throws. */
static haul_package
open_package(haul_input_file *file, haul_source *packed)
{
    const haul_location *location = file->location;
    off_t size;

    if (packed == &file->bytes && file->is_file && location->descriptor >= 0 &&
        location->start == 0)
        return haul_package_of(location->descriptor, location->status.size);
    if (file->whole_copy < 0)
        copy_whole(file, packed);
    if ((size = lseek(file->whole_copy, 0, SEEK_END)) < 0)
        haul_throw_errno("could not read a temporary copy of the workbook");
    return haul_package_of(file->whole_copy, (uint64_t) size);
}

/* Reads what a workbook says of itself, into the profile's arena; or throws. */
static workbook *
open_workbook(haul_input_file *file)
{
    haul_file_profile *profile = &file->profile;
    workbook *self = haul_arena_array(&profile->arena, 1, sizeof(*self));
    haul_error error;

    haul_input_file_begin_pass(file, /* last_pass = */ false);
    self->sheet = (haul_sheet){open_package(file, file->top), &self->book};
    if (!haul_book_read(&self->book, &self->sheet.package, &profile->arena, &error))
        haul_input_throw_error(profile->name, 0, &error);
    return self;
}

/* ---- The sheet ---- */

/* As haul_sheet_measure(), but throws. */
static haul_column_span
measure(const haul_input_file *file, const haul_sheet *sheet, uint64_t rows)
{
    haul_column_span span;
    haul_error error;

    if (!haul_sheet_measure(sheet, rows, &span, &error))
        haul_input_throw_error(file->profile.name, 0, &error);
    return span;
}

/* The names of the sheets that hold values and are hidden, or else visible; the first `most`. */
static haul_strings
filled_sheets(const haul_input_file *file, const workbook *self, bool hidden, size_t most,
              haul_arena *arena)
{
    haul_sheet sheet = self->sheet;
    haul_strings names = {0};

    sheet.skips_strings = true;
    for (size_t i = 0; i < self->book.sheet_count && names.count < most; i++)
    {
        sheet.entry = &self->book.sheets[i];
        if (sheet.entry->is_hidden == hidden && measure(file, &sheet, 1).end > 0)
            haul_arena_push(arena, &names, "%s", sheet.entry->name);
    }
    return names;
}

/* Lists all the sheets, for a message. */
static const char *
list_sheets(const haul_book *book, haul_arena *arena)
{
    haul_strings names = {0};

    for (const haul_sheet_entry *sheet = book->sheets; names.count < book->sheet_count; sheet++)
        haul_arena_push(arena, &names, "\"%s\"%s",
                        haul_excerpt_of(sheet->name, strlen(sheet->name)).text,
                        sheet->is_hidden ? " (hidden)" : "");
    return names.count > 0 ? haul_strings_join(arena, &names, ", ") : "none";
}

/* The sheet of that name, or else of that name in another case; or NULL. */
static const haul_sheet_entry *
find_sheet(const haul_book *book, const char *name)
{
    for (size_t i = 0; i < book->sheet_count; i++)
        if (strcmp(book->sheets[i].name, name) == 0)
            return &book->sheets[i];
    for (size_t i = 0; i < book->sheet_count; i++)
        if (strcasecmp(book->sheets[i].name, name) == 0)
            return &book->sheets[i];
    return NULL;
}

/* The sheet that --sheet names, or else the only visible one that holds values; or throws. */
static const haul_sheet_entry *
choose_sheet(haul_input_file *file, const workbook *self)
{
    haul_file_profile *profile = &file->profile;
    haul_arena *arena = &profile->arena;
    const haul_book *book = &self->book;
    const char *name = profile->options->sheet;
    const haul_sheet_entry *found;

    if (name == NULL)
    {
        haul_strings visible = filled_sheets(file, self, /* hidden = */ false, 2, arena);
        haul_strings hidden = filled_sheets(file, self, /* hidden = */ true, SIZE_MAX, arena);

        if (visible.count > 1 || (visible.count == 0 && hidden.count > 0))
            haul_input_throw(profile->name, HAUL_ERROR_DATA, 0,
                             "Choose one with --sheet, or load each into a table with --tables.",
                             "the workbook has %s: %s",
                             visible.count > 1 ? "several sheets" : "values only in hidden sheets",
                             list_sheets(book, arena));
        if (book->sheet_count == 0)
            haul_input_throw(profile->name, HAUL_ERROR_DATA, 0, "",
                             "the workbook has no sheet of cells");
        for (size_t i = 0; i < hidden.count; i++)
            haul_arena_push(arena, &profile->notes, "passing over sheet \"%s\", which is hidden",
                            haul_excerpt_of(hidden.items[i], strlen(hidden.items[i])).text);
        name = visible.count > 0 ? visible.items[0] : book->sheets[0].name;
    }
    if ((found = find_sheet(book, name)) == NULL)
        haul_input_throw(profile->name, HAUL_ERROR_OPTION, 0, "",
                         "the workbook has no sheet \"%s\"; its sheets are: %s", name,
                         list_sheets(book, arena));
    return found;
}

/* Replaces the profile's options by those that read a sheet's CSV; or throws. */
static void
set_options(haul_file_profile *profile)
{
    const haul_file_options *given = profile->options;
    haul_file_options *options = haul_arena_array(&profile->arena, 1, sizeof(*options));

    if (given->delimiter || given->quote || given->no_quote || given->escape || given->encoding)
        haul_input_throw(
            profile->name, HAUL_ERROR_OPTION, 0, "",
            "--delimiter, --quote, --escape and --encoding do not apply to a workbook");
    *options = *given;
    options->format = "csv";
    options->encoding = "UTF-8";
    options->delimiter = ',';
    options->quote = options->escape = '"';
    options->no_comment = true; /* # starts an error or a heading here, and no comment */

    /* An empty cell is NULL, whatever else is. */
    if (options->null_count == HAUL_MAX_NULLS)
        haul_input_throw(profile->name, HAUL_ERROR_OPTION, 0, "",
                         "--null may be given %d times for a workbook", HAUL_MAX_NULLS - 1);
    if (options->null_count > 0)
        options->nulls[options->null_count++] = "";
    profile->options = options;
}

/* Sets the sheet's columns, of which there must be one at least.  Returns whether they change. */
static bool
set_columns(haul_sheet *sheet, haul_column_span columns)
{
    haul_column_span before = sheet->columns;

    sheet->columns = (haul_column_span){columns.first, haul_max(columns.end, columns.first + 1)};
    return sheet->columns.first != before.first || sheet->columns.end != before.end;
}

/* ---- The unpacker ---- */

static bool
claims(haul_input_file *file, const char *start, size_t length)
{
    haul_file_profile *profile = &file->profile;
    const char *format = profile->options->format;
    bool is_demanded = format != NULL && strcmp(format, haul_workbook_unpacker.name) == 0;
    bool is_zip = starts_with(start, length, ZIP_SIGNATURE);
    workbook *self;

    if (starts_with(start, length, COMPOUND_SIGNATURE) &&
        (format == NULL || is_demanded || has_workbook_name(profile->name)))
        refuse_compound_file(file, start, length);
    if (!is_zip && (is_demanded || (length == 0 && has_workbook_name(profile->name))))
        haul_input_throw(profile->name, HAUL_ERROR_DATA, 0, "", "the file is %s",
                         length == 0 ? "empty, and so no workbook" : "not an .xlsx workbook");

    /* An OpenDocument file has its type in its first bytes, and is refused by that. */
    if (!is_zip || memmem(start, haul_min(length, 128), "opendocument", 12) != NULL ||
        !(is_demanded || has_workbook_name(profile->name) || has_office_member(start, length)))
        return false;
    if (format != NULL && !is_demanded)
        haul_input_throw(profile->name, HAUL_ERROR_DATA, 0, "Leave out --format.",
                         "this is an Excel workbook, and not in format %s", format);

    profile->unpacker_state = self = open_workbook(file);
    self->sheet.entry = choose_sheet(file, self);
    self->sheet.keeps_blank_rows = profile->options->skip_blank == HAUL_NO;
    (void) set_columns(&self->sheet, measure(file, &self->sheet, MEASURED_ROWS));
    set_options(profile);
    profile->sheet = self->sheet.entry->name;
    profile->has_sheet_numbers = profile->not_from_copy = true;
    return true;
}

static haul_source *
open_sheet(haul_input_file *file, haul_source *packed, bool last_pass)
{
    workbook *self = file->profile.unpacker_state;

    self->sheet.package = open_package(file, packed);
    return haul_sheet_open(&self->sheet, &self->looks);
}

const haul_unpacker haul_workbook_unpacker = {"xlsx", claims, open_sheet};

bool
haul_workbook_fit_columns(haul_input_file *file, uint64_t header_line, bool title_is_sure)
{
    haul_sheet *sheet = &((workbook *) file->profile.unpacker_state)->sheet;

    /* The pass gives up its shared strings, for the measuring to use. */
    haul_input_file_end_pass(file);

    /* Without a header a column is known by its place, and may be empty until the last row. */
    if (header_line == 0)
    {
        sheet->first_row = (uint32_t) haul_min(file->profile.skipped_lines + 1, UINT32_MAX);
        return set_columns(sheet, (haul_column_span){0, measure(file, sheet, UINT64_MAX).end});
    }
    sheet->first_row = (uint32_t) header_line;
    return header_line > 1 && title_is_sure &&
           set_columns(sheet, measure(file, sheet, MEASURED_ROWS));
}

void
haul_workbook_finish(const haul_file_profile *profile)
{
    const haul_sheet_looks *looks = &((const workbook *) profile->unpacker_state)->looks;

    if (looks->hidden_rows > 0)
        haul_notice("%s: %" PRIu64 " hidden or filtered row%s read like the others", profile->name,
                    looks->hidden_rows, looks->hidden_rows == 1 ? " is" : "s are");
    if (looks->merges > 0)
        haul_warning(
            "%s: cells are merged across rows, as in %s, and only the first of those "
            "rows gets the value\n"
            "hint: If the value is meant for each row, unmerge the cells and fill it down.",
            profile->name, looks->first_merge.text);
}

/* ---- Questions about a workbook that is not being loaded ---- */

static void
close_file(void *file)
{
    haul_input_file_close(file);
}

/*
 * Opens a file as a resource, or throws.  Its profile gets an unpacker_state only if it is a zip
 * archive; any other file is left for its load to judge.
 */
static haul_input_file *
open_alone(const char *path)
{
    static const haul_file_options no_options;
    haul_input_file *file = haul_alloc(1, sizeof(*file));
    char start[sizeof(ZIP_SIGNATURE)];
    size_t got = 0;
    haul_error error;

    haul_resource_remember(file, close_file);
    haul_input_file_open(file, path, &no_options);
    if (file->bytes.read(&file->bytes, start, sizeof(start), true, &got, &error) ==
            HAUL_READ_DATA &&
        starts_with(start, got, ZIP_SIGNATURE))
        file->profile.unpacker_state = open_workbook(file);
    return file;
}

haul_strings
haul_workbook_sheets(haul_arena *arena, const char *path)
{
    haul_input_file *file;
    const workbook *self;
    haul_strings names = {0}, hidden;

    if (!has_workbook_name(path))
        return names;
    file = open_alone(path);
    if ((self = file->profile.unpacker_state) != NULL)
    {
        names = filled_sheets(file, self, /* hidden = */ false, SIZE_MAX, arena);
        hidden = filled_sheets(file, self, /* hidden = */ true, SIZE_MAX, arena);
        for (size_t i = 0; i < hidden.count && names.count > 1; i++)
            haul_notice("%s: passing over sheet \"%s\", which is hidden", file->profile.name,
                        haul_excerpt_of(hidden.items[i], strlen(hidden.items[i])).text);
    }
    haul_resource_release(file);
    return names;
}

const char *
haul_workbook_sheet_key(haul_arena *arena, const char *path, const char *name)
{
    haul_input_file *file = open_alone(path);
    const workbook *self = file->profile.unpacker_state;
    const haul_sheet_entry *found = self != NULL ? find_sheet(&self->book, name) : NULL;

    if (found != NULL)
    {
        haul_strings visible = filled_sheets(file, self, /* hidden = */ false, 2, arena);
        bool is_only = visible.count == 1 && strcmp(visible.items[0], found->name) == 0;

        name = is_only ? NULL : haul_arena_format(arena, "%s", found->name);
    }
    haul_resource_release(file);
    return name;
}
