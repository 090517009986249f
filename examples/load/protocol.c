#include "load/protocol.h"

#include "common/net.h"
#include "common/websocket.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The sample pair of RFC 6455, which spares the client a SHA-1. */
#define WEBSOCKET_KEY "dGhlIHNhbXBsZSBub25jZQ=="
#define WEBSOCKET_ACCEPT "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
#define WEBSOCKET_FINAL 0x80

#define SOCKET_IO_CONNECT "40"
#define SOCKET_IO_EVENT "42[\"m\",\""

#define MQTT_TOPIC 0, 3, 'f', 'a', 'n'
#define MQTT_CONNECT 0x10
#define MQTT_CONNACK 0x20
#define MQTT_PUBLISH 0x30
#define MQTT_SUBSCRIBE 0x82
#define MQTT_SUBACK 0x90

static size_t receive_some(int fd, void *data, size_t room)
{
    ssize_t size;
    do
        size = recv(fd, data, room, 0);
    while (size < 0 && errno == EINTR);
    if (size < 0 && errno == EAGAIN)
        errx(EXIT_FAILURE, "the server did not answer a handshake; is --protocol right?");
    if (size <= 0)
        errx(EXIT_FAILURE, "the server hung up in a handshake; is --protocol right?");
    return (size_t)size;
}

/* Returns the last byte that came after the server's answer, or 0. */
static char websocket_upgrade(int fd, const char *path)
{
    char text[2048];
    int length = snprintf(text, sizeof text,
                          "GET %s HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
                          "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                          "Sec-WebSocket-Key: " WEBSOCKET_KEY "\r\n\r\n",
                          path);
    net_send_all(fd, text, (size_t)length);

    size_t size = 0;
    const char *end;
    do {
        size += receive_some(fd, text + size, sizeof text - 1 - size);
        text[size] = '\0';
        end = strstr(text, "\r\n\r\n");
    } while (!end && size < sizeof text - 1);
    if (!end || strstr(text, "HTTP/1.1 101") != text || !strstr(text, WEBSOCKET_ACCEPT))
        errx(EXIT_FAILURE, "the server refused the WebSocket handshake");
    if (end + strlen("\r\n\r\n") == text + size)
        return 0;
    return text[size - 1];
}

static void websocket_join(int fd, bool as_publisher)
{
    if (websocket_upgrade(fd, as_publisher ? PUBLISHER_PATH : "/"))
        errx(EXIT_FAILURE, "the server sent data before anything was published");
}

static void websocket_append_delivered(struct buffer *out, const uint8_t *payload, size_t size)
{
    websocket_append_from_server(out, WEBSOCKET_BINARY, payload, size);
}

static void append_text_from_client(struct buffer *out, const void *text, size_t size)
{
    size_t start = out->length;
    websocket_append_from_client(out, text, size);
    out->data[start] = WEBSOCKET_FINAL | WEBSOCKET_TEXT;
}

/* Both greetings of the server are a JSON object with none inside it. */
static void socket_io_skip_greeting(int fd, char last)
{
    for (char text[256]; last != '}';)
        last = text[receive_some(fd, text, sizeof text) - 1];
}

static void socket_io_join(int fd, bool as_publisher)
{
    (void)as_publisher;
    socket_io_skip_greeting(fd, websocket_upgrade(fd, "/socket.io/?EIO=4&transport=websocket"));
    struct buffer request = {0};
    append_text_from_client(&request, SOCKET_IO_CONNECT, strlen(SOCKET_IO_CONNECT));
    net_send_all(fd, request.data, request.length);
    buffer_free(&request);
    socket_io_skip_greeting(fd, 0);
}

/* In hexadecimal, because socket.io sends a binary event as two messages. */
static const struct buffer *socket_io_event(const uint8_t *payload, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    static struct buffer event;
    event.length = 0;
    buffer_append(&event, SOCKET_IO_EVENT, strlen(SOCKET_IO_EVENT));
    for (size_t i = 0; i < size; i++)
        buffer_append(&event, (char[]){digits[payload[i] >> 4], digits[payload[i] & 15]}, 2);
    buffer_append(&event, "\"]", 2);
    return &event;
}

static void socket_io_append_published(struct buffer *out, const uint8_t *payload, size_t size)
{
    const struct buffer *event = socket_io_event(payload, size);
    append_text_from_client(out, event->data, event->length);
}

static void socket_io_append_delivered(struct buffer *out, const uint8_t *payload, size_t size)
{
    const struct buffer *event = socket_io_event(payload, size);
    websocket_append_from_server(out, WEBSOCKET_TEXT, event->data, event->length);
}

static void mqtt_exchange(int fd, const uint8_t *request, size_t request_size,
                          const uint8_t *answer, size_t answer_size)
{
    uint8_t received[8];
    net_send_all(fd, request, request_size);
    for (size_t size = 0; size < answer_size;)
        size += receive_some(fd, received + size, answer_size - size);
    if (memcmp(received, answer, answer_size) != 0)
        errx(EXIT_FAILURE, "the server refused the MQTT handshake");
}

static void mqtt_join(int fd, bool as_publisher)
{
    /* MQTT 3.1.1, a clean session, no keep-alive, and a name of the server's choice. */
    static const uint8_t hello[] = {MQTT_CONNECT, 12, 0, 4, 'M', 'Q', 'T', 'T', 4, 2, 0, 0, 0, 0};
    static const uint8_t welcome[] = {MQTT_CONNACK, 2, 0, 0};
    /* Packet 1, QoS 0. */
    static const uint8_t subscribe[] = {MQTT_SUBSCRIBE, 8, 0, 1, MQTT_TOPIC, 0};
    static const uint8_t subscribed[] = {MQTT_SUBACK, 3, 0, 1, 0};

    mqtt_exchange(fd, hello, sizeof hello, welcome, sizeof welcome);
    if (!as_publisher)
        mqtt_exchange(fd, subscribe, sizeof subscribe, subscribed, sizeof subscribed);
}

static void mqtt_append_publish(struct buffer *out, const uint8_t *payload, size_t size)
{
    static const uint8_t topic[] = {MQTT_TOPIC};
    buffer_append_number(out, MQTT_PUBLISH, 1);
    /* The length goes in groups of seven bits, the lowest first; the top bit means "more". */
    for (size_t rest = sizeof topic + size; rest > 0; rest >>= 7)
        buffer_append_number(out, (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0), 1);
    buffer_append(out, topic, sizeof topic);
    buffer_append(out, payload, size);
}

const struct protocol *protocol_find(const char *name)
{
    static const struct protocol protocols[] = {
        {"ws", websocket_join, websocket_append_from_client, websocket_append_delivered},
        {"relay", websocket_join, websocket_append_from_client, media_append},
        {"socket.io", socket_io_join, socket_io_append_published, socket_io_append_delivered},
        {"mqtt", mqtt_join, mqtt_append_publish, mqtt_append_publish},
    };
    for (size_t i = 0; i < sizeof protocols / sizeof protocols[0]; i++)
        if (strcmp(protocols[i].name, name) == 0)
            return &protocols[i];
    return NULL;
}
