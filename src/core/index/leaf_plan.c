/*
 * leaf_plan.c: divides sorted items among leaves, as CREATE INDEX would or as inserts would.
 *
 * Leaves that are packed to the fillfactor all split at once when a few more keys arrive among
 * them, and the index is then far larger than one that has always grown by inserts.  Nor will any
 * other fixed fill do, because the leaves of such an index become fuller and emptier in waves.  So
 * unless the caller allows packing, the inserts are replayed: the entries arrive in the order of
 * their lines, and a leaf that overflows is split where the server would split it.  That takes only
 * the items' weights, since each item's place in the sorted order is known.
 */
#include "core/index/leaf_plan.h"

#include "core/index/sort.h"

/* The server weighs places to split that are within this share of a page from the ideal one. */
#define SPLIT_TOLERANCE_PERCENT 5

/* BTREE_SINGLEVAL_FILLFACTOR: how full a split leaves a page that has only one key. */
#define SINGLE_VALUE_FILLFACTOR 96

/* The rule for ascending groups applies to tuples up to this size: two bigints, say. */
#define LONGEST_GROUPED_TUPLE (sizeof(haul_index_tuple) + 2 * sizeof(int64_t))

/* A split beside a group of equal keys is not made if the new item is this close behind it. */
#define NEAR_ITEMS 9

/* A leaf of the replay.  It stands for a range of the items, of which some have arrived. */
typedef struct replayed_leaf
{
    uint16_t start;
    uint16_t end;
    uint16_t lowest; /* the first and the last that have arrived */
    uint16_t highest;
    uint32_t used;
    uint32_t room;
} replayed_leaf;

typedef struct replay
{
    const haul_leaf_rules *rules;
    const haul_leaf_item *items;
    size_t count;
    uint16_t *arrived; /* for each item: its weight plus one if it has arrived, or else 0 */
    uint16_t *leaf_of;
    replayed_leaf *leaves;
    size_t leaf_count;
} replay;

/* A place between two items that have arrived. */
typedef struct split_point
{
    size_t last_left;
    size_t first_right;
    size_t left_bytes;
    int likeness; /* of the two items, or more */
} split_point;

static uint64_t
line_of(const haul_leaf_item *item)
{
    const char *tuple = (const char *) item->tuple;

    return ((const haul_index_entry *) (tuple - offsetof(haul_index_entry, tuple)))->line;
}

/* Joins equal keys in posting lists of up to that size, and sets the items' weights. */
static void
weigh(const haul_leaf_rules *rules, haul_leaf_item *items, size_t count, size_t posting_limit)
{
    int joining = rules->may_deduplicate ? rules->order->key_count : -1;
    size_t tids = 0;
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
    {
        haul_leaf_item *item = &items[i];
        size_t joined = haul_leaf_tuple_size(item->key_size, tids + item->tid_count);
        bool joins = item->likeness == joining && i > 0 && joined <= posting_limit &&
                     !haul_key_must_be_unique(rules->order, item->tuple);

        tids = (joins ? tids : 0) + item->tid_count;
        joined = haul_leaf_tuple_size(item->key_size, tids);
        item->joins = joins;
        item->weight = (uint16_t) (joins ? joined - size : joined + HAUL_LINE_POINTER);
        size = joined;
    }
}

/* ---- Packing ---- */

/*
 * Returns the end of a packed leaf that starts at that item.  Compare _bt_buildadd(), which adds
 * tuples until the leaf is past its fillfactor, and then moves the last one to the next leaf.
 */
static size_t
pack_leaf(const haul_leaf_rules *rules, const haul_leaf_item *items, size_t first, size_t count)
{
    size_t reserve = rules->page_size * (size_t) (100 - rules->fillfactor) / 100;
    size_t room = rules->room - 2 * HAUL_LINE_POINTER;
    size_t last = first;
    size_t last_posting = 0;

    for (size_t start = first, end; start < count; start = end)
    {
        size_t weight = items[start].weight;

        for (end = start + 1; end < count && items[end].joins; end++)
            weight += items[end].weight;
        if (last > first &&
            (room < weight - HAUL_LINE_POINTER + HAUL_TUPLE_ALIGN || room + last_posting < reserve))
            return last;
        room -= haul_min(weight, room);
        last = start;
        last_posting = weight - HAUL_LINE_POINTER - items[start].key_size;
    }
    return count;
}

/*
 * Whether the keys are like (device, time): groups with one value of the first column, which grow
 * side by side at their ends.  The server keeps the leaves of those full, but only if each group
 * has had leaves of its own from the start.  A quarter of all neighbours must lie within groups,
 * and four fifths of those must have come in the order of their keys, where chance would give half.
 */
static bool
groups_ascend(const haul_leaf_rules *rules, const haul_leaf_item *items, size_t count)
{
    size_t grouped = 0;
    size_t ascending = 0;
    bool is_sorted = true;

    for (size_t i = 1; rules->order->key_count > 1 && i < count; i++)
    {
        bool ascends;

        if (items[i - 1].is_old || items[i].is_old)
            continue;
        ascends = line_of(&items[i - 1]) < line_of(&items[i]);
        is_sorted &= ascends;
        if (items[i].likeness > 0 && items[i].likeness < rules->order->key_count &&
            items[i].key_size <= LONGEST_GROUPED_TUPLE)
        {
            grouped++;
            ascending += ascends;
        }
    }
    return !is_sorted && grouped >= count / 4 && ascending >= grouped * 4 / 5;
}

/* ---- Replaying inserts ---- */

haul_inline size_t
arrived_weight(const replay *self, size_t item)
{
    return self->arrived[item] - (self->arrived[item] != 0);
}

/*
 * Returns the best place to split a leaf with about `target` bytes on the left.  Of the places
 * within the tolerance, that is the one whose neighbours are least alike, which makes the shortest
 * high key.  Any likeness up to `good_enough` counts the same.  Compare _bt_bestsplitloc().
 */
static split_point
best_split_point(const replay *self, const replayed_leaf *leaf, size_t target, size_t tolerance,
                 int good_enough)
{
    split_point here = {leaf->lowest, .left_bytes = arrived_weight(self, leaf->lowest)};
    split_point best = here;
    uint64_t best_penalty = UINT64_MAX;
    size_t at = leaf->lowest + 1;
    int likeness = UINT8_MAX;

    for (; at < leaf->highest && here.left_bytes + arrived_weight(self, at) + tolerance <= target;
         at++)
        here.left_bytes += arrived_weight(self, at);
    while (self->arrived[at - 1] == 0)
        at--;
    here.last_left = at - 1;

    for (; at <= leaf->highest; at++)
    {
        size_t distance = haul_max(here.left_bytes, target) - haul_min(here.left_bytes, target);
        uint64_t penalty;

        likeness = (int) haul_min(likeness, self->items[at].likeness);
        if (self->arrived[at] == 0)
            continue;
        here.first_right = at;
        here.likeness = likeness;
        penalty = (distance > tolerance ? UINT8_MAX : haul_max(likeness, good_enough)) << 32;
        if (penalty + distance < best_penalty)
        {
            best = here;
            best_penalty = penalty + distance;
        }
        if (here.left_bytes >= target + tolerance)
            break;
        here.last_left = at;
        here.left_bytes += arrived_weight(self, at);
        likeness = UINT8_MAX;
    }
    return best;
}

/*
 * Returns the bytes up to and including the new item, if that ends a group of ascending keys; and
 * otherwise 0.  Compare _bt_afternewitemoff().
 */
static size_t
bytes_through_group(const replay *self, const replayed_leaf *leaf, size_t new_item)
{
    const haul_leaf_item *item = &self->items[new_item];
    size_t before = new_item;
    int likeness = UINT8_MAX;
    size_t bytes = 0;

    if (new_item == leaf->lowest || item->key_size > LONGEST_GROUPED_TUPLE ||
        leaf->used % (item->key_size + HAUL_LINE_POINTER) != 0)
        return 0;
    do
        likeness = (int) haul_min(likeness, self->items[before].likeness);
    while (self->arrived[--before] == 0 && likeness > 0);
    if (likeness == 0 || likeness == self->rules->order->key_count)
        return 0;

    /* Within a leaf, the server wants a sign that the item before has only just arrived. */
    if (new_item != leaf->highest)
    {
        uint64_t blocks = (haul_tid_number(&item->tuple->tid) >> HAUL_TID_ITEM_BITS) -
                          (haul_tid_number(&self->items[before].tuple->tid) >> HAUL_TID_ITEM_BITS);

        if (self->items[before].tid_count > 1 || blocks > (item->tuple->tid.item == 1))
            return 0;
    }
    for (size_t i = leaf->lowest; i <= new_item; i++)
        bytes += arrived_weight(self, i);
    return bytes;
}

/* Chooses where to split a leaf that the new item has overfilled.  Compare _bt_findsplitloc(). */
static split_point
choose_split_point(const replay *self, const replayed_leaf *leaf, size_t new_item)
{
    int key_count = self->rules->order->key_count;
    bool is_rightmost = leaf->end == self->count && self->rules->high_key_room == 0;
    size_t filled = (size_t) leaf->used * (size_t) self->rules->fillfactor / 100;
    size_t group = is_rightmost ? 0 : bytes_through_group(self, leaf, new_item);
    size_t target = is_rightmost || group > 0 ? filled : leaf->used / 2;
    split_point near;
    split_point far;

    if (group > 0 && group <= filled && new_item != leaf->highest)
        return best_split_point(self, leaf, group, 0, 0);
    near = best_split_point(self, leaf, target, leaf->used * SPLIT_TOLERANCE_PERCENT / 100, 0);
    if (near.likeness < key_count)
        return near;

    /* Equal keys stay together, unless the leaf has no others.  Compare _bt_strategy(). */
    far = best_split_point(self, leaf, target, leaf->used, key_count - 1);
    if (far.likeness == key_count)
        return new_item == leaf->highest || is_rightmost
                   ? best_split_point(self, leaf, leaf->used * SINGLE_VALUE_FILLFACTOR / 100, 0, 0)
                   : near;
    if (is_rightmost || new_item < far.first_right)
        return far;
    for (size_t i = far.first_right, between = 0; i < new_item; i++)
        if (self->arrived[i] != 0 && !self->items[i].joins && ++between == NEAR_ITEMS)
            return far;
    return near;
}

/* Returns the first item, arrived or not, that the high key of a split sends right. */
static size_t
boundary_of(const replay *self, split_point point)
{
    size_t boundary = point.first_right;

    if (point.likeness == self->rules->order->key_count)
        return point.last_left + 1;
    while (self->items[boundary].likeness > point.likeness)
        boundary--;
    return boundary;
}

static void
split_leaf(replay *self, replayed_leaf *leaf, size_t new_item)
{
    split_point point = choose_split_point(self, leaf, new_item);
    uint16_t boundary = (uint16_t) boundary_of(self, point);
    size_t high_key = self->items[boundary].key_size + HAUL_LINE_POINTER;
    replayed_leaf left = {leaf->start,
                          boundary,
                          leaf->lowest,
                          (uint16_t) point.last_left,
                          (uint32_t) point.left_bytes,
                          (uint32_t) (self->rules->room - high_key)};
    replayed_leaf right = {
        boundary,  leaf->end, (uint16_t) point.first_right, leaf->highest, leaf->used - left.used,
        leaf->room};
    bool left_is_shorter = left.end - left.start < right.end - right.start;
    replayed_leaf added = left_is_shorter ? left : right;

    /* The side with fewer items gets the new number, so that no item is renumbered often. */
    haul_assert(left.start < boundary && boundary < right.end);
    *leaf = left_is_shorter ? right : left;
    for (size_t i = added.start; i < added.end; i++)
        self->leaf_of[i] = (uint16_t) self->leaf_count;
    self->leaves[self->leaf_count++] = added;
}

haul_inline replayed_leaf *
arrive(replay *self, size_t item)
{
    replayed_leaf *leaf = &self->leaves[self->leaf_of[item]];

    self->arrived[item] = self->items[item].weight + 1;
    leaf->used += self->items[item].weight;
    leaf->lowest = (uint16_t) haul_min(leaf->lowest, item);
    leaf->highest = (uint16_t) haul_max(leaf->highest, item);
    return leaf;
}

/* Divides the items as inserts would, and returns the number of leaves. */
static size_t
replay_inserts(const haul_leaf_rules *rules, const haul_leaf_item *items, size_t count,
               uint16_t *ends, void *workspace)
{
    haul_sort_item *by_line = workspace;
    replay self = {rules, items, count, .leaves = (replayed_leaf *) (by_line + 2 * count)};
    size_t entries = 0;
    size_t leaves = 0;
    bool is_sorted = true;

    self.arrived = (uint16_t *) (self.leaves + count);
    self.leaf_of = self.arrived + count;
    memset(self.arrived, 0, 2 * count * sizeof(uint16_t));
    self.leaves[self.leaf_count++] = (replayed_leaf){
        0, (uint16_t) count, UINT16_MAX, .room = (uint32_t) (rules->room - rules->high_key_room)};

    for (size_t i = 0; i < count; i++)
    {
        if (items[i].is_old)
        {
            arrive(&self, i);
            continue;
        }
        by_line[entries] = (haul_sort_item){line_of(&items[i]), &items[i]};
        is_sorted &= entries == 0 || by_line[entries - 1].number <= by_line[entries].number;
        entries++;
    }
    if (!is_sorted)
        haul_sort_roughly(by_line, by_line + entries, entries);

    for (size_t i = 0; i < entries; i++)
    {
        size_t item = (size_t) ((const haul_leaf_item *) by_line[i].subject - items);
        replayed_leaf *leaf = arrive(&self, item);

        if (haul_unlikely(leaf->used > leaf->room))
            split_leaf(&self, leaf, item);
    }
    for (size_t first = 0; first < count; first = ends[leaves++])
        ends[leaves] = self.leaves[self.leaf_of[first]].end;
    return leaves;
}

size_t
haul_leaf_plan_workspace(size_t count)
{
    return count * (2 * sizeof(haul_sort_item) + sizeof(replayed_leaf) + 2 * sizeof(uint16_t));
}

size_t
haul_plan_leaves(const haul_leaf_rules *rules, haul_leaf_item *items, size_t count, uint16_t *ends,
                 void *workspace)
{
    size_t leaves = 0;
    size_t first = 0;

    haul_assert(count > 0 && count <= HAUL_MOST_LEAF_ITEMS);
    haul_assert(rules->high_key_room == 0 || !rules->may_pack);

    /* The limits of posting lists are those of _bt_load() and of _bt_dedup_pass(). */
    if (rules->may_pack && !groups_ascend(rules, items, count))
    {
        weigh(rules, items, count,
              rules->page_size / 10 / HAUL_TUPLE_ALIGN * HAUL_TUPLE_ALIGN - HAUL_LINE_POINTER);
        while (first < count)
            first = ends[leaves++] = (uint16_t) pack_leaf(rules, items, first, count);
        return leaves;
    }
    weigh(rules, items, count, rules->largest_tuple / 2);
    return replay_inserts(rules, items, count, ends, workspace);
}
