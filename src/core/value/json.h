/*
 * json.h: checks JSON text, or takes it apart for jsonb; and the layout of a stored jsonb.
 *
 * json.c has the parser, which makes a flat list of nodes.  jsonb.c builds a stored value from
 * those, and jsonb_print.c turns a stored value back into text.
 *
 * A jsonb container is a header, an entry for each child, and the children's bytes.  An object has
 * all its keys first, ordered by length and then by bytes, and then its values.  Numbers and
 * containers start at a multiple of four; the padding before one counts as part of it.  The
 * server's utils/jsonb.h defines the same layout, as JsonbContainer and JEntry.
 */
#ifndef HAUL_JSON_H
#define HAUL_JSON_H

#include "core/value/text.h"
#include "support/json_string.h"

/* Deeper documents go to the server, whose limit is the size of its stack. */
#define HAUL_JSON_MAX_DEPTH 64

/* A container's header.  A lone scalar is stored as an array of one, with a flag. */
#define HAUL_JSONB_SCALAR 0x10000000U
#define HAUL_JSONB_OBJECT 0x20000000U
#define HAUL_JSONB_ARRAY 0x40000000U
#define HAUL_JSONB_COUNT 0x0FFFFFFFU

/*
 * An entry has the child's kind and length.  Every 32nd (the server's JB_OFFSET_STRIDE) has the
 * offset of the child's end instead, and a flag.
 */
#define HAUL_JSONB_STRING 0x00000000U
#define HAUL_JSONB_NUMBER 0x10000000U
#define HAUL_JSONB_FALSE 0x20000000U
#define HAUL_JSONB_TRUE 0x30000000U
#define HAUL_JSONB_NULL 0x40000000U
#define HAUL_JSONB_CONTAINER 0x50000000U
#define HAUL_JSONB_KIND 0x70000000U
#define HAUL_JSONB_HAS_END 0x80000000U
#define HAUL_JSONB_END_STRIDE 32

/*
 * One key or value.  Nodes are in the order of the text: a container, then its elements, or its
 * keys and values in turn.
 */
typedef struct haul_json_node
{
    const char *data; /* a string without its escapes, or a stored numeric; padded */
    uint32_t length;  /* of data; for a container, its header */
    uint32_t kind;    /* as in an entry */
    uint32_t span;    /* how many nodes the value has, this one included */
} haul_json_node;

/* Where haul_json_parse() puts what it finds, in memory of the sizes below. */
typedef struct haul_json_tree
{
    haul_json_node *nodes;
    size_t count; /* of nodes */
    char *spill;  /* the next free byte for unescaped strings and stored numerics */
    size_t bytes; /* the sum of the lengths of all data */
} haul_json_tree;

/* A value and the comma after it take two bytes at least, and a stored digit at most ten. */
#define HAUL_JSON_NODES(length) ((length) / 2 + HAUL_JSON_MAX_DEPTH + 2)
#define HAUL_JSON_SPILL(length) (5 * (length) + 16 + HAUL_PADDING)

/*
 * Fills in the tree from a padded text that is valid in its encoding.  Returns false if the text is
 * not JSON, or is left to the server.  utf8 says that the database is in UTF-8; without it, a text
 * with an escape for a character outside ASCII is left to the server.
 */
bool haul_json_parse(const char *text, size_t length, bool utf8, haul_json_tree *tree);

/* Prints jsonb in either form; from jsonb_print.c. */
haul_converter haul_jsonb_out;

/* The binary form of jsonb is this byte and then the text. */
#define HAUL_JSONB_VERSION 1

#endif
