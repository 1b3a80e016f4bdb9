/*
 * jsonb.c: builds a stored jsonb from the nodes of its text.  json.h has the layout.
 *
 * The bytes must be those of the server's jsonb_in(), whose writer is convertToJsonb().  Each
 * write_*() function returns the end of what it wrote; build() has made room for everything.
 */
#include "core/value/json.h"

#include "support/digits.h"

#include <stdlib.h>

/* Up to this length the work space is on the stack. */
#define LONGEST_SMALL_TEXT 1024

/* Keeps every length and count far from the format's 28 bits, and a key's within 24. */
#define LONGEST_TEXT ((size_t) 8 << 20)

/* What a node adds to its data at most: an entry, padding, and a header of either kind. */
#define NODE_OVERHEAD 11

/* Objects with more members than this are sorted by qsort(). */
#define MOST_SORTED_BY_INSERTION 48

/* A key and value of an object, for sorting.  Most comparisons need only the rank. */
typedef struct member
{
    uint64_t rank;             /* the key's length, then its first five bytes */
    const haul_json_node *key; /* the value follows it */
} member;

/* The shortest member is "":0 and a comma. */
#define MEMBERS(length) ((length) / 4 + 1)

/* A container that is being written. */
typedef struct container
{
    char *entries;
    size_t index;         /* of the next entry */
    const char *children; /* where their bytes start */
} container;

static char *write_container(const haul_json_node *node, char *to, member *spare);

/* Orders keys by length and then by bytes, like the server's lengthCompareJsonbString(). */
haul_inline int
compare_keys(const member *a, const member *b)
{
    if (haul_likely(a->rank != b->rank))
        return a->rank < b->rank ? -1 : 1;
    return memcmp(a->key->data, b->key->data, a->key->length);
}

/* The order for qsort(), which is not stable: equal keys keep the order of the text. */
static int
compare_members(const void *first, const void *second)
{
    const member *a = first;
    const member *b = second;
    int order = compare_keys(a, b);

    return order != 0 ? order : (a->key > b->key) - (a->key < b->key);
}

/*
 * Puts an object's members in stored order, and returns how many are left.  Of equal keys the last
 * wins, as in the server's uniqueifyJsonbObject().
 */
haul_inline size_t
sort_members(const haul_json_node *key, size_t count, member *members)
{
    bool few = count <= MOST_SORTED_BY_INSERTION;
    bool may_repeat = !few;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++, key += 1 + key[1].span)
    {
        uint64_t head = haul_read64(key->data) & haul_low_bytes[haul_min(key->length, 8)];
        member next = {(uint64_t) key->length << 40 | __builtin_bswap64(head) >> 24, key};
        size_t place = i;

        for (; few && place > 0 && compare_keys(&members[place - 1], &next) > 0; place--)
            members[place] = members[place - 1];
        members[place] = next;
        may_repeat |= place > 0 && members[place - 1].rank == next.rank;
    }
    if (haul_likely(!may_repeat))
        return count;
    if (!few)
        qsort(members, count, sizeof(member), compare_members);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || compare_keys(&members[i], &members[i + 1]) != 0)
            members[kept++] = members[i];
    return kept;
}

/*
 * Writes zeros up to the next multiple of four.  The whole value starts at such a multiple in
 * memory, so addresses stand for offsets.
 */
haul_inline char *
pad(char *to)
{
    haul_write32(to, 0);
    return to + ((0 - (uintptr_t) to) & 3);
}

/* Writes the parent's next entry, for the child whose bytes are [start, end).  Returns end. */
haul_inline char *
write_entry(container *parent, uint32_t kind, const char *start, char *end)
{
    uint32_t entry = kind | (uint32_t) (end - start);

    if (parent->index % HAUL_JSONB_END_STRIDE == 0)
        entry = kind | HAUL_JSONB_HAS_END | (uint32_t) (end - parent->children);
    haul_write32(parent->entries + 4 * parent->index++, entry);
    return end;
}

/* Writes a key or another string, and its entry in the parent. */
haul_inline char *
write_string(container *parent, const haul_json_node *node, char *to)
{
    return write_entry(parent, HAUL_JSONB_STRING, to,
                       haul_copy_padded(to, node->data, node->length));
}

/* Writes any value, and its entry in the parent. */
haul_inline char *
write_child(container *parent, const haul_json_node *node, char *to, member *spare)
{
    const char *start = to;
    uint32_t kind = node->kind;

    if (kind == HAUL_JSONB_STRING)
        return write_string(parent, node, to);
    if (kind == HAUL_JSONB_NUMBER)
    {
        to = pad(to);
        haul_write32(to, haul_varlena_header(node->length));
        to = haul_copy_padded(to + HAUL_VARLENA_HEADER, node->data, node->length);
    }
    else if (kind == HAUL_JSONB_CONTAINER)
        to = write_container(node, pad(to), spare);
    return write_entry(parent, kind, start, to);
}

/* Writes a container's header, leaves room for its entries, and returns where the children go. */
haul_inline char *
start_container(container *self, uint32_t header, size_t entries, char *to)
{
    haul_write32(to, header);
    *self = (container){to + 4, 0, to + 4 + 4 * entries};
    return to + 4 + 4 * entries;
}

/*
 * Writes an array or an object.  spare has room for the members of this container and of all those
 * within it.
 */
static char *
write_container(const haul_json_node *node, char *to, member *spare)
{
    size_t count = node->length & HAUL_JSONB_COUNT;
    container self;

    if ((node->length & HAUL_JSONB_ARRAY) != 0)
    {
        to = start_container(&self, node->length, count, to);
        for (node++; self.index < count; node += node->span)
            to = write_child(&self, node, to, spare);
        return to;
    }
    count = sort_members(node + 1, count, spare);
    to = start_container(&self, HAUL_JSONB_OBJECT | (uint32_t) count, 2 * count, to);
    for (size_t i = 0; i < count; i++)
        to = write_string(&self, spare[i].key, to);
    for (size_t i = 0; i < count; i++)
        to = write_child(&self, spare[i].key + 1, to, spare + count);
    return to;
}

/*
 * Parses the cell's text, with tree and members as work space, and replaces it with the stored
 * form.
 */
static bool
build(const haul_codec *codec, haul_cell *cell, haul_arena *arena, haul_json_tree tree,
      member *members)
{
    bool utf8 = codec->settings->encoding == HAUL_ENCODING_UTF8;
    container root;
    char *room;
    char *to;

    if (!haul_json_parse(cell->data, cell->length, utf8, &tree))
        return false;
    room = haul_arena_reserve(arena, tree.bytes + NODE_OVERHEAD * (tree.count + 1));
    if (room == NULL)
        return false;
    room = pad(room);
    if (tree.nodes->kind == HAUL_JSONB_CONTAINER)
        return haul_cell_keep(cell, arena, room, write_container(tree.nodes, room, members));
    to = start_container(&root, HAUL_JSONB_ARRAY | HAUL_JSONB_SCALAR | 1, 1, room);
    return haul_cell_keep(cell, arena, room, write_child(&root, tree.nodes, to, members));
}

/* build() with work space from malloc(). */
static bool
build_large(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    size_t length = cell->length;
    haul_json_tree tree = {.nodes = malloc(HAUL_JSON_NODES(length) * sizeof(haul_json_node)),
                           .spill = malloc(HAUL_JSON_SPILL(length))};
    member *members = malloc(MEMBERS(length) * sizeof(member));
    bool built = tree.nodes != NULL && tree.spill != NULL && members != NULL &&
                 build(codec, cell, arena, tree, members);

    free(members);
    free(tree.spill);
    free(tree.nodes);
    return built;
}

/* Converts the text or, like jsonb_recv(), the version byte and the text of the binary form. */
static bool
parse_either(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_json_node nodes[HAUL_JSON_NODES(LONGEST_SMALL_TEXT)];
    member members[MEMBERS(LONGEST_SMALL_TEXT)];
    char spill[HAUL_JSON_SPILL(LONGEST_SMALL_TEXT)];
    bool versioned = codec->form == HAUL_FORM_BINARY;
    haul_cell text = {.data = cell->data + versioned, .length = cell->length - versioned};
    bool built;

    if ((versioned && (cell->length == 0 || cell->data[0] != HAUL_JSONB_VERSION)) ||
        text.length > LONGEST_TEXT || !haul_text_acceptable(codec, &text))
        return false;
    if (text.length > LONGEST_SMALL_TEXT)
        built = build_large(codec, &text, arena);
    else
        built =
            build(codec, &text, arena, (haul_json_tree){.nodes = nodes, .spill = spill}, members);
    return built && haul_cell_set(cell, text.data, text.data + text.length);
}

HAUL_PARSER(jsonb_column_in, 0, NULL, parse_either)

const haul_converters haul_jsonb_converters = {{jsonb_column_in, jsonb_column_in, NULL},
                                               {haul_jsonb_out, haul_jsonb_out, NULL}};
