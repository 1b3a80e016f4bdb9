/*
 * folder_values.c: compares a folder's value with a file's own, and spells a folder for a record.
 */
#include "cli/commands/load/folder_values.h"

#include "cli/input/date.h"
#include "support/calendar.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

/* Reads an integer, or a date as its day.  False if the text is not plainly one. */
static bool
read_word(haul_type type, haul_cell cell, int64_t *word)
{
    char text[32] = "", *end;
    int32_t day;

    if (cell.length == 0 || cell.length >= sizeof(text))
        return false;
    memcpy(text, cell.data, cell.length);
    if (type == HAUL_TYPE_DATE)
    {
        if (cell.length != HAUL_ISO_DATE_BYTES || !haul_read_date(text, &day))
            return false;
        *word = day;
        return true;
    }
    errno = 0;
    *word = strtoll(text, &end, 10);
    return *end == '\0' && errno == 0;
}

bool
haul_cells_contradict(const haul_column *column, const haul_cell *cells, size_t count,
                      haul_cell folder)
{
    haul_type type = column->type;
    bool is_text = column->form == HAUL_FORM_TEXT;
    bool is_string = is_text && (type == HAUL_TYPE_TEXT || type == HAUL_TYPE_VARCHAR);
    int64_t wanted = 0, word;
    bool is_word = (type == HAUL_TYPE_INT2 || type == HAUL_TYPE_INT4 || type == HAUL_TYPE_INT8 ||
                    type == HAUL_TYPE_DATE) &&
                   read_word(type, folder, &wanted);

    for (const haul_cell *cell = cells; cell < cells + count; cell++)
    {
        bool is_null = cell->state == HAUL_CELL_NULL;
        bool differs;

        if (cell->state == HAUL_CELL_DEFAULT)
            continue;

        /* Hive and Spark put an empty string in the folder for NULL. */
        if (is_null || (is_text && cell->length == 0))
            differs = folder.length > 0;
        else if (folder.state == HAUL_CELL_NULL)
            differs = true;
        else if (column->form == HAUL_FORM_WORD)
            differs = is_word && cell->word != wanted;
        else if (!is_text || (cell->length == folder.length &&
                              memcmp(cell->data, folder.data, folder.length) == 0))
            differs = false;
        else
            differs = is_string || (is_word && read_word(type, *cell, &word) && word != wanted);
        if (differs)
            return true;
    }
    return false;
}

static void
put_escaped(haul_buffer *path, const char *text)
{
    for (const unsigned char *at = (const unsigned char *) text; *at != '\0'; at++)
        haul_putf(path, isalnum(*at) || *at == '-' ? "%c" : "%%%02X", *at);
}

void
haul_put_folder(haul_buffer *path, const haul_hive_pair *pair)
{
    put_escaped(path, pair->key);
    haul_putf(path, "=");
    if (pair->value == NULL)
        haul_putf(path, "__HIVE_DEFAULT_PARTITION__");
    else if (strcmp(pair->value, "NULL") == 0)
        haul_putf(path, "%%4EULL"); /* unescaped, it would be DuckDB's NULL */
    else
        put_escaped(path, pair->value);
    haul_putf(path, "/");
}
