// A server on the official TypeScript SDK, which speaks revision 2026-07-28. With a port it serves HTTP, and else stdio.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const said = (text) => ({ content: [{ type: "text", text }] });

function build() {
  const server = new McpServer({ name: "modern", version: "1" });
  server.registerTool("deploy", { inputSchema: z.object({ to: z.string() }) }, ({ to }, { mcpReq }) => {
    if (mcpReq.inputResponses) {
      return said(`${acceptedContent(mcpReq.inputResponses, "how")?.pace ?? "no"} deploy to ${to}`);
    }
    const requestedSchema = { type: "object", properties: { pace: { type: "string", default: "slow" } } };
    return inputRequired({ inputRequests: { how: inputRequired.elicit({ message: "How?", requestedSchema }) } });
  });
  server.registerTool("grow", {}, () => {
    server.registerTool("grown", {}, () => said("new"));
    return said("grew");
  });
  return server;
}

if (process.argv[2]) {
  const handler = createMcpHandler(build);
  createServer(async (request, response) => {
    if (request.url !== "/mcp") return response.end();
    const { method, headers } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const reply = await handler.fetch(new Request("http://127.0.0.1/mcp", { method, headers, body, duplex: "half" }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    Readable.from(reply.body ?? []).pipe(response);
  }).listen(Number(process.argv[2]), "127.0.0.1");
} else {
  serveStdio(build);
}
