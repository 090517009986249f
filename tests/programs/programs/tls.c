/* Small records over a TLS connection of OpenSSL's, with both ends in one thread. */
#include "../support/program.h"

#include <netinet/tcp.h>
#include <openssl/ssl.h>

#define BURST 200

static SSL_CTX *make_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    CHECK(context && key && certificate && X509_set_pubkey(certificate, key));
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    CHECK(X509_sign(certificate, key, EVP_sha256()));
    CHECK(SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key));
    if (told("tls_1_2"))
        CHECK(SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION));
    return context;
}

static SSL *wrap(SSL_CTX *context, int fd)
{
    SSL *end = SSL_new(context);
    set_nonblocking(fd, true);
    /* Up to 3.0.17, BIO_new_socket() and SSL_set_fd() each do this, and ignore the result. */
    for (int i = 0; i < 2 && told("as_3_0_17"); i++)
        setsockopt(fd, IPPROTO_TCP, TCP_ULP, "tls", sizeof "tls");
    CHECK(end && SSL_set_fd(end, fd));
    return end;
}

/* Whether the call is done. If not, it must only want more input. */
static bool is_done(SSL *end, int result)
{
    CHECK(result > 0 || SSL_get_error(end, result) == SSL_ERROR_WANT_READ);
    return result > 0;
}

void program(void)
{
    SSL_CTX *context = make_context();
    struct link *link = link_open();
    SSL *server = wrap(context, link->near), *client = wrap(context, link->far);
    double deadline = deadline_from_now();
    while (is_done(client, SSL_connect(client)) + is_done(server, SSL_accept(server)) < 2)
        check_deadline(deadline, "the handshake has stalled");

    for (int queued = 0; queued < ROUNDS;) {
        check_deadline(deadline, "too few records were queued");
        for (int i = 0; i < BURST; i++)
            CHECK_THAT(SSL_write(server, &i, sizeof i), ==, sizeof i);
        queued += socket_is_held(link->near, BIO_number_written(SSL_get_wbio(server)), IN_QUEUE);
        for (int i = 0, received; i < BURST; i++) {
            while (!is_done(client, SSL_read(client, &received, sizeof received)))
                CHECK_THAT(poll(&(struct pollfd){.fd = link->far, .events = POLLIN}, 1, 10000), ==,
                           1);
            CHECK_THAT(received, ==, i);
        }
    }
}
