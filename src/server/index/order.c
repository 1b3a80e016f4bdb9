/*
 * order.c: works out which key columns the core can compare, and compares the others for it.
 *
 * A column is recognised by its operator class's comparison function, since that is what the
 * server's inserts and searches go by.  Any other is compared through its sort support, as it is by
 * CREATE INDEX.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "catalog/pg_collation_d.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "server/compat/index.h"
#include "server/index/order.h"

StaticAssertDecl(sizeof(haul_index_tuple) == sizeof(IndexTupleData) &&
                     HAUL_INDEX_SIZE == INDEX_SIZE_MASK &&
                     HAUL_INDEX_HAS_VARWIDTH == INDEX_VAR_MASK &&
                     HAUL_INDEX_HAS_NULL == INDEX_NULL_MASK &&
                     HAUL_INDEX_DATA_AFTER_NULLS ==
                         MAXALIGN(sizeof(IndexTupleData) + sizeof(IndexAttributeBitMapData)) &&
                     HAUL_MOST_TABLE_COLUMNS == MaxHeapAttributeNumber &&
                     HAUL_MOST_INDEX_COLUMNS >= INDEX_MAX_KEYS &&
                     MaxHeapTuplesPerPage < 1 << HAUL_TID_ITEM_BITS &&
                     HAUL_STORED_POINTER_SIZE == TOAST_POINTER_SIZE,
                 "the core lays out index tuples as the server does");

typedef struct known_order
{
    Oid function;
    haul_key_kind kind;
    int16 length;
    bool is_collated; /* the order is that only in a bytewise collation */
} known_order;

static const known_order known_orders[] = {
    {F_BTINT2CMP, HAUL_KEY_SIGNED, 2},
    {F_BTINT4CMP, HAUL_KEY_SIGNED, 4},
    {F_BTINT8CMP, HAUL_KEY_SIGNED, 8},
    {F_DATE_CMP, HAUL_KEY_SIGNED, 4},
    {F_TIME_CMP, HAUL_KEY_SIGNED, 8},
    {F_TIMESTAMP_CMP, HAUL_KEY_SIGNED, 8},
    {F_TIMESTAMPTZ_CMP, HAUL_KEY_SIGNED, 8},
    {F_CASH_CMP, HAUL_KEY_SIGNED, 8},
    {F_BTBOOLCMP, HAUL_KEY_UNSIGNED, 1},
    {F_BTOIDCMP, HAUL_KEY_UNSIGNED, 4},
    {F_BTFLOAT4CMP, HAUL_KEY_FLOAT, 4},
    {F_BTFLOAT8CMP, HAUL_KEY_FLOAT, 8},
    {F_UUID_CMP, HAUL_KEY_BYTES, 16},
    {F_BYTEACMP, HAUL_KEY_BYTES, -1},
    {F_BTTEXT_PATTERN_CMP, HAUL_KEY_BYTES, -1},
    {F_BTBPCHAR_PATTERN_CMP, HAUL_KEY_PADDED, -1},
    {F_BTTEXTCMP, HAUL_KEY_BYTES, -1, .is_collated = true},
    {F_BPCHARCMP, HAUL_KEY_PADDED, -1, .is_collated = true},
};

/* What the order's callbacks work with. */
typedef struct server_order
{
    TupleDesc descriptor;
    const haul_key_column *columns;
    SortSupportData leading; /* the first column again, abbreviated if it can be */
    SortSupportData supports[FLEXIBLE_ARRAY_MEMBER];
} server_order;

static haul_column_shape
shape_of(TupleDesc descriptor, int column)
{
    Form_pg_attribute attribute = TupleDescAttr(descriptor, column);

    return (haul_column_shape){attribute->attlen, att_align_nominal(1, attribute->attalign)};
}

static Datum
datum_at(const server_order *self, int column, const char *value)
{
    return fetchatt(TupleDescAttr(self->descriptor, column), value);
}

static int
compare_in_server(void *argument, int column, const char *a, const char *b)
{
    server_order *self = argument;
    SortSupport support = &self->supports[column];

    CHECK_FOR_INTERRUPTS();
    return support->comparator(datum_at(self, column, a), datum_at(self, column, b), support);
}

/*
 * The order's abbreviation.  An opaque value has one only in the first column, and only if its sort
 * support compares the value, or the server's abbreviated key, as an integer.
 */
static uint64_t
abbreviate_in_server(void *argument, int column, const char *value)
{
    server_order *self = argument;
    SortSupport leading = &self->leading;
    Datum datum = datum_at(self, column, value);
    uint64 sign = UINT64CONST(1) << 63;

    if (self->columns[column].kind != HAUL_KEY_OPAQUE)
    {
        struct varlena *whole = detoast_attr((struct varlena *) DatumGetPointer(datum));
        uint64 word = haul_abbreviate_bytes(self->columns[column].kind, VARDATA(whole),
                                            VARSIZE(whole) - VARHDRSZ);

        pfree(whole);
        return word;
    }
    if (column > 0 || (leading->comparator != ssup_datum_int32_cmp &&
                       leading->comparator != ssup_datum_signed_cmp &&
                       leading->comparator != ssup_datum_unsigned_cmp))
        return 0;
    if (leading->abbrev_converter != NULL)
        datum = leading->abbrev_converter(datum, leading);
    if (leading->comparator == ssup_datum_int32_cmp)
        return (uint64) datum << 32 ^ sign;
    return leading->comparator == ssup_datum_signed_cmp ? datum ^ sign : datum;
}

/* Prepares the ascending comparison of a key column.  Compare tuplesort_begin_index_btree(). */
static void
prepare_support(Relation index, int column, Oid collation, bool abbreviate, SortSupport support)
{
    *support = (SortSupportData){.ssup_cxt = CurrentMemoryContext,
                                 .ssup_collation = collation,
                                 .ssup_attno = (AttrNumber) (column + 1),
                                 .abbreviate = abbreviate};
    haul_btree_sort_support(index, support);
}

/*
 * Whether a column of text is in a bytewise collation, of whatever name and provider.  The server
 * then chooses the function that it chooses for "C", and gives it no locale to work with.
 */
static bool
is_bytewise(Relation index, int column, const SortSupportData *support)
{
    SortSupportData plain;

    prepare_support(index, column, C_COLLATION_OID, /* abbreviate = */ false, &plain);
    return support->comparator == plain.comparator && support->ssup_extra == NULL;
}

/* Returns the kind of a key column, and prepares its support if the server may have to compare. */
static haul_key_kind
examine_column(Relation index, int column, SortSupport support)
{
    Oid function = index_getprocid(index, (AttrNumber) (column + 1), BTORDER_PROC);
    int16 length = TupleDescAttr(RelationGetDescr(index), column)->attlen;
    const known_order *known = NULL;

    for (size_t i = 0; i < lengthof(known_orders); i++)
        if (known_orders[i].function == function && known_orders[i].length == length)
            known = &known_orders[i];
    if (known == NULL || length == -1)
        prepare_support(index, column, index->rd_indcollation[column], /* abbreviate = */ false,
                        support);
    if (known == NULL || (known->is_collated && !is_bytewise(index, column, support)))
        return HAUL_KEY_OPAQUE;
    return known->kind;
}

void
haul_describe_key_order(Relation index, haul_key_order *order)
{
    TupleDesc descriptor = RelationGetDescr(index);
    int key_count = IndexRelationGetNumberOfKeyAttributes(index);
    haul_key_column *columns = palloc0(descriptor->natts * sizeof(haul_key_column));
    server_order *self = palloc0(sizeof(server_order) + key_count * sizeof(SortSupportData));

    self->descriptor = descriptor;
    self->columns = columns;
    for (int i = 0; i < descriptor->natts; i++)
        columns[i].shape = shape_of(descriptor, i);
    for (int i = 0; i < key_count; i++)
    {
        columns[i].kind = examine_column(index, i, &self->supports[i]);
        columns[i].descending = (index->rd_indoption[i] & INDOPTION_DESC) != 0;
        columns[i].nulls_first = (index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0;
    }
    if (columns[0].kind == HAUL_KEY_OPAQUE)
        prepare_support(index, 0, index->rd_indcollation[0], /* abbreviate = */ true,
                        &self->leading);

    *order = (haul_key_order){.key_count = key_count,
                              .columns = columns,
                              .is_unique = index->rd_index->indisunique,
                              .nulls_are_distinct = !index->rd_index->indnullsnotdistinct,
                              .self = self,
                              .compare = compare_in_server,
                              .abbreviate = abbreviate_in_server};
    haul_key_order_init(order);
}

haul_entry_former *
haul_describe_former(Relation table, Relation index, const IndexInfo *info,
                     const haul_key_order *order)
{
    TupleDesc stored = RelationGetDescr(index);
    haul_entry_former *former;
    int16 *sources;
    bool *packs;
    haul_column_shape *shapes;
    Size fixed_bytes = HAUL_INDEX_DATA_AFTER_NULLS;

    if (info->ii_Expressions != NIL || info->ii_Predicate != NIL)
        return NULL;
    former = palloc(sizeof(haul_entry_former));
    *former = (haul_entry_former){.order = order,
                                  .column_count = stored->natts,
                                  .longest_value = TOAST_INDEX_TARGET,
                                  .largest_tuple = haul_btree_tuple_limit()};
    former->sources = sources = palloc(stored->natts * sizeof(int16));
    former->packs = packs = palloc(stored->natts * sizeof(bool));
    for (int i = 0; i < stored->natts; i++)
    {
        int source = info->ii_IndexAttrNumbers[i] - 1;
        haul_column_shape shape = shape_of(RelationGetDescr(table), source);

        /* An index keeps a `name` as a C string, for one. */
        packs[i] = TupleDescAttr(stored, i)->attstorage != TYPSTORAGE_PLAIN;
        if (shape.length != order->columns[i].shape.length || shape.length == -2 ||
            packs[i] !=
                (TupleDescAttr(RelationGetDescr(table), source)->attstorage != TYPSTORAGE_PLAIN))
            return NULL;
        sources[i] = (int16) source;
        former->table_columns = Max(former->table_columns, source + 1);
        former->has_varlena |= shape.length == -1;
        fixed_bytes += MAXALIGN(Max(shape.length, 0));
    }

    former->table_shapes = shapes = palloc(former->table_columns * sizeof(haul_column_shape));
    for (int i = 0; i < former->table_columns; i++)
        shapes[i] = shape_of(RelationGetDescr(table), i);
    return fixed_bytes <= former->largest_tuple ? former : NULL;
}
