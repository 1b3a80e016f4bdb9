/*
 * tpch.c: eight tables with TPC-H's columns, proportions and references, but not its exact values.
 *
 * The number of rows that is asked for is that of lineitem, and the other sizes follow from it.
 */
#include "generate.h"

#define REGIONS 5
#define NATIONS 25
#define SUPPLIERS_PER_PART 4
#define LINES_PER_TWO_ORDERS 8

static long
regions(void)
{
    return REGIONS;
}

static long
nations(void)
{
    return NATIONS;
}

static long
suppliers(void)
{
    return rows_asked_for / 600 > SUPPLIERS_PER_PART ? rows_asked_for / 600 : SUPPLIERS_PER_PART;
}

static long
customers(void)
{
    return (rows_asked_for + 39) / 40;
}

static long
parts(void)
{
    return (rows_asked_for + 29) / 30;
}

static long
offers(void)
{
    return parts() * SUPPLIERS_PER_PART;
}

static long
orders(void)
{
    return (rows_asked_for + LINES_PER_TWO_ORDERS - 1) / LINES_PER_TWO_ORDERS * 2;
}

/* As in TPC-H, orders use the first 8 of every 32 keys. */
static long
order_key(long order)
{
    return order / 8 * 32 + order % 8 + 1;
}

/* One of a part's four suppliers, which are all different. */
static long
supplier_of(long part, long which)
{
    return (part + which * (suppliers() / SUPPLIERS_PER_PART)) % suppliers() + 1;
}

/* Writes a comma and a price of up to that many whole units. */
static void
price(long most)
{
    long cents = between(100, most * 100);

    printf(",%ld.%02ld", cents / 100, cents % 100);
}

static void
region(long row, long variant)
{
    printf("%ld,REGION %ld,%s\n", row, row, prose(between(31, 115)));
}

static void
nation(long row, long variant)
{
    printf("%ld,NATION %ld,%ld,%s\n", row, row, row % REGIONS, prose(between(31, 114)));
}

/* Writes the columns that suppliers and customers have in common. */
static void
contact(const char *kind, long key)
{
    long home = between(0, NATIONS - 1);
    long phone = between(1000000000, 9999999999);

    printf("%ld,%s#%09ld,%s,%ld,", key, kind, key, prose(between(10, 40)), home);
    printf("%ld-%ld-%03ld-%04ld", home + 10, phone / 10000000, phone / 10000 % 1000, phone % 10000);
    price(9999);
}

static void
supplier(long row, long variant)
{
    contact("Supplier", row + 1);
    printf(",%s\n", prose(between(25, 100)));
}

static void
customer(long row, long variant)
{
    static const char *const segments[] = {"AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY"};

    contact("Customer", row + 1);
    printf(",%s", PICK(segments));
    printf(",%s\n", prose(between(29, 116)));
}

static void
part(long row, long variant)
{
    static const char *const containers[] = {"SM CASE", "MED BOX", "LG DRUM", "JUMBO PKG"};
    long brand = between(11, 55);

    printf("%ld,%s,", row + 1, prose(between(25, 40)));
    printf("Manufacturer#%ld,Brand#%ld,%s,", brand / 10, brand, prose(between(16, 25)));
    printf("%ld,", between(1, 50));
    fputs(PICK(containers), stdout);
    price(2099);
    printf(",%s\n", prose(between(5, 22)));
}

static void
offer(long row, long variant)
{
    long key = row / SUPPLIERS_PER_PART + 1;

    printf("%ld,%ld,%ld", key, supplier_of(key, row % SUPPLIERS_PER_PART), between(1, 9999));
    price(1000);
    printf(",%s\n", prose(between(49, 198)));
}

static void
order(long row, long variant)
{
    static const char *const priorities[] = {"1-URGENT", "2-HIGH", "3-MEDIUM", "5-LOW"};

    printf("%ld,%ld,%c", order_key(row), between(1, customers()), "FOP"[row % 3]);
    price(500000);
    printf(",%s", date(between(0, SHIP_DAYS - 1)));
    printf(",%s", PICK(priorities));
    printf(",Clerk#%09ld,0", between(1, 1000));
    printf(",%s\n", prose(between(19, 78)));
}

/* Two orders in a row share eight lines, so that each has from one to seven. */
static void
line(long row, long variant)
{
    static long first_has;
    long place = row % LINES_PER_TWO_ORDERS;
    long key = between(1, parts());
    bool second;

    if (place == 0)
        first_has = between(1, LINES_PER_TWO_ORDERS - 1);
    second = place >= first_has;
    printf("%ld,%ld,%ld,%ld,", order_key(row / LINES_PER_TWO_ORDERS * 2 + second), key,
           supplier_of(key, between(0, SUPPLIERS_PER_PART - 1)),
           place - (second ? first_has : 0) + 1);
    lineitem_details(/* bad_date = */ false);
}

const shape tpch_shapes[] = {
    {"tpch-region", region, .count_rows = regions},
    {"tpch-nation", nation, .count_rows = nations},
    {"tpch-supplier", supplier, .count_rows = suppliers},
    {"tpch-customer", customer, .count_rows = customers},
    {"tpch-part", part, .count_rows = parts},
    {"tpch-partsupp", offer, .count_rows = offers},
    {"tpch-orders", order, .count_rows = orders},
    {"tpch-lineitem", line},
    {NULL},
};
