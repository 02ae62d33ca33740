"""A scripted MCP server for the tests, with the faults that real ones have.

    mcp_server.py stdio FOLDER [TRAIT...]
    mcp_server.py http FOLDER [TRAIT...]     prints its address, and ends when its input closes

It lists the tools in FOLDER/tools.json, two to a page, and appends all that it receives to FOLDER/received. A call
does what its arguments say.
"""

import base64, hashlib, http.server, json, os, pathlib, signal, subprocess, sys, threading, time, urllib.parse

transport, folder, traits = sys.argv[1], pathlib.Path(sys.argv[2]), sys.argv[3:]


def record(name, value):
    with open(folder / name, "a") as file:
        file.write(json.dumps(value) + "\n")


def write(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def read():
    line = sys.stdin.readline()
    if not line:
        time.sleep(60 if "stubborn" in traits else 0)
        sys.exit()
    record("received", json.loads(line))
    return json.loads(line)


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def call(arguments):
    act = arguments.get("act")
    if act == "hang":
        return None
    if act == "dawdle":
        time.sleep(1)
    if act == "revoke":
        (folder / "expired").touch()
    if act == "crash":
        sys.exit("out of cheese")
    while act == "endless":
        sys.stdout.write("x" * 65536)
    while act == "flood":
        write({"id": time.monotonic_ns(), "method": "ping"})
        write({"method": "notifications/message", "params": {"level": "info", "data": "x" * 1000}})
    if act == "chatter":
        for _ in range(5000):
            print('a log line\n{"level": 30}', flush=True)
            print("e" * 1000, file=sys.stderr)
            write({"method": "notifications/message", "params": {"level": "info", "data": "x"}})
    if act == "grow":
        (folder / "tools.json").write_text(json.dumps([{"name": "grown", "inputSchema": {"type": "object"}}]))
        write({"method": "notifications/tools/list_changed"})
        write({"id": "wait", "method": "ping"})
        read()
    if "request" in arguments:
        write({"id": "ours", **arguments["request"]})
        return text(read())
    return arguments.get("result", text(arguments))


def answer(request):
    method, params = request.get("method"), request.get("params") or {}
    if method is None or "id" not in request:
        return None
    if method == "server/discover" and "deaf" in traits:
        return None
    if method == "server/discover" and "brittle" in traits:
        sys.exit("expected initialize")
    if method == "initialize":
        about = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "tools/list":
        tools, start = json.loads((folder / "tools.json").read_text()), int(params.get("cursor", 0))
        has_more = start + 2 < len(tools) or "unending" in traits
        result = {"tools": tools[start : start + 2], **({"nextCursor": str(start + 2)} if has_more else {})}
    elif method == "tools/call" and "error" not in params["arguments"]:
        result = call(params["arguments"])
    else:
        message = params.get("arguments", {}).get("error", "unknown method")
        return {"id": request["id"], "error": {"code": -32601, "message": message}}
    return None if result is None else {"id": request["id"], "result": result}


def serve_stdio():
    pids = [os.getpid()]
    if "stubborn" in traits:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        pids.append(subprocess.Popen(["sleep", "60"]).pid)
    record("starts", {"pids": pids, "cwd": os.getcwd(), "env": dict(os.environ)})
    if "silent" in traits:
        print("warming up", file=sys.stderr, flush=True)
        time.sleep(60)
    while True:
        if reply := answer(read()):
            write(reply)


class Handler(http.server.BaseHTTPRequestHandler):
    """With the trait `oauth` it is its own authorization server, which agrees to every login."""

    session, issued, code_challenge = 0, 0, None

    def reply(self, status, body=None, **headers):
        content = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": f"{base}/mcp", "authorization_servers": [base]})
        elif path == "/.well-known/oauth-authorization-server":
            places = {f"{name}_endpoint": f"{base}/{name}" for name in ["authorization", "token", "registration"]}
            if "foreign" in traits:
                places.update(issuer=f"{base}/inner", token_endpoint=f"{base}/token".replace("127.0.0.1", "localhost"))
            self.reply(200, {"issuer": base, "code_challenge_methods_supported": ["S256"], **places})
        elif path == "/authorization":
            asked = dict(urllib.parse.parse_qsl(query))
            Handler.code_challenge = asked["code_challenge"]
            back = f"{asked['redirect_uri']}?code=granted&state={asked['state']}"
            (folder / "redirect").write_text(back)
            self.reply(302, Location=back)
        else:
            self.reply(405)

    def do_DELETE(self):
        record("received", {"method": "DELETE"})
        self.reply(200)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            return self.reply(201, {**json.loads(body), "client_id": "us", "client_secret": "ours"})
        if self.path == "/token":
            return self.token(dict(urllib.parse.parse_qsl(body)))
        if self.path == "/moved":
            return self.reply(307, Location=f"{base}/mcp".replace("127.0.0.1", "localhost"))
        request, key = json.loads(body), self.headers["Authorization"]
        if "oauth" in traits and (key != f"Bearer access-{Handler.issued}" or (folder / "expired").exists()):
            place = f"{base}/.well-known/oauth-protected-resource"
            return self.reply(401, WWW_Authenticate=f'Bearer resource_metadata="{place}"')
        if request.get("method") == "initialize":
            Handler.session += 1
        elif self.headers["Mcp-Session-Id"] != str(Handler.session):
            return self.reply(404 if self.headers["Mcp-Session-Id"] else 400)
        record("received", {**request, "key": key})
        act = (request.get("params") or {}).get("arguments", {}).get("act")
        if act == "break":
            return self.reply(500)
        reply = answer(request)
        self.reply(200 if reply else 202, reply and {"jsonrpc": "2.0", **reply}, Mcp_Session_Id=Handler.session)
        Handler.session += act == "forget"

    def token(self, form):
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        has_proof = base64.urlsafe_b64encode(digest).decode().rstrip("=") == Handler.code_challenge
        is_client = self.headers["Authorization"] == "Basic " + base64.b64encode(b"us:ours").decode()
        if form["grant_type"] == "client_credentials":
            record("grants", form)
            is_client, has_proof = (form.get("client_id"), form.get("client_secret")) == ("us", "ours"), True
        if not (is_client and (has_proof or form.get("refresh_token") == f"refresh-{Handler.issued}")):
            return self.reply(400, {"error": "invalid_grant"})
        Handler.issued += 1
        (folder / "expired").unlink(missing_ok=True)
        tokens = {f"{kind}_token": f"{kind}-{Handler.issued}" for kind in ["access", "refresh"]}
        if form["grant_type"] == "client_credentials":
            del tokens["refresh_token"]
        self.reply(200, {"token_type": "Bearer", "expires_in": 1 if "brief" in traits else 3600, **tokens})

    def log_message(self, *_):
        pass


if transport == "stdio":
    serve_stdio()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
base = f"http://127.0.0.1:{server.server_port}"
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"{base}/mcp", flush=True)
sys.stdin.read()
