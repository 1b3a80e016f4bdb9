/*
 * fuzz_workbook.c: a workbook's XML, read as CSV.  The input is the content of four parts, with a |
 * between them: the sheet's rows, the shared strings, the styles and the workbook's settings.  The
 * first byte chooses the columns.  Each line must be whole CSV, with a field for each column.
 */
#include "fuzz.h"

#include "cli/input/workbook/sheet.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define RELATED(kind, target) "<Relationship Id='" kind "' Type='/" kind "' Target='" target "'/>"

static const struct
{
    const char *name, *before, *after; /* `after` is NULL if the input has no say */
} parts[] = {{"sheet", "<worksheet><sheetData>", "</sheetData></worksheet>"},
             {"strings", "<sst>", "</sst>"},
             {"styles", "<styleSheet>", "</styleSheet>"},
             {"book", "<workbook><sheets><sheet name='a' id='worksheet'/></sheets>", "</workbook>"},
             {"_rels/.rels", RELATED("officeDocument", "book")},
             {"_rels/book.rels",
              "<all>" RELATED("worksheet", "sheet") RELATED("sharedStrings", "strings")
                  RELATED("styles", "styles") "</all>"}};

static void
write_workbook(int file, const char *data, size_t size)
{
    struct archive *zip = archive_write_new();

    FUZZ_CHECK(archive_write_set_format_zip(zip) == ARCHIVE_OK &&
               archive_write_zip_set_compression_store(zip) == ARCHIVE_OK &&
               archive_write_open_fd(zip, file) == ARCHIVE_OK);
    for (size_t i = 0; i < haul_lengthof(parts); i++)
    {
        struct archive_entry *entry = archive_entry_new();
        const char *bar = memchr(data, '|', size);
        size_t length = bar != NULL ? (size_t) (bar - data) : size;
        haul_buffer xml = {0};

        haul_putf(&xml, "%s", parts[i].before);
        if (parts[i].after != NULL)
            haul_putf(&xml, "%.*s%s", (int) length, data, parts[i].after);
        data += length + (bar != NULL);
        size -= length + (bar != NULL);
        archive_entry_set_pathname(entry, parts[i].name);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, (la_int64_t) xml.length);
        FUZZ_CHECK(archive_write_header(zip, entry) == ARCHIVE_OK &&
                   archive_write_data(zip, xml.data, xml.length) == (la_ssize_t) xml.length);
        archive_entry_free(entry);
        haul_buffer_free(&xml);
    }
    FUZZ_CHECK(archive_write_free(zip) == ARCHIVE_OK);
}

static void
check_lines(const haul_sheet *sheet)
{
    haul_source *source = haul_sheet_open(sheet, NULL);
    haul_read_result result;
    haul_error error = {0};
    char block[1000];
    size_t got, fields = 1;
    bool quoted = false;

    while ((result = source->read(source, block, sizeof(block), true, &got, &error)) ==
           HAUL_READ_DATA)
        for (size_t i = 0; i < got; i++)
        {
            quoted ^= block[i] == '"';
            fields += block[i] == ',' && !quoted;
            FUZZ_CHECK(block[i] != '\r');
            if (block[i] != '\n')
                continue;
            FUZZ_CHECK(!quoted && fields >= sheet->columns.end - sheet->columns.first);
            fields = 1;
        }
    FUZZ_CHECK(result == HAUL_READ_END ? !quoted && fields == 1 : error.kind == HAUL_ERROR_DATA);
    source->close(source);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);
    int file = memfd_create("workbook", 0);
    haul_arena arena = {0};
    haul_book book;
    haul_error error;
    haul_sheet sheet = {.book = &book,
                        .columns = {choice & 1U, 2 + (choice >> 1 & 3U)},
                        .first_row = choice >> 3 & 3U,
                        .keeps_blank_rows = choice >> 7};

    write_workbook(file, size > 0 ? (const char *) data : "", size);
    sheet.package = (haul_package){file, (uint64_t) lseek(file, 0, SEEK_END), 64 << 10};
    if (haul_book_read(&book, &sheet.package, &arena, &error))
    {
        sheet.entry = &book.sheets[0];
        check_lines(&sheet);
    }
    haul_arena_free(&arena);
    close(file);
    return 0;
}
