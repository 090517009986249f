/*
 * Writes JSON, one document a line. `key` names a member of an object; it is NULL for an element
 * of an array and for the document itself.
 */
#ifndef WRITEFOLD_CLI_JSON_H
#define WRITEFOLD_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with `struct json json = {.out = stdout}`. */
struct json {
    FILE *out;
    unsigned depth;
    bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* Bytes that are not UTF-8 become U+FFFD, and a NULL `value` becomes null. */
void json_string(struct json *json, const char *key, const char *value);
void json_count(struct json *json, const char *key, uint64_t value);
/* NaN and the infinities become null. */
void json_number(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

#endif
