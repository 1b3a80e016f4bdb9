/*
 * lookup.c: chooses the parent's index, and searches it through ordinary index scans.
 *
 * A "walk" is a scan with = on the leading columns and >= on the last.  It serves the following
 * keys too, while they have the same leading columns and lie a few entries further on.  Starting a
 * walk costs several times as much as a scan with = alone, since the B-tree reads the rest of the
 * leaf. So after a walk that served few keys, the next keys get such exact scans.
 *
 * The scans are the server's, and so are their predicate locks and their handling of page splits.
 * A walk can step onto a leaf that has none of the keys, so a serializable transaction takes none.
 * Its lock on that leaf would cause serialization failures that the server's checks do not.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "server/compat/index.h"
#include "server/foreign_key/lookup.h"

/* A walk passes over this many entries at most on its way to the next key. */
#define LONGEST_STEP 24

/* A walk that serves fewer keys than this is followed by that many exact scans. */
#define FEWEST_KEYS_FOR_A_WALK 3
#define EXACT_SCANS 32

/* How one column of the index is compared. */
typedef struct index_column
{
    int key_column; /* among constraint->columns */
    ScanKeyData equal;
} index_column;

struct haul_fk_lookup
{
    const haul_fk_constraint *constraint;
    Relation table;
    Relation index;
    Snapshot snapshot;

    /* For the index's last key column. */
    ScanKeyData at_least;
    FmgrInfo order;
    ScanDirection ascending;

    /* These are NULL while the lookup is paused. */
    IndexScanDesc scan;
    haul_fk_values *start; /* the key for which the scan was last started */

    bool is_walk;
    bool at_entry; /* the scan has returned an entry that no key has taken */
    int keys_served;
    int exact_scans_left;
    index_column columns[FLEXIBLE_ARRAY_MEMBER];
};

/* Whether the index is a unique B-tree that has every row.  Compare get_relation_info(). */
static bool
is_usable(Relation index, int column_count)
{
    Form_pg_index form = index->rd_index;

    return index->rd_rel->relam == BTREE_AM_OID && form->indisvalid && form->indisunique &&
           form->indnkeyatts == column_count &&
           heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL) &&
           (!form->indcheckxmin ||
            TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
                                  TransactionXmin));
}

/*
 * Prepares the scan keys for one column of the index.  Returns false unless the index compares that
 * column by the constraint's operator, in the column's own collation.
 */
static bool
prepare_column(haul_fk_lookup *lookup, int place, const AttrNumber *attributes)
{
    const haul_fk_constraint *constraint = lookup->constraint;
    Relation index = lookup->index;
    index_column *column = &lookup->columns[place];
    AttrNumber attribute = index->rd_index->indkey.values[place];
    Oid family = index->rd_opfamily[place];
    Oid collation = index->rd_indcollation[place];
    Oid equality;
    Oid at_least;
    Oid order;
    Oid left;
    Oid right;

    for (column->key_column = 0; attributes[column->key_column] != attribute;)
        if (++column->key_column == constraint->column_count)
            return false;
    for (int i = 0; i < place; i++)
        if (lookup->columns[i].key_column == column->key_column)
            return false;

    equality = constraint->columns[column->key_column].equality;
    op_input_types(equality, &left, &right);
    at_least = get_opfamily_member(family, left, right, BTGreaterEqualStrategyNumber);
    order = get_opfamily_proc(family, left, right, BTORDER_PROC);
    if (get_opfamily_member(family, left, right, BTEqualStrategyNumber) != equality ||
        !OidIsValid(at_least) || !OidIsValid(order) || left != index->rd_opcintype[place] ||
        collation != TupleDescAttr(RelationGetDescr(lookup->table), attribute - 1)->attcollation)
        return false;

    ScanKeyEntryInitialize(&column->equal, 0, (AttrNumber) (place + 1), BTEqualStrategyNumber,
                           right, collation, get_opcode(equality), (Datum) 0);
    if (place == constraint->column_count - 1)
    {
        ScanKeyEntryInitialize(&lookup->at_least, 0, (AttrNumber) (place + 1),
                               BTGreaterEqualStrategyNumber, right, collation, get_opcode(at_least),
                               (Datum) 0);
        fmgr_info(order, &lookup->order);
        lookup->ascending = (index->rd_indoption[place] & INDOPTION_DESC) != 0
                                ? BackwardScanDirection
                                : ForwardScanDirection;
    }
    return true;
}

/* Any index that serves is taken, since REINDEX CONCURRENTLY may replace the constraint's own. */
haul_fk_lookup *
haul_fk_lookup_create(const haul_fk_constraint *constraint, Relation table,
                      const AttrNumber *attributes, Snapshot snapshot)
{
    int count = constraint->column_count;
    haul_fk_lookup *lookup;
    List *indexes;
    ListCell *cell;

    if (table->rd_tableam != GetHeapamTableAmRoutine())
        return NULL;
    lookup = palloc0(sizeof(*lookup) + count * sizeof(index_column));
    lookup->constraint = constraint;
    lookup->table = table;
    lookup->snapshot = snapshot;
    indexes = RelationGetIndexList(table);
    foreach(cell, indexes)
    {
        bool serves;

        lookup->index = index_open(lfirst_oid(cell), RowShareLock);
        serves = is_usable(lookup->index, count);
        for (int place = 0; serves && place < count; place++)
            serves = prepare_column(lookup, place, attributes);
        if (serves)
            return lookup;
        index_close(lookup->index, NoLock);
    }
    return NULL;
}

static inline void
advance(haul_fk_lookup *lookup)
{
    lookup->at_entry = index_getnext_tid(lookup->scan, lookup->ascending) != NULL;
}

/* Compares the last column of the scan's entry with the key's.  The end counts as greater. */
static inline int
compare_entry(haul_fk_lookup *lookup, const haul_fk_values *key)
{
    int count = lookup->constraint->column_count;
    bool is_null;
    Datum value;

    if (!lookup->at_entry)
        return 1;
    value = index_getattr(lookup->scan->xs_itup, count, lookup->scan->xs_itupdesc, &is_null);
    Assert(!is_null);
    return DatumGetInt32(FunctionCall2Coll(&lookup->order, lookup->at_least.sk_collation, value,
                                           key->datums[lookup->columns[count - 1].key_column]));
}

/* Moves the walk on to the key's first entry.  False if that is not close ahead. */
static bool
walk_to(haul_fk_lookup *lookup, const haul_fk_values *key)
{
    int order;

    for (int place = 0; place < lookup->constraint->column_count - 1; place++)
    {
        int number = lookup->columns[place].key_column;
        const haul_fk_column *column = &lookup->constraint->columns[number];

        if (!datumIsEqual(key->datums[number], lookup->start->datums[number],
                          column->coding == HAUL_FK_BY_VALUE, column->width))
            return false;
    }
    for (int steps = 0; (order = compare_entry(lookup, key)) < 0 && steps < LONGEST_STEP; steps++)
        advance(lookup);
    return order == 0;
}

/* Starts the scan anew at the entry's key. */
static void
descend_to(haul_fk_lookup *lookup, const haul_fk_entry *entry)
{
    int count = lookup->constraint->column_count;
    ScanKeyData keys[INDEX_MAX_KEYS];

    if (lookup->is_walk && lookup->keys_served < FEWEST_KEYS_FOR_A_WALK)
        lookup->exact_scans_left = EXACT_SCANS;
    lookup->is_walk = lookup->exact_scans_left == 0 && !IsolationIsSerializable();
    lookup->exact_scans_left -= lookup->exact_scans_left > 0;
    lookup->keys_served = 0;

    if (lookup->scan == NULL)
    {
        lookup->scan = haul_index_beginscan(lookup->table, lookup->index, lookup->snapshot, count);
        lookup->scan->xs_want_itup = true;
        lookup->start = palloc(sizeof(haul_fk_values));
    }
    haul_fk_decode(lookup->constraint, entry, lookup->start);
    for (int place = 0; place < count; place++)
    {
        const index_column *column = &lookup->columns[place];

        keys[place] = lookup->is_walk && place == count - 1 ? lookup->at_least : column->equal;
        keys[place].sk_argument = lookup->start->datums[column->key_column];
    }
    index_rescan(lookup->scan, keys, count, NULL, 0);
    advance(lookup);
}

int
haul_fk_lookup_find(haul_fk_lookup *lookup, const haul_fk_entry *entry, const haul_fk_values *key,
                    ItemPointerData *tids, int most)
{
    int count = 0;

    Assert(most > 0);
    if (!lookup->is_walk || !lookup->at_entry || !walk_to(lookup, key))
    {
        descend_to(lookup, entry);
        if (compare_entry(lookup, key) != 0)
            return 0;
    }
    lookup->keys_served++;
    do
    {
        tids[count++] = lookup->scan->xs_heaptid;
        advance(lookup);
    } while (count < most && compare_entry(lookup, key) == 0);
    return count;
}

bool
haul_fk_lookup_is_scanning(const haul_fk_lookup *lookup)
{
    return lookup->scan != NULL;
}

void
haul_fk_lookup_pause(haul_fk_lookup *lookup)
{
    if (lookup->scan == NULL)
        return;
    index_endscan(lookup->scan);
    pfree(lookup->start);
    lookup->scan = NULL;
    lookup->start = NULL;
    lookup->at_entry = false;
}

void
haul_fk_lookup_close(haul_fk_lookup *lookup)
{
    haul_fk_lookup_pause(lookup);
    index_close(lookup->index, NoLock);
}
