// For Bun, which sends a reply's head through libc and its file by a system call of its own.
const [port, path] = process.argv.slice(2);

function sendBurst(viewer) {
  for (let i = 0; i < 100; i++) viewer.send("tick");
}

Bun.serve({
  hostname: "127.0.0.1",
  port: Number(port),
  fetch: (request, server) => (server.upgrade(request) ? undefined : new Response(Bun.file(path))),
  websocket: { open: (viewer) => setTimeout(sendBurst, 5, viewer), message() {} },
});
