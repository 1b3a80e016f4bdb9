/*
 * json_rows.c: cuts a JSON array into its elements as it streams by, and puts each on a line.
 *
 * Only strings and brackets are followed within an element, since the format's reader checks the
 * rest and can set one bad element aside.  A fault between the elements fails the whole input,
 * because what follows it can no longer be told apart into rows.
 */
#include "cli/input/json_rows.h"

#include "cli/input/input_error.h"
#include "cli/input/rewriter.h"
#include "support/json_string.h"

/* An array is looked for within so many levels of objects. */
#define DEEPEST_PATH 16

typedef enum array_stage
{
    STAGE_OUTSIDE, /* before or after the array, or the object that wraps it */
    STAGE_WRAPPER, /* in that object, but not in the array */
    STAGE_OPENED,  /* after the array's [ */
    STAGE_COMMA,   /* after a comma between elements */
    STAGE_ELEMENT,
    STAGE_BETWEEN /* after an element */
} array_stage;

/* A walk through the object that wraps an array, which knows the path of the current key. */
typedef struct wrapper_walk
{
    size_t depth;  /* open objects that are on the path */
    size_t hidden; /* open arrays, and objects within those or too deep */
    bool in_string, in_key, escaped;
    char previous;               /* the last byte outside strings that is not white space */
    size_t starts[DEEPEST_PATH]; /* where the key of each open object starts in the path */
    size_t length;               /* of the path, which is cut if this exceeds its room */
    char path[HAUL_JSON_PATH_BYTES];
} wrapper_walk;

typedef struct array_cutter
{
    haul_rewriter base;
    const char *path; /* or NULL */
    haul_row_lines *lines;
    array_stage stage;
    wrapper_walk wrapper;
    bool found;    /* the text, or its current wrapper, has had the array */
    uint64_t rows; /* that have ended */
    uint64_t line;
    bool after_cr; /* the byte before the current block */

    /* Within an element. */
    size_t depth;
    bool in_string, escaped;
    bool in_indentation; /* a block has ended in the white space after a line end */
} array_cutter;

static bool
is_json_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* ---- The wrapper ---- */

static void
extend_path(wrapper_walk *walk, char byte)
{
    if (walk->length < sizeof(walk->path))
        walk->path[walk->length] = byte;
    walk->length++;
}

/* Takes a byte of a string, after its opening quote. */
static void
walk_string(wrapper_walk *walk, char byte)
{
    walk->in_string = walk->escaped || byte != '"';
    walk->escaped = !walk->escaped && byte == '\\';
    if (walk->in_string && walk->in_key)
        extend_path(walk, byte);
}

/* Takes a byte of the wrapper.  Returns true if it opens an array, whose path is then a string. */
static bool
walk_wrapper(wrapper_walk *walk, char byte)
{
    bool is_keyed_array = false;

    if (walk->in_string)
    {
        walk_string(walk, byte);
        return false;
    }
    if (byte == '"')
    {
        walk->in_string = true;
        walk->in_key = walk->hidden == 0 && walk->previous != ':';
        if (walk->in_key)
            walk->length = walk->starts[walk->depth - 1];
        if (walk->in_key && walk->depth > 1)
            extend_path(walk, '.');
    }
    else if (byte == '{' && walk->hidden == 0 && walk->depth < DEEPEST_PATH)
        walk->starts[walk->depth++] = walk->length;
    else if (byte == '{' || byte == '[')
        is_keyed_array = walk->hidden++ == 0 && byte == '[' && walk->length < sizeof(walk->path);
    else if ((byte == '}' || byte == ']') && walk->hidden > 0)
        walk->hidden--;
    else if (byte == '}')
        walk->depth--;
    if (!is_json_space(byte))
        walk->previous = byte;
    if (is_keyed_array)
        walk->path[walk->length] = '\0';
    return is_keyed_array;
}

bool
haul_json_find_array(const char *data, size_t length, char path[HAUL_JSON_PATH_BYTES])
{
    wrapper_walk walk = {0};
    bool opened = false;

    for (size_t at = 0; at < length; at++)
    {
        if (is_json_space(data[at]) && !walk.in_string)
            continue;
        if (opened && data[at] == '{')
        {
            memcpy(path, walk.path, sizeof(walk.path));
            return true;
        }
        if (walk.depth == 0 && (data[at] != '{' || walk.previous != '\0'))
            return false;
        opened = walk_wrapper(&walk, data[at]);
    }
    return false;
}

/* ---- The array ---- */

/* Counts the line that the byte at `at` ends, if it ends one. */
static void
count_line(array_cutter *self, const char *data, size_t at)
{
    bool after_cr = at > 0 ? data[at - 1] == '\r' : self->after_cr;

    self->line += data[at] == '\r' || (data[at] == '\n' && !after_cr);
}

/* Fails on the current line, which the next row is noted to have. */
static bool
fail_here(array_cutter *self, haul_error *error, const char *hint, const char *problem)
{
    haul_row_lines_note(self->lines, self->rows + 1, self->line);
    return haul_fail_row(error, hint, "%s", problem);
}

/* Takes a byte other than white space before or after the array and its wrapper. */
static bool
take_outside(array_cutter *self, char byte, haul_error *error)
{
    if (byte == '\x1A' && self->found)
        return true;
    if (self->path == NULL && self->found)
        return fail_here(self, error,
                         "A file may hold one array. If each line is one value, pass --format.",
                         "text follows the end of the JSON array");
    if (byte != (self->path != NULL ? '{' : '['))
        return fail_here(self, error, "", "expected a JSON object that holds the array");
    self->stage = self->path != NULL ? STAGE_WRAPPER : STAGE_OPENED;
    self->found = self->path == NULL;
    self->wrapper = (wrapper_walk){.depth = 1};
    return true;
}

static bool
take_wrapper(array_cutter *self, char byte, haul_error *error)
{
    if (walk_wrapper(&self->wrapper, byte) && strcmp(self->wrapper.path, self->path) == 0)
    {
        self->wrapper.hidden--;
        self->stage = STAGE_OPENED;
        self->found = true;
    }
    if (self->wrapper.depth > 0)
        return true;
    self->stage = STAGE_OUTSIDE;
    if (self->found)
        return true;
    haul_row_lines_note(self->lines, self->rows + 1, self->line);
    return haul_fail_row(error, "Name the array's key with --format-option array=KEY.",
                         "the JSON object ends without an array at \"%s\"", self->path);
}

/* Takes a byte other than white space between elements, or starts an element before the byte. */
static bool
take_between(array_cutter *self, char byte, haul_error *error)
{
    if (byte == ']' && self->stage != STAGE_COMMA)
        self->stage = self->path != NULL ? STAGE_WRAPPER : STAGE_OUTSIDE;
    else if (self->stage == STAGE_BETWEEN && byte == ',')
        self->stage = STAGE_COMMA;
    else if (self->stage == STAGE_BETWEEN)
        return fail_here(self, error, "",
                         "invalid JSON: expected \",\" or \"]\" after an element of the array");
    else if (byte == ',' || byte == ']' || byte == '}')
        return fail_here(self, error, "JSON allows a comma only between two elements.",
                         "invalid JSON: expected an element of the array");
    else
    {
        haul_row_lines_note(self->lines, self->rows + 1, self->line);
        self->stage = STAGE_ELEMENT;
    }
    return true;
}

/* The offset after any white space at `at`, whose lines are counted. */
static size_t
pass_indentation(array_cutter *self, const char *data, size_t length, size_t at)
{
    for (; at < length && is_json_space(data[at]); at++)
        count_line(self, data, at);
    self->in_indentation = at == length;
    return at;
}

/*
 * Copies the current element from data[*at] to *to, as far as `length`, and advances both.  A line
 * end and the indentation after it become one space.  False at a line end within a string.
 */
static bool
copy_element(array_cutter *self, const char *data, size_t length, size_t *at, char **to)
{
    size_t from = *at, depth = self->depth;
    bool in_string = self->in_string, escaped = self->escaped, ended = false;
    char *out = *to;

    if (self->in_indentation)
        from = pass_indentation(self, data, length, from);
    while (from < length && !ended)
    {
        char byte;

        if (in_string && !escaped)
        {
            size_t plain = haul_json_copy_plain(out, data + from, length - from);

            plain = haul_min(plain, length - from);
            out += plain;
            if ((from += plain) == length)
                break;
        }
        byte = data[from];
        if (in_string)
        {
            if (byte == '\n' || byte == '\r')
                return false;
            in_string = escaped || byte != '"';
            escaped = !escaped && byte == '\\';
            ended = !in_string && depth == 0;
        }
        else if (byte == '"')
            in_string = true;
        else if (byte == '{' || byte == '[')
            depth++;
        else if (depth == 0 && (byte == ',' || byte == ']' || is_json_space(byte)))
        {
            ended = true;
            break;
        }
        else if ((byte == '}' || byte == ']') && depth > 0)
            ended = --depth == 0;
        else if (byte == '\n' || byte == '\r')
        {
            from = pass_indentation(self, data, length, from);
            *out++ = ' ';
            continue;
        }
        *out++ = byte;
        from++;
    }
    if (ended)
    {
        *out++ = '\n';
        self->rows++;
        self->stage = STAGE_BETWEEN;
    }
    self->depth = depth;
    self->in_string = in_string;
    self->escaped = escaped;
    *at = from;
    *to = out;
    return true;
}

/* Takes the byte at *at, which is in no element, and advances past it unless it starts one. */
static bool
take_byte(array_cutter *self, const char *data, size_t *at, haul_error *error)
{
    char byte = data[*at];
    bool good = true;

    if (self->stage == STAGE_WRAPPER)
        good = take_wrapper(self, byte, error);
    else if (!is_json_space(byte))
        good = (self->stage == STAGE_OUTSIDE ? take_outside : take_between)(self, byte, error);
    if (self->stage != STAGE_ELEMENT)
        count_line(self, data, (*at)++);
    return good;
}

/* The haul_rewrite of an array_cutter.  It uses all that it is given. */
static bool
cut_array(haul_rewriter *base, const char *data, size_t length, bool at_end, size_t *used,
          haul_buffer *out, haul_error *error)
{
    array_cutter *self = (array_cutter *) base;
    bool good = true;

    /* An element's line feed stands in for the comma before it, which an earlier block may have. */
    char *to = haul_buffer_reserve(out, length + 1);

    if (to == NULL)
        return haul_fail_memory(error);
    for (size_t at = 0; good && at < length;)
        if (self->stage != STAGE_ELEMENT)
            good = take_byte(self, data, &at, error);
        else if (!copy_element(self, data, length, &at, &to))
            good = fail_here(self, error, "Look for a missing quote, or write the line end as \\n.",
                             "invalid JSON: the line ends inside a string");
    out->length = (size_t) (to - out->data);
    *used = length;
    self->after_cr = length > 0 && data[length - 1] == '\r';
    if (!good || !at_end || (self->stage == STAGE_OUTSIDE && self->found))
        return good;

    /* An unfinished element keeps the line on which it began. */
    if (self->stage != STAGE_ELEMENT)
        haul_row_lines_note(self->lines, self->rows + 1, self->line);
    return haul_fail_row(error, "The file may be cut short, or lack a closing bracket.",
                         "the file ends inside its JSON %s",
                         self->stage <= STAGE_WRAPPER ? "object" : "array");
}

haul_source *
haul_json_array_rows(haul_source *text, const char *path, haul_row_lines *lines)
{
    array_cutter *self = haul_alloc(1, sizeof(*self));

    *self = (array_cutter){.path = path, .lines = lines, .line = 1};
    return haul_rewriter_start(&self->base, text, cut_array, SIZE_MAX);
}

/* ---- JSON Lines with CR ---- */

/* A haul_rewrite.  A last CR waits for the byte after it. */
static bool
replace_crs(haul_rewriter *base, const char *data, size_t length, bool at_end, size_t *used,
            haul_buffer *out, haul_error *error)
{
    if (haul_buffer_reserve(out, length) == NULL)
        return haul_fail_memory(error);
    *used = length - (length > 0 && !at_end && data[length - 1] == '\r');
    for (size_t at = 0; at < *used; at++)
        if (data[at] != '\r')
            out->data[out->length++] = data[at];
        else if (at + 1 == length || data[at + 1] != '\n')
            out->data[out->length++] = '\n';
    return true;
}

haul_source *
haul_json_lines_of_cr(haul_source *text)
{
    return haul_rewriter_start(haul_alloc(1, sizeof(haul_rewriter)), text, replace_crs, SIZE_MAX);
}
