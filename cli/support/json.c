#include "cli/support/json.h"

#include "cli/support/unicode.h"

#include <inttypes.h>
#include <math.h>

static void write_string(FILE *out, const char *string)
{
    fputc('"', out);
    while (*string) {
        uint32_t character;
        size_t length = utf8_decode(string, &character);
        if (!length)
            fputs("\\ufffd", out);
        else if (character == '"' || character == '\\')
            fprintf(out, "\\%c", *string);
        else if (unicode_is_control(character))
            fprintf(out, "\\u%04" PRIx32, character);
        else
            fwrite(string, 1, length, out);
        string += length ? length : 1;
    }
    fputc('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        fputs(", ", json->out);
    json->needs_comma = true;
    if (key) {
        write_string(json->out, key);
        fputs(": ", json->out);
    }
}

static void begin_container(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void end_container(struct json *json, char bracket)
{
    fputc(bracket, json->out);
    json->needs_comma = --json->depth > 0;
    if (!json->depth)
        fputc('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        write_string(json->out, value);
    else
        fputs("null", json->out);
}

void json_count(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRIu64, value);
}

void json_number(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        fprintf(json->out, "%.13g", value);
    else
        fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
    json_string(json, key, NULL);
}
