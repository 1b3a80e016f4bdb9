/*
 * constraint.c: reads a foreign key's columns, types and operators from the catalogs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/foreign_key/constraint.h"

/* A row of pg_constraint, with its arrays. */
typedef struct constraint_row
{
    Oid parent_constraint;
    Oid table;
    Oid parent;
    Oid index;
    char match_type;
    int count;
    AttrNumber attributes[INDEX_MAX_KEYS];
    AttrNumber parent_attributes[INDEX_MAX_KEYS];
    Oid equalities[INDEX_MAX_KEYS];
} constraint_row;

static constraint_row
read_constraint(Oid constraint)
{
    HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
    Form_pg_constraint form;
    constraint_row row;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for constraint %u", constraint);
    form = (Form_pg_constraint) GETSTRUCT(tuple);
    row = (constraint_row){.parent_constraint = form->conparentid,
                           .table = form->conrelid,
                           .parent = form->confrelid,
                           .index = form->conindid,
                           .match_type = form->confmatchtype};
    DeconstructFkConstraintRow(tuple, &row.count, row.attributes, row.parent_attributes,
                               row.equalities, NULL, NULL, NULL, NULL);
    ReleaseSysCache(tuple);
    return row;
}

Oid
haul_fk_root_constraint(Oid constraint)
{
    for (Oid parent; OidIsValid(parent = read_constraint(constraint).parent_constraint);)
        constraint = parent;
    return constraint;
}

/* Whether only a superuser can have supplied the function's code. */
static bool
is_compiled(Oid function)
{
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    Oid language;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for function %u", function);
    language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
    ReleaseSysCache(tuple);
    return language == INTERNALlanguageId || language == ClanguageId;
}

/* Notes how a value reaches its operator in the server's query: generate_operator_clause(). */
static void
note_cast(haul_fk_constraint *constraint, Oid type, Oid operand_type)
{
    Oid function;

    if (IsBinaryCoercible(type, operand_type))
        return;
    constraint->needs_cast = true;
    if (find_coercion_pathway(operand_type, type, COERCION_EXPLICIT, &function) !=
            COERCION_PATH_FUNC ||
        !is_compiled(function))
        constraint->runs_user_code = true;
}

static haul_fk_coding
coding_of(Oid type)
{
    Oid base = getBaseType(type);

    if (get_typbyval(base))
        return HAUL_FK_BY_VALUE;
    if (get_typlen(base) > 0)
        return HAUL_FK_FIXED;
    return base == TEXTOID || base == VARCHAROID || base == BPCHAROID ? HAUL_FK_STRING
                                                                      : HAUL_FK_VARIABLE;
}

/*
 * Puts the columns in the order of the constraint's index.  The order affects only speed, so they
 * stay as they are if REINDEX CONCURRENTLY has just dropped that index.
 */
static void
order_columns(haul_fk_constraint *constraint, Oid index)
{
    HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
    haul_fk_column *columns = constraint->columns;

    if (!HeapTupleIsValid(tuple))
        return;
    for (int place = 0; place < constraint->column_count; place++)
    {
        AttrNumber wanted = ((Form_pg_index) GETSTRUCT(tuple))->indkey.values[place];

        for (int i = place + 1; i < constraint->column_count; i++)
        {
            haul_fk_column column = columns[i];

            if (column.parent_attribute != wanted)
                continue;
            columns[i] = columns[place];
            columns[place] = column;
        }
    }
    ReleaseSysCache(tuple);
}

void
haul_fk_describe(haul_fk_constraint *constraint, Oid root)
{
    constraint_row row = read_constraint(root);
    bool all_by_value = true;
    int width = 0;

    *constraint = (haul_fk_constraint){.oid = root,
                                       .parent = row.parent,
                                       .match_full = row.match_type != FKCONSTR_MATCH_SIMPLE,
                                       .column_count = row.count};
    for (int i = 0; i < row.count; i++)
    {
        Oid type = get_atttype(row.table, row.attributes[i]);
        Oid left;
        Oid right;

        constraint->columns[i] = (haul_fk_column){.position = i,
                                                  .parent_attribute = row.parent_attributes[i],
                                                  .type = type,
                                                  .equality = row.equalities[i],
                                                  .coding = coding_of(type),
                                                  .width = get_typlen(type)};
        op_input_types(row.equalities[i], &left, &right);
        note_cast(constraint, type, right);
        constraint->runs_user_code |= !is_compiled(get_opcode(row.equalities[i]));
        all_by_value &= constraint->columns[i].coding == HAUL_FK_BY_VALUE;
        width += constraint->columns[i].width;
    }
    constraint->fits_one_word = all_by_value && width <= (int) sizeof(uint64);
    order_columns(constraint, row.index);
}

void
haul_fk_find_attributes(const haul_fk_constraint *root, Oid own, AttrNumber *attributes)
{
    constraint_row row = read_constraint(own);

    Assert(row.count == root->column_count && row.parent == root->parent);
    for (int i = 0; i < root->column_count; i++)
        attributes[i] = row.attributes[root->columns[i].position];
}
