/*
 * json.h: checks JSON text, or takes it apart for jsonb; and the layout of a stored jsonb.
 *
 * A jsonb container is a header, an entry for each child, and the children's bytes.  An object has
 * all its keys first, ordered by length and then by bytes, and then its values.  Numbers and
 * containers start at a multiple of four; the padding before one counts as part of it.
 */
#ifndef HAUL_JSON_H
#define HAUL_JSON_H

#include "core/value/text.h"

/* Deeper documents go to the server, whose limit is the size of its stack. */
#define HAUL_JSON_MAX_DEPTH 64

/* A container's header.  A lone scalar is stored as an array of one, with a flag. */
#define HAUL_JSONB_SCALAR 0x10000000U
#define HAUL_JSONB_OBJECT 0x20000000U
#define HAUL_JSONB_ARRAY 0x40000000U
#define HAUL_JSONB_COUNT 0x0FFFFFFFU

/* An entry has a kind and a length; but every 32nd has where the child ends, and a flag. */
#define HAUL_JSONB_STRING 0x00000000U
#define HAUL_JSONB_NUMBER 0x10000000U
#define HAUL_JSONB_FALSE 0x20000000U
#define HAUL_JSONB_TRUE 0x30000000U
#define HAUL_JSONB_NULL 0x40000000U
#define HAUL_JSONB_CONTAINER 0x50000000U
#define HAUL_JSONB_KIND 0x70000000U
#define HAUL_JSONB_HAS_END 0x80000000U
#define HAUL_JSONB_END_STRIDE 32

/* Nodes are in the order of the text: a container, then its elements, or keys and values in turn.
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
    size_t count;
    char *spill;  /* the data that is not in the text as it is */
    size_t bytes; /* the sum of the lengths of all data */
} haul_json_tree;

/* A value and the comma after it take two bytes at least, and a stored digit at most ten. */
#define HAUL_JSON_NODES(length) ((length) / 2 + HAUL_JSON_MAX_DEPTH + 2)
#define HAUL_JSON_SPILL(length) (5 * (length) + 16 + HAUL_PADDING)

/* The text is valid in its encoding.  Unless utf8, escapes outside ASCII are refused. */
bool haul_json_parse(const char *text, size_t length, bool utf8, haul_json_tree *tree);

/* Bit i says that byte i cannot stand in a JSON string as it is. */
haul_inline uint32_t
haul_json_special_bytes(haul_bytes bytes)
{
    return haul_top_bits((bytes == '"') | (bytes == '\\') | (bytes < 0x20));
}

/* The printers of jsonb, from jsonb_print.c. */
size_t haul_jsonb_text_out(const haul_codec *codec, haul_cell *cells, size_t count,
                           haul_arena *arena);
size_t haul_jsonb_binary_out(const haul_codec *codec, haul_cell *cells, size_t count,
                             haul_arena *arena);

/* The binary form of jsonb is this byte and then the text. */
#define HAUL_JSONB_VERSION 1

#endif
