/*
 * pack.c: turns a slot into a packed tuple.
 *
 * If the slot holds a tuple, as it does after a scan, a sort or a Gather that projects nothing, the
 * server stores a copy of that tuple.  So does this file, without looking at any value.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"

#include "server/writer/pack.h"

void
haul_slot_packer_init(haul_slot_packer *packer, TupleDesc descriptor, bool frozen,
                      bool needs_all_columns)
{
    *packer = (haul_slot_packer){.descriptor = descriptor,
                                 .infomask = HEAP_XMAX_INVALID | (frozen ? HEAP_XMIN_FROZEN : 0),
                                 .fewest_columns = needs_all_columns ? descriptor->natts : 0,
                                 .required = palloc0(BITMAPLEN(descriptor->natts)),
                                 .scratch = palloc(TOAST_TUPLE_THRESHOLD)};
    for (int i = 0; i < descriptor->natts; i++)
    {
        if (!TupleDescAttr(descriptor, i)->attnotnull)
            continue;
        packer->required[i / BITS_PER_BYTE] |= 1 << (i % BITS_PER_BYTE);
        packer->last_required = i + 1;
    }
}

/*
 * Returns the tuple that the slot holds, or NULL if it has only values.  Of a minimal tuple's
 * header, only the fields from t_infomask2 on exist, which are those that a packed tuple keeps.
 */
static inline const HeapTupleData *
tuple_in(const TupleTableSlot *slot)
{
    if (TTS_IS_BUFFERTUPLE(slot) || TTS_IS_HEAPTUPLE(slot))
        return ((const HeapTupleTableSlot *) slot)->tuple;
    if (TTS_IS_MINIMALTUPLE(slot) && ((const MinimalTupleTableSlot *) slot)->mintuple != NULL)
        return ((const MinimalTupleTableSlot *) slot)->tuple;
    return NULL;
}

/*
 * Forms the slot's values into packer->scratch, unless the tuple is too long for that, and returns
 * the tuple's length.  Compare heap_form_tuple(), which would allocate each tuple.
 */
static size_t
form_tuple(const haul_slot_packer *packer, TupleTableSlot *slot)
{
    TupleDesc descriptor = packer->descriptor;
    HeapTupleHeader header = packer->scratch;
    bool has_null;
    size_t offset;
    size_t data_length;

    slot_getallattrs(slot);
    has_null = memchr(slot->tts_isnull, true, descriptor->natts) != NULL;
    offset = MAXALIGN(SizeofHeapTupleHeader + (has_null ? BITMAPLEN(descriptor->natts) : 0));
    data_length = heap_compute_data_size(descriptor, slot->tts_values, slot->tts_isnull);
    if (offset + data_length <= TOAST_TUPLE_THRESHOLD)
    {
        memset(header, 0, offset + data_length);
        HeapTupleHeaderSetNatts(header, descriptor->natts);
        header->t_hoff = (uint8) offset;
        heap_fill_tuple(descriptor, slot->tts_values, slot->tts_isnull, (char *) header + offset,
                        data_length, &header->t_infomask, has_null ? header->t_bits : NULL);
    }
    return offset + data_length;
}

/* Whether the tuple has a value for each NOT NULL column.  An old tuple may lack the last ones. */
static inline bool
has_required_values(const haul_slot_packer *packer, const HeapTupleHeaderData *header)
{
    uint8 missing = 0;

    if ((int) HeapTupleHeaderGetNatts(header) < packer->last_required)
        return false;
    if (header->t_infomask & HEAP_HASNULL)
        for (int i = 0; i < BITMAPLEN(packer->last_required); i++)
            missing |= packer->required[i] & ~header->t_bits[i];
    return missing == 0;
}

size_t
haul_pack_slot(const haul_slot_packer *packer, TupleTableSlot *slot, char *packed)
{
    const HeapTupleData *tuple = tuple_in(slot);
    bool copies =
        tuple != NULL && (int) HeapTupleHeaderGetNatts(tuple->t_data) >= packer->fewest_columns;
    const HeapTupleHeaderData *header = copies ? tuple->t_data : packer->scratch;
    size_t length = copies ? tuple->t_len : form_tuple(packer, slot);
    size_t stride;

    if (length > TOAST_TUPLE_THRESHOLD || (header->t_infomask & HEAP_HASEXTERNAL) ||
        !has_required_values(packer, header))
        return 0;
    stride = haul_pack(packed, (const char *) header, length);

    /* The source's transactions have left their bits.  Compare heap_prepare_insert(). */
    haul_write16(packed + offsetof(xl_multi_insert_tuple, t_infomask2),
                 header->t_infomask2 & ~HEAP2_XACT_MASK);
    haul_write16(packed + offsetof(xl_multi_insert_tuple, t_infomask),
                 (header->t_infomask & ~HEAP_XACT_MASK) | packer->infomask);
    return stride;
}
