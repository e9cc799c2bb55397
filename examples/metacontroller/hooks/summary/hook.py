"""Attaches a ConfigMap that lists the images of each annotated Deployment."""
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LABEL = "example.com/summarized"


def sync(deployment):
    containers = deployment["spec"]["template"]["spec"]["containers"]
    summary = {
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": deployment["metadata"]["name"] + "-summary"},
        "data": {container["name"]: container["image"] for container in containers},
    }
    return {"labels": {LABEL: "true"}, "attachments": [summary]}


def finalize(attachments):
    # This is also called when the annotation is removed and the Deployment stays.
    return {"labels": {LABEL: None}, "attachments": [], "finalized": not attachments["ConfigMap.v1"]}


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = finalize(request["attachments"]) if request["finalizing"] else sync(request["object"])
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer.request_queue_size = 128  # The host calls for many objects at once.
server = ThreadingHTTPServer((os.getenv("HOST") or "127.0.0.1", int(os.getenv("PORT", "8080"))), Hook)
print("Listening on http://%s:%d" % server.server_address, flush=True)
server.serve_forever()
