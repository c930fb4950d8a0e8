import { expect, it } from "vitest";
import { findLack } from "#shared/judge/checks/lacks.js";

it.each([
  ["dial tcp 127.0.0.1:6379: connect: connection refused", /service/],
  ["E   ConnectionRefusedError: [Errno 111] Connection refused", /service/],
  ['connection to server on socket "/var/run/postgresql/.s.PGSQL.5432" failed', /service/],
  ["java.net.UnknownHostException: example.com", /network/],
  ['exec: "protoc": executable file not found in $PATH', /program/],
  [
    "    raise child_exception_type(errno_num, err_msg, err_filename)\nFileNotFoundError: [Errno 2] No such file: 'dot'",
    /program/,
  ],
  ["Detected Maven Version: 3.8.7 is not in the allowed range [3.9,).", /another version/],
  ["open /etc/app/site.conf: no such file or directory", /file of the system/],
])("takes %j for something that the machine lacks", (output, remedy) => {
  expect(findLack(output, 1)).toMatchObject({ remedy: expect.stringMatching(remedy), line: output.split("\n").at(-1) });
});

it.each([
  ["a file of the repo", "ENOENT: no such file or directory, open '/workspace/etc/site.conf'"],
  ["a line that a passing test logs", "retrying: connect ECONNREFUSED 127.0.0.1:6379\nAssertionError: 2 == 3"],
  ["a value that a test compares", "- connect ECONNREFUSED 127.0.0.1:5432\n+ timed out"],
])("does not take %s for that", (_, output) => {
  expect(findLack(output, 1)).toBeUndefined();
});

it("sees a missing service beside a real failure", () => {
  const output = "name: 'AssertionError'\nexpected: 3\nerror: 'connect ECONNREFUSED 127.0.0.1:5432'";
  expect([findLack(output, 2)?.remedy, findLack(output, 1)]).toEqual([expect.stringContaining("service"), undefined]);
});
