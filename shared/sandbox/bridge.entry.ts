// Runs inside the sandbox: offers the gateway's socket on the sandbox's own loopback, where agents expect an HTTP
// server, and runs the agent. Usage: bridge SOCKET PORT PROGRAM [ARGUMENT...]
import { spawn } from "node:child_process";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

const [socket = "", port = "", program = "", ...args] = process.argv.slice(2);

const server = createServer({ allowHalfOpen: true, noDelay: true }, (agent) => {
  pipeline(agent, connect({ path: socket, allowHalfOpen: true }), agent, () => agent.destroy());
});

server.listen(Number(port), "127.0.0.1", () => {
  spawn(program, args, { stdio: "inherit" })
    .on("error", (error) => {
      console.error(`Cannot start ${program}: ${error.message}`);
      process.exit(127);
    })
    .on("exit", (code) => process.exit(code ?? 1));
});
