/*
 * sequence.c: draws a sequence's numbers in bulk.  Compare nextval_internal().
 *
 * This is the only code of pg_haul's that changes a sequence's page.  The server's rule for that
 * page is that no number is handed out before a WAL record covers it: the last record has a
 * last_value that lies log_cnt numbers beyond the page's.  A range is always logged, with its own
 * end and a log_cnt of 0.  So whoever draws the next number writes a record too, and it does not
 * matter how far an earlier record reached or whether a checkpoint has begun since.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"

#include "server/compat/defaults.h"
#include "server/defaults/sequence.h"
#include "server/runtime/fault.h"

/*
 * The fewest numbers that are taken as a range.  A range costs two WAL records, its own and that of
 * the next number, and the server writes one record for every 33 numbers.
 */
#define SHORTEST_RANGE 66

/* What a sequence may give to one expression.  The limits are within those of its type. */
typedef struct sequence_rules
{
    int64 increment;
    int64 lowest;
    int64 highest;
    bool is_cached;
} sequence_rules;

/* A sequence's only page, pinned and locked, and the only tuple on it. */
typedef struct sequence_page
{
    Buffer buffer;
    HeapTupleData tuple;
    Form_pg_sequence_data state;
} sequence_page;

/* ---- The expression ---- */

/* Returns the call if the expression is one of that function, and otherwise NULL. */
static const FuncExpr *
call_of(const Expr *expression, Oid function)
{
    const FuncExpr *call = (const FuncExpr *) expression;

    return IsA(expression, FuncExpr) && call->funcid == function ? call : NULL;
}

bool
haul_is_nextval(const Expr *expression, haul_nextval *call)
{
    const FuncExpr *function;
    const Const *name;
    Oid type = INT8OID;

    while (IsA(expression, RelabelType))
        expression = ((const RelabelType *) expression)->arg;
    if (IsA(expression, NextValueExpr))
    {
        const NextValueExpr *identity = (const NextValueExpr *) expression;

        *call = (haul_nextval){identity->seqid, identity->typeId, true};
        return true;
    }

    if ((function = call_of(expression, F_INT4_INT8)) != NULL ||
        (function = call_of(expression, F_INT2_INT8)) != NULL)
    {
        type = function->funcresulttype;
        expression = linitial(function->args);
    }
    if ((function = call_of(expression, F_NEXTVAL)) == NULL)
        return false;
    name = linitial(function->args);
    if (!IsA(name, Const) || name->constisnull)
        return false;
    *call = (haul_nextval){DatumGetObjectId(name->constvalue), type, false};
    return true;
}

static int64
highest_of_type(Oid type)
{
    Assert(type == INT2OID || type == INT4OID || type == INT8OID);
    return type == INT2OID ? PG_INT16_MAX : type == INT4OID ? PG_INT32_MAX : PG_INT64_MAX;
}

/* Has the server give one number and cast it. */
static int64
draw_from_server(const haul_nextval *call, bool checks_rights)
{
    int64 number = nextval_internal(call->sequence, checks_rights && !call->is_identity);

    if (call->type == INT8OID)
        return number;
    if (call->is_identity)
        return call->type == INT4OID ? (int32) number : (int16) number;
    return call->type == INT4OID ? DatumGetInt32(DirectFunctionCall1(int84, Int64GetDatum(number)))
                                 : DatumGetInt16(DirectFunctionCall1(int82, Int64GetDatum(number)));
}

/* ---- The sequence ---- */

/* Reads the sequence's row of pg_sequence.  Returns false if the relation is no sequence. */
static bool
read_rules(const haul_nextval *call, sequence_rules *rules)
{
    HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(call->sequence));
    int64 highest = highest_of_type(call->type);
    Form_pg_sequence row;

    if (!HeapTupleIsValid(tuple))
        return false;
    row = (Form_pg_sequence) GETSTRUCT(tuple);
    *rules = (sequence_rules){.increment = row->seqincrement,
                              .lowest = Max(row->seqmin, -highest - 1),
                              .highest = Min(row->seqmax, highest),
                              .is_cached = row->seqcache > 1};
    ReleaseSysCache(tuple);
    return true;
}

bool
haul_sequence_is_cached(const haul_nextval *call)
{
    sequence_rules rules;

    return read_rules(call, &rules) && rules.is_cached;
}

/* Locks the page.  `state` is NULL if the page is damaged, which is for the server to report. */
static sequence_page
lock_page(Relation sequence, int mode)
{
    sequence_page locked = {.buffer = ReadBuffer(sequence, 0)};
    Page page = BufferGetPage(locked.buffer);
    ItemId item = PageGetItemId(page, FirstOffsetNumber);

    LockBuffer(locked.buffer, mode);
    if (PageGetMaxOffsetNumber(page) < FirstOffsetNumber || !ItemIdIsNormal(item))
        return locked;
    locked.tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
    locked.tuple.t_len = ItemIdGetLength(item);
    locked.state = (Form_pg_sequence_data) GETSTRUCT(&locked.tuple);
    return locked;
}

/* How many numbers, up to `wanted`, lie beyond the page's last_value and within the limits. */
static size_t
room_on_page(const sequence_page *page, const sequence_rules *rules, size_t wanted)
{
    int64 last;
    uint64 room;

    if (page->state == NULL)
        return 0;
    last = page->state->last_value;
    if (last < rules->lowest || last > rules->highest)
        return 0;

    /* The distance to a limit, and the size of the increment, may exceed the largest int64. */
    if (rules->increment > 0)
        room = ((uint64) rules->highest - (uint64) last) / (uint64) rules->increment;
    else
        room = ((uint64) last - (uint64) rules->lowest) / (0 - (uint64) rules->increment);
    return Min(room, wanted);
}

/* The lock is nextval()'s, and keeps out ALTER SEQUENCE, so the rules hold from here on. */
size_t
haul_sequence_room(const haul_nextval *call, size_t wanted)
{
    Relation sequence = try_relation_open(call->sequence, RowExclusiveLock);
    sequence_rules rules;
    size_t room = 0;

    if (sequence == NULL)
        return 0;
    if (read_rules(call, &rules) && !RELATION_IS_OTHER_TEMP(sequence))
    {
        sequence_page page = lock_page(sequence, BUFFER_LOCK_SHARE);

        room = room_on_page(&page, &rules, wanted);
        UnlockReleaseBuffer(page.buffer);
    }
    relation_close(sequence, NoLock);
    return room;
}

/* Makes `last` the sequence's last_value, and logs that.  The page is locked exclusively. */
static void
write_last_value(Relation sequence, const sequence_page *page, int64 last)
{
    START_CRIT_SECTION();
    page->state->last_value = last;
    page->state->log_cnt = 0;
    MarkBufferDirty(page->buffer);
    HAUL_FAULT_POINT("range_taken");
    if (RelationNeedsWAL(sequence))
    {
        xl_seq_rec record = haul_sequence_record(sequence);
        XLogRecPtr logged;

        /* seq_redo() makes the page anew from the tuple, so the record needs no image. */
        XLogBeginInsert();
        XLogRegisterBuffer(0, page->buffer, REGBUF_WILL_INIT);
        XLogRegisterData((char *) &record, sizeof(record));
        XLogRegisterData((char *) page->tuple.t_data, page->tuple.t_len);
        logged = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
        PageSetLSN(BufferGetPage(page->buffer), logged);
    }
    END_CRIT_SECTION();
}

/*
 * Takes the next `count` numbers as a range, or none of them.  The server has just given a number,
 * so it has locked the sequence and checked the page and the right to change it.  Another session
 * may have drawn since, or called setval(); the range follows whatever the page holds now.
 */
static bool
take_range(const haul_nextval *call, int64 *numbers, size_t count)
{
    sequence_rules rules;
    sequence_page page;
    Relation sequence;
    uint64 number = 0;
    bool fits;

    /* With a CACHE, the backend holds numbers of its own, which come before the page's. */
    if (!read_rules(call, &rules) || rules.is_cached)
        return false;
    sequence = relation_open(call->sequence, NoLock);

    /* Only a transaction that has an ID flushes its WAL and waits for standbys when it commits. */
    if (RelationNeedsWAL(sequence))
        GetTopTransactionId();

    page = lock_page(sequence, BUFFER_LOCK_EXCLUSIVE);
    fits = room_on_page(&page, &rules, count) == count && page.state->is_called;
    if (fits)
    {
        number = (uint64) page.state->last_value;
        write_last_value(sequence, &page, (int64) (number + count * (uint64) rules.increment));
    }
    UnlockReleaseBuffer(page.buffer);
    relation_close(sequence, NoLock);

    for (size_t i = 0; fits && i < count; i++)
        numbers[i] = (int64) (number += (uint64) rules.increment);
    return fits;
}

void
haul_sequence_draw(const haul_nextval *call, int64 *numbers, size_t count)
{
    size_t drawn = 0;

    Assert(count > 0);
    numbers[drawn++] = draw_from_server(call, true);
    HAUL_FAULT_POINT("first_number_drawn");
    if (count >= SHORTEST_RANGE + 2 && take_range(call, numbers + 1, count - 2))
    {
        drawn = count - 1;
        HAUL_FAULT_POINT("range_logged");
    }
    while (drawn < count)
    {
        CHECK_FOR_INTERRUPTS();
        numbers[drawn++] = draw_from_server(call, false);
    }
}
