/*
 * permissions.h: the checks that come before a COPY, in the order of DoCopy().
 *
 * A check that fails hands the statement back, so that the server words the refusal.  That is only
 * possible until haul_check_column_privileges(), which runs a hook that other extensions expect to
 * see once.
 */
#ifndef HAUL_SERVER_COPY_PERMISSIONS_H
#define HAUL_SERVER_COPY_PERMISSIONS_H

#include "parser/parse_relation.h"
#include "utils/relcache.h"

#include "server/copy/statement.h"

/* Whether this user may use the file or program, or has a client for STDIN or STDOUT. */
haul_reason haul_check_endpoint(const haul_copy_statement *statement);

/*
 * Opens and locks the statement's table, and enters it in the range table.  Returns NULL, and keeps
 * the lock, if the table's COPY belongs to another extension.
 */
Relation haul_open_copy_table(haul_copy_statement *statement, ParseNamespaceItem **item);

/* Checks the privileges on the table's columns, and raises the server's error. */
void haul_check_column_privileges(haul_copy_statement *statement, Relation table,
                                  ParseNamespaceItem *item);

#endif
