// A line server with two cluster workers. Usage: node cluster_server.js PORT
//
// "run NAME COUNT" is answered by COUNT writes and "who" by the worker's pid. "retire" ends the
// worker once its connections have ended, and the primary starts another.
'use strict';

const cluster = require('cluster');
const net = require('net');
const readline = require('readline');

const WORKERS = 2;

function runPrimary() {
  const replace = () => cluster.fork();
  for (let started = 0; started < WORKERS; started++) cluster.fork();
  cluster.on('exit', replace);
  process.on('SIGTERM', () => {
    cluster.off('exit', replace);
    for (const worker of Object.values(cluster.workers)) worker.process.kill();
  });
}

function answer(socket, line) {
  const [verb, name, count] = line.split(' ');
  if (verb === 'run') {
    for (let number = 0; number < Number(count); number++) socket.write(`${name} ${number}\n`);
  } else if (verb === 'who') {
    socket.write(`${process.pid}\n`);
  } else if (verb === 'retire') {
    cluster.worker.disconnect();
  }
}

function runWorker() {
  process.on('SIGTERM', () => process.exit());
  net.createServer((socket) => {
    socket.setNoDelay(true);
    readline.createInterface({ input: socket }).on('line', (line) => answer(socket, line));
  }).listen(Number(process.argv[2]), '127.0.0.1');
}

if (cluster.isPrimary) runPrimary();
else runWorker();
