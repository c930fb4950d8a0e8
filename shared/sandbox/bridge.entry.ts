// Runs inside the sandbox: offers a socket as a port on the sandbox's own loopback, where programs expect a server,
// and runs the program. Usage: bridge SOCKET PORT PROGRAM [ARGUMENT...]
import { spawn } from "node:child_process";
import { connect, createServer } from "node:net";
import { constants } from "node:os";
import { pipeline } from "node:stream";

const [socket = "", port = "", program = "", ...args] = process.argv.slice(2);

const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
  pipeline(client, connect({ path: socket, allowHalfOpen: true }), client, () => client.destroy());
});

server.listen(Number(port), "127.0.0.1", () => {
  spawn(program, args, { stdio: "inherit" })
    .on("error", (error) => {
      console.error(`Cannot start ${program}: ${error.message}`);
      process.exit(127);
    })
    .on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
});
