# memcached with the shim. Put your own server in the second stage. From the top of the checkout:
#
#   docker build -f examples/deploy/Dockerfile -t memcached-writefold .
#   docker run -d --name cache -p 127.0.0.1:11211:11211 -e WRITEFOLD_DELAY=2ms memcached-writefold
#   docker exec --privileged -u root cache writefold stat 1
#
# `writefold stat` needs the right to debug the server. A plain `docker exec` lacks it on a host
# where kernel.yama.ptrace_scope is 1, as on Ubuntu. The two options apply to that command only.
#
# Build on the base image that the server runs on, so that both use the same C library.

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev make
COPY . /source
WORKDIR /source
RUN make install BUILD=/tmp/build DESTDIR=/staged

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends memcached \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /staged/usr/local/ /usr/local/
USER memcache
EXPOSE 11211
# `writefold run` checks the settings and then becomes the server: same PID, same signals.
ENTRYPOINT ["writefold", "run", "--"]
CMD ["memcached"]
