/*
 * Parses the subset of C that describes a flat struct:
 *
 *   layout      = members | ["typedef"] "struct" [tag] "{" members "}" [name] [";"]
 *   members     = { type declarator { "," declarator } ";" }
 *   declarator  = name { "[" length "]" }
 *
 * Attributes that move fields are honoured. Whatever else could move one is refused, never skipped.
 */
#include "format/layout.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "format/utf8.h"

struct parser {
    const char *token; /* a word, a number or one other byte; empty at the end */
    size_t length;
    struct layout *layout;
    struct problem *problem;
    bool cuda; /* lay double4 and its kin out as nvcc does, and not as hipcc does */
};

struct attributes {
    size_t align;
    bool packed;
};

/* Tokens */

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static const char *skip_blanks(const char *at)
{
    for (const char *close;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (!strncmp(at, UTF8_BOM, 3))
            at += 3;
        else if (!strncmp(at, "//", 2))
            at += strcspn(at, "\r\n");
        else if (!strncmp(at, "/*", 2) && (close = strstr(at + 2, "*/")))
            at = close + 2;
        else if (!strncmp(at, "std::", 5))
            at += 5;
        else
            return at;
    }
}

static void advance(struct parser *parser)
{
    parser->token = skip_blanks(parser->token + parser->length);
    parser->length = *parser->token != '\0';
    while (is_word_byte(*parser->token) && is_word_byte(parser->token[parser->length]))
        parser->length++;
}

static bool looking_at(const struct parser *parser, const char *word)
{
    return parser->length == strlen(word) && !memcmp(parser->token, word, parser->length);
}

static bool accept_token(struct parser *parser, const char *word)
{
    bool found = looking_at(parser, word);

    if (found)
        advance(parser);
    return found;
}

static bool at_name(const struct parser *parser)
{
    return is_word_byte(*parser->token) && !isdigit((unsigned char)*parser->token);
}

/* Fails, with advice if the token is the start of some C that is not supported. */
static bool expected(struct parser *parser, const char *what)
{
    static const char *const refusals[][2] = {
        {"*", "a pointer means nothing in another process; declare it as uint64_t"},
        {":", "bit-fields are not supported; declare the integer that holds them"},
        {"#", "the preprocessor is not run; write numbers for macros, and "
              "__attribute__((packed)) for #pragma pack"},
        {"struct", "nested structs are not supported; list their fields in place"},
        {"union", "unions are not supported; declare the member that is in use"},
        {"enum", "enums are not supported; declare the field as int"},
    };

    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        if (looking_at(parser, refusals[i][0]))
            return FAIL(parser->problem, "%s", refusals[i][1]);
    if (!parser->length)
        return FAIL(parser->problem, "expected %s at the end", what);
    return FAIL(parser->problem, "expected %s at '%.*s'", what,
                problem_excerpt(strcspn(parser->token, "\r\n")), parser->token);
}

static bool expect(struct parser *parser, const char *word, const char *what)
{
    return accept_token(parser, word) || expected(parser, what);
}

/* Lengths and attributes */

static bool too_large(struct parser *parser)
{
    return FAIL(parser->problem, "the struct is over 1G; check the lengths of its arrays");
}

static bool parse_number(struct parser *parser, size_t *value)
{
    char *end;

    *value = strtoull(parser->token, &end, 0);
    if (!isdigit((unsigned char)*parser->token) ||
        end + strspn(end, "uUlL") != parser->token + parser->length)
        return expected(parser, "a number (macros are not expanded)");
    advance(parser);
    return *value <= LAYOUT_SIZE || too_large(parser);
}

/* Sums of products, such as "4 * 4" and "31 + 1". */
static bool parse_length(struct parser *parser, size_t *sum)
{
    size_t factor;

    *sum = 0;
    do {
        size_t product = 1;

        do {
            if (!parse_number(parser, &factor))
                return false;
            product *= factor;
            if (*sum + product > LAYOUT_SIZE)
                return too_large(parser);
        } while (accept_token(parser, "*"));
        *sum += product;
    } while (accept_token(parser, "+"));
    return true;
}

static bool parse_alignment(struct parser *parser, struct attributes *attributes)
{
    size_t align;

    if (!expect(parser, "(", "'('") || !parse_length(parser, &align) || !expect(parser, ")", "')'"))
        return false;
    if (!align || align & (align - 1))
        return FAIL(parser->problem, "an alignment of %zu is not a power of two", align);
    if (align > attributes->align)
        attributes->align = align;
    return true;
}

static bool parse_gnu_attribute(struct parser *parser, struct attributes *attributes)
{
    for (int i = 0; i < 2; i++)
        if (!expect(parser, "(", "'(('"))
            return false;
    do {
        if (accept_token(parser, "packed") || accept_token(parser, "__packed__"))
            attributes->packed = true;
        else if (!accept_token(parser, "aligned") && !accept_token(parser, "__aligned__"))
            return expected(parser, "packed or aligned(N)");
        else if (!parse_alignment(parser, attributes))
            return false;
    } while (accept_token(parser, ","));
    return expect(parser, ")", "'))'") && expect(parser, ")", "a second ')'");
}

/* Also steps over the qualifiers, which change nothing. */
static bool parse_attributes(struct parser *parser, struct attributes *attributes)
{
    for (bool parsed = true; parsed;) {
        if (accept_token(parser, "__attribute__"))
            parsed = parse_gnu_attribute(parser, attributes);
        else if (accept_token(parser, "alignas") || accept_token(parser, "_Alignas") ||
                 accept_token(parser, "__align__"))
            parsed = parse_alignment(parser, attributes);
        else if (!accept_token(parser, "const") && !accept_token(parser, "volatile"))
            return true;
    }
    return false;
}

/* Types */

enum keyword {
    SIGNED,
    UNSIGNED,
    CHAR,
    SHORT,
    INT,
    LONG,
    KEYWORDS
};

static bool accept_keyword(struct parser *parser, unsigned *seen)
{
    static const char *const words[] = {"signed", "unsigned", "char", "short", "int", "long"};

    for (int i = 0; i < KEYWORDS; i++) {
        if (accept_token(parser, words[i])) {
            seen[i]++;
            return true;
        }
    }
    return false;
}

static bool combine_keywords(struct parser *parser, const unsigned *seen, struct type *type)
{
    unsigned signs = seen[SIGNED] + seen[UNSIGNED];
    enum kind kind = seen[UNSIGNED] ? KIND_UNSIGNED : KIND_SIGNED;

    *type = type_integer(seen[CHAR] && !signs ? KIND_TEXT : kind,
                         seen[CHAR] ? 1 : (seen[SHORT] ? 2 : (seen[LONG] ? 8 : 4)));
    if (looking_at(parser, "double"))
        return FAIL(parser->problem, "long double differs between hosts and GPUs; use double");
    if (signs > 1 || seen[CHAR] + seen[SHORT] + (seen[LONG] > 0) > 1 || seen[LONG] > 2 ||
        seen[CHAR] + seen[INT] > 1)
        return FAIL(parser->problem, "the keywords before '%.*s' make no C type",
                    problem_excerpt(parser->length), parser->token);
    return true;
}

static bool parse_type(struct parser *parser, struct type *type, struct attributes *attributes)
{
    unsigned seen[KEYWORDS] = {0};
    unsigned keywords = 0;

    for (;; keywords++) {
        if (!parse_attributes(parser, attributes))
            return false;
        if (!accept_keyword(parser, seen))
            break;
    }
    if (keywords)
        return combine_keywords(parser, seen, type);
    if (!type_find(parser->token, parser->length, type))
        return expected(parser, "a type such as uint32_t, float, half, float3 or char");
    if (parser->cuda && type->align == 32 && parser->token[parser->length - 1] == '4')
        type->align = 16;
    advance(parser);
    return parse_attributes(parser, attributes);
}

/* Fields */

static bool parse_name(struct parser *parser, struct field *field)
{
    if (!at_name(parser))
        return expected(parser, "a field's name");
    if (parser->length >= LAYOUT_NAME)
        return FAIL(parser->problem, "the name '%.*s...' is over %d characters; shorten it",
                    problem_excerpt(parser->length), parser->token, LAYOUT_NAME - 1);
    memcpy(field->name, parser->token, parser->length);
    field->name_size = parser->length;
    advance(parser);
    for (size_t i = 0; i < parser->layout->count; i++)
        if (!strcmp(parser->layout->fields[i].name, field->name))
            return FAIL(parser->problem, "two fields are named '%s'; rename one", field->name);
    return true;
}

static bool parse_shape(struct parser *parser, struct field *field)
{
    for (size_t length; accept_token(parser, "[");) {
        if (!parse_length(parser, &length) || !expect(parser, "]", "']'"))
            return false;
        if (!length || field->rank == LAYOUT_RANK)
            return FAIL(parser->problem, "'%s' needs 1 to %d dimensions, none of them 0",
                        field->name, LAYOUT_RANK);
        field->shape[field->rank++] = length;
        field->count *= length;
        if (field->count > LAYOUT_SIZE)
            return too_large(parser);
    }
    if (field->type.lanes) {
        field->shape[field->rank++] = field->type.lanes;
        field->count *= field->type.lanes;
    } else if (field->type.kind == KIND_TEXT && field->rank) {
        field->width = field->shape[--field->rank];
        field->count /= field->width;
    } else if (field->type.kind == KIND_TEXT) {
        field->type.kind = CHAR_MIN < 0 ? KIND_SIGNED : KIND_UNSIGNED;
    }
    return true;
}

static bool parse_declarator(struct parser *parser, struct type type, struct attributes attributes)
{
    struct layout *layout = parser->layout;
    struct field field = {.type = type, .width = type.size, .count = 1};

    if (!parse_name(parser, &field) || !parse_shape(parser, &field) ||
        !parse_attributes(parser, &attributes))
        return false;
    if (layout->count == LAYOUT_FIELDS)
        return FAIL(parser->problem, "there are over %d fields; use arrays", LAYOUT_FIELDS);
    field.least_align = attributes.align;
    field.packed = attributes.packed;
    layout->fields[layout->count++] = field;
    return true;
}

static bool at_members_end(const struct parser *parser)
{
    return !parser->length || looking_at(parser, "}");
}

static bool parse_members(struct parser *parser)
{
    while (!at_members_end(parser)) {
        struct attributes attributes = {0};
        struct type type;

        if (accept_token(parser, ";"))
            continue;
        if (!parse_type(parser, &type, &attributes))
            return false;
        do {
            if (!parse_declarator(parser, type, attributes))
                return false;
        } while (accept_token(parser, ","));
        if (!at_members_end(parser) && !expect(parser, ";", "';'"))
            return false;
    }
    return parser->layout->count || FAIL(parser->problem, "no fields; give a C struct's body, such "
                                                          "as 'uint32_t id; float score;'");
}

/* The whole */

static size_t round_up(size_t size, size_t align)
{
    return (size + align - 1) & ~(align - 1);
}

static bool place_fields(struct parser *parser, struct attributes whole)
{
    struct layout *layout = parser->layout;

    for (struct field *field = layout->fields; field < layout->fields + layout->count; field++) {
        size_t align = whole.packed || field->packed ? 1 : field->type.align;

        align = field->least_align > align ? field->least_align : align;
        whole.align = align > whole.align ? align : whole.align;
        field->offset = round_up(layout->size, align);
        layout->size = field->offset + field->count * field->width;
    }
    layout->size = round_up(layout->size, whole.align);
    return layout->size <= LAYOUT_SIZE || too_large(parser);
}

static bool parse_struct(struct parser *parser)
{
    struct attributes whole = {.align = 1};

    advance(parser);
    accept_token(parser, "typedef");
    if (accept_token(parser, "struct")) {
        if (!parse_attributes(parser, &whole))
            return false;
        if (at_name(parser))
            advance(parser);
        if (!looking_at(parser, "{"))
            return expected(parser, "'{'");
    }

    bool braces = accept_token(parser, "{");

    if (!parse_members(parser) ||
        (braces && !(expect(parser, "}", "'}'") && parse_attributes(parser, &whole))))
        return false;
    if (at_name(parser))
        advance(parser);
    accept_token(parser, ";");
    return parser->length ? expected(parser, "the end of the one struct")
                          : place_fields(parser, whole);
}

static bool parse_as(struct layout *layout, const char *source, bool cuda, struct problem *problem)
{
    struct parser parser = {source, 0, layout, problem, cuda};

    *layout = (struct layout){.fields = malloc(LAYOUT_FIELDS * sizeof *layout->fields)};
    return layout->fields ? parse_struct(&parser) : FAIL(problem, "out of memory");
}

static bool same_places(const struct layout *one, const struct layout *other)
{
    for (size_t i = 0; i < one->count && i < other->count; i++)
        if (one->fields[i].offset != other->fields[i].offset)
            return false;
    return one->size == other->size;
}

bool layout_parse(struct layout *layout, const char *source, struct problem *problem)
{
    struct layout cuda = {0};
    bool parsed =
        parse_as(layout, source, false, problem) && parse_as(&cuda, source, true, problem);

    if (parsed && !same_places(layout, &cuda))
        parsed = FAIL(problem, "CUDA and HIP align vectors of four 8-byte lanes differently; write "
                               "double4_16a for CUDA or double4_32a for HIP, and so for long4");
    layout_free(&cuda);
    if (!parsed)
        layout_free(layout);
    return parsed;
}

void layout_free(struct layout *layout)
{
    free(layout->fields);
    *layout = (struct layout){0};
}
