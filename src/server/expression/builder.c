/*
 * builder.c: makes nodes, folds constants, and prepares values for being compared.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_enum.h"
#include "fmgr.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/uuid.h"

#include "core/expression/functions.h"
#include "core/value/types.h"
#include "server/compat/version.h"
#include "server/expression/builder.h"

/* The most nodes that one tree may evaluate.  The bounds of a default partition can be long. */
#define MOST_NODES 2048

#define ARENA_BLOCK_BYTES 4096

/* An enum's labels, as the pairs of a lookup from OID to enumsortorder. */
typedef struct enum_order
{
    Oid type;
    size_t count;
    haul_cell pairs[FLEXIBLE_ARRAY_MEMBER];
} enum_order;

haul_type
haul_expression_type(Oid oid)
{
    Oid base = getBaseType(oid);
    haul_type type = haul_type_of_oid(base, NULL);

    switch (type)
    {
        case HAUL_TYPE_BOOL:
        case HAUL_TYPE_INT2:
        case HAUL_TYPE_INT4:
        case HAUL_TYPE_INT8:
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
        case HAUL_TYPE_NUMERIC:
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_TIME:
        case HAUL_TYPE_TIMESTAMP:
        case HAUL_TYPE_TIMESTAMPTZ:
        case HAUL_TYPE_UUID:
        case HAUL_TYPE_TEXT:
        case HAUL_TYPE_VARCHAR:
        case HAUL_TYPE_BPCHAR:
        case HAUL_TYPE_BYTEA:
            return type;
        default:
            return type_is_enum(base) ? HAUL_TYPE_ENUM : HAUL_TYPE_OTHER;
    }
}

static char *
grow_arena(haul_arena *arena, size_t size)
{
    size_t block = Max(size + 1, ARENA_BLOCK_BYTES);
    char *room = palloc_extended(block + HAUL_PADDING, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);

    if (room != NULL)
    {
        arena->next = room;
        arena->end = room + block;
    }
    return room;
}

haul_arena
haul_context_arena(void)
{
    return (haul_arena){.grow = grow_arena};
}

const haul_expression *
haul_build_failure(haul_expression_builder *self, const char *reason)
{
    if (self->reason == NULL)
        self->reason = reason;
    return NULL;
}

/* Evaluates a node whose arguments are constants. */
static haul_cell
fold(haul_expression_builder *self, const haul_expression *node)
{
    const uint16 only_row = 0;

    if (self->evaluator == NULL)
    {
        self->arena = haul_context_arena();
        self->evaluator = palloc(sizeof(haul_evaluator));
        self->evaluator->columns = NULL;
        self->evaluator->settings = self->settings;
        self->evaluator->arena = &self->arena;
    }
    return *haul_evaluate(self->evaluator, node, &only_row, 1);
}

const haul_expression *
haul_build_node(haul_expression_builder *self, haul_expression pattern, List *arguments)
{
    size_t count = list_length(arguments);
    haul_expression *node = palloc(sizeof(*node) + count * sizeof(haul_expression *));
    const haul_expression **copies = (const haul_expression **) (node + 1);
    bool is_constant = count > 0;

    for (size_t i = 0; i < count; i++)
    {
        copies[i] = list_nth(arguments, (int) i);
        if (copies[i] == NULL)
            return haul_build_failure(self, HAUL_UNKNOWN_EXPRESSION);
        is_constant &= copies[i]->operation == HAUL_OP_CONSTANT;
    }
    *node = pattern;
    node->count = count;
    node->arguments = copies;
    haul_expression_measure(node);
    if (node->registers > HAUL_EXPRESSION_REGISTERS || node->height > HAUL_TALLEST_EXPRESSION ||
        node->size > MOST_NODES)
        return haul_build_failure(self, HAUL_LARGE_EXPRESSION);
    return is_constant ? haul_build_operand(self, node->type, fold(self, node)) : node;
}

/* ---- Constants and calls ---- */

const haul_expression *
haul_build_operand(haul_expression_builder *self, haul_type type, haul_cell operand)
{
    return haul_build_node(self, (haul_expression){HAUL_OP_CONSTANT, type, .constant = operand},
                           NIL);
}

/* Returns a cell with a padded copy of the bytes. */
static haul_cell
copy_to_cell(const void *data, size_t length)
{
    return (haul_cell){.data = memcpy(palloc0(length + HAUL_PADDING), data, length),
                       .length = (uint32) length,
                       .state = HAUL_CELL_STORED};
}

const haul_expression *
haul_build_datum(haul_expression_builder *self, haul_type type, Datum value, bool is_null)
{
    haul_cell cell = {.word = (int64) value, .state = HAUL_CELL_STORED};

    if (is_null)
        cell.state = HAUL_CELL_NULL;
    else if (type == HAUL_TYPE_OTHER)
        return haul_build_failure(self, HAUL_UNKNOWN_EXPRESSION);
    else if (type == HAUL_TYPE_UUID)
        cell = copy_to_cell(DatumGetPointer(value), UUID_LEN);
    else if (haul_type_entry_of(type)->width == 0)
    {
        const struct varlena *whole = PG_DETOAST_DATUM_PACKED(value);

        cell = copy_to_cell(VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
    }
    return haul_build_operand(self, type, haul_operand_of(type, cell));
}

const haul_expression *
haul_build_call(haul_expression_builder *self, haul_function *function, haul_type result,
                List *arguments)
{
    Assert(list_length(arguments) == 1 || list_length(arguments) == 2);
    return haul_build_node(self, (haul_expression){HAUL_OP_CALL, result, .function = function},
                           arguments);
}

/* ---- Logic ---- */

const haul_expression *
haul_build_not(haul_expression_builder *self, const haul_expression *value)
{
    const haul_comparison equality = {HAUL_TYPE_BOOL, HAUL_EQUAL};

    return haul_build_comparison(self, &equality, value,
                                 haul_build_operand(self, HAUL_TYPE_BOOL, haul_integer_operand(0)));
}

const haul_expression *
haul_build_is_null(haul_expression_builder *self, const haul_expression *value)
{
    return haul_build_node(self, (haul_expression){HAUL_OP_IS_NULL, HAUL_TYPE_BOOL},
                           haul_nodes1(value));
}

const haul_expression *
haul_build_is_not_null(haul_expression_builder *self, const haul_expression *value)
{
    return haul_build_not(self, haul_build_is_null(self, value));
}

const haul_expression *
haul_build_and(haul_expression_builder *self, List *conditions)
{
    if (conditions == NIL)
        return haul_build_operand(self, HAUL_TYPE_BOOL, haul_integer_operand(1));
    return haul_build_node(self, (haul_expression){HAUL_OP_AND, HAUL_TYPE_BOOL}, conditions);
}

/* The ELSE is the first argument, so that a long CASE needs no more registers than a short one. */
const haul_expression *
haul_build_if(haul_expression_builder *self, const haul_expression *condition,
              const haul_expression *value, const haul_expression *otherwise)
{
    return haul_build_node(
        self, (haul_expression){HAUL_OP_UNLESS, value != NULL ? value->type : HAUL_TYPE_OTHER},
        haul_nodes3(otherwise, condition, value));
}

/* ---- Comparisons ---- */

static int
compare_keys(const void *a, const void *b, void *type)
{
    return haul_compare_operands(*(haul_type *) type, a, b);
}

const haul_expression *
haul_build_lookup(haul_expression_builder *self, const haul_expression *comparand, haul_cell *pairs,
                  size_t count, haul_type result, haul_cell missing)
{
    haul_type type = comparand != NULL ? comparand->type : HAUL_TYPE_OTHER;

    qsort_arg(pairs, count, 2 * sizeof(haul_cell), compare_keys, &type);
    return haul_build_node(self,
                           (haul_expression){HAUL_OP_LOOKUP, result, .constant = missing,
                                             .table = pairs, .table_rows = count},
                           haul_nodes1(comparand));
}

/*
 * Returns an enum's order, sorted by OID.  It is read once, because ALTER TYPE may renumber the
 * labels at any time.
 */
static const enum_order *
order_of_enum(haul_expression_builder *self, Oid type)
{
    haul_type key_type = HAUL_TYPE_ENUM;
    CatCList *rows;
    enum_order *order;
    ListCell *cell;

    foreach(cell, self->enums)
        if (((enum_order *) lfirst(cell))->type == type)
            return lfirst(cell);

    rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    order = palloc(sizeof(*order) + 2 * sizeof(haul_cell) * rows->n_members);
    order->type = type;
    order->count = rows->n_members;
    for (size_t i = 0; i < order->count; i++)
    {
        Form_pg_enum row = (Form_pg_enum) GETSTRUCT(&rows->members[i]->tuple);

        order->pairs[2 * i] = haul_integer_operand((int32) row->oid);
        order->pairs[2 * i + 1] =
            (haul_cell){.real = row->enumsortorder, .state = HAUL_CELL_STORED};
    }
    ReleaseSysCacheList(rows);
    qsort_arg(order->pairs, order->count, 2 * sizeof(haul_cell), compare_keys, &key_type);
    self->enums = lappend(self->enums, order);
    return order;
}

/* Replaces an enum's value with its place in the order.  A label that is newer is a doubt. */
static const haul_expression *
build_enum_place(haul_expression_builder *self, Oid type, const haul_expression *value)
{
    const enum_order *order = order_of_enum(self, getBaseType(type));

    return haul_build_node(self,
                           (haul_expression){HAUL_OP_LOOKUP, HAUL_TYPE_FLOAT8,
                                             .constant = {.state = HAUL_CELL_DOUBT},
                                             .table = order->pairs, .table_rows = order->count},
                           haul_nodes1(value));
}

/* Whether the operator tells less from greater, and so is neither = nor <>. */
static bool
needs_order(const haul_comparison *how)
{
    return how->outcomes != HAUL_EQUAL && how->outcomes != (HAUL_LESS | HAUL_GREATER);
}

/* Whether the collation leaves the comparison to the strings' bytes. */
static bool
goes_by_bytes(const haul_comparison *how)
{
    if (how->collation == C_COLLATION_OID)
        return true;
    return !needs_order(how) && OidIsValid(how->collation) &&
           get_collation_isdeterministic(how->collation);
}

const haul_expression *
haul_build_comparand(haul_expression_builder *self, const haul_comparison *how,
                     const haul_expression *value)
{
    if (value == NULL || value->type == HAUL_TYPE_OTHER || how->type == HAUL_TYPE_OTHER)
        return haul_build_failure(self, HAUL_UNKNOWN_EXPRESSION);
    if ((how->type == HAUL_TYPE_TEXT || how->type == HAUL_TYPE_VARCHAR ||
         how->type == HAUL_TYPE_BPCHAR) &&
        !goes_by_bytes(how))
        return haul_build_failure(self,
                                  "the result of a comparison of text depends on a collation");

    if (how->type == HAUL_TYPE_BPCHAR)
        return haul_build_call(self, haul_text_rtrim, HAUL_TYPE_TEXT, haul_nodes1(value));
    if (how->type == HAUL_TYPE_ENUM && needs_order(how))
        return build_enum_place(self, how->value_type, value);
    if (how->type == HAUL_TYPE_TIMESTAMP && value->type == HAUL_TYPE_DATE)
        return haul_build_call(self, haul_date_to_timestamp, HAUL_TYPE_TIMESTAMP,
                               haul_nodes1(value));
    return value;
}

const haul_expression *
haul_build_comparison(haul_expression_builder *self, const haul_comparison *how,
                      const haul_expression *a, const haul_expression *b)
{
    return haul_build_node(
        self, (haul_expression){HAUL_OP_COMPARE, HAUL_TYPE_BOOL, .outcomes = how->outcomes},
        haul_nodes2(haul_build_comparand(self, how, a), haul_build_comparand(self, how, b)));
}
