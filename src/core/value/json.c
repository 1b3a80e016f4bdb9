/*
 * json.c: the JSON grammar, and the type json, which is stored as the text that it came as.
 *
 * One parser serves both types; compare the server's pg_parse_json().  Without a tree the parser
 * only checks, and like json_in() it then does not care what an escape stands for, or how large a
 * number is.  It is inlined twice, so that the tests of `tree` cost nothing.
 *
 * Each read_*() function starts at `at`, and returns what follows the part that it read.  NULL
 * means that the text is malformed or unusual, and so is left to the server.
 */
#include "core/value/json.h"

#include "core/value/numeric.h"

haul_inline const char *
skip_space(const char *at, const char *end)
{
    while (at < end && (uint8_t) *at <= ' ' &&
           (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* The next quote, backslash or control character; at or past end if there is none. */
haul_inline const char *
find_special(const char *at, const char *end)
{
    for (; at < end; at += HAUL_VECTOR_BYTES)
    {
        uint32_t found = haul_top_bits(haul_json_special_bytes(haul_read_vector(at)));

        if (found != 0)
            return at + __builtin_ctz(found);
    }
    return at;
}

/*
 * Reads an escape and, unless *to is NULL, appends the character that it stands for.  The returned
 * position can lie past the text's end, in the padding; the caller then finds no closing quote.
 */
haul_inline const char *
read_escape(const char *at, bool utf8, char **to)
{
    const char *character = *to;

    if (character == NULL)
        return haul_json_skip_escape(at);
    at = haul_json_decode_escape(at, to);
    return utf8 || *to - character == 1 ? at : NULL;
}

/*
 * Reads the rest of a string that may have escapes.  Unless *to is NULL, appends its characters
 * there.
 */
static const char *
read_escaped_string(const char *at, const char *end, bool utf8, char **to)
{
    while (at != NULL)
    {
        const char *special = find_special(at, end);

        if (special >= end)
            return NULL;
        if (*to != NULL)
            *to = haul_copy_padded(*to, at, (size_t) (special - at));
        if (*special != '\\')
            return *special == '"' ? special + 1 : NULL;
        at = read_escape(special, utf8, to);
    }
    return NULL;
}

/* Appends a node whose data is [start, end), if there is a tree. */
haul_inline void
add_node(haul_json_tree *tree, uint32_t kind, const char *start, const char *end)
{
    if (tree == NULL)
        return;
    tree->nodes[tree->count++] = (haul_json_node){start, (uint32_t) (end - start), kind, 1};
    tree->bytes += (size_t) (end - start);
}

/*
 * Reads a string from past its opening quote.  The node of one without escapes points into the
 * text.
 */
haul_inline const char *
read_string(const char *at, const char *end, bool utf8, haul_json_tree *tree)
{
    const char *special = find_special(at, end);
    char *to;

    if (haul_likely(special < end && *special == '"'))
    {
        add_node(tree, HAUL_JSONB_STRING, at, special);
        return special + 1;
    }
    to = tree != NULL ? tree->spill : NULL;
    at = read_escaped_string(at, end, utf8, &to);
    if (tree != NULL)
    {
        add_node(tree, HAUL_JSONB_STRING, tree->spill, to);
        tree->spill = to;
    }
    return at;
}

/* Reads one digit or more. */
haul_inline const char *
read_digits(const char *at, const char *end)
{
    const char *start = at;
    size_t count;

    do
    {
        count = haul_leading_digits(haul_read_digits(at));
        at += count;
    } while (haul_unlikely(count == 8) && at < end);
    at = at < end ? at : end;
    return at > start ? at : NULL;
}

/* Points a number's cell at its stored numeric in room, for one that is not small and plain. */
static bool
pack_any_number(haul_cell *number, char *room)
{
    haul_decimal value;
    char *end;

    if (!haul_decimal_read(&value, number->data, number->length))
        return false;
    end = haul_decimal_pack(&value, /* typmod = */ -1, room);
    return end != NULL && haul_cell_set(number, room, end);
}

/* Reads a number.  Its node holds a stored numeric, which is how jsonb keeps numbers. */
haul_inline const char *
read_number(const char *start, const char *end, haul_json_tree *tree)
{
    const char *digits = start + (*start == '-');
    const char *at = read_digits(digits, end);
    haul_cell number;

    if (at == NULL || (*digits == '0' && at > digits + 1))
        return NULL;
    if (at < end && *at == '.')
        at = read_digits(at + 1, end);
    if (at != NULL && at < end && (*at | 0x20) == 'e')
        at = read_digits(at + 1 + (at[1] == '+' || at[1] == '-'), end);
    if (at == NULL || tree == NULL)
        return at;

    haul_cell_set(&number, start, at);
    if (!haul_parse_small_numeric(&number, haul_small_limits_of(/* typmod = */ -1), tree->spill) &&
        !pack_any_number(&number, tree->spill))
        return NULL;
    add_node(tree, HAUL_JSONB_NUMBER, number.data, number.data + number.length);
    tree->spill += number.data + number.length - tree->spill;
    return at;
}

/* Reads true, false or null, whose nodes have a kind and no data. */
haul_inline const char *
read_word(const char *at, const char *end, const char *word, uint32_t kind, haul_json_tree *tree)
{
    if ((size_t) (end - at) < strlen(word) || memcmp(at, word, strlen(word)) != 0)
        return NULL;
    add_node(tree, kind, at, at);
    return at + strlen(word);
}

haul_inline const char *
read_scalar(const char *at, const char *end, bool utf8, haul_json_tree *tree)
{
    if (*at == '"')
        return read_string(at + 1, end, utf8, tree);
    if (*at == 't')
        return read_word(at, end, "true", HAUL_JSONB_TRUE, tree);
    if (*at == 'f')
        return read_word(at, end, "false", HAUL_JSONB_FALSE, tree);
    if (*at == 'n')
        return read_word(at, end, "null", HAUL_JSONB_NULL, tree);
    return read_number(at, end, tree);
}

/* Reads a key and its colon. */
haul_inline const char *
read_key(const char *at, const char *end, bool utf8, haul_json_tree *tree)
{
    at = skip_space(at, end);
    at = at < end && *at == '"' ? read_string(at + 1, end, utf8, tree) : NULL;
    if (at == NULL)
        return NULL;
    at = skip_space(at, end);
    return at < end && *at == ':' ? at + 1 : NULL;
}

/* A container that has been opened.  The whole text counts as one that nothing closes. */
typedef struct open_container
{
    uint32_t node;  /* its index in the tree */
    uint32_t count; /* of elements, or of pairs, so far */
    char closer;    /* ']' or '}' */
} open_container;

/* Fills in a container's node, now that its children are known. */
haul_inline void
close_container(const open_container *open, haul_json_tree *tree)
{
    if (tree == NULL)
        return;
    tree->nodes[open->node].length =
        open->count | (open->closer == '}' ? HAUL_JSONB_OBJECT : HAUL_JSONB_ARRAY);
    tree->nodes[open->node].span = (uint32_t) tree->count - open->node;
}

/*
 * Reads a whole text.  Each round of the loop reads one value, with its key if it is in an object,
 * then any brackets that close after it, and stops on the comma.  The open containers are kept in
 * an array, since helper threads have small stacks.
 */
haul_inline bool
read_document(const char *at, const char *end, bool utf8, haul_json_tree *tree)
{
    open_container stack[HAUL_JSON_MAX_DEPTH + 1];
    open_container *open = stack;

    for (*open = (open_container){0};; at++)
    {
        if (open->closer == '}')
            at = read_key(at, end, utf8, tree);
        at = at != NULL ? skip_space(at, end) : end;
        if (at >= end)
            return false;
        open->count++;
        if (*at == '[' || *at == '{')
        {
            if (open == stack + HAUL_JSON_MAX_DEPTH)
                return false;
            *++open = (open_container){tree != NULL ? (uint32_t) tree->count : 0, 0,
                                       *at == '[' ? ']' : '}'};
            add_node(tree, HAUL_JSONB_CONTAINER, at, at);
            at = skip_space(at + 1, end);
            if (at < end && *at != open->closer)
            {
                at--; /* there is no comma to step over */
                continue;
            }
        }
        else
            at = read_scalar(at, end, utf8, tree);
        if (at == NULL)
            return false;

        for (at = skip_space(at, end); open > stack && at < end && *at == open->closer;
             at = skip_space(at + 1, end))
            close_container(open--, tree);
        if (open == stack || at == end || *at != ',')
            return open == stack && at == end;
    }
}

bool
haul_json_parse(const char *text, size_t length, bool utf8, haul_json_tree *tree)
{
    /* A copy can live in registers. */
    haul_json_tree local = *tree;
    bool valid = read_document(text, text + length, utf8, &local);

    *tree = local;
    return valid;
}

/* Accepts valid JSON as it is, like json_in() and json_recv(). */
static bool
is_json(const haul_codec *codec, haul_cell *cell, char *room)
{
    return haul_text_acceptable(codec, cell) &&
           read_document(cell->data, cell->data + cell->length, /* utf8 = */ false,
                         /* tree = */ NULL);
}

HAUL_PARSER(json_column_in, 0, is_json, NULL)

const haul_converters haul_json_converters = {{json_column_in, json_column_in, NULL},
                                              {haul_text_out, haul_text_out, NULL}};
