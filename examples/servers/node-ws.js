// A broadcast server as the `ws` package's users write it: what a client at /publish sends goes
// to all other clients.  Usage: node node-ws.js ADDRESS PORT [--nagle] [--batch]
// ADDRESS may be the path of a Unix socket.
"use strict";

const { createServer } = require("http");
const { WebSocketServer } = require("ws");

const [host, port, ...flags] = process.argv.slice(2);
const viewers = new Map(); // each WebSocket, with its TCP socket
let corked = false;

// Batching by hand: everything sent in this turn of the event loop leaves in one call a viewer.
function corkForThisTurn() {
  if (corked) return;
  corked = true;
  const sockets = [...viewers.values()];
  for (const socket of sockets) socket.cork();
  setImmediate(() => {
    corked = false;
    for (const socket of sockets) socket.uncork();
  });
}

function broadcast(message) {
  if (flags.includes("--batch")) corkForThisTurn();
  for (const viewer of viewers.keys()) viewer.send(message);
}

const server = createServer().listen(host.includes("/") ? host : { host, port: Number(port) });
new WebSocketServer({ server }).on("connection", (client, request) => {
  if (flags.includes("--nagle")) request.socket.setNoDelay(false);
  client.on("error", () => client.terminate());
  if (request.url === "/publish") {
    client.on("message", broadcast);
  } else {
    viewers.set(client, request.socket);
    client.on("close", () => viewers.delete(client));
  }
});

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
