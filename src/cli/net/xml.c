/*
 * xml.c: walks a document with expat.
 */
#include "cli/net/xml.h"

#include <ctype.h>
#include <expat.h>
#include <stdlib.h>

typedef struct walk
{
    haul_xml_visitor *visit;
    void *state;
    haul_buffer text; /* since the last tag */
} walk;

static void
start_element(void *data, const char *name, const char **attributes)
{
    ((walk *) data)->text.length = 0;
}

static void
add_text(void *data, const char *text, int length)
{
    haul_put(&((walk *) data)->text, text, (size_t) length);
}

static void
end_element(void *data, const char *name)
{
    walk *self = data;

    self->visit(self->state, name, self->text.length > 0 ? self->text.data : "");
    self->text.length = 0;
}

bool
haul_xml_walk(const haul_buffer *document, haul_xml_visitor *visit, void *state)
{
    XML_Parser parser = haul_need(XML_ParserCreate(NULL));
    walk self = {visit, state};
    size_t at = 0;
    bool is_sound;

    /* S3 sends white space to keep a slow answer alive, even before the XML declaration. */
    while (at < document->length && isspace((unsigned char) document->data[at]))
        at++;
    XML_SetUserData(parser, &self);
    XML_SetElementHandler(parser, start_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    is_sound = at < document->length &&
               XML_Parse(parser, document->data + at, (int) (document->length - at),
                         /* isFinal = */ true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    haul_buffer_free(&self.text);
    return is_sound;
}

typedef struct search
{
    const char *name;
    char *found;
} search;

static void
keep_first(void *state, const char *name, const char *text)
{
    search *self = state;

    if (self->found == NULL && strcmp(name, self->name) == 0)
        self->found = haul_string("%s", text);
}

char *
haul_xml_find(const haul_buffer *document, const char *name)
{
    search self = {name};

    (void) haul_xml_walk(document, keep_first, &self);
    return self.found;
}
