/*
 * xml.h: the values in the small XML documents with which S3 answers.
 */
#ifndef HAUL_NET_XML_H
#define HAUL_NET_XML_H

#include "cli/common/text.h"

/* Is told of an element as that ends.  `text` is its content, if it holds no other elements. */
typedef void haul_xml_visitor(void *state, const char *name, const char *text);

/* Visits the elements in order, and so the outermost last.  False if the document is malformed. */
bool haul_xml_walk(const haul_buffer *document, haul_xml_visitor *visit, void *state);

/* The content of the first element of that name, from malloc; or NULL. */
char *haul_xml_find(const haul_buffer *document, const char *name);

#endif
