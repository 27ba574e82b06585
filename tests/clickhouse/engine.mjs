// Puts as much of ClickHouse's HTTP interface before chdb as memprofd uses, with TLS.
// Usage: engine.mjs DIRECTORY CERTIFICATE KEY USER:PASSWORD. Prints its port.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { Session } from "chdb";

const [directory, certificate, key, login] = process.argv.slice(2);
const session = new Session(`${directory}/data`);
let queue = Promise.resolve();

async function run(url, body) {
  for (const [name, value] of new URL(url, "https://engine").searchParams) {
    if (name !== "wait_end_of_query") session.query(`SET ${name} = ${value}`);
  }
  const text = body.toString("latin1");
  const insert = text.match(/^(INSERT INTO \S+ \([^)]*\)) FORMAT RowBinary\n/);
  if (insert) {
    writeFileSync(`${directory}/rows`, body.subarray(insert[0].length));
    return session.query(`${insert[1]} FROM INFILE '${directory}/rows' FORMAT RowBinary`);
  }
  if (text.startsWith("INSERT")) return session.query(text);
  const [, statement, format] = text.match(/^(.*?)(?: FORMAT (\w+))?\s*$/s);
  return (await session.queryAsync(statement, { format: format ?? "TabSeparated" })).bytes();
}

async function answer(request, response) {
  const body = await buffer(request);
  if (request.headers.authorization !== `Basic ${btoa(login)}`) {
    response.writeHead(401).end("wrong password");
    return;
  }
  queue = queue
    .then(() => run(request.url, body))
    .then(
      (result) => response.end(result),
      (error) => response.writeHead(500).end(error.message.replace("Query failed: ", "")),
    );
}

const server = createServer({ cert: readFileSync(certificate), key: readFileSync(key) }, answer);
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
