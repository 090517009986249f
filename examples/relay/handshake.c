#include "relay/handshake.h"

#include "common/websocket.h"
#include "relay/sha1.h"

#include <string.h>

#define REQUEST_MAX 8192
#define BLANK_LINE "\r\n\r\n"
#define KEY_HEADER "\r\nSec-WebSocket-Key:"
#define PUBLISHER_REQUEST "GET " PUBLISHER_PATH " "

static void append_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

static void append_base64(struct buffer *out, const uint8_t *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t offset = 0; offset < size; offset += 3) {
        size_t taken = size - offset < 3 ? size - offset : 3;
        uint64_t group = read_number(data + offset, taken) << 8 * (3 - taken);
        for (size_t i = 0; i < 4; i++)
            buffer_append(out, i <= taken ? &digits[group >> (18 - 6 * i) & 63] : "=", 1);
    }
}

static void append_acceptance(struct buffer *reply, const char *key)
{
    struct buffer proof = {0};
    key += strspn(key, " \t");
    buffer_append(&proof, key, strcspn(key, " \t\r"));
    append_text(&proof, "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    sha1_in_place(&proof);

    append_text(reply, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                       "Connection: Upgrade\r\nSec-WebSocket-Accept: ");
    append_base64(reply, proof.data, proof.length);
    append_text(reply, BLANK_LINE);
    buffer_free(&proof);
}

static enum handshake refuse(struct buffer *reply)
{
    append_text(reply, "HTTP/1.1 400 Bad Request\r\nConnection: close" BLANK_LINE
                       "This server speaks WebSocket only.\n");
    return HANDSHAKE_REFUSED;
}

enum handshake handshake_answer(struct buffer *input, struct buffer *reply)
{
    char *request = (char *)input->data;
    char *end = memmem(request, input->length, BLANK_LINE, strlen(BLANK_LINE));
    if (!end)
        return input->length < REQUEST_MAX ? HANDSHAKE_INCOMPLETE : refuse(reply);
    *end = '\0';

    const char *key = strcasestr(request, KEY_HEADER);
    if (!key)
        return refuse(reply);
    append_acceptance(reply, key + strlen(KEY_HEADER));
    bool publishes = strncmp(request, PUBLISHER_REQUEST, strlen(PUBLISHER_REQUEST)) == 0;
    buffer_consume(input, (size_t)(end - request) + strlen(BLANK_LINE));
    return publishes ? HANDSHAKE_PUBLISHER : HANDSHAKE_VIEWER;
}
